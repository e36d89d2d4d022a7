#include <algorithm>

#include "plugins/cpu/layers/convolution.hpp"
#include "plugins/cpu/layers/padding.hpp"
#include "plugins/cpu/layers/product.hpp"
#include "tercet/plugin/window.hpp"

namespace tercet::cpu {
namespace {

/// With this few channels, as in a picture, a plain product reads the input in whatever order it lies.
constexpr Index few_channels = 8;

/// What the taps read along one axis, tap after tap. The window is changed to read that.
View unfolded(Planner& planner, const View& x, Window& window, std::size_t axis) {
  const Index along = static_cast<Index>(axis) + 2;
  const Index outputs = window.output[axis];
  const Index stride = window.strides[axis];
  Shape shape = x.shape;
  shape[along] = window.kernel[axis] * outputs;
  View result = planner.temporary(f32, shape, channels_last(shape.size()));
  for (Index tap = 0; tap < window.kernel[axis]; ++tap) {
    const Index start = tap * window.dilations[axis] - window.pads_begin[axis];
    const Span places = outputs_inside(window, axis, tap);
    Ints begin(shape.size());
    begin[along] = places.begin;
    const Index count = places.size();
    const View inside = x.sliced(along, count > 0 ? start + begin[along] * stride : 0, count, stride);
    plan_padding(planner, inside, begin, zero(planner, f32), result.sliced(along, tap * outputs, outputs));
  }
  window.input[axis] = shape[along];
  window.strides[axis] = 1;
  window.dilations[axis] = outputs;
  window.pads_begin[axis] = 0;
  return result;
}

/// The input with its padding written out, so that the kernel has no edges. Where most of that would never be read,
/// the axis is unfolded instead.
View padded_input(Planner& planner, Window& window, bool scaled) {
  constexpr Index most_waste = 4;
  View x = planner.input(0);
  Ints begin{0, 0};
  Shape shape = x.shape;
  for (std::size_t axis = 0; axis < window.input.size(); ++axis) {
    if (padded_size(window, axis) / most_waste > window.input[axis] + window.kernel[axis] * window.output[axis]) {
      x = unfolded(planner, x, window, axis);
    }
    begin.push_back(window.pads_begin[axis]);
    shape[axis + 2] = padded_size(window, axis);
  }
  const bool planar = !scaled && x.shape[1] <= few_channels && !x.is_contiguous(1);
  if (shape == x.shape && (planar || x.is_contiguous(1))) return x;
  return pad_for_convolution(planner, x, begin, shape, planar);
}

void plan_with(Planner& planner, const Packing& packing, const PanelLayout& layout, Address packed) {
  Window window = resolve_window(*planner.layer().op, planner.operands());
  const View x = padded_input(planner, window, layout.is_scaled());
  const Index channels = packing.source.channels;

  // Rows are the output's pixels, and the sum runs over the taps and then a group's channels.
  auto [pixels, terms] = WindowViews::of(x, window);
  terms.shape.push_back(channels);
  terms.strides.push_back(x.strides[1]);

  std::vector<Product::Instance> groups(packing.starts.size());
  for (Index group = 0; group < std::ssize(groups); ++group) {
    groups[group] = {group * channels * x.strides[1], group * layout.size(), 0, group * packing.panels.total_columns()};
  }
  Destination out(planner, Layout::matrix(channels_last(x.rank())));
  plan_product(planner, "direct_convolution",
               {x.address, AxisWalk(pixels, row_major(pixels.rank())), AxisWalk(terms, row_major(terms.rank())), packed,
                layout.panels(), std::move(groups), layout.arithmetic()},
               std::move(out));
}

}  // namespace

void plan_computed_direct(Planner& planner, const ConvolutionFacts& facts, Address weights) {
  const Packing packing = facts.packing(planner.threads());
  plan_with(planner, packing, {Arithmetic::plain, packing.panels, packing.source.depth()},
            packing.plan(planner, weights));
}

Kernel direct_convolution(const Node& node, const ConvolutionFacts& facts, const Compilation& compilation) {
  const Packing packing = facts.packing(compilation.threads);
  const Arithmetic arithmetic = choose_arithmetic(compilation.precision, facts.product_size(node)).arithmetic;
  return {[packing, packed = pack_weights(arithmetic, packing, facts.weights, compilation)](Planner& planner) {
            plan_with(planner, packing, packed.layout, planner.constant(packed.words).address);
          },
          true, 1};
}

}  // namespace tercet::cpu
