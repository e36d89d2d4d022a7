// Ops that only move elements. Most are other views of their input.
#include "tercet/plugin/movement.hpp"

#include <algorithm>

#include "plugins/gpu/layers/families.hpp"
#include "tercet/plugin/view_ops.hpp"

namespace tercet::gpu {
namespace {

using namespace ops;

void plan_view(Planner& planner) {
  const Reshaper reshape = std::bind_front(&Planner::reshaped, &planner);
  planner.forward(
      view_after(*planner.layer().op, planner.operands(), planner.input(0), planner.output_shape(), reshape));
}

/// Only parts that their layers could not write in place are copied.
void plan_concat(Planner& planner) {
  std::vector<View> parts;
  while (parts.size() < planner.operands().size()) parts.push_back(planner.input(parts.size()));
  const View whole =
      planner.output(Axes::of(std::ranges::max(parts, {}, [](const View& part) { return part.size(); }).order()));
  const Index axis = normalize_axis(planner.attributes().integer("axis"), whole.rank());
  for (Index start = 0; const View& part : parts) {
    const View place = whole.sliced(axis, start, part.shape[axis]);
    start += part.shape[axis];
    if (!place.coincides_with(part)) planner.copy(place, part, "concat");
  }
}

/// Elements at indices. `data` and `indices` have the result's shape, and `data` does not move with the indices.
struct Lookup {
  View data;
  View indices;
  /// The size and the stride of the axis that each number of an index is for.
  Shape sizes;
  Ints strides;
  Index tuple_stride = 0;

