// Ops that reorder, repeat or join all the elements of their inputs.
#include <algorithm>

#include "core/ops/partial_values.hpp"
#include "core/ops/walk.hpp"
#include "tercet/plugin/movement.hpp"

namespace tercet {
namespace {

/// Reads `x` as having `shape`.
void transpose(const Tensor& x, const Shape& shape, const Ints& order, const Tensor& output) {
  const View dense = dense_view(shape);
  View source;
  for (std::size_t axis = 0; axis < order.size(); ++axis) source.strides[axis] = dense.strides[order[axis]];
  copy_elements(permuted(shape, order), x, source, output);
}

Outputs transpose_rule(const Operands& operands) {
  const Ints order = constant_integers(operands[1], "the order");
  if (!std::ranges::is_permutation(order, axis_range(0, operands[0].rank()))) {
    fail("the order {} must list each axis of shape {} once", to_string(order), to_string(operands[0].shape));
  }
  return {{operands[0].type, permuted(operands[0].shape, order)}};
}

std::vector<Dim> size_list(const TensorInfo& input, std::string_view what) {
  std::vector<Dim> sizes = integer_list(input, what);
  if (std::ranges::any_of(sizes, [](Dim size) { return size.value_or(0) < 0; })) {
    fail("{} must have no negative element, unlike {}", what, to_string(sizes));
  }
  return sizes;
}

Outputs broadcast_rule(const Operands& operands) {
  const PartialShape target = size_list(operands[1], "the target shape");
  const PartialShape shape = broadcast_shapes(operands[0].shape, target);
  if (operands.attributes.text("mode") == "bidirectional") return {{operands[0].type, shape}};
  if (!compatible(shape, target)) {
    fail("shape {} does not broadcast to {}", to_string(operands[0].shape), to_string(target));
  }
  TensorInfo output{operands[0].type, target};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!target[axis].known()) output.shape[axis] = shape[axis];
  }
  return {output};
}

void broadcast(const KernelCall& call) {
  const Shape& shape = call.outputs[0].shape();
  copy_elements(shape, call.inputs[0], broadcast_view(call.inputs[0].shape(), shape.size()), call.outputs[0]);
}

void concatenate(const KernelCall& call) {
  const Tensor& output = call.outputs[0];
  const std::int64_t outer = split_at(output.shape(), call.attributes.integer("axis")).outer;
  const std::size_t output_row = output.bytes().size() / outer;
  std::byte* target = output.bytes().data();
  for (const Tensor& input : call.inputs) {
    const std::size_t row = input.bytes().size() / outer;
    if (row == 0) continue;
    const std::byte* const source = input.bytes().data();
    for (std::int64_t i = 0; i < outer; ++i) std::copy_n(source + i * row, row, target + i * output_row);
    target += row;
  }
}

Outputs concat_rule(const Operands& operands) {
  const TensorInfo& first = operands[0];
  const std::int64_t joined = normalize_axis(operands.attributes.integer("axis"), first.rank());
  Outputs outputs{{first.type, first.shape}};
  PartialShape& shape = outputs[0].shape;
  for (const TensorInfo* input : operands.inputs.subspan(1)) {
    require_same_type(first, *input);
    bool agrees = input->rank() == first.rank();
    for (std::int64_t axis = 0; agrees && axis < first.rank(); ++axis) {
      agrees = axis == joined || compatible(shape[axis], input->shape[axis]);
    }
    if (!agrees) {
      fail("shapes {} and {} must agree on every axis but {}", to_string(shape), to_string(input->shape), joined);
    }
    for (std::int64_t axis = 0; axis < first.rank(); ++axis) {
      if (axis == joined) {
        shape[axis] = shape[axis] + input->shape[axis];
      } else if (!shape[axis].known()) {
        shape[axis] = input->shape[axis];
      }
    }
  }
  track_movement(concatenate, operands, operands.size(), outputs[0]);
  return outputs;
}

/// The shorter of the shape and the repeats is filled with leading ones.
Outputs tile_rule(const Operands& operands) {
  PartialShape shape = operands[0].shape;
  const std::vector<Dim> repeats = size_list(operands[1], "the repeats");
  if (repeats.size() > shape.size()) shape.insert(shape.begin(), repeats.size() - shape.size(), 1);
  std::transform(repeats.rbegin(), repeats.rend(), shape.rbegin(), shape.rbegin(), std::multiplies<>());
  return {{operands[0].type, shape}};
}

