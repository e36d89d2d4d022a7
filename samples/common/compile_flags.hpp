#pragma once

#include <optional>

#include "samples/common/model_options.hpp"

namespace tercet::apps {

/// A device, with its options.
struct CompileJob {
  std::string device;
  CompileOptions options;
};

/// What a command line says of compiling. Whatever is empty or 0 here was not said.
struct CompileFlags {
  std::optional<Hint> hint;
  std::optional<Precision> precision;
  /// Holds all the others.
  CompileOptions rest;

  /// What is not said is as an exported model has it, if that is for this device or `device` is empty; and else is
  /// the default.
  CompileJob job(const ModelOptions& model, const std::string& device) const;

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
