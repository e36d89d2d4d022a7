#include <cmath>

#include "model_optimizer/onnx/operators.hpp"

namespace tercet::onnx {
namespace {

constexpr double masked = -HUGE_VAL;

/// [batch, length, heads * size] as [batch, length, heads, size].
Value split_heads(const Layer& layer, Value x, std::string_view count_attribute) {
  const std::int64_t heads = layer.integer(count_attribute);
  if (heads < 1) fail("'{}' must be positive, but is {}", count_attribute, heads);
  return layer.build.reshape(x, {0, 0, heads, -1});
}

/// An input of rank 3 or 4 as [batch, heads, length, size].
Value by_head(const Layer& layer, std::size_t index, std::string_view count_attribute) {
  const Value x = layer.input(index);
  if (x.rank() != layer.input(0).rank() || x.rank() < 3 || x.rank() > 4) {
    fail("query, key and value must all have rank 3 or all rank 4");
  }
  return x.rank() == 4 ? x : layer.build.transpose(split_heads(layer, x, count_attribute), {0, 2, 1, 3});
}

/// Repeats each head of a key or value for the query heads that share it.
Value share_heads(const LayerBuilder& build, Value x, Value query) {
  if (x.shape()[1] == query.shape()[1]) return x;
  const Value heads = build.sizes(query, {1});
  const Value copies = build.concat({build.divide(heads, build.sizes(x, {1})), build.integers({1, 1})}, 0);
  return build.reshape_to(build(ops::Broadcast, {build.unsqueeze(x, {2}), copies}),
                          build.concat({build.sizes(x, {0}), heads, build.sizes(x, {2, 3})}, 0));
}

/// The layer's own mask, as numbers to add. From opset 24 it may cover only the first keys.
Value given_mask(const Layer& layer, Value key) {
  const LayerBuilder& build = layer.build;
  Value mask = layer.optional_input(3);
  if (!mask) return {};
  const ElementType type = key.type();
  mask = mask.type() == boolean ? build.select(mask, build.scalar(type, 0), masked) : build.convert(mask, type);
  if (layer.opset < 24 || mask.rank() == 0) return mask;
  return pad_to_size(build, mask, -1, build.size(key, 2), masked);
}

/// What is added to the scores: the given mask, causality, the sliding window and the keys' lengths. Null for nothing.
Value score_bias(const Layer& layer, Value query, Value key) {
  const LayerBuilder& build = layer.build;
  Value bias = given_mask(layer, key);
  const auto forbid = [&](Value condition) {
    bias = build.select(condition, masked, bias ? bias : build.scalar(query.type(), 0));
  };
  const auto key_positions = [&] { return build.count_to(build.size(key, 2)); };
  Value lengths = layer.optional_list("nonpad_kv_seqlen", 6);
  if (lengths) {
    lengths = build.unsqueeze(lengths, {1, 2, 3});
    forbid(build(ops::GreaterEqual, {key_positions(), lengths}));
  }
  const std::int64_t left = layer.integer("left_window_size", -1);
  const std::int64_t right = layer.flag("is_causal") ? 0 : layer.integer("right_window_size", -1);
  if (left < 0 && right < 0) return bias;

  // The queries come after the past keys, or are the last of the keys that are not padding.
  Value query_positions = build.positions(query, 2);
  if (layer.optional_input(4)) {
    query_positions = build.add(query_positions, build.size(layer.input(4), 2));
  } else if (lengths) {
    query_positions = build.add(query_positions, build.subtract(lengths, build.size(query, 2)));
  }
  const Value ahead = build.subtract(key_positions(), query_positions);
  if (left >= 0) forbid(build(ops::Less, {ahead, build.integer(-left)}));
  if (right >= 0) forbid(build(ops::Greater, {ahead, build.integer(right)}));
  return bias;
}

/// For each row. OpenVINO would not find the row's maximum equal to minus infinity.
Value sees_nothing(const LayerBuilder& build, Value scores) {
  const Value hidden = build(ops::IsInf, {scores}, {{"detect_negative", true}, {"detect_positive", false}});
  return scores.rank() == 0 ? hidden : build.reduce(ops::ReduceLogicalAnd, hidden, {-1}, true);
}

/// Attention step by step, for a soft cap or for the scores as an output. Gives the result and those scores.
Outputs attend_in_steps(const Layer& layer, Value query, Value key, Value value, Value scale) {
  const LayerBuilder& build = layer.build;
  const Value bias = score_bias(layer, query, key);
  const Value products = build(ops::MatMul, {build.widen(query), build.widen(key)}, {{"transpose_b", true}});
  const Value scaled = build.multiply(products, build.widen(scale));
  const double cap = layer.real("softcap", 0);
  const Value capped = cap > 0 ? build.scale(build(ops::Tanh, {build.divide(scaled, cap)}), cap) : scaled;
  const Value biased = bias ? build.add(capped, build.widen(bias)) : capped;
  Value weights = build(ops::Softmax, {biased}, {{"axis", std::int64_t{3}}});
  if (bias) weights = build.select(sees_nothing(build, biased), 0.0, weights);
  const Value stages[] = {scaled, capped, biased, weights};
  return {build.convert(build(ops::MatMul, {weights, build.widen(value)}), query.type()),
          build.convert(stages[layer.integer("qk_matmul_output_mode", 0)], query.type())};
}

/// Gives the result, and no scores. A query that may see no key gives zeros.
Outputs attend_at_once(const Layer& layer, Value query, Value key, Value value, Value scale) {
  const bool may_mask_all =
      layer.optional_input(3) || layer.optional_input(6) || layer.integer("left_window_size", -1) >= 0;
  const bool only_causal = layer.flag("is_causal") && !may_mask_all && !layer.optional_input(4);
  const Value bias = only_causal ? Value{} : score_bias(layer, query, key);
  const Value mask = bias ? bias : layer.build.scalar(query.type(), 0);
  const Value y =
      layer.build(ops::ScaledDotProductAttention, {query, key, value, mask, scale}, {{"causal", only_causal}});
  // The op's `nan_as_zero` would also hide a NaN among the inputs.
  return {may_mask_all ? layer.build.select(sees_nothing(layer.build, mask), 0.0, y) : y, Value{}};
}

Value default_scale(const LayerBuilder& build, Value query) {
  return build.apply(ops::Power, build.convert(build.size(query, 3), f32), -0.5);
}

Outputs attention(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value query = by_head(layer, 0, "q_num_heads");
  Value present_key = by_head(layer, 1, "kv_num_heads");
  Value present_value = by_head(layer, 2, "kv_num_heads");
  if (layer.optional_input(4) || layer.optional_input(5)) {
    present_key = build.concat({layer.input(4), present_key}, 2);
    present_value = build.concat({layer.input(5), present_value}, 2);
  }
  const Value key = share_heads(build, present_key, query);
  const Value value = build.convert(share_heads(build, present_value, query), query.type());
  const Value given_scale = layer.has("scale") ? build.scalar(f32, layer.real("scale")) : default_scale(build, query);
  const Value scale = build.convert(given_scale, query.type());
  const bool in_steps = layer.has_output(3) || layer.real("softcap", 0) > 0;
  const Outputs results = (in_steps ? attend_in_steps : attend_at_once)(layer, query, key, value, scale);
  Value y = results[0];
  if (layer.input(0).rank() == 3) y = build.reshape(build.transpose(y, {0, 2, 1, 3}), {0, 0, -1});
  return {y, present_key, present_value, results[1]};
}

Outputs rotary_embedding(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value input = layer.input(0);
  if (input.rank() != 3 && input.rank() != 4) fail("the input must have rank 3 or 4, not {}", input.rank());
  const Value x = input.rank() == 4 ? input : split_heads(layer, input, "num_heads");
  const auto table = [&](std::size_t index) {
    const Value rows =
        layer.optional_input(3) ? build.gather(layer.input(index), layer.input(3), 0) : layer.input(index);
    if (rows.rank() != 3) fail("each token needs a row of angles, but they have shape {}", to_string(rows.shape()));
    return build.unsqueeze(rows, {input.rank() == 4 ? 1 : 2});
  };
  const Value cosines = table(1);
  const Value sines = table(2);

  const std::int64_t rotated_size = layer.integer("rotary_embedding_dim", 0);
  if (rotated_size < 0 || rotated_size % 2 != 0) fail("rotary_embedding_dim must be even, but is {}", rotated_size);
  const Value rotated = rotated_size == 0 ? x : build.slice(x, 3, 0, rotated_size);
  const bool interleaved = layer.flag("interleaved");
  const std::int64_t pair_axis = interleaved ? 4 : 3;
  const Value pairs = build.reshape(rotated, interleaved ? Ints{0, 0, 0, -1, 2} : Ints{0, 0, 0, 2, -1});
  const Value first = build.gather(pairs, build.integer(0), pair_axis);
  const Value second = build.gather(pairs, build.integer(1), pair_axis);
  const Value real = build.subtract(build.multiply(first, cosines), build.multiply(second, sines));
  const Value imaginary = build.add(build.multiply(first, sines), build.multiply(second, cosines));

  Value y = interleaved ? build.reshape(stack_along(build, {real, imaginary}, 4), {0, 0, 0, -1})
                        : build.concat({real, imaginary}, 3);
  if (rotated_size != 0) y = build.concat({y, build.slice(x, 3, rotated_size, INT64_MAX)}, 3);
  return {input.rank() == 4 ? y : build.reshape(y, {0, 0, -1})};
}

// The softmax is always taken in f32 or wider, whatever softmax_precision allows.
constexpr Operator operators[] = {
    {"Attention", attention, 7,
     "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode=0|1|2|3 right_window_size scale "
     "softcap softmax_precision"},
    {"RotaryEmbedding", rotary_embedding, 4, "interleaved num_heads rotary_embedding_dim"},
};

}  // namespace

Operators attention_operators() { return operators; }

}  // namespace tercet::onnx
