#include "model_optimizer/onnx/sequence.hpp"

#include <algorithm>

#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/onnx/translator.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::onnx {
namespace {

bool is_single(const SequencePart& part) { return !part.axis; }
std::int64_t element_rank(const SequencePart& part) { return part.data.rank() - (part.axis && !part.lengths ? 1 : 0); }
Value as_list(const LayerBuilder& build, Value number) { return build.reshape(build.convert(number, i64), {1}); }

/// `x` with the axes from `first` up to `end` replaced by `sizes`.
Value with_axes_replaced(const LayerBuilder& build, Value x, std::int64_t first, std::int64_t end, Value sizes) {
  return build.reshape_to(
      x, build.concat({build.sizes(x, axis_range(0, first)), sizes, build.sizes(x, axis_range(end, x.rank()))}, 0));
}

/// As i64 of rank 1.
Value count_of(const LayerBuilder& build, const SequencePart& part) {
  if (is_single(part)) return build.integers({1});
  return part.lengths ? build.sizes(part.lengths, {0}) : build.sizes(part.data, {*part.axis});
}

/// The elements along a new axis.
Value stacked(const LayerBuilder& build, const SequencePart& part, std::int64_t axis) {
  if (is_single(part)) return build.unsqueeze(part.data, {axis});
  Value data = part.data;
  if (part.lengths) {
    // The longest length makes the Reshape fail unless all are equal.
    const Value sizes = build.concat({count_of(build, part), build.reduce(ops::ReduceMax, part.lengths, {0}, true)}, 0);
    data = with_axes_replaced(build, data, *part.axis, *part.axis + 1, sizes);
  }
  return move_axis(build, data, *part.axis, axis);
}

/// The elements one after the other along an axis that they have.
SequencePart joined(const LayerBuilder& build, const SequencePart& part, std::int64_t axis) {
  if (is_single(part)) return {part.data, axis, build.sizes(part.data, {axis})};
  if (part.lengths && part.axis == axis) return part;
  const Value data = stacked(build, part, axis);
  return {with_axes_replaced(build, data, axis, axis + 2, build.volume(data, {axis, axis + 1})), axis,
          build(ops::Broadcast, {build.sizes(data, {axis + 1}), count_of(build, part)})};
}

/// All parts as one run along `axis`, which is new to the elements if they are stacked.
SequencePart merged(const LayerBuilder& build, const Sequence& sequence, std::int64_t axis, bool is_stacked) {
  if (sequence.parts.empty()) fail("the sequence is empty, so the rank of its elements is unknown");
  axis = normalize_axis(axis, element_rank(sequence.parts.front()) + (is_stacked ? 1 : 0));
  Values data;
  Values lengths;
  for (const SequencePart& part : sequence.parts) {
    const SequencePart run = is_stacked ? SequencePart{stacked(build, part, axis)} : joined(build, part, axis);
    data.push_back(run.data);
    lengths.push_back(run.lengths);
  }
  return {build.concat(data, axis), axis, is_stacked ? Value{} : build.concat(lengths, 0)};
}

Value length_of(const LayerBuilder& build, const Sequence& sequence) {
  Values counts{build.integers({0})};
  for (const SequencePart& part : sequence.parts) counts.push_back(count_of(build, part));
  return build.reduce(ops::ReduceSum, build.concat(counts, 0), {0}, false);
}

Value slice(const LayerBuilder& build, Value x, std::int64_t axis, Value start, Value stop) {
  return build(ops::Slice,
               {x, as_list(build, start), as_list(build, stop), build.integers({1}), build.integers({axis})});
}

Value element_of(const LayerBuilder& build, const SequencePart& run, Value position) {
  if (!run.lengths) return build.gather(run.data, position, *run.axis);
  const Value end = build.gather(build(ops::CumSum, {run.lengths, build.integer(0)}), position, 0);
  return slice(build, run.data, *run.axis, build.subtract(end, build.gather(run.lengths, position, 0)), end);
}

/// For single elements of any shapes.
Value element_among(const LayerBuilder& build, const Sequence& sequence, Value position) {
  Sequence flat;
  Values shapes;
  for (const SequencePart& part : sequence.parts) {
    flat.parts.push_back({build.reshape(part.data, {-1})});
    shapes.push_back(build.unsqueeze(build.shape_of(part.data), {0}));
  }
  return build.reshape_to(element_of(build, merged(build, flat, 0, false), position),
                          build.gather(build.concat(shapes, 0), position, 0));
}

/// The place among the parts that a constant position means, if only single elements lie between it and the end that
/// it counts from. `slack` is 1 where the place after the last element is allowed.
std::optional<std::int64_t> fixed_place(const Layer& layer, const Sequence& sequence, Value position, int slack = 0) {
  const Tensor fixed = layer.fixed(position);
  if (!fixed || fixed.size() != 1) return std::nullopt;
  const std::int64_t index = to_integers(fixed).front();
  const std::span parts(sequence.parts);
  const std::int64_t count = std::ssize(parts);
  if (index < -count || index >= count + slack) {
    if (sequence.earlier || !std::ranges::all_of(parts, is_single)) return std::nullopt;
    fail("position {} is outside a sequence of {} elements", index, count);
  }
  if (index < 0)
    return std::ranges::all_of(parts.last(-index), is_single) ? std::optional(count + index) : std::nullopt;
  const bool is_plain = !sequence.earlier && std::ranges::all_of(parts.first(index + 1 - slack), is_single);
  return is_plain ? std::optional(index) : std::nullopt;
}

Value element_at(const Layer& layer, const Sequence& sequence) {
  const LayerBuilder& build = layer.build;
  if (const auto place = fixed_place(layer, sequence, layer.input(1))) return sequence.parts[*place].data;
  sequence.require_whole();
  const Value position = build.as_scalar(build.convert(layer.input(1), i64));
  const std::vector<SequencePart>& parts = sequence.parts;
  if (parts.size() == 1 && !is_single(parts.front())) return element_of(build, parts.front(), position);
  const auto may_differ = [&](const SequencePart& part) { return part.data.shape() != parts.front().data.shape(); };
  if (std::ranges::all_of(parts, is_single) && std::ranges::any_of(parts, may_differ)) {
    return element_among(build, sequence, position);
  }
  return element_of(build, merged(build, sequence, 0, true), position);
}

/// Puts `element`, or nothing, in the place of `removed` elements.
Sequence spliced(const Layer& layer, Sequence sequence, Value position, int removed, Value element) {
  const LayerBuilder& build = layer.build;
  std::vector<SequencePart>& parts = sequence.parts;
  if (const auto place = fixed_place(layer, sequence, position, 1 - removed)) {
    const auto after = parts.erase(parts.begin() + *place, parts.begin() + *place + removed);
    if (element) parts.insert(after, {element});
    return sequence;
  }
  sequence.require_whole();
  const Value all = merged(build, sequence, 0, true).data;
  const Value count = build.size(all, 0);
  position = counted_from_front(build, build.as_scalar(build.convert(position, i64)), count);
  Values pieces{slice(build, all, 0, build.integer(0), position),
                slice(build, all, 0, build.add(position, build.integer(removed)), count)};
  if (element) pieces.insert(pieces.begin() + 1, build.unsqueeze(element, {0}));
  return {{{build.concat(pieces, 0), 0}}};
}

Sequence split(const Layer& layer) {
  const LayerBuilder& build = layer.build;
  const Value x = layer.input(0);
  const std::int64_t axis = layer.axis(0);
  if (!layer.optional_input(1) && !layer.flag("keepdims", true)) return {{{x, axis}}};
  const Value given = layer.optional_input(1) ? build.convert(layer.input(1), i64) : build.integer(1);
  if (given.rank() == 0) {
    const Value size = build.size(x, axis);
    const Value starts = build(ops::Range, {build.integer(0), size, given}, {{"output_type", i64}});
    return {{{x, axis, build.apply(ops::Minimum, given, build.subtract(size, starts))}}};
  }
  if (!layer.fixed(given)) return {{{x, axis, given}}};
  Sequence sequence;
  for (const Value element : split_by_lengths(build, x, axis, given)) sequence.parts.push_back({element});
  return sequence;
}

constexpr Operator operators[] = {
    {"ConcatFromSequence", nullptr, 1, "axis new_axis"},
    {"SequenceAt", nullptr, 2},
    {"SequenceConstruct", nullptr, any_number},
    {"SequenceEmpty", nullptr, 0, "dtype"},
    {"SequenceErase", nullptr, 2},
    {"SequenceInsert", nullptr, 3},
    {"SequenceLength"},
    {"SplitToSequence", nullptr, 2, "axis keepdims"},
};

}  // namespace

