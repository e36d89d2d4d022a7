#pragma once

#include "model_optimizer/keras/layer.hpp"

namespace tercet::keras {

/// How the layers of one sequential or functional model feed each other. An input is result 0 of call 0 of its name.
struct Wiring {
  struct Input {
    std::string name;
    Config shape{};
    Config dtype{};
    bool is_sparse = false;
  };
  struct Step {
    const SourceLayer* layer;
    /// Counts the calls of a shared layer.
    std::int64_t call = 0;
    /// The tensors among the positional arguments.
    std::vector<Reference> inputs{};
    Arguments arguments{};
    /// Each reference in the arguments as it is written, and what it means.
    std::map<Reference, Reference> references{};
    /// At least one, and up to the last result that is read. The model's outputs have the names that Keras gives them.
    std::vector<std::string> result_names{};
  };

  std::vector<Input> inputs;
  /// Each after those that it reads.
  std::vector<Step> steps;
  std::vector<Reference> outputs;
};

Wiring wire(const SourceLayer& model, int version);

}  // namespace tercet::keras
