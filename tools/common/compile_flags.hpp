#pragma once

#include <optional>

#include "tools/common/input_files.hpp"
#include "tools/common/model_options.hpp"

namespace tercet::apps {

/// A device, with its options.
struct CompileJob {
  std::string device;
  CompileOptions options;
  /// Whether samples are to come, for which the model's ports must be known.
  bool takes_samples = false;
};

/// What a command line says of compiling. Whatever is empty or 0 here was not said.
struct CompileFlags {
  std::optional<Hint> hint;
  std::optional<Precision> precision;
  /// Holds all the others.
  CompileOptions rest;
  /// As `InputOptions::arguments`.
  std::vector<std::string> samples{};

  /// What is not said is as an exported model has it, if that is for this device or `device` is empty; and else is
  /// the default.
  CompileJob job(const ModelOptions& model, const std::string& device) const;

  /// Those of `--samples`. Without that, the first few of `inputs` serve for an error bound, or `always`.
  std::vector<SampleInputs> load_samples(const InputOptions& inputs, const std::vector<Port>& ports,
                                         bool always = false) const;

  /// Those of `inputs` and of `--samples`, which no output may replace.
  std::vector<std::filesystem::path> input_paths(const InputOptions& inputs, const std::vector<Port>& ports) const;

  /// `--max-error` and `--samples`.
  std::vector<Option> bound_options();
  /// `--image` and `--affinity`, which decide where each layer runs.
  std::vector<Option> placement_options();
  /// Those, `--cache-dir` and `--tune`.
  std::vector<Option> common_options();
  /// Those, `--precision` and `--threads`.
  std::vector<Option> options();
};

bool is_hetero(const std::string& device);

/// Throws, listing the precisions, if this is none.
Precision to_precision(const std::string& name);

}  // namespace tercet::apps
