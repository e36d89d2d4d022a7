#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/runtime/stage.hpp"
#include "core/runtime/streams.hpp"
#include "tercet/model.hpp"

namespace tercet {

/// What a `CompiledModel` and its requests share. Nothing in it changes after compiling.
class Program {
 public:
  struct PlacedStage {
    std::unique_ptr<Stage> stage;
    std::string device;
    /// See `Partition`.
    std::vector<std::size_t> input_slots;
    std::vector<std::size_t> output_slots;
  };

  Program(const Model& model, const Device& target, const CompileOptions& requested);

  std::string source;
  std::string device;
  CompileOptions options;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<PlacedStage> stages;
  std::size_t slot_count = 0;
  std::unique_ptr<Streams> streams;
};

}  // namespace tercet
