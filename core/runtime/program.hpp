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

struct PreparedGraph;

/// A `StoreMaker`.
std::shared_ptr<Store> keep_nothing(const Device& device, const CompileOptions& options);

/// What users see of a model.
struct Interface {
  std::string source;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  static Interface of(const Model& model) { return {model.source(), model.inputs(), model.outputs()}; }
};

/// What a `CompiledModel` and its requests share. Nothing in it changes after compiling.
class Program : public Interface {
 public:
  Program(Interface interface, PreparedGraph graph, const Target& target, const StoreMaker& make_store);
  /// MULTI, over programs of one model.
  explicit Program(const std::vector<std::shared_ptr<const Program>>& replicas);

  std::string device;
  std::string device_reason;
  bool was_precompiled = false;
  CompileOptions options;
  std::vector<Variable> variables;
  /// The whole graph. Its ports end with those of the variables.
  std::unique_ptr<Stage> stage;
  JobQueue queue;
};

}  // namespace tercet
