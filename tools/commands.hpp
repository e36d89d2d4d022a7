#pragma once

#include <filesystem>
#include <string>

#include "tools/common/compile_flags.hpp"
#include "tools/common/input_files.hpp"

// The commands of the `tercet` program. Each prints its result, or throws.
namespace tercet::apps {

/// The options that every command on a model has. `shape_name` is the one that reshapes.
std::vector<Option> model_options(ModelOptions& model, const std::string& shape_name);

struct ConvertOptions {
  ModelOptions model;
  PictureOptions pictures;
  std::filesystem::path output;
  bool compress_to_fp16 = false;
  bool binarize = false;
  std::vector<std::string> keep_float;
  /// As `InputOptions::arguments`.
  std::vector<std::string> samples;
};
void convert(const ConvertOptions& options);

struct ExportOptions {
  ModelOptions model;
  PictureOptions pictures;
  std::string device;
  CompileFlags compile;
  std::filesystem::path output;
};
void compile(const ExportOptions& options);

struct RunOptions {
  ModelOptions model;
  InputOptions inputs;
  std::string device;
  CompileFlags compile;
  std::filesystem::path output;
  std::filesystem::path report;
  std::filesystem::path labels;
  int top = 5;
};
void run(const RunOptions& options);

struct CompareOptions {
  ModelOptions model;
  InputOptions inputs;
  /// The first is taken as right.
  std::vector<std::string> devices;
  CompileFlags compile;
  std::optional<double> tolerance;
  bool all_layers = false;
};
void compare(const CompareOptions& options);

struct InspectOptions {
  ModelOptions model;
  /// Empty to show no placement.
  std::string device;
  CompileFlags compile;
  std::filesystem::path graph;
};
void inspect(const InspectOptions& options);

void list_devices();

}  // namespace tercet::apps
