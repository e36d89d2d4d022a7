// Reads the recurrent cells and sequences, and variables.
#include "tercet/plugin/recurrent.hpp"

#include <algorithm>

#include "core/ir/graph_reader.hpp"
#include "core/ir/translations.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/state.hpp"

namespace tercet::ir {
namespace {

template <const Op& op>
Values sequence(LayerReader& layer) {
  // No activation that the IR allows has parameters.
  layer.ignore({"activations_alpha", "activations_beta"});
  return layer.add(op);
}

/// A sequence of one step.
template <const Op& op>
Values cell(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  const std::size_t states = &op == &ops::LSTMSequence ? 2 : 1;
  layer.input(states + 3);
  for (std::size_t place = 0; place < layer.inputs.size(); ++place) {
    layer.inputs[place] = build.unsqueeze(layer.inputs[place], {place <= states ? 1 : 0});
  }
  layer.inputs.insert(layer.inputs.begin() + 1 + states, full_lengths(build, layer.inputs.front()));
  Values outputs = sequence<op>(layer);
  outputs.erase(outputs.begin());
  for (Value& state : outputs) state = build.squeeze(state, {1});
  return outputs;
}

Values lstm_cell_1(LayerReader& layer) {
  const auto is_zero = [](double weight) { return weight == 0; };
  const bool has_peepholes = layer.inputs.size() == 7 &&
                             !(layer.is_constant(6) && std::ranges::all_of(to_reals(layer.input(6).known()), is_zero));
  if (has_peepholes || layer.get("input_forget", false))
    throw Unsupported("peepholes and input_forget are not supported");
  const auto order = layer.get<std::string>("weights_format", "ifco");
  if (!std::ranges::is_permutation(order, std::string_view("fico"))) fail("weights_format cannot be '{}'", order);
  for (const std::size_t place : {3, 4, 5}) {
    const Value weights = layer.input(place);
    layer.inputs[place] = reorder_gates(layer.build, weights, 0, order, "fico");
  }
  layer.inputs.resize(6);
  return cell<ops::LSTMSequence>(layer);
}

std::string variable_of(LayerReader& layer) {
  const std::string_view name = layer.text("variable_id").value_or("");
  if (name.empty()) fail("attribute 'variable_id' is missing");
  return std::string(name);
}

/// With no first value, a variable starts as zeros, and its unknown sizes as 0.
Values read_value(LayerReader& layer) {
  const LayerBuilder& build = layer.build;
  std::optional<std::string> declared(layer.text("variable_shape"));
  if (declared == "..." || declared == "[...]") declared.reset();
  if (layer.inputs.empty()) {
    if (!declared) throw Unsupported("a variable of unknown rank is not supported");
    Ints shape;
    for (const Dim size : parse_shape(*declared)) shape.push_back(size.value_or(0));
    layer.inputs.push_back(build.filled(build.integers(shape), layer.required<ElementType>("variable_type"), 0));
  }
  layer.ignore({"variable_type"});
  return {build(ops::ReadValue, layer.inputs,
                {{"variable_id", variable_of(layer)}, {"variable_shape", declared.value_or("")}})};
}

Values assign(LayerReader& layer) {
  return {layer.build(ops::Assign, layer.inputs, {{"variable_id", variable_of(layer)}})};
}

constexpr Translation translations[] = {
    {"Assign", 3, assign},
    {"Assign", 6, assign},
    {"GRUCell", 3, cell<ops::GRUSequence>},
    {"GRUSequence", 5, sequence<ops::GRUSequence>},
    {"LSTMCell", 1, lstm_cell_1},
    {"LSTMCell", 4, cell<ops::LSTMSequence>},
    {"LSTMSequence", 5, sequence<ops::LSTMSequence>},
    {"ReadValue", 3, read_value},
    {"ReadValue", 6, read_value},
    {"RNNCell", 1, cell<ops::RNNSequence>},
    {"RNNSequence", 5, sequence<ops::RNNSequence>},
};

}  // namespace

std::span<const Translation> recurrent_translations() { return translations; }

}  // namespace tercet::ir
