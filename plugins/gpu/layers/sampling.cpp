// Ops that read a picture between its pixels.
#include <algorithm>
#include <bit>

#include "plugins/gpu/layers/families.hpp"
#include "tercet/plugin/resampling.hpp"

namespace tercet::gpu {
namespace {

/// Resamples up to two axes of `x`. The last pass makes the layer's result.
View resample(Planner& planner, const Program* program, const View& x, std::span<const ResampledAxis> along,
              bool is_last) {
  std::vector<std::int32_t> taps;
  Shape shape = x.shape;
  View fixed = x;
  Axes axes{x.order()};
  for (const ResampledAxis& axis : along) {
    shape[axis.axis] = std::ssize(axis.sources) / axis.taps;
    fixed = fixed.sliced(axis.axis, 0, 1);
    std::erase(axes.rows, axis.axis);
    for (std::size_t tap = 0; tap < axis.sources.size(); ++tap) {
      taps.insert(taps.end(),
                  {to_int(axis.sources[tap] * x.strides[axis.axis]), std::bit_cast<std::int32_t>(axis.weights[tap])});
    }
  }
  std::array<Divisor, 2> sizes{divisor(1), divisor(1)};
  std::array<int, 2> counts{1, 1};
  for (std::size_t missing = along.size(); missing < 2; ++missing)
    taps.insert(taps.end(), {0, std::bit_cast<std::int32_t>(1.0F)});

  axes = Axes::of(axes.rows);
  const std::vector inputs{planner.bind(fixed, axes),
                           planner.bind(planner.table(Tensor(i32, {std::ssize(taps)}, taps.data())), {})};
  for (std::size_t place = 0; place < along.size(); ++place) {
    axes.rows.push_back(along[place].axis);
    sizes[place] = divisor(shape[along[place].axis]);
    counts[place] = to_int(along[place].taps);
  }
  View result = is_last ? View() : planner.temporary(f32, shape, axes.order());
  const Target target = is_last ? planner.target(axes) : Planner::plain_target(result, axes);
  planner.launch({"resample", program, target.quads(), inputs}, ResampleSizes{sizes[0], sizes[1], counts[0], counts[1]},
                 target);
  return result;
}

PlanFunction compile_interpolate(Draft& draft) {
  return [program = draft.chained({{"resample.cl"}, sizeof(ResampleSizes)})](Planner& planner) {
    const std::vector<ResampledAxis> axes = resolve_resampling(planner.operands());
    std::span<const ResampledAxis> left = axes;
    View x = planner.input(0);
    for (; left.size() > 2; left = left.subspan(2)) x = resample(planner, program, x, left.first(2), false);
    resample(planner, program, x, left, true);
  };
}

/// A kernel can walk so many axes however they lie.
std::string interpolate_refusal(const Node& node, const Readers& readers) {
  return node.output().rank() > max_row_axes + 1 ? "it resamples tensors of at most 6 axes" : reals_only(node, readers);
}

PlanFunction compile_grid_sample(Draft& draft) {
  const Attributes& attributes = draft.node.attributes;
  Source source{{"grid_sample.cl"}, sizeof(SlidingSizes)};
  source.define("MODE_" + attributes.text("mode")).define("PADDING_" + attributes.text("padding_mode"));
  source.define("MARGIN", attributes.flag("align_corners") ? "0.0f" : "0.5f");
  return [program = draft.chained(std::move(source))](Planner& planner) {
    const View x = planner.input(0);
    const View grid = planner.input(1);
    const auto axis = [&](Index at) {
      return WindowAxis{.input = static_cast<unsigned>(x.shape[at]), .input_stride = to_int(x.strides[at])};
    };
    const SlidingSizes sizes{.window = {axis(3), axis(2), {}, to_int(x.strides[0])},
                             .across = divisor(grid.shape[1] * grid.shape[2])};
    const std::vector inputs{planner.bind(x, {{}, {1}}), planner.bind(grid, {{0, 1, 2}, {3}})};
    const Target target = planner.target(Axes::of(channels_last(4)));
    planner.launch({"grid_sample", program, target.quads(), inputs}, sizes, target);
  };
}

std::string grid_sample_refusal(const Node& node, const Readers& readers) {
  return node.inputs[1].type() == f32 ? reals_only(node, readers) : "its grid must be f32";
}

}  // namespace

std::vector<Family> sampling_families() {
  return {{{&ops::Interpolate}, compile_interpolate, interpolate_refusal},
          {{&ops::GridSample}, compile_grid_sample, grid_sample_refusal}};
}

}  // namespace tercet::gpu
