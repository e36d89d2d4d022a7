#pragma once

#include <functional>

#include "core/runtime/partition.hpp"
#include "core/runtime/stage.hpp"
#include "core/runtime/streams.hpp"

namespace tercet {

struct PlacedStage {
  std::unique_ptr<Stage> stage;
  /// For the counters. Empty where they name their devices themselves.
  std::string device{};
  /// Null for what core runs itself. A request holds a stream for one stage only, so devices overlap.
  std::shared_ptr<Streams> streams{};
};

/// Compiles a part for the member of the target that it names.
using DeviceCompiler = std::function<PlacedStage(const Part& part)>;

/// A whole graph as one stage, which runs the parts in turn. Device parts are compiled in that order, and those of a
/// node's bodies in that node's place.
std::unique_ptr<Stage> compile_graph_stage(const Partition& partition, const DeviceCompiler& compile,
                                           const CompileOptions& options);

/// Runs a part whose only work is an If or a Loop. `bodies` are that node's, compiled.
std::unique_ptr<Stage> make_control_stage(const Graph& part, std::vector<std::unique_ptr<Stage>> bodies,
                                          bool profiling);

}  // namespace tercet
