// Rules that keep activations in u8 from one layer to the next.
#include "core/passes/matching.hpp"
#include "core/passes/quantization/quantization.hpp"

namespace tercet::passes {
namespace {

/// Processors multiply unsigned activations by signed weights.
Proposal unsigned_activations(const Node& root, const Context&) {
  const Node* quantize = made_by(root.inputs[0], ops::Quantize);
  if (quantize == nullptr || root.inputs[0].type() != i8) return {};
  if (!root.inputs[2].known() || !quantize->inputs[2].known()) return {};
  const auto shifted = [quantize, &root](const PatchBuilder& build) {
    const auto zero_point_of = [&](const Node& node) {
      const Tensor codes = node.inputs[2].known().clone().converted(u8);
      for (std::uint8_t& code : codes.data<std::uint8_t>()) code ^= 0x80U;
      return build.constant(codes);
    };
    const Value codes = build.copy(*quantize, {quantize->inputs[0], quantize->inputs[1], zero_point_of(*quantize)});
    return build.copy(root, {codes, root.inputs[1], zero_point_of(root)});
  };
  return Patch{.build = shifted};
}

/// Ops that only pick elements, or the largest, do so on the codes.
Proposal move_codes(const Node& root, const Context&) {
  const Node* dequantize = made_by(root.inputs[0], ops::Dequantize);
  if (dequantize == nullptr || !has_scalar_step(*dequantize) || dequantize->inputs[0].known()) return {};
  if (root.is(ops::MaxPool) && (root.output().rank() != 4 || !(scalar_of(dequantize->inputs[1]) > 0))) return {};
  if (root.is(ops::Pad) && root.inputs.size() == 4 && !is_all(root.inputs[3], 0)) return {};
  return Patch{.build = [dequantize, &root](const PatchBuilder& build) {
    std::vector<Value> inputs = root.inputs;
    inputs[0] = dequantize->inputs[0];
    if (root.is(ops::Pad)) {
      inputs.resize(4);
      inputs[3] = dequantize->inputs[2];
    }
    return build.copy(*dequantize, {build.copy(root, inputs), dequantize->inputs[1], dequantize->inputs[2]});
  }};
}

/// Parts that have the same step are joined as codes.
Proposal join_codes(const Node& root, const Context&) {
  const Node* first = root.inputs[0].node;
  std::vector<Value> parts;
  for (const Value input : root.inputs) {
    const Node* part = made_by(input, ops::Dequantize);
    if (part == nullptr || !has_one_step(*part)) return {};
    if (scalar_of(part->inputs[1]) != scalar_of(first->inputs[1]) ||
        scalar_of(part->inputs[2]) != scalar_of(first->inputs[2]))
      return {};
    parts.push_back(part->inputs[0]);
  }
  return Patch{.build = [first, parts, &root](const PatchBuilder& build) {
    return build.copy(*first, {build.copy(root, parts), first->inputs[1], first->inputs[2]});
  }};
}

/// Each part is quantised by the layer that makes it.
Proposal quantize_parts(const Node& root, const Context&) {
  const Node* concat = made_by(root.inputs[0], ops::Concat);
  if (concat == nullptr || !has_one_step(root)) return {};
  const auto joined = [concat, &root](const PatchBuilder& build) {
    std::vector<Value> parts = concat->inputs;
    for (Value& part : parts) part = build.copy(root, {part, root.inputs[1], root.inputs[2]});
    return build.copy(*concat, parts);
  };
  return Patch{{concat}, joined, concat};
}

}  // namespace

bool has_one_step(const Node& node) {
  const double scale = scalar_of(node.inputs[1]).value_or(0);
  return has_scalar_step(node) && scale > 0 && scale < infinity && node.inputs[2].type() == u8 &&
         node.inputs[2].known();
}

Rules code_movement_rules() {
  using namespace ops;
  return {
      {{&Dequantize}, unsigned_activations},
      {{&MaxPool, &Reshape, &Squeeze, &Unsqueeze, &Transpose, &Slice, &Pad, &DepthToSpace, &SpaceToDepth}, move_codes},
      {{&Concat}, join_codes},
      {{&Quantize}, quantize_parts}};
}

}  // namespace tercet::passes
