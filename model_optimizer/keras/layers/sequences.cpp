// Recurrent layers and attention.
#include <cmath>

#include "model_optimizer/keras/layers/pictures.hpp"
#include "model_optimizer/tensorflow_ops/recurrence.hpp"
#include "tercet/plugin/state.hpp"

namespace tercet::keras {
namespace {

using tensorflow::Recurrence;
using tensorflow::RecurrentResults;
using enum Recurrence::Cell;

/// What a masked score becomes.
constexpr double hidden_score = -1e9;

tensorflow::Activation activation_of(const Call& call, std::string_view key) {
  return {call[key].is_text() ? call[key].text() : "",
          [&call, key](const LayerBuilder& build, Value x) { return call.activated(build, x, key); }};
}

Values given_states(const Call& call) {
  Values states =
      call.inputs.size() > 1 ? Values(call.inputs.begin() + 1, call.inputs.end()) : call.named("initial_state");
  for (Value& state : states) state = call.build.convert(state, call.real_input().type());
  return states;
}

bool goes_backwards(const Call& call) { return call["go_backwards"].flag() != call.layer.is_reversed; }

void add_weights(const Call& call, Value x, Recurrence& layer) {
  const LayerBuilder& build = call.build;
  const bool is_convolution = call["filters"].is_present();
  const std::int64_t units = call[is_convolution ? "filters" : "units"].integer();
  const std::int64_t width = units * (layer.cell == lstm ? 4 : layer.cell == gru ? 3 : 1);
  const std::size_t count = is_convolution ? std::max<std::int64_t>(x.rank() - 3, 1) : 0;
  const auto shape = [&](std::int64_t inputs) {
    return is_convolution ? kernel_shape(call, count, inputs, width) : Shape{inputs, width};
  };
  layer.kernel = call.weight("cell/kernel", shape(known_size(x, -1)), x);
  layer.recurrent_kernel = call.weight("cell/recurrent_kernel", shape(units), x);
  const bool resets_after = layer.cell == gru && call["reset_after"].flag();
  const Shape bias_shape = resets_after ? Shape{2, width} : Shape{width};
  layer.bias = call["use_bias"].flag(true) ? call.weight("cell/bias", bias_shape, x)
                                           : build.constant(Tensor::zeros(x.type(), bias_shape));
  if (resets_after) {
    layer.recurrent_bias = build.gather(layer.bias, build.integer(1), 0);
    layer.bias = build.gather(layer.bias, build.integer(0), 0);
  }
  if (!is_convolution) return;
  if (call.channels() == Channels::first) fail("channels_first is not supported");
  layer.product = [sliding = sliding_of(call, count)](const LayerBuilder& steps, Value picture, Value kernel,
                                                      bool is_recurrent) {
    return convolve(steps, picture, filters_first(steps, kernel),
                    is_recurrent ? Sliding{.pads_to_same = true} : sliding);
  };
}

/// A stateful layer's states are variables of the request, named after the layer.
RecurrentResults run_stateful(const Call& call, Value x, Recurrence layer) {
  const LayerSite& build = call.build;
  if (layer.product || !layer.initial_states.empty())
    fail("a stateful layer with convolutions or given states is not supported");
  const Value zeros =
      build.filled(build.concat({build.sizes(x, {0}), build.sizes(layer.recurrent_kernel, {0})}, 0), x.type(), 0);
  const auto variable = [&](std::size_t index) {
    return Attributes{
        {"variable_id", build.name + (layer.goes_backwards ? "/backward" : "") + (index == 0 ? "/h" : "/c")}};
  };
  while (layer.initial_states.size() < (layer.cell == lstm ? 2 : 1)) {
    layer.initial_states.push_back(build(ops::ReadValue, {zeros}, variable(layer.initial_states.size())));
  }
  RecurrentResults results = run_recurrence(build, x, layer);
  for (std::size_t index = 0; index < results.states.size(); ++index) {
    build.graph->add_output({variable(index).text("variable_id")},
                            build(ops::Assign, {results.states[index]}, variable(index)));
  }
  return results;
}

/// The result, whose steps are in the input's order, and then the states.
Values run(const Call& call, Recurrence::Cell cell, const Values& states, bool zeros_where_masked) {
  if (call["time_major"].flag()) fail("time_major is not supported");
  const Value x = call.real_input();
  Recurrence layer{.cell = cell,
                   .activation = activation_of(call, "activation"),
                   .initial_states = states,
                   .goes_backwards = goes_backwards(call),
                   .mask = call.mask(),
                   .zeros_where_masked = zeros_where_masked};
  if (cell != simple) layer.gate_activation = activation_of(call, "recurrent_activation");
  add_weights(call, x, layer);
  RecurrentResults results =
      call["stateful"].flag() ? run_stateful(call, x, layer) : run_recurrence(call.build, x, layer);
  results.states.insert(results.states.begin(),
                        call["return_sequences"].flag() ? results.sequence : results.last_output);
  return results.states;
}

/// A layer that goes backwards gives its steps in that order.
template <Recurrence::Cell cell>
Values recurrent_layer(const Call& call) {
  Values results = run(call, cell, given_states(call), call["zero_output_for_mask"].flag());
  if (goes_backwards(call) && call["return_sequences"].flag()) results[0] = call.build.reverse(results[0], 1);
  return results;
}

Values bidirectional(const Call& call) {
  const LayerBuilder& build = call.build;
  const Values states = given_states(call);
  Values outputs, last_states;
  for (const SourceLayer& half : call.layer.children) {
    const auto translate = half.entry != nullptr ? half.entry->translate : nullptr;
    const Recurrence::Cell cell = translate == recurrent_layer<lstm>  ? lstm
                                  : translate == recurrent_layer<gru> ? gru
                                                                      : simple;
    if (cell == simple && translate != recurrent_layer<simple>)
      fail("a layer of class '{}' in it is not supported", half.kind);
    const Call inner{call.build,     half,        call.version, call.random,
                     call.arguments, call.inputs, call.masks,   call.tensors};
    const bool is_second = !outputs.empty();
    const std::size_t share = states.size() / 2;
    const bool gives_steps = inner["return_sequences"].flag();
    const Values results =
        run(inner, cell, {states.begin() + (is_second ? share : 0), states.begin() + (is_second ? 2 : 1) * share},
            gives_steps);
    // The second half's steps are reversed, whichever way it went.
    outputs.push_back(gives_steps && goes_backwards(inner) != is_second ? build.reverse(results[0], 1) : results[0]);
    last_states.insert(last_states.end(), results.begin() + 1, results.end());
  }
  const std::string mode = call["merge_mode"].text("");
  if (mode == "concat") outputs = {build.concat(outputs, -1)};
  if (mode == "mul") outputs = {build(ops::Multiply, outputs)};
  if (mode == "sum" || mode == "ave") outputs = {build.scale(build(ops::Add, outputs), mode == "ave" ? 0.5 : 1)};
  outputs.insert(outputs.end(), last_states.begin(), last_states.end());
  return outputs;
}

/// The masks that are there, all at once. Null if there is none.
Value all_of(const LayerBuilder& build, const Values& masks) {
  Value result;
  for (const Value mask : masks) result = !mask ? result : !result ? mask : build(ops::LogicalAnd, {result, mask});
  return result;
}

/// [queries, keys]: whether a query may see a key. Null unless the call asks for that.
Value causal_mask(const Call& call, Value query, Value key) {
  if (!call.arguments.named["use_causal_mask"].flag(call["causal"].flag())) return {};
  const LayerBuilder& build = call.build;
  return build(ops::GreaterEqual,
               {build.unsqueeze(build.count_to(build.size(query, 1)), {1}), build.count_to(build.size(key, 1))});
}

Value masked_softmax(const Call& call, Value scores, Value mask) {
  const Value weights =
      call.build(ops::Softmax, {mask ? call.build.select(mask, scores, hidden_score) : scores}, {{"axis", -1}});
  return mask && call.version == 3 ? call.build.select(mask, weights, 0.0) : weights;
}

/// [batch, queries, keys], or null.
Value attention_mask(const Call& call, Value query, Value key) {
  const auto along = [&](Value mask, std::int64_t new_axis) {
    return mask ? call.build.unsqueeze(mask, {new_axis}) : mask;
  };
  const auto mask_of = [&](const std::string& name, std::size_t index) {
    const std::optional<Reference> named = as_reference(call.arguments.named[name]);
    const Value mask = call.mask(name + "_mask", index);
    return mask || !named ? mask : call.tensor_masks.at(*named);
  };
  return all_of(call.build, {along(mask_of("query", 0), 2), along(mask_of("value", 1), 1), along(mask_of("key", 2), 1),
                             causal_mask(call, query, key), call.mask("attention_mask", call.inputs.size())});
}

Values multi_head_attention(const Call& call) {
  const LayerBuilder& build = call.build;
  const auto operand = [&](std::size_t index, std::string_view name, Value fallback) {
    const Values given = index < call.inputs.size() ? Values{call.inputs[index]} : call.named(name);
    if (given.empty() && !fallback) fail("it has no {}", name);
    return build.convert(given.empty() ? fallback : given[0], f32);
  };
  const Value query = operand(0, "query", {});
  const Value value = operand(1, "value", {});
  const Value key = operand(2, "key", value);
  Ints axes = normalize_axes(call["attention_axes"].integers(), query.rank());
  if (!axes.empty() && axes != axis_range(1, query.rank() - 1))
    fail("attention over some of the axes is not supported");
  if (call["use_gate"].flag() || call["sliding_window"]) fail("gates and sliding windows are not supported");
  const std::int64_t heads = call["num_heads"].integer();
  const std::int64_t key_size = call["key_dim"].integer();
  const std::int64_t value_size = call["value_dim"].integer(key_size);
  // Each product is one of matrices, whatever the rank of its kernel.
  const auto dense = [&](const std::string& name, Value x, const Shape& inputs, const Shape& results) {
    Shape shape = inputs;
    shape.insert(shape.end(), results.begin(), results.end());
    const Tensor kernel =
        call.weight(name + "/kernel", shape, x).known().reshaped({element_count(inputs), element_count(results)});
    const Value y = build(ops::MatMul, {x, build.constant(kernel)});
    return call["use_bias"].flag(true) ? build.add(y, build.reshape(call.weight(name + "/bias", results, x), {-1})) : y;
  };
  const auto by_head = [&](const std::string& name, Value x, std::int64_t size) {
    return build.transpose(build.reshape(dense(name, x, {known_size(x, -1)}, {heads, size}), {0, -1, heads, size}),
                           {0, 2, 1, 3});
  };
  const Values parts{by_head("query_dense", query, key_size), by_head("key_dense", key, key_size),
                     by_head("value_dense", value, value_size)};
  Value mask = attention_mask(call, query, key);
  if (mask && query.rank() != 3) fail("a mask is supported only on sequences");
  if (mask && mask.rank() == 3) mask = build.unsqueeze(mask, {1});

  const double scale = 1 / std::sqrt(static_cast<double>(key_size));
  Value mixed, weights;
  // Only here does Keras 3 give zeros to a query that sees nothing.
  if (call.arguments.named["return_attention_scores"].flag() ||
      (mask && call.version == 3 && call["dropout"].real(0) > 0)) {
    weights = masked_softmax(
        call, build(ops::MatMul, {build.multiply(parts[0], scale), parts[1]}, {{"transpose_b", true}}), mask);
    mixed = build(ops::MatMul, {weights, parts[2]});
  } else {
    const Value zero = build.scalar(f32, 0);
    mixed = build(
        ops::ScaledDotProductAttention,
        {parts[0], parts[1], parts[2], mask ? build.select(mask, zero, hidden_score) : zero, build.scalar(f32, scale)});
  }
  const Shape features = call["output_shape"] ? call["output_shape"].integers() : Shape{known_size(query, -1)};
  const Value y = dense("output_dense", build.reshape(build.transpose(mixed, {0, 2, 1, 3}), {0, 0, -1}),
                        {heads, value_size}, features);
  const Value shaped = build.reshape_to(
      y, build.concat({build.sizes(query, axis_range(0, query.rank() - 1)), build.integers(features)}, 0));
  return weights && query.rank() == 3 ? Values{shaped, weights} : Values{shaped};
}

/// Its inputs are the query, the value and perhaps a key.
template <bool is_additive>
Values attention(const Call& call) {
  const LayerBuilder& build = call.build;
  const Value query = call.real_input(0);
  const Value value = call.real_input(1);
  const Value key = call.inputs.size() > 2 ? call.real_input(2) : value;
  if (call["score_mode"].text("dot") != "dot") fail("score_mode '{}' is not supported", call["score_mode"].text());
  Value scores = is_additive ? build(ops::Tanh, {build.add(build.unsqueeze(query, {-2}), build.unsqueeze(key, {-3}))})
                             : build(ops::MatMul, {query, key}, {{"transpose_b", true}});
  if (call["use_scale"].flag())
    scores = build.multiply(scores, call.weight("scale", is_additive ? Shape{known_size(key, -1)} : Shape{}, key));
  if (is_additive) scores = build.reduce(ops::ReduceSum, scores, {-1}, false);
  const Value value_mask = call.mask("mask", 1);
  const Value weights = masked_softmax(
      call, scores,
      all_of(build, {value_mask ? build.unsqueeze(value_mask, {-2}) : Value{}, causal_mask(call, query, key)}));
  const Value y = build(ops::MatMul, {weights, value});
  return {call.mask() ? build.select(build.unsqueeze(call.mask(), {-1}), y, 0.0) : y, weights};
}

constexpr std::string_view cell_weights = "cell/kernel cell/recurrent_kernel cell/bias?use_bias";

// The cells stand for an RNN layer around them.
constexpr LayerEntry entries[] = {
    {"AdditiveAttention", attention<true>, Masking::keeps, "scale?use_scale"},
    {"Attention", attention<false>, Masking::keeps, "scale?use_scale"},
    {"GRU GRUCell", recurrent_layer<gru>, Masking::recurrent, cell_weights},
    {"LSTM LSTMCell ConvLSTM1D ConvLSTM2D ConvLSTM3D", recurrent_layer<lstm>, Masking::recurrent, cell_weights},
    {"MultiHeadAttention", multi_head_attention, Masking::keeps,
     "query_dense/kernel query_dense/bias?use_bias key_dense/kernel key_dense/bias?use_bias value_dense/kernel "
     "value_dense/bias?use_bias output_dense/kernel output_dense/bias?use_bias"},
    {"SimpleRNN SimpleRNNCell", recurrent_layer<simple>, Masking::recurrent, cell_weights},
};

}  // namespace

const LayerEntry bidirectional_entry{"Bidirectional", bidirectional, Masking::recurrent};

std::span<const LayerEntry> sequence_layers() { return entries; }

}  // namespace tercet::keras
