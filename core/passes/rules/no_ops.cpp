#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

Proposal forward_input_if(bool changes_nothing, const Node& root) {
  return changes_nothing ? Proposal(forward(root.inputs[0])) : std::nullopt;
}

bool keeps_sizes(const Node& root, const Context& context) {
  return context.facts.sizes(root.inputs[0]) == context.facts.sizes(root.output());
}

Proposal neutral_operand(const Node& root, const Context&) {
  const bool is_zero_neutral = is_one_of(root, {&ops::Add, &ops::Subtract, &ops::LogicalOr});
  return forward_input_if(is_all(root.inputs[1], is_zero_neutral ? 0 : 1), root);
}

Proposal decided_select(const Node& root, const Context& context) {
  const bool is_true = is_all(root.inputs[0], 1);
  if (!is_true && !is_all(root.inputs[0], 0)) return {};
  const Value chosen = root.inputs[is_true ? 1 : 2];
  if (context.facts.sizes(chosen) != context.facts.sizes(root.output())) return {};
  return forward(chosen);
}

bool holds_every_value(ElementType wide, ElementType narrow) {
  if (narrow == boolean) return true;
  if (size_of(wide) <= size_of(narrow)) return false;
  return is_float(narrow) ? is_float(wide) : wide == i32 || wide == i64 || wide == f32 || wide == f64;
}

Proposal needless_convert(const Node& root, const Context&) {
  const Value x = root.inputs[0];
  if (x.type() == root.output().type()) return forward(x);
  const Node* inner = made_by(x, ops::Convert);
  if (inner == nullptr || inner->inputs[0].type() != root.output().type()) return {};
  return forward_input_if(holds_every_value(x.type(), root.output().type()), *inner);
}

Proposal same_sizes(const Node& root, const Context& context) {
  return forward_input_if(keeps_sizes(root, context), root);
}

Proposal whole_slice(const Node& root, const Context& context) {
  if (!is_all(root.inputs[3], 1)) return {};
  if (keeps_sizes(root, context)) return forward(root.inputs[0]);
  const std::optional<Ints> stops = root.inputs[2].info().integers();
  const auto is_past_any_end = [](std::int64_t stop) { return stop >= max_elements; };
  return forward_input_if(is_all(root.inputs[1], 0) && stops && std::ranges::all_of(*stops, is_past_any_end), root);
}

Proposal single_tile(const Node& root, const Context&) { return forward_input_if(is_all(root.inputs[1], 1), root); }

Proposal empty_pad(const Node& root, const Context&) {
  return forward_input_if(is_all(root.inputs[1], 0) && is_all(root.inputs[2], 0), root);
}

Proposal unscaled_interpolate(const Node& root, const Context& context) {
  // This mode samples half a pixel off even at a scale of 1.
  if (root.attributes.text("coordinate_transformation_mode") == "tf_half_pixel_for_nn") return {};
  const bool by_scales = root.attributes.text("shape_calculation_mode") == "scales";
  return forward_input_if(by_scales ? is_all(root.inputs[1], 1) : keeps_sizes(root, context), root);
}

Proposal pointwise_pool(const Node& root, const Context&) {
  const auto all_are = [&](std::string_view attribute, std::int64_t number) {
    const Ints& values = root.attributes.integers(attribute);
    return std::ranges::count(values, number) == std::ssize(values);
  };
  return forward_input_if(
      all_are("kernel", 1) && all_are("strides", 1) && all_are("pads_begin", 0) && all_are("pads_end", 0), root);
}

Proposal needless_concat_parts(const Node& root, const Context&) {
  std::vector<Value> parts = root.inputs;
  const std::int64_t axis = axis_of(root);
  std::erase_if(parts, [&](Value part) { return part.shape()[axis] == 0; });
  if (parts.size() == 1) return forward(parts[0]);
  if (parts.empty() || parts.size() == root.inputs.size()) return {};
  return Patch{.build = [parts, &root](const PatchBuilder& build) { return build.copy(root, parts); }};
}

/// Whether each size that the root's input `index` has beyond those of `source` is also another input's.
bool others_supply_sizes(const Node& root, std::size_t index, Value source, const SizeFacts& facts) {
  const auto aligned = [&](Value value) { return padded_to_rank(facts.sizes(value), root.output().rank()); };
  const Terms wanted = aligned(root.inputs[index]);
  std::vector<Value> inputs = root.inputs;
  inputs[index] = source;
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (std::ranges::none_of(inputs, [&](Value input) { return aligned(input)[axis] == wanted[axis]; })) return false;
  }
  return true;
}

Proposal needless_broadcast(const Node& root, const Context& context) {
  for (std::size_t index = 0; index < root.inputs.size(); ++index) {
    const Node* broadcast = made_by(root.inputs[index], ops::Broadcast);
    if (broadcast == nullptr || !others_supply_sizes(root, index, broadcast->inputs[0], context.facts)) continue;
    std::vector<Value> inputs = root.inputs;
    inputs[index] = broadcast->inputs[0];
    return Patch{.build = [inputs, &root](const PatchBuilder& build) { return build.copy(root, inputs); }};
  }
  return {};
}

}  // namespace

Rules no_op_rules() {
  using namespace ops;
  return {{{&Add, &Subtract, &Multiply, &Divide, &Power, &LogicalAnd, &LogicalOr}, neutral_operand},
          {{&Select}, decided_select},
          {{&Convert}, needless_convert},
          {{&Broadcast}, same_sizes},
          {{&Slice}, whole_slice},
          {{&Tile}, single_tile},
          {{&Pad}, empty_pad},
          {{&Interpolate}, unscaled_interpolate},
          {{&MaxPool, &AvgPool}, pointwise_pool},
          {{&Concat}, needless_concat_parts},
          {broadcasting_ops(), needless_broadcast}};
}

}  // namespace tercet::passes
