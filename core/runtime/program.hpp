#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/job_queue.hpp"
#include "core/runtime/stage.hpp"
#include "core/runtime/target.hpp"
#include "core/runtime/variables.hpp"
#include "tercet/model.hpp"

namespace tercet {

/// What a `CompiledModel` and its requests share. Nothing in it changes after compiling.
class Program {
 public:
  Program(const Model& model, const Target& target);

  std::string source;
  std::string device;
  CompileOptions options;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Variable> variables;
  /// The whole graph. Its ports end with those of the variables.
  std::unique_ptr<Stage> stage;
  JobQueue queue;
};

}  // namespace tercet
