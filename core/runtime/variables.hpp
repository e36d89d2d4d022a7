#pragma once

#include <span>
#include <string_view>

#include "tercet/plugin/graph.hpp"
#include "tercet/port.hpp"

namespace tercet {

struct Variable {
  Port port;
  /// Null where it follows from the model's inputs.
  Tensor first_value;
};

/// Turns ReadValue and Assign into ports after the graph's own, and gives the variables in their order. Each has
/// two inputs, its value and whether it has none yet, and one output, its next value.
std::vector<Variable> expose_variables(Graph& graph);

/// The values that one request holds. See `InferRequest` for the contract.
class VariableValues {
 public:
  explicit VariableValues(std::span<const Variable> variables);

  Tensor get(std::size_t index) const;
  void set(std::size_t index, const Tensor& tensor);
  void reset(std::size_t index);

  /// Fills in the ports that `expose_variables` added.
  void bind(std::span<Tensor> inputs, std::span<Tensor> outputs) const;
  /// Takes over the outputs of a run that has ended well: all or, if one does not fit its variable, none.
  void advance(std::span<const Tensor> outputs);

 private:
  struct Held {
    Tensor value;
    /// What the next run writes to.
    Tensor spare;
    Tensor is_unset;
  };

  std::span<const Variable> variables_;
  std::vector<Held> held_;
};

}  // namespace tercet