Sequence Sequence::mapped(const std::function<Value(Value)>& image) const {
  Sequence result = *this;
  for (SequencePart& part : result.parts) {
    part.data = image(part.data);
    if (part.lengths) part.lengths = image(part.lengths);
  }
  return result;
}

void Sequence::require_whole() const {
  if (!earlier) return;
  earlier->were_needed = true;
  fail("a loop that reads a sequence must start with one that has elements");
}

Values pack(const LayerBuilder& build, const Sequence& sequence, JoinAxis join_axis) {
  const SequencePart run = merged(build, sequence, join_axis.value_or(0), !join_axis);
  if (!join_axis) return {run.data};
  return {move_axis(build, run.data, *run.axis, 0), run.lengths};
}

SequencePart unpack(const LayerBuilder& build, std::span<const Value> packed, JoinAxis join_axis) {
  if (!join_axis) return {packed[0], 0};
  const std::int64_t axis = normalize_axis(*join_axis, packed[0].rank());
  return {move_axis(build, packed[0], 0, axis), axis, packed[1]};
}

const Operator* find_sequence_operator(std::string_view name) {
  const auto* const found = std::ranges::find(operators, name, &Operator::names);
  return found == std::end(operators) ? nullptr : found;
}

Binding apply_sequence_operator(const Layer& layer, const Sequence* sequence) {
  const std::string& op = layer.node.op;
  if (op == "SequenceEmpty") return holding({});
  if (op == "SplitToSequence") return holding(split(layer));
  if (op == "SequenceConstruct") {
    Sequence result;
    for (const Value element : layer.inputs()) result.parts.push_back({element});
    return holding(std::move(result));
  }

  if (sequence == nullptr) fail("its first input must be a sequence");
  if (op == "SequenceAt") return {element_at(layer, *sequence)};
  if (op == "SequenceErase") {
    const Value position = layer.optional_input(1) ? layer.input(1) : layer.build.integer(-1);
    return holding(spliced(layer, *sequence, position, 1, {}));
  }
  if (op == "SequenceInsert") {
    if (layer.optional_input(2)) return holding(spliced(layer, *sequence, layer.input(2), 0, layer.input(1)));
    Sequence longer = *sequence;
    longer.parts.push_back({layer.input(1)});
    return holding(std::move(longer));
  }
  sequence->require_whole();
  if (op == "SequenceLength") return {length_of(layer.build, *sequence)};
  return {merged(layer.build, *sequence, layer.integer("axis"), layer.flag("new_axis")).data};
}

}  // namespace tercet::onnx
