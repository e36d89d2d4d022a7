#pragma once

#include <optional>
#include <vector>

#include "tools/common/compile_flags.hpp"

namespace tercet::apps {

/// The model of a command line, compiled for some devices. Its ports come first, so that inputs can be checked before
/// a long compilation. An exported model, or one that a cache may have, is compiled at once and never read.
class ModelLoader {
 public:
  struct Result {
    CompiledModel model;
    double compile_ms;
  };

  ModelLoader(const ModelOptions& options, std::vector<CompileJob> jobs);

  void set_samples(const std::vector<SampleInputs>& samples);

  /// One for each job. The source weights then leave memory.
  std::vector<Result> compile();

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  double read_ms = 0;

 private:
  Core core_;
  std::filesystem::path path_;
  std::vector<CompileJob> jobs_;
  std::optional<Model> model_;
  std::vector<Result> results_;
};

/// Such as "AUTO chose CPU: there is no real GPU".
std::string describe_choice(const CompiledModel& compiled);

}  // namespace tercet::apps
