#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/common/compile_flags.hpp"
#include "tools/common/input_files.hpp"

namespace tercet::apps {

/// An option of the form "bf16" or "CPU:bf16,GPU:f16": values by device in lower case, and under "" for all others.
using PerDevice = std::map<std::string, std::string>;

/// The command line.
struct Settings {
  ModelOptions model;
  InputOptions inputs;
  std::vector<std::string> devices;
  /// 0 where not given.
  double seconds = 0;
  /// Negative where not given.
  int iterations = -1;
  /// Frames a second; 0 is no limit.
  double max_rate = 0;
  std::string hint;
  std::string api;
  int requests = 0;
  PerDevice streams;
  std::vector<NamedShapes> data_shapes;
  PerDevice precision;
  /// What all devices share.
  CompileFlags compile;
  int percentile = 50;
  bool print_counters = false;
  std::string counter_order;
  std::string report_type;
  std::filesystem::path report_folder;
  bool json_stats = false;
  std::filesystem::path html;
  std::filesystem::path trace;
  /// Of flags that are ignored.
  std::vector<std::string> notes;

  /// Every option, bound to this object.
  std::vector<Option> options();
  /// Fills in the defaults that depend on other options.
  void complete();

  bool is_sync() const { return api == "sync"; }
  bool reports_counters() const { return !report_type.empty() && report_type != "no_counters"; }
  CompileJob job(const std::string& device) const;
};

}  // namespace tercet::apps
