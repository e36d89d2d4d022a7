#pragma once

#include <filesystem>
#include <string>

#include "samples/common/input_files.hpp"
#include "samples/common/model_options.hpp"

// The commands of the `tercet` program. Each prints its result, or throws.
namespace tercet::apps {

struct ConvertOptions {
  ModelOptions model;
  std::filesystem::path output;
  bool compress_to_fp16 = false;
};
void convert(const ConvertOptions& options);

struct RunOptions {
  ModelOptions model;
  InputOptions inputs;
  std::string device = "CPU";
  CompileOptions compile;
  std::filesystem::path output;
  std::filesystem::path report;
  std::filesystem::path labels;
  int top = 5;
};
void run(const RunOptions& options);

struct InspectOptions {
  ModelOptions model;
  /// Empty to show no placement.
  std::string device;
  CompileOptions compile;
  std::filesystem::path graph;
};
void inspect(const InspectOptions& options);

void list_devices();

}  // namespace tercet::apps