  /// For a kernel to write `result` by `axes`.
  void plan(Planner& planner, const Program* program, const View& result, const Axes& axes) const {
    GatherSizes record{to_int(std::ssize(sizes)), to_int(tuple_stride)};
    record.signed_indices = indices.type == i8 || indices.type == i16 || indices.type == i32 ? 1 : 0;
    std::ranges::transform(sizes, record.sizes, to_int);
    std::ranges::transform(strides, record.strides, to_int);
    const std::optional<Binding> from = try_bind(data, axes);
    const std::optional<Binding> by = try_bind(indices, axes);
    if (from && by) {
      const Target target = Planner::plain_target(result, axes);
      planner.launch({"gather", program, target.quads(), {*from, *by}}, record, target);
      return;
    }
    const Index axis = shortest_row_axis(result, axes);
    for (Index at = 0; at < result.shape[axis]; ++at) {
      Lookup part = *this;
      part.data = data.sliced(axis, at, 1);
      part.indices = indices.sliced(axis, at, 1);
      part.plan(planner, program, result.sliced(axis, at, 1), axes);
    }
  }
};

/// Adds axes `first` up to `end` of `from` to `to`, and as axes that it repeats along to `other`.
void add_axes(const View& from, Index first, Index end, View& to, View* other) {
  for (Index axis = first; axis < end; ++axis) {
    to.shape.push_back(from.shape[axis]);
    to.strides.push_back(from.strides[axis]);
    if (other == nullptr) continue;
    other->shape.push_back(from.shape[axis]);
    other->strides.push_back(0);
  }
}

/// The indices' axes from `batch_axes` on take the place of `count` axes of `x`, from `axis` on.
Lookup look_up(const View& x, const View& indices, Index batch_axes, Index axis, Index count, Index index_axes) {
  Lookup lookup{{x.address, x.type}, {indices.address, indices.type}};
  add_axes(x, 0, batch_axes, lookup.data, nullptr);
  add_axes(indices, 0, batch_axes, lookup.indices, nullptr);
  add_axes(x, batch_axes, axis, lookup.data, &lookup.indices);
  add_axes(indices, batch_axes, index_axes, lookup.indices, &lookup.data);
  add_axes(x, axis + count, x.rank(), lookup.data, &lookup.indices);
  lookup.sizes.assign(x.shape.begin() + axis, x.shape.begin() + axis + count);
  lookup.strides.assign(x.strides.begin() + axis, x.strides.begin() + axis + count);
  if (index_axes < indices.rank()) lookup.tuple_stride = indices.strides.back();
  return lookup;
}

Lookup lookup_of(Planner& planner) {
  const View x = planner.input(0);
  const View indices = planner.input(1);
  if (planner.layer().op == &GatherElements) {
    const Index axis = normalize_axis(planner.attributes().integer("axis"), x.rank());
    View data{x.address, x.type, indices.shape, x.strides};
    data.strides[axis] = 0;
    return {data, indices, {x.shape[axis]}, {x.strides[axis]}};
  }
  Index batch_axes = planner.attributes().integer("batch_dims");
  if (planner.layer().op == &GatherND)
    return look_up(x, indices, batch_axes, batch_axes, indices.shape.back(), indices.rank() - 1);
  if (batch_axes < 0) batch_axes += indices.rank();
  return look_up(x, indices, batch_axes, normalize_axis(planner.integers(2).front(), x.rank()), 1, indices.rank());
}

const Program* gather_program(const Draft& draft) { return draft.program({{"gather.cl"}, sizeof(GatherSizes)}); }

PlanFunction compile_gather(Draft& draft) {
  if (const Tensor& index = draft.node.inputs[1].known(); draft.node.is(Gather) && index && index.size() == 1) {
    return [place = to_integers(index).front()](Planner& planner) {
      planner.forward(picked(planner.input(0), planner.integers(2).front(), place, planner.output_shape()));
    };
  }
  return [program = gather_program(draft)](Planner& planner) {
    const Lookup lookup = lookup_of(planner);
    const Axes axes = Axes::of(row_major(lookup.data.rank()));
    lookup.plan(planner, program, planner.output(axes), axes);
  };
}

std::string gather_refusal(const Node& node, const Readers& /*readers*/) {
  const bool too_long = node.is(GatherND) && node.inputs[1].shape().back().value() > max_index_tuple;
  return too_long ? "its indices have at most " + std::to_string(max_index_tuple) + " coordinates" : "";
}

/// Fills the whole result, and then copies in what is left of the input after cropping.
void plan_constant_pad(Planner& planner) {
  View x = planner.input(0);
  const View result = planner.output(Axes::of(x.order()));
  const View filler =
      planner.operands().size() > 3 ? planner.input(3) : planner.table(Tensor::zeros(planner.operands()[0].type, {}));
  planner.copy(result, filler.reshaped({}).value().broadcast_to(result.shape), "pad");
  Ints begin = planner.integers(1);
  x = cropped(std::move(x), begin, result.shape);
  View inside = result;
  for (Index axis = 0; axis < x.rank(); ++axis) inside = inside.sliced(axis, begin[axis], x.shape[axis]);
  planner.copy(inside, x, "pad");
}

/// A gather along each padded axis in turn.
void plan_copying_pad(Planner& planner, const Program* program) {
  View x = planner.input(0);
  const Axes axes = Axes::of(x.order());
  const Ints begin = planner.integers(1);
  const Ints end = planner.integers(2);
  for (Index axis = 0; axis < x.rank(); ++axis) {
    if (begin[axis] == 0 && end[axis] == 0) continue;
    const Ints sources = pad_sources(planner.attributes().text("pad_mode"), x.shape[axis], begin[axis], end[axis]);
    const Lookup lookup = look_up(x, planner.table(Tensor(i64, {std::ssize(sources)}, sources.data())), 0, axis, 1, 1);
    x = planner.temporary(x.type, lookup.data.shape, axes.order());
    lookup.plan(planner, program, x, axes);
  }
  planner.forward(std::move(x));
}

PlanFunction compile_pad(Draft& draft) {
  if (draft.node.attributes.text("pad_mode") == "constant") return plan_constant_pad;
  return [program = gather_program(draft)](Planner& planner) { plan_copying_pad(planner, program); };
}

}  // namespace

std::vector<Family> movement_families() {
  return {{view_ops(), [](Draft&) -> PlanFunction { return plan_view; }, any_type, false, 0, true},
          {{&Concat}, [](Draft&) -> PlanFunction { return plan_concat; }, any_type, false, 0, true},
          {{&Pad}, compile_pad, any_type, false, 0, true},
          {{&Gather, &GatherElements, &GatherND}, compile_gather, gather_refusal, false, 0, true}};
}

}  // namespace tercet::gpu
