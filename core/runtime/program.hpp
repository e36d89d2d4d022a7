#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/job_queue.hpp"
#include "core/runtime/stage.hpp"
#include "core/runtime/streams.hpp"
#include "core/runtime/target.hpp"
#include "tercet/model.hpp"

namespace tercet {

/// What a `CompiledModel` and its requests share. Nothing in it changes after compiling.
class Program {
 public:
  struct PlacedStage {
    std::unique_ptr<Stage> stage;
    std::string device;
    /// Null for what core runs itself. A request holds a stream for one stage only, so devices overlap.
    std::shared_ptr<Streams> streams;
    /// See `Partition`.
    std::vector<std::size_t> input_slots;
    std::vector<std::size_t> output_slots;
  };

  Program(const Model& model, const Target& target);

  std::string source;
  std::string device;
  CompileOptions options;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<PlacedStage> stages;
  std::size_t slot_count = 0;
  JobQueue queue;
};

}  // namespace tercet
