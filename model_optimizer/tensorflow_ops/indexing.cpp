// Ops that read or write elements by their indices, or find indices.
#include "model_optimizer/tensorflow_ops/operation.hpp"
#include "tercet/plugin/composites.hpp"

namespace tercet::tensorflow {
namespace {

std::int64_t batch_dims(const Operation& op) {
  const std::int64_t count = op.integer("batch_dims", 0);
  return count < 0 ? count + op.input(1).rank() : count;
}

Values gather(const Operation& op) {
  const std::int64_t axis = op.has_input(2) ? op.constant_integer(2, "the axis") : op.integer("axis", batch_dims(op));
  return {op.build(ops::Gather, {op.input(0), op.input(1), op.build.integer(axis)}, {{"batch_dims", batch_dims(op)}})};
}

Values gather_nd(const Operation& op) { return {op.build(ops::GatherND, {op.input(0), op.input(1)})}; }

Value scatter(const LayerBuilder& build, Value x, Value indices, Value updates, const char* reduction) {
  return build(ops::ScatterNDUpdate, {x, indices, updates}, {{"reduction", reduction}});
}

Values scatter_update(const Operation& op) {
  return {scatter(op.build, op.input(0), op.input(1), op.input(2), "none")};
}
Values scatter_add(const Operation& op) { return {scatter(op.build, op.input(0), op.input(1), op.input(2), "sum")}; }

Values scatter_into_zeros(const Operation& op) {
  return {scatter(op.build, op.build.filled(op.list(2), op.input(1).type(), 0), op.input(0), op.input(1), "sum")};
}

Values sparse_to_dense(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value indices = build.unsqueeze(op.input(0), axis_range(op.input(0).rank(), 2));
  const Value values = build(ops::Broadcast, {op.input(2), build.sizes(indices, {0})});
  return {scatter(build, build(ops::Broadcast, {op.input(3), op.list(1)}), indices, values, "none")};
}

/// Rows with a negative segment are dropped: they go to one more segment, which is cut off.
Values segment_sum(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value x = op.input(0);
  const Value segments = build.convert(op.input(1), i64);
  const Value count = op.list(2);
  const Value shape = build.concat({build.add(count, 1.0), build.sizes(x, axis_range(segments.rank(), x.rank()))}, 0);
  const Value places = build.select(build.apply(ops::Less, segments, 0.0), build.as_scalar(count), segments);
  return {
      build.slice(scatter(build, build.filled(shape, x.type(), 0), build.unsqueeze(places, {-1}), x, "sum"), 0, 0, -1)};
}

Values one_hot_of(const Operation& op) {
  return {one_hot(op.build, op.input(0), op.input(1), op.input(2), op.input(3), op.integer("axis", -1))};
}

Values where(const Operation& op) {
  return {op.build.transpose(op.build(ops::NonZero, {op.input(0)}, {{"output_type", i64}}), {1, 0})};
}

/// The elements of one list that another lacks, and their places.
Values list_difference(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value differs = build(ops::NotEqual, {build.unsqueeze(op.input(0), {1}), op.input(1)});
  const Value is_kept = build.reduce(ops::ReduceLogicalAnd, differs, {1}, false);
  Value places = build.squeeze(build(ops::NonZero, {is_kept}, {{"output_type", i64}}), {0});
  if (is_kept.known()) {
    // tf.tensordot finds its axes this way, and their number must be known.
    const Ints flags = to_integers(is_kept.known());
    Ints kept = axis_range(0, std::ssize(flags));
    std::erase_if(kept, [&](std::int64_t place) { return flags[place] == 0; });
    places = build.integers(kept);
  }
  return {build.gather(op.input(0), places, 0), build.convert(places, op.type("out_idx", i32))};
}

/// Keeps so many diagonals below and above the main one, and all of them for a negative number.
Values band_part(const Operation& op) {
  const LayerBuilder& build = op.build;
  const Value x = op.input(0);
  const Value below = build.subtract(build.positions(x, -2), build.positions(x, -1));
  const auto within = [&](Value distance, Value limit) {
    return build(ops::LogicalOr, {build.apply(ops::Less, limit, 0.0), build(ops::LessEqual, {distance, limit})});
  };
  const Value is_kept =
      build(ops::LogicalAnd, {within(below, op.list(1)), within(build.subtract(0.0, below), op.list(2))});
  return {build.select(is_kept, x, 0.0)};
}

constexpr OpEntry entries[] = {
    {"Gather GatherV2 ResourceGather", gather},
    {"GatherNd ResourceGatherNd", gather_nd},
    {"ListDiff", list_difference},
    {"MatrixBandPart", band_part},
    {"OneHot", one_hot_of},
    {"ScatterNd", scatter_into_zeros},
    {"SparseToDense", sparse_to_dense},
    {"TensorScatterAdd", scatter_add},
    {"TensorScatterUpdate", scatter_update},
    {"UnsortedSegmentSum", segment_sum},
    {"Where", where},
};

}  // namespace

std::span<const OpEntry> indexing_ops() { return entries; }

}  // namespace tercet::tensorflow
