// Ops that move blocks of pixels into the channels or the batch, and back.
#include <algorithm>

#include "model_optimizer/tensorflow_ops/windows.hpp"
#include "tercet/plugin/movement.hpp"
#include "tercet/plugin/quantization.hpp"

namespace tercet::tensorflow {
namespace {

/// Between the two ends of a dilated convolution lie its Transposes, a bias, quantisation and a 1-D one's views.
constexpr std::size_t max_dilated_steps = 24;

template <const Op& kind>
Values move_depth(const Operation& op) {
  const Value x = to_channels_first(op.build, op.input(0), channels_of(op));
  const Value y = op.build(kind, {x}, {{"block_size", op.integer("block_size")}, {"mode", "blocks_first"}});
  return {from_channels_first(op.build, y, channels_of(op))};
}

Ints blocks_of(const Operation& op) {
  Ints blocks = op.constant_integers(1, "the block's sizes");
  if (blocks.empty() || std::ssize(blocks) >= op.input(0).rank() || std::ranges::min(blocks) < 1) {
    fail("blocks of {} do not fit an input of shape {}", to_string(blocks), to_string(op.input(0).shape()));
  }
  return blocks;
}

/// Takes [batch, rows, block, columns, block, rest...] to [block, block, batch, rows, columns, rest...].
Ints blocks_first_order(std::int64_t count, std::int64_t rank) {
  Ints order = axis_range(0, rank + count);
  for (std::int64_t axis = 0; axis < count; ++axis) {
    order[axis] = 2 + 2 * axis;
    order[count + 1 + axis] = 1 + 2 * axis;
  }
  order[count] = 0;
  return order;
}

/// Side 0 or 1 of the pads or crops in input 2, with an entry for every axis.
Value margins(const Operation& op, std::int64_t side, std::int64_t count) {
  const LayerBuilder& build = op.build;
  const Value rest = build.integers(Ints(op.input(0).rank() - 1 - count));
  return build.concat({build.integers({0}), column(build, op.input(2), side), rest}, 0);
}

Values space_to_batch(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Ints blocks = blocks_of(op);
  const std::int64_t count = std::ssize(blocks);
  const Value x = build(ops::Pad, {op.input(0), margins(op, 0, count), margins(op, 1, count)});
  Values split{build.sizes(x, {0})};
  Values merged{build.multiply(split[0], build.integers({element_count(blocks)}))};
  for (std::int64_t axis = 0; axis < count; ++axis) {
    const Value block = build.integers({blocks[axis]});
    merged.push_back(build.divide(build.sizes(x, {axis + 1}), block));
    split.insert(split.end(), {merged.back(), block});
  }
  for (Values* sizes : {&split, &merged}) sizes->push_back(build.sizes(x, axis_range(count + 1, x.rank())));
  const Value moved = build.transpose(build.reshape_to(x, build.concat(split, 0)), blocks_first_order(count, x.rank()));
  return {build.reshape_to(moved, build.concat(merged, 0))};
}

/// The Pad that `space_to_batch` starts with, if that made `value` with these blocks.
const Node* pad_before_blocks(Value value, const Ints& blocks) {
  const Node* node = value.node;
  for (const Op* op : {&ops::Reshape, &ops::Transpose, &ops::Reshape}) {
    if (!node->is(*op)) return nullptr;
    node = node->inputs[0].node;
  }
  const Node& transpose = *value.node->inputs[0].node;
  const bool moves_blocks =
      node->is(ops::Pad) && node->inputs.size() == 3 && node->attributes.text("pad_mode") == "constant" &&
      node->output().rank() == value.rank() && value.rank() > std::ssize(blocks) &&
      transpose.inputs[1].info().integers() == blocks_first_order(std::ssize(blocks), value.rank());
  return moves_blocks && std::equal(blocks.begin(), blocks.end(), transpose.output().shape().begin()) ? node : nullptr;
}

bool is_convolution(const Node* node) { return node->is(ops::Convolution) || node->is(ops::GroupConvolution); }

/// Whether it adds or removes axis 1, as on the way from a 1-D convolution to a 2-D one and back.
bool changes_rank(const Node* node) {
  if (!is_view(*node)) return false;
  const bool adds = node->output().rank() == 4;
  PartialShape wide = (adds ? node->output() : node->inputs[0]).shape();
  const PartialShape& narrow = (adds ? node->inputs[0] : node->output()).shape();
  if (wide.size() != 4 || wide[1] != 1) return false;
  wide.erase(wide.begin() + 1);
  return compatible(wide, narrow);
}

/// A step that does the same to every pixel, or the views that make a 1-D convolution a 2-D one.
bool keeps_pixels_apart(const Node* node, std::size_t block_count) {
  if (changes_rank(node)) return block_count == 1;
  if (!node->is(ops::Add) && !node->is(ops::Quantize) && !node->is(ops::Dequantize)) return node->is(ops::Transpose);
  return std::all_of(node->inputs.begin() + 1, node->inputs.end(),
                     [](Value other) { return other.known() && (other.rank() <= 1 || other.known().size() == 1); });
}

/// TensorFlow writes a dilated convolution as a plain one between the two ops. Null if this is none.
Value as_dilated_convolution(const Operation& op, const Ints& blocks) {
  const LayerBuilder& build = op.build;
  std::vector<const Node*> steps;
  Value x = op.input(0);
  for (; pad_before_blocks(x, blocks) == nullptr; x = x.node->inputs[0]) {
    const bool is_step = is_convolution(x.node) || keeps_pixels_apart(x.node, blocks.size());
    if (!is_step || steps.size() == max_dilated_steps) return {};
    steps.insert(steps.begin(), x.node);
  }
  if (std::ranges::count_if(steps, is_convolution) != 1 || x.rank() != op.input(0).rank()) return {};
  const Node& window = **std::ranges::find_if(steps, is_convolution);
  const auto all_are = [&](std::string_view name, std::int64_t number) {
    const Ints& list = window.attributes.integers(name);
    return std::ranges::count(list, number) == std::ssize(list);
  };
  const auto is_transpose = [](const Node* step) { return step->is(ops::Transpose); };
  if (window.attributes.text("auto_pad") != "explicit" || !all_are("strides", 1) || !all_are("dilations", 1) ||
      !all_are("pads_begin", 0) || !all_are("pads_end", 0) || std::ranges::count_if(steps, is_transpose) != 2 ||
      x.rank() != std::ssize(blocks) + 2) {
    return {};
  }
  // Cropping the result is the same as padding the input less.
  const Node& pad = *pad_before_blocks(x, blocks);
  const auto margin = [&](int side) {
    return build.subtract(pad.inputs[1 + side], margins(op, side, std::ssize(blocks)));
  };
  x = build(ops::Pad, {pad.inputs[0], margin(0), margin(1)});
  for (const Node* step : steps) {
    if (changes_rank(step)) {
      x = x.rank() == 3 ? build.unsqueeze(x, {1}) : build.squeeze(x, {1});
      continue;
    }
    Values inputs = step->inputs;
    inputs[0] = x;
    Attributes attributes = step->attributes;
    // The axis that a 1-D convolution gains has a kernel of 1, which no dilation changes.
    if (step == &window) attributes.set("dilations", blocks.size() == 1 ? Ints(x.rank() - 2, blocks[0]) : blocks);
    x = build(*step->op, inputs, attributes);
  }
  return x;
}

Values batch_to_space(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Ints blocks = blocks_of(op);
  if (const Value dilated = as_dilated_convolution(op, blocks)) return {dilated};
  const Value x = op.input(0);
  const std::int64_t count = std::ssize(blocks);
  const Value batch = build.divide(build.sizes(x, {0}), build.integers({element_count(blocks)}));
  const Value split = build.concat({build.integers(blocks), batch, build.sizes(x, axis_range(1, x.rank()))}, 0);
  const Value moved =
      build.transpose(build.reshape_to(x, split), inverse_permutation(blocks_first_order(count, x.rank())));
  const Value spatial = build.multiply(build.sizes(x, axis_range(1, count + 1)), build.integers(blocks));
  const Value merged = build.concat({batch, spatial, build.sizes(x, axis_range(count + 1, x.rank()))}, 0);
  return {build(ops::Pad, {build.reshape_to(moved, merged), build.subtract(0.0, margins(op, 0, count)),
                           build.subtract(0.0, margins(op, 1, count))})};
}

/// Each place in the window is a strided slice of the padded picture.
Values image_patches(const Operation& op) {
  constexpr std::int64_t max_window = 128;
  const LayerBuilder& build = op.build;
  Value x = op.input(0);
  const Sliding sliding = sliding_of(op, x);
  const Ints window = spatial_entries(op, op.integers("ksizes"), x);
  const Ints rates = spatial_entries(op, op.integers("rates"), x);
  for (const Ints* list : {&window, &rates, &sliding.strides}) {
    if (list->size() != 2 || std::ranges::min(*list) < 1 || std::ranges::max(*list) > max_window) {
      fail("sizes, strides and rates must each be two numbers from 1 to {}", max_window);
    }
  }
  for (const std::int64_t index : {1, 0}) {
    const Value stride = build.integers({sliding.strides[index]});
    const Value span = build.integers({(window[index] - 1) * rates[index] + 1});
    if (sliding.pads_to_same) {
      const Value spare =
          build.add(build.apply(ops::FloorMod, build.subtract(build.sizes(x, {index + 1}), 1.0), stride), 1.0);
      const Value total = build.apply(ops::Maximum, build.subtract(span, spare), 0.0);
      const auto on_axis = [&](Value pad) {
        return build.concat({build.integers(Ints(index + 1)), pad, build.integers(Ints(2 - index))}, 0);
      };
      x = build(ops::Pad,
                {x, on_axis(build.divide(total, 2.0)), on_axis(build.subtract(total, build.divide(total, 2.0)))});
    }
    const Value starts = build.add(build.subtract(build.sizes(x, {index + 1}), span), 1.0);
    Values places;
    for (std::int64_t tap = 0; tap < window[index]; ++tap) {
      const Value first = build.integers({tap * rates[index]});
      places.push_back(build(ops::Slice, {x, first, build.add(first, starts), stride, build.integers({index + 1})}));
    }
    x = build.concat(places, 3);
  }
  return {x};
}

constexpr OpEntry entries[] = {
    {"BatchToSpaceND", batch_to_space},
    {"DepthToSpace", move_depth<ops::DepthToSpace>},
    {"ExtractImagePatches", image_patches},
    {"SpaceToBatchND", space_to_batch},
    {"SpaceToDepth", move_depth<ops::SpaceToDepth>},
};

}  // namespace

std::span<const OpEntry> block_ops() { return entries; }

}  // namespace tercet::tensorflow
