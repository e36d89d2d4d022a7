// Ops that move elements and compute none.
#include <fmt/format.h>

#include <algorithm>

#include "plugins/fpga_dla/compiler/lowering/reshaping.hpp"
#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/resampling.hpp"

namespace tercet::fpga {
namespace {

/// Without the permute block, moving channels to positions takes a matrix for each position.
constexpr std::int64_t most_shuffled_elements = 8192;

Dim image_size(Value value) { return element_count(std::span(value.shape()).subspan(1)); }

std::string reshape_refusal(const Architecture& architecture, const Node& node) {
  const Value x = node.inputs[0];
  const Value y = node.output();
  if (x.shape()[0] != y.shape()[0] && image_size(x) != image_size(y)) return std::string(mixes_images);
  if (architecture.has_permute || y.shape()[1] == image_size(y)) return "";
  if (x.shape()[1] == y.shape()[1]) return "";
  if (image_size(y).value_or(INT64_MAX) > most_shuffled_elements) {
    return fmt::format("a reshape that changes the channels must flatten, or have at most {} elements in an image",
                       most_shuffled_elements);
  }
  return block_refusal(architecture.has_eltwise, "eltwise");
}

Held lower_reshape(Lowering& lowering, const Node& node) { return lowering.held(node.inputs[0]); }

std::string convert_refusal(const Architecture&, const Node& node) {
  const ElementType from = node.inputs[0].type();
  const ElementType to = node.output().type();
  if ((from == f32 || from == f16 || from == u8 || from == i8) && (to == f32 || to == f16)) return "";
  return fmt::format("the overlay cannot convert {} to {}", to_string(from), to_string(to));
}

/// All features are FP16, so only a constant or an input that becomes f16 has to be rounded.
Held lower_convert(Lowering& lowering, const Node& node) {
  Held x = lowering.held(node.inputs[0]);
  return x.port && node.output().type() == f32 ? x : Held::of(lowering.features(node.inputs[0]));
}

std::int64_t concat_axis(const Node& node) {
  return normalize_axis(node.attributes.integer("axis"), node.output().rank());
}

/// Those that have elements.
std::vector<Value> concat_parts(const Node& node) {
  std::vector<Value> parts = node.inputs;
  std::erase_if(parts, is_empty);
  return parts;
}

std::string concat_refusal(const Architecture&, const Node& node) {
  if (concat_axis(node) == 0) return std::string(mixes_images);
  for (const Value input : concat_parts(node)) {
    if (std::string reason = tensor_refusal(input); !reason.empty()) return reason;
  }
  return "";
}

/// Parts that would have to move first stay where they are, for a reader that may want them otherwise.
std::optional<Held> deferred_concat(Lowering& lowering, const Node& node) {
  const auto must_move = [&](Value input) {
    const Held x = lowering.held(input);
    return !x.pieces.empty() || (x.features && x.features->channels != extent_of(input).channels);
  };
  const std::vector<Value> parts = concat_parts(node);
  if (!lowering.architecture.has_permute || concat_axis(node) != 1 || std::ranges::none_of(parts, must_move)) {
    return {};
  }
  Held y;
  for (const Value input : parts) std::ranges::move(lowering.pieces(input), std::back_inserter(y.pieces));
  return y;
}

Held lower_concat(Lowering& lowering, const Node& node) {
  if (std::optional<Held> y = deferred_concat(lowering, node)) return *y;
  std::vector<FeatureMap> parts;
  std::ranges::transform(concat_parts(node), std::back_inserter(parts),
                         [&](Value input) { return lowering.features(input); });
  const Extent extent = extent_of(node.output());
  if (concat_axis(node) == 1) return Held::of(joined(lowering, parts, extent));

  const bool along_rows = concat_axis(node) < node.output().rank() - 1;
  FeatureMap y = lowering.create(extent, parts[0].lanes);
  for (std::int64_t start = 0; const FeatureMap& part : parts) {
    const FeatureMap x = lowering.with_lanes(part, y.lanes);
    Sweep sweep = lowering.copy_sweep(x, x);
    sweep.output = y.view;
    Axis& axis = along_rows ? sweep.rows : sweep.columns;
    axis.output_start = start;
    start += axis.count;
    lowering.add(std::move(sweep), y);
  }
  return Held::of(std::move(y));
}

/// For each axis of the node's first input, the positions that its output takes.
Held resample(Lowering& lowering, const FeatureMap& x, const std::vector<Ints>& sources, double fill = 0) {
  return Held::of(resampled(lowering, x, sources.size() > 3 ? sources[2] : Ints{0},
                            sources.size() > 2 ? sources.back() : Ints{0}, fill));
}

std::string slice_refusal(const Architecture&, const Node& node) {
  if (!std::all_of(node.inputs.begin() + 1, node.inputs.end(), [](Value input) { return !!input.known(); })) {
    return "its bounds must be constant";
  }
  const Dim images = node.inputs[0].shape()[0];
  const SliceAxis first = resolve_slice(SizedOperands(node).get()).front();
  const Ints axes = normalize_axes(to_integers(node.inputs[4].known()), node.output().rank());
  const bool keeps_images = std::ranges::count(axes, 0) == 0 || (images == first.count && first.start == 0);
  return keeps_images ? "" : std::string(mixes_images);
}

FeatureMap slice_channels(Lowering& lowering, FeatureMap x, const Ints& channels) {
  if (channels == axis_range(0, x.channels)) return x;
  Ints renamed(x.channels, -1);
  for (std::int64_t place = 0; place < std::ssize(channels); ++place) renamed[channels[place]] = place;
  Ints lanes = x.lanes;
  for (std::int64_t& lane : lanes) lane = lane < 0 ? -1 : renamed[lane];

  const std::int64_t c_vec = lowering.architecture.c_vec;
  const auto is_kept = [](std::int64_t lane) { return lane >= 0; };
  const std::int64_t first = (std::ranges::find_if(lanes, is_kept) - lanes.begin()) / c_vec * c_vec;
  const std::int64_t end = round_up(lanes.rend() - std::find_if(lanes.rbegin(), lanes.rend(), is_kept), c_vec);
  const bool takes_whole_blocks =
      std::count_if(x.lanes.begin() + first, x.lanes.begin() + end, is_kept) == std::ssize(channels);
  x.lanes.assign(lanes.begin() + first, lanes.begin() + end);
  x.view.first_block += first / c_vec;
  x.channels = std::ssize(channels);
  x.writers.clear();
  // Channels left behind in a word would share its exponent, and could overflow in later layers.
  return takes_whole_blocks ? x : lowering.compacted(x);
}

Held lower_slice(Lowering& lowering, const Node& node) {
  std::vector<Ints> sources;
  for (const SliceAxis& axis : resolve_slice(SizedOperands(node).get())) {
    Ints& positions = sources.emplace_back(axis.count);
    for (std::int64_t place = 0; place < axis.count; ++place) positions[place] = axis.start + place * axis.step;
  }
  return resample(lowering, slice_channels(lowering, lowering.features(node.inputs[0]), sources[1]), sources);
}

std::string pad_refusal(const Architecture&, const Node& node) {
  for (const Value pads : {node.inputs[1], node.inputs[2]}) {
    if (!pads.known()) return "its pads must be constant";
    const Ints sizes = to_integers(pads.known());
    if (sizes[0] != 0 || sizes[1] != 0) return "the overlay pads only rows and columns";
  }
  return node.inputs.size() > 3 ? constant_refusal(node.inputs[3], "its value", largest_feature) : "";
}

Held lower_pad(Lowering& lowering, const Node& node) {
  const Ints begin = to_integers(node.inputs[1].known());
  const Ints end = to_integers(node.inputs[2].known());
  std::vector<Ints> sources(begin.size());
  for (std::size_t axis = 0; axis < begin.size(); ++axis) {
    sources[axis] =
        pad_sources(node.attributes.text("pad_mode"), node.inputs[0].shape()[axis].value(), begin[axis], end[axis]);
  }
  return resample(lowering, lowering.features(node.inputs[0]), sources,
                  node.inputs.size() > 3 ? to_reals(node.inputs[3].known()).front() : 0);
}

std::string interpolate_refusal(const Architecture&, const Node& node) {
  if (node.attributes.text("mode") != "nearest") return "the overlay resamples only by nearest neighbours";
  const PartialShape& x = node.inputs[0].shape();
  const PartialShape& y = node.output().shape();
  bool is_spatial = x[1] == y[1] && (x[0] == y[0] || (!x[0].known() && !y[0].known()));
  if (is_spatial && node.inputs[1].known()) {
    is_spatial = std::ranges::all_of(resolve_resampling(SizedOperands(node).get()),
                                     [](const ResampledAxis& axis) { return axis.axis >= 2; });
  }
  return is_spatial ? "" : "the overlay resamples only rows and columns";
}

Held lower_interpolate(Lowering& lowering, const Node& node) {
  std::vector<Ints> sources;
  for (const Dim size : node.inputs[0].shape()) sources.push_back(axis_range(0, size.value()));
  for (ResampledAxis& axis : resolve_resampling(SizedOperands(node).get()))
    sources[axis.axis] = std::move(axis.sources);
  return resample(lowering, lowering.features(node.inputs[0]), sources);
}

}  // namespace

std::vector<Rule> movement_rules() {
  return {{{&ops::Reshape, &ops::Squeeze, &ops::Unsqueeze}, reshape_refusal, lower_reshape},
          {{&ops::Convert}, convert_refusal, lower_convert},
          {{&ops::Concat}, concat_refusal, lower_concat},
          {{&ops::Slice}, slice_refusal, lower_slice},
          {{&ops::Pad}, pad_refusal, lower_pad},
          {{&ops::Interpolate}, interpolate_refusal, lower_interpolate}};
}

}  // namespace tercet::fpga