/// Repeats one axis at a time, innermost first.
void tile(const KernelCall& call) {
  const Tensor& output = call.outputs[0];
  Tensor done = call.inputs[0];
  Shape shape = done.shape();
  shape.insert(shape.begin(), output.shape().size() - shape.size(), 1);
  for (std::int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    const auto [outer, size, inner] = split_at(shape, axis);
    shape[axis] = output.shape()[axis];
    if (shape[axis] == size) continue;
    const Tensor next = shape == output.shape() ? output : Tensor(output.type(), shape);
    copy_elements({outer, shape[axis] / size, size * inner}, done, {0, {size * inner, 0, 1}}, next);
    done = next;
  }
  if (output.size() == call.inputs[0].size()) store(done, output);
}

/// A block shuffle splits each spatial axis in two, and must stay within the limit on rank.
constexpr std::int64_t max_shuffled_rank = max_rank / 2 + 1;

Outputs block_shuffle_rule(const Operands& operands, bool to_space) {
  require_rank_between(operands[0], 3, max_shuffled_rank);
  const std::int64_t block = operands.attributes.integer("block_size");
  if (block < 1) fail("block_size must be at least 1, not {}", block);
  PartialShape shape = operands[0].shape;
  for (std::size_t spatial = 2; spatial < shape.size(); ++spatial) {
    Dim& divided = shape[to_space ? 1 : spatial];
    Dim& multiplied = shape[to_space ? spatial : 1];
    if (divided.value_or(0) % block != 0) {
      fail("the {} of shape {} cannot be divided into blocks of side {}", to_space ? "channels" : "spatial sizes",
           to_string(operands[0].shape), block);
    }
    divided = divided / block;
    multiplied = multiplied * block;
  }
  return {{operands[0].type, shape}};
}

OpDefinition block_shuffle(const Op* op, std::string_view name, bool to_space) {
  const auto kernel = [op](const KernelCall& call) {
    const BlockShuffle shuffle = resolve_block_shuffle(*op, call.attributes, call.inputs[0].shape());
    transpose(call.inputs[0], shuffle.split, shuffle.order, call.outputs[0]);
  };
  return {.name = name,
          .version = "opset1",
          .attributes = {{.name = "block_size", .initial = 1},
                         {.name = "mode",
                          .initial = "blocks_first",
                          .required = true,
                          .choices = {"blocks_first", "depth_first"}}},
          .rule = [to_space](const Operands& operands) { return block_shuffle_rule(operands, to_space); },
          .kernel = kernel};
}

}  // namespace

BlockShuffle resolve_block_shuffle(const Op& op, const Attributes& attributes, const Shape& input) {
  const bool to_space = &op == &ops::DepthToSpace;
  const std::int64_t block = attributes.integer("block_size");
  const std::int64_t spatial_rank = std::ssize(input) - 2;

  // The side with the large image is [batch, channels, size 0, block 0, size 1, block 1, ...].
  Shape spread{input[0], input[1]};
  for (std::int64_t axis = 0; axis < spatial_rank; ++axis) {
    if (to_space) spread[1] /= block;
    spread.insert(spread.end(), {input[2 + axis] / (to_space ? 1 : block), block});
  }
  // The other has the blocks before or after the channels.
  const bool blocks_first = attributes.text("mode") == "blocks_first";
  Ints to_depth{0};
  for (std::int64_t axis = 0; axis < spatial_rank; ++axis) to_depth.push_back(3 + 2 * axis);
  to_depth.insert(blocks_first ? to_depth.end() : to_depth.begin() + 1, 1);
  for (std::int64_t axis = 0; axis < spatial_rank; ++axis) to_depth.push_back(2 + 2 * axis);

  if (to_space) return {permuted(spread, to_depth), inverse_permutation(to_depth)};
  return {spread, to_depth};
}

const Op ops::Transpose({
    .name = "Transpose",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape_inputs = {1},
    .rule = transpose_rule,
    .kernel =
        [](const KernelCall& call) {
          transpose(call.inputs[0], call.inputs[0].shape(), to_integers(call.inputs[1]), call.outputs[0]);
        },
});

const Op ops::Broadcast({
    .name = "Broadcast",
    .version = "opset3",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{.name = "mode", .initial = "bidirectional", .choices = {"bidirectional", "numpy"}}},
    .shape_inputs = {1},
    .rule = broadcast_rule,
    .kernel = broadcast,
});

const Op ops::Concat({
    .name = "Concat",
    .version = "opset1",
    .max_inputs = any_number,
    .attributes = {{.name = "axis", .initial = 0, .required = true}},
    .rule = concat_rule,
    .kernel = concatenate,
});

const Op ops::Tile({
    .name = "Tile",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .shape_inputs = {1},
    .rule = tile_rule,
    .kernel = tile,
});

const Op ops::DepthToSpace(block_shuffle(&DepthToSpace, "DepthToSpace", true));
const Op ops::SpaceToDepth(block_shuffle(&SpaceToDepth, "SpaceToDepth", false));

}  // namespace tercet
