// Windows that keep channels apart: pools, depthwise convolutions, and the sum of a transposed convolution.
#include <algorithm>

#include "plugins/gpu/layers/product.hpp"

namespace tercet::gpu {
namespace {

/// The neighbouring pixels that a work-item of the depthwise kernel makes.
constexpr Index strip = 4;

Source sliding_source(std::string_view kind) { return Source{{"sliding.cl"}, sizeof(SlidingSizes)}.define(kind); }

Window window_of(const Planner& planner) { return resolve_window(*planner.layer().op, planner.operands()); }
Target pixel_target(Planner& planner) { return planner.target(Axes::of(channels_last(planner.output_shape().size()))); }

/// `x` has its channels last, and `weights`, for a kernel that reads any, are [taps..., channel].
void plan_sliding(Planner& planner, Launch launch, const View& x, const std::optional<View>& weights) {
  const Attributes& attributes = planner.attributes();
  const bool counts_pads = attributes.find("exclude-pad") != nullptr && !attributes.flag("exclude-pad");
  launch.inputs = {planner.bind(x, {{}, {x.rank() - 1}})};
  launch.inputs.push_back(weights ? planner.bind(*weights, Axes::of(row_major(weights->rank())))
                                  : Binding{launch.inputs[0].buffer});
  const Target target = pixel_target(planner);
  launch.items = target.quads();
  planner.launch(std::move(launch), SlidingSizes{window_sizes(window_of(planner), x), counts_pads ? 1 : 0}, target);
}

PlanFunction compile_pool(Draft& draft) {
  const bool largest = draft.node.is(ops::MaxPool);
  const Launch launch{largest ? "max_pool" : "average_pool",
                      draft.chained(sliding_source(largest ? "MAXIMUM" : "AVERAGE"))};
  return [=](Planner& planner) { plan_sliding(planner, launch, pixels_of(planner.input(0)), std::nullopt); };
}

std::string pool_refusal(const Node& node, const Readers& readers) {
  if (node.outputs.size() > 1 && readers.is_used(node.output(1))) return "it does not give a pool's indices";
  return reals_only(node, readers);
}

/// The side and stride of a window that the kernel in strips takes.
std::optional<std::pair<Index, Index>> square_window(const Node& node) {
  const PartialShape& weights = node.inputs[1].shape();
  if (weights.size() != 5 || weights[3] != weights[4]) return std::nullopt;
  const auto pair = [&](std::string_view name) {
    const Ints& given = node.attributes.integers(name);
    return given.empty() ? Ints{1, 1} : given;
  };
  const Index side = weights[3].value();
  const Ints strides = pair("strides");
  const bool fits = (side == 3 || side == 5 || side == 7) && strides[0] == strides[1] && strides[0] <= 2 &&
                    pair("dilations") == Ints{1, 1};
  return fits ? std::optional(std::pair(side, strides[0])) : std::nullopt;
}

void plan_strips(Planner& planner, const Program* program, ElementType type, const View& weights) {
  const View x = planner.in_chunks(pixels_of(planner.input(0)), type, 4);
  const Shape shape = planner.output_shape();
  SlidingSizes sizes{.window = window_sizes(window_of(planner), x), .across = divisor(ceil_div(shape[3], strip))};
  sizes.count = to_int(shape[0] * shape[2] * sizes.across.size);
  const Target target = pixel_target(planner);
  const std::vector inputs{planner.bind(x, {}), planner.bind(weights, {{0, 1}, {2}})};
  planner.launch({"depthwise", program, Index{sizes.count} * target.result.quads.size, inputs, planner.macs()}, sizes,
                 target);
}

}  // namespace

WindowSizes window_sizes(const Window& window, const View& x) {
  const auto axis = [&](std::size_t from_last) -> WindowAxis {
    if (from_last >= window.kernel.size()) return {divisor(1), divisor(1), 1, 1, 1};
    const std::size_t at = window.kernel.size() - 1 - from_last;
    const auto wrapped = [&](const Ints& numbers) { return static_cast<unsigned>(numbers[at]); };
    return {divisor(window.output[at]), divisor(window.kernel[at]), wrapped(window.input),
            wrapped(window.strides),    wrapped(window.dilations),  wrapped(window.pads_begin),
            wrapped(window.pads_end),   to_int(x.strides[at + 1])};
  };
  return {axis(0), axis(1), axis(2), to_int(x.strides[0])};
}

PlanFunction compile_depthwise(Draft& draft, bool transposed) {
  const ProductWeights weights(draft, f32, 4, [](const View& view) {
    Shape shape(view.shape.begin() + 2, view.shape.end());
    shape[0] = view.shape[0];
    return view.reshaped(shape).value().transposed(with_innermost(row_major(shape.size()), {0}));
  });
  if (const auto square = transposed ? std::nullopt : square_window(draft.node)) {
    Source source{{"depthwise.cl"}, sizeof(SlidingSizes), 64, strip};
    const Program* const program =
        draft.chained(draft.for_stored_type(source.define("SIDE", square->first).define("STRIDE", square->second)));
    return [=, type = draft.compilation.stored](Planner& planner) {
      plan_strips(planner, program, type, weights.view(planner));
    };
  }
  Source source = sliding_source("DEPTHWISE");
  const Program* const program = draft.chained(transposed ? source.define("SCATTERS") : source);
  return [=](Planner& planner) {
    plan_sliding(planner, {"depthwise_taps", program, 0, {}, planner.macs()}, pixels_of(planner.input(0)),
                 weights.view(planner));
  };
}

std::function<void(Planner&, const View&)> compile_overlap(Draft& draft) {
  const Launch launch{"overlap", draft.chained(sliding_source("OVERLAP").define("SCATTERS"))};
  return [=](Planner& planner, const View& products) { plan_sliding(planner, launch, products, std::nullopt); };
}

std::vector<Family> window_families() {
  return {{.ops = {&ops::MaxPool, &ops::AvgPool},
           .compile = compile_pool,
           .refusal = pool_refusal,
           .passes_data_on = true}};
}

}  // namespace tercet::gpu
