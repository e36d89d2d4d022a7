#include <utility>

#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

constexpr int max_steps = 6;

/// A Multiply or Divide by one element, known or not.
struct Scale {
  Value factor;
  bool divides = false;
};

/// An Add or a Select on the way from the scores to the softmax. The scores are its input `place`.
struct Mask {
  const Node* node = nullptr;
  std::size_t place = 0;
};

struct Scores {
  const Node* product = nullptr;
  std::vector<Scale> scales;
  std::vector<Mask> masks;
  Nodes pieces;
};

/// Steps from `value` back over the scales that make it.
Value before_scales(Value value, std::vector<Scale>& scales, Nodes& pieces) {
  for (int step = 0; step < max_steps && is_one_of(*value.node, {&ops::Multiply, &ops::Divide}); ++step) {
    const Node& node = *value.node;
    const auto is_factor = [&](std::size_t place) {
      return element_count(node.inputs[place].shape()) == 1 && node.inputs[1 - place].rank() == value.rank();
    };
    const std::size_t place = is_factor(1) || node.is(ops::Divide) ? 1 : 0;
    if (!is_factor(place)) break;
    scales.push_back({node.inputs[place], node.is(ops::Divide)});
    pieces.push_back(&node);
    value = node.inputs[1 - place];
  }
  return value;
}

/// Whether input `place` of the node can be scores that the node only masks, without broadcasting them.
bool masks_input(const Node& node, std::size_t place) {
  const Value scores = node.inputs[place];
  const auto stays = [](Dim before, Dim after) { return before.known() ? before == after : after != 1; };
  if (!std::ranges::equal(scores.shape(), node.output().shape(), stays)) return false;
  return node.is(ops::Add) || (place > 0 && scalar_of(node.inputs[3 - place]).has_value());
}

std::optional<Scores> find_scores(Value value, int steps_left = max_steps) {
  const Node& node = *value.node;
  Scores direct;
  direct.product = made_by(before_scales(value, direct.scales, direct.pieces), ops::MatMul);
  if (direct.product != nullptr) return direct;
  if (steps_left == 0) return std::nullopt;

  const bool regroups = node.is(ops::Reshape) && is_static(value.shape()) && is_static(node.inputs[0].shape());
  if (!regroups && !is_one_of(node, {&ops::Add, &ops::Select})) return std::nullopt;
  for (std::size_t place = 0; place < (regroups ? 1 : node.inputs.size()); ++place) {
    if (!regroups && !masks_input(node, place)) continue;
    std::optional<Scores> scores = find_scores(node.inputs[place], steps_left - 1);
    if (!scores) continue;
    if (!regroups) scores->masks.push_back({&node, place});
    scores->pieces.push_back(&node);
    return scores;
  }
  return std::nullopt;
}

/// A mask that was added to the scores while they had the shape `from`, for scores of the shape `to`.
Value regrouped(const Builder& build, Value mask, const Shape& from, const Shape& to) {
  const auto common = std::mismatch(from.rbegin(), from.rend(), to.rbegin(), to.rend()).first - from.rbegin();
  Shape spread(from.begin(), from.end() - common);
  spread.resize(from.size(), 1);
  const Value wide = build(ops::Broadcast, {mask, build.integers(spread)});
  Shape target = to;
  std::transform(wide.shape().end() - common, wide.shape().end(), target.end() - common,
                 [](Dim size) { return size.value_or(0); });
  return build.reshape(wide, target);
}

bool is_select(const Mask& mask) { return mask.node->is(ops::Select); }
bool fills_with_zero(const Mask& mask) { return is_select(mask) && scalar_of(mask.node->inputs[3 - mask.place]) == 0; }

/// What `masks` make of scores that are all zero. With a `fill`, each Select takes that in place of its own.
Value total_mask(const PatchBuilder& build, const Scores& scores, std::span<const Mask> masks, Value fill = {}) {
  const Value product = scores.product->output();
  const Value zero = build.scalar(product.type(), 0);
  Value total;
  for (const Mask& step : masks) {
    const auto [node, place] = step;
    if (!total && !fill && fills_with_zero(step)) continue;
    Value mask = is_select(step) ? Value{} : node->inputs[1 - place];
    if (!mask) {
      // A Select also discards the masks before it.
      std::vector<Value> inputs = node->inputs;
      inputs[place] = total ? std::exchange(total, {}) : zero;
      if (fill) inputs[3 - place] = fill;
      mask = build.copy(*node, inputs);
    }
    if (is_static(product.shape()) && node->output().shape() != product.shape()) {
      mask = regrouped(build.as(*node), mask, to_shape(node->output().shape()), to_shape(product.shape()));
    }
    total = total ? build.as(*node)(ops::Add, {total, mask}) : mask;
  }
  return total ? total : zero;
}

