// Transpose and Softmax, which both choose what lies along the lanes.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "plugins/fpga_dla/compiler/lowering/rules.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet::fpga {
namespace {

Ints order_of(const Node& node) { return to_integers(node.inputs[1].known()); }

std::string transpose_refusal(const Architecture& architecture, const Node& node) {
  return order_of(node).front() == 0 ? block_refusal(architecture.has_permute, "permute") : std::string(mixes_images);
}

Held lower_transpose(Lowering& lowering, const Node& node) {
  const Value x = node.inputs[0];
  const Ints order = order_of(node);
  // The host has to lay out an input in any case.
  Held source = lowering.held(x);
  if (source.port && (order == Ints{0, 2, 1} || order == Ints{0, 3, 1, 2})) {
    source.is_channels_last = true;
    return source;
  }
  const Shape shape = to_shape(x.shape());
  std::optional<Arrangement> y;
  if (const std::vector<Arrangement> pieces = lowering.pieces(x); pieces.size() == 1) {
    y = transposed(pieces.front(), shape, order);
  }
  if (!y) y = transposed(Arrangement::of(lowering.features(x)), shape, order);
  return {.pieces = {*y}};
}

std::int64_t softmax_axis(const Node& node) {
  return normalize_axis(node.attributes.integer("axis"), node.output().rank());
}

std::string softmax_refusal(const Architecture& architecture, const Node& node) {
  if (!architecture.has_softmax) return block_refusal(false, "softmax");
  const std::int64_t axis = softmax_axis(node);
  if (axis == 0) return std::string(mixes_images);
  const Dim classes = node.output().shape()[axis];
  if (!classes.known()) return "the number of classes is unknown";
  const std::int64_t most = architecture.buffer_words / 4 * architecture.c_vec;
  if (classes.value() > most) return fmt::format("it has {} classes, and this image takes {}", classes.value(), most);
  return block_refusal(architecture.has_permute || axis == 1, "permute");
}

/// x with the classes along its lanes, and no hole before the last of them.
Arrangement with_classes(Lowering& lowering, Arrangement x, Digit classes) {
  x = with_channels(lowering, std::move(x), classes, false);
  if (std::ranges::find(x.map.lanes, -1) - x.map.lanes.begin() == classes.size &&
      lowering.blocks_of(x.map) == ceil_div(classes.size, lowering.architecture.c_vec)) {
    return x;
  }
  if (!lowering.architecture.has_permute) {
    x.map = lowering.compacted(x.map);
    return x;
  }
  // Unlike the array, this is exact also beside a logit that is far larger, as a masked one is.
  const Digit other = x.positions.empty() ? Digit{} : std::ranges::max(x.positions, {}, &Digit::size);
  return with_channels(lowering, with_channels(lowering, std::move(x), other, true), classes, false);
}

Held lower_softmax(Lowering& lowering, const Node& node) {
  const Shape shape = to_shape(node.output().shape());
  const std::int64_t axis = softmax_axis(node);
  const Digit classes{shape[axis], row_major_strides(shape)[axis]};
  std::vector<Arrangement> pieces = lowering.pieces(node.inputs[0]);
  const auto cuts_classes = [&](const Arrangement& piece) {
    return piece.elements() % (classes.size * classes.weight) != 0;
  };
  if (std::ranges::any_of(pieces, cuts_classes)) pieces = {Arrangement::of(lowering.features(node.inputs[0]))};

  for (Arrangement& piece : pieces) {
    piece = with_classes(lowering, std::move(piece), classes);
    FeatureMap x = piece.map;
    x.view.width *= std::exchange(x.view.height, 1);
    piece.map = lowering.create(x.extent(), x.lanes);
    Sweep sweep = lowering.copy_sweep(x, piece.map);
    sweep.crossbar.softmax_lanes = (classes.size - 1) % lowering.architecture.c_vec + 1;
    lowering.add(std::move(sweep), piece.map);
    piece.map.writers.clear();
  }
  return {.pieces = std::move(pieces)};
}

}  // namespace

std::vector<Rule> permuting_rules() {
  return {{{&ops::Transpose}, transpose_refusal, lower_transpose}, {{&ops::Softmax}, softmax_refusal, lower_softmax}};
}

}  // namespace tercet::fpga
