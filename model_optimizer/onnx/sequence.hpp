#pragma once

#include <functional>

#include "tercet/plugin/layer_builder.hpp"

// ONNX's sequences exist only while a model is read: each becomes the tensors that hold its elements.
namespace tercet::onnx {

/// One element of a sequence, or a run of them in one tensor.
struct SequencePart {
  Value data;
  /// Along which a run's elements lie; none for one element.
  std::optional<std::int64_t> axis{};
  /// The size of each element along the axis. Null where they are stacked, and lack it.
  Value lengths{};
};

/// How a sequence passes out of a body: joined along this axis of its elements, or else stacked.
using JoinAxis = std::optional<std::int64_t>;

/// Stands, inside a loop, for the elements that earlier iterations appended. They cannot be read.
struct EarlierElements {
  JoinAxis join_axis;
  /// Something tried, so the loop must carry the whole sequence.
  bool were_needed = false;
};

struct Sequence {
  std::vector<SequencePart> parts{};
  /// Those come before the parts.
  std::shared_ptr<EarlierElements> earlier{};

  /// The same sequence, with `image` of each of its values.
  Sequence mapped(const std::function<Value(Value)>& image) const;
  /// Throws if there are earlier elements.
  void require_whole() const;
};

/// The parts as values that can be concatenated along axis 0: the data and, with a join axis, the lengths.
std::vector<Value> pack(const LayerBuilder& build, const Sequence& sequence, JoinAxis join_axis);
SequencePart unpack(const LayerBuilder& build, std::span<const Value> packed, JoinAxis join_axis);
constexpr std::size_t packed_count(JoinAxis join_axis) { return join_axis ? 2 : 1; }

struct Layer;
struct Binding;
struct Operator;

/// For an operator that takes or gives sequences, its entry, which has no `translate`; else null.
const Operator* find_sequence_operator(std::string_view name);
/// `sequence` is the first input, if that is one.
Binding apply_sequence_operator(const Layer& layer, const Sequence* sequence);

}  // namespace tercet::onnx