/// Not zero where a Select discards the score, which may be a NaN. Null if there is no Select.
Value hidden_scores(const PatchBuilder& build, const Scores& scores, Value total) {
  std::vector<Mask> selects;
  std::ranges::copy_if(scores.masks, std::back_inserter(selects), is_select);
  if (selects.empty()) return {};
  if (selects.size() == scores.masks.size() && std::ranges::none_of(selects, fills_with_zero)) return total;
  return total_mask(build, scores, selects, build.scalar(total.type(), 1));
}

/// Whether `total_mask` can express the masks.
bool has_plain_masks(const Scores& scores) {
  const PartialShape& shape = scores.product->output().shape();
  const auto is_reshape = [](const Node* node) { return node->is(ops::Reshape); };
  if (std::ranges::none_of(scores.pieces, is_reshape)) return true;
  return is_static(shape) && std::ranges::all_of(scores.masks, [&](const Mask& mask) {
           const bool selects_from_sum = is_select(mask) && &mask != &scores.masks.front();
           return !selects_from_sum &&
                  std::ranges::all_of(mask.node->inputs, [](Value input) { return is_static(input.shape()); });
         });
}

Value total_scale(const Builder& build, const std::vector<Scale>& scales, ElementType type) {
  Value total = build.scalar(type, 1);
  for (const auto [factor, divides] : scales) {
    total = build(divides ? ops::Divide : ops::Multiply, {total, build.squeeze(factor, axis_range(0, factor.rank()))});
  }
  return total;
}

/// The probabilities of Select(IsNaN(p), 0, p), or null.
Value before_nan_guard(Value value, Nodes& pieces) {
  const Node* select = made_by(value, ops::Select);
  const Node* test = select != nullptr ? made_by(select->inputs[0], ops::IsNaN) : nullptr;
  if (test == nullptr || test->inputs[0] != select->inputs[2] || scalar_of(select->inputs[1]) != 0) return {};
  if (test->output().rank() != value.rank()) return {};
  pieces.insert(pieces.end(), {select, test});
  return test->inputs[0];
}

Value transposed_if(const Builder& build, bool wanted, Value matrices) {
  return wanted ? transposed(build, matrices, matrix_transposition(matrices.rank())) : matrices;
}

Proposal attention(const Node& root, const Context&) {
  Nodes absorbed;
  const Value guarded = before_nan_guard(root.inputs[0], absorbed);
  const Node* softmax = made_by(guarded ? guarded : root.inputs[0], ops::Softmax);
  const std::int64_t rank = root.output().rank();
  if (softmax == nullptr || rank < 3 || axis_of(*softmax) != rank - 1 || root.attributes.flag("transpose_a")) return {};
  std::optional<Scores> scores = find_scores(softmax->inputs[0]);
  if (!scores || !has_plain_masks(*scores)) return {};
  const Node& product = *scores->product;
  if (!compatible(product.output().shape(), softmax->output().shape())) return {};
  if (product.inputs[0].rank() != rank || product.inputs[1].rank() != rank || root.inputs[1].rank() != rank) return {};

  // The scales of the query and the key may have other readers: nothing is computed twice if they stay.
  Nodes passed;
  const Value query = before_scales(product.inputs[0], scores->scales, passed);
  const Value key = before_scales(product.inputs[1], scores->scales, passed);
  absorbed.insert(absorbed.end(), scores->pieces.begin(), scores->pieces.end());
  absorbed.insert(absorbed.end(), {softmax, &product});
  const auto whole = [=, &root, &product](const PatchBuilder& build) {
    std::vector<Value> inputs{transposed_if(build, product.attributes.flag("transpose_a"), query),
                              transposed_if(build, !product.attributes.flag("transpose_b"), key),
                              transposed_if(build, root.attributes.flag("transpose_b"), root.inputs[1]),
                              total_mask(build, *scores, scores->masks),
                              total_scale(build, scores->scales, query.type())};
    if (const Value hidden = hidden_scores(build, *scores, inputs[3])) inputs.push_back(hidden);
    return build(ops::ScaledDotProductAttention, inputs,
                 {{"causal", false}, {"nan_as_zero", static_cast<bool>(guarded)}});
  };
  return Patch{absorbed, whole, softmax};
}

}  // namespace

Rules attention_rules() { return {{{&ops::MatMul}, attention}}; }

}  // namespace tercet::passes
