#include <numeric>

#include "core/passes/matching.hpp"
#include "core/passes/rules/rules.hpp"

namespace tercet::passes {
namespace {

constexpr std::int64_t max_picture_channels = 4;

/// Null unless the convolution has constant f32 weights, and as few channels as a picture.
Tensor picture_weights(const Node& convolution) {
  const Tensor& weights = convolution.inputs[1].known();
  return weights.size() > 0 && weights.type() == f32 && weights.shape()[1] <= max_picture_channels ? weights : Tensor();
}

/// convolution(x with its channels in another order)
Proposal reordered_channels(const Node& root, const Context&) {
  const DataSource source(root.inputs[0]);
  const Node* gather = made_with_constant(source.value, ops::Gather);
  const Tensor weights = picture_weights(root);
  if (gather == nullptr || !weights || gather->inputs[1].rank() != 1) return {};
  const Value x = gather->inputs[0];
  const Ints order = to_integers(gather->inputs[1].known());
  if (known_axes(gather->inputs[2], x.rank()) != Ints{source.order[1]} ||
      x.shape()[source.order[1]] != std::ssize(order) ||
      !std::ranges::is_permutation(order, axis_range(0, std::ssize(order)))) {
    return {};
  }
  Nodes absorbed = source.between;
  absorbed.push_back(gather);
  const auto folded = [=, &root](const PatchBuilder& build) {
    const Tensor reordered =
        compute(ops::Gather, {weights, build.integers(inverse_permutation(order)).known(), build.integer(1).known()});
    return build.copy(root, {source.rebuilt(build, x), build.as(*root.inputs[1].node).constant(reordered)});
  };
  return Patch{absorbed, folded};
}

/// Whether the values are bytes, perhaps moved or blended. A mean of such is no larger than they are, so leaving it
/// in the data costs no digits.
bool holds_bytes(Value value) {
  for (int steps = 0; steps < 4 && !value.node->is(ops::Convert); ++steps) {
    if (!is_one_of(*value.node, {&ops::Transpose, &ops::Interpolate})) return false;
    value = value.node->inputs[0];
  }
  return value.node->is(ops::Convert) && value.node->inputs[0].type() == u8;
}

bool has_no_padding(const Node& convolution) {
  const std::string& kind = convolution.attributes.text("auto_pad");
  const auto are_zeros = [&](std::string_view name) {
    return std::ranges::all_of(convolution.attributes.integers(name), [](std::int64_t pad) { return pad == 0; });
  };
  return kind == "valid" || (kind == "explicit" && are_zeros("pads_begin") && are_zeros("pads_end"));
}

/// convolution(bytes + shift), as a bias. Padding would not get the shift.
Proposal shifted_bytes(const Node& root, const Context& context) {
  const DataSource source(root.inputs[0]);
  const Node* add = made_with_constant(source.value, ops::Add);
  const Tensor weights = picture_weights(root);
  if (add == nullptr || !weights || context.needs_exact_result || !has_no_padding(root)) return {};
  const Value x = add->inputs[0];
  const Tensor& shift = add->inputs[1].known();
  const std::int64_t channels = weights.shape()[1];
  if (!holds_bytes(x) || x.rank() != root.output().rank() || x.shape()[source.order[1]] != channels ||
      padded_to_rank(shift.shape(), x.rank())[source.order[1]] != std::ssize(shift.data<float>()) ||
      !std::ranges::all_of(shift.data<float>(), [](float value) { return std::abs(value) <= 256; })) {
    return {};
  }
  Nodes absorbed = source.between;
  absorbed.push_back(add);
  const auto folded = [=, &root](const PatchBuilder& build) {
    Shape shape(x.rank(), 1);
    shape[1] = weights.shape()[0];
    const Tensor bias = Tensor::zeros(f64, shape);
    const std::size_t taps = weights.size() / (shape[1] * channels);
    for (std::int64_t filter = 0; filter < shape[1] * channels; ++filter) {
      const std::span<const float> terms = weights.data<float>().subspan(filter * taps, taps);
      bias.data<double>()[filter / channels] +=
          std::accumulate(terms.begin(), terms.end(), 0.0) * shift.data<float>()[filter % channels % shift.size()];
    }
    const Value product = build.copy(root, {source.rebuilt(build, x), root.inputs[1]});
    return build(ops::Add, {product, build.constant(bias.converted(f32))});
  };
  return Patch{absorbed, folded};
}

}  // namespace

Rules picture_rules() { return {{{&ops::Convolution}, reordered_channels}, {{&ops::Convolution}, shifted_bytes}}; }

}  // namespace tercet::passes
