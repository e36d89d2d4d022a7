#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

const Attributes& repeating() {
  static const Attributes attributes = ops::Interpolate.complete({{"shape_calculation_mode", "scales"},
                                                                  {"coordinate_transformation_mode", "asymmetric"},
                                                                  {"nearest_mode", "floor"}});
  return attributes;
}

/// Keras 3 enlarges a picture by tiling a new axis behind each spatial one. The Reshape that this leaves merges with
/// the one that follows.
Proposal tile_as_enlargement(const Node& root, const Context& context) {
  const Node& view = *root.inputs[0].node;
  const std::optional<Ints> repeats = root.inputs[1].info().integers();
  if (!is_view(view) || view.inputs[0].rank() != 4 || view.output().rank() != 5 || root.output().type() != f32)
    return {};
  if (!repeats || repeats->size() != 5 || std::ranges::count(*repeats, 1) != 4) return {};
  const std::int64_t axis = std::ranges::max_element(*repeats) - repeats->begin();
  const std::int64_t factor = (*repeats)[axis];
  const Value x = view.inputs[0];
  Terms sizes = context.facts.sizes(x);
  sizes.insert(sizes.begin() + axis, 1);
  if (axis < 3 || factor < 2 || factor > 32 || sizes != context.facts.sizes(view.output())) return {};

  const Node* earlier = made_by(x, ops::Interpolate);
  const bool continues = earlier != nullptr && earlier->attributes == repeating() && earlier->inputs[1].known() &&
                         known_axes(earlier->inputs[2], 4) == Ints{2, 3} &&
                         to_reals(earlier->inputs[1].known())[axis - 3] == 1;
  const auto enlarged = [=](const PatchBuilder& build) {
    Reals scales = continues ? to_reals(earlier->inputs[1].known()) : Reals{1, 1};
    scales[axis - 3] = static_cast<double>(factor);
    const Value y =
        build(ops::Interpolate,
              {continues ? earlier->inputs[0] : x,
               build.constant(Tensor::copy_of(f64, {2}, scales.data()).converted(f32)), build.integers({2, 3})},
              repeating());
    const Value target = build.concat(
        {build.sizes(x, axis_range(0, axis)), build.integers({factor}), build.sizes(x, axis_range(axis, 4))}, 0);
    return build(ops::Reshape, {y, target}, {{"special_zero", false}});
  };
  return Patch{.build = enlarged};
}

}  // namespace

Rules enlargement_rules() { return {{{&ops::Tile}, tile_as_enlargement}}; }

}  // namespace tercet::passes
