// Gathers and scatters.
#include <algorithm>

#include "core/ops/addressing.hpp"
#include "core/ops/arithmetic.hpp"
#include "core/ops/partial_values.hpp"
#include "tercet/plugin/type_dispatch.hpp"

namespace tercet {
namespace {

/// Reads the blocks from each of `count` slabs of `slab_size` elements, starting with slab `first`.
void gather_blocks(const Tensor& data, const Blocks& blocks, const Tensor& output, std::int64_t first = 0,
                   std::int64_t count = 1, std::int64_t slab_size = 0) {
  with_width(data.type(), [&]<class T>(T) {
    const std::int64_t length = blocks.length;
    const T* source = elements_of<T>(data) + first * slab_size;
    T* target = elements_of<T>(output) + first * std::ssize(blocks.starts) * length;
    for (std::int64_t slab = 0; slab < count; ++slab, source += slab_size) {
      if (length == 1) {
        for (const std::int64_t start : blocks.starts) *target++ = source[start];
      } else {
        for (const std::int64_t start : blocks.starts) target = std::copy_n(source + start, length, target);
      }
    }
  });
}

std::int64_t gather_batch_dims(const Attributes& attributes, std::int64_t indices_rank) {
  const std::int64_t batch_dims = attributes.integer("batch_dims");
  return batch_dims < 0 ? batch_dims + indices_rank : batch_dims;
}

void gather(const KernelCall& call) {
  const Tensor& data = call.inputs[0];
  const Tensor indices = call.inputs[1].converted(i64);
  const auto [outer, size, inner] = split_at(data.shape(), to_integers(call.inputs[2]).front());
  const std::int64_t batch_dims = gather_batch_dims(call.attributes, std::ssize(indices.shape()));
  const std::int64_t batches = element_count(std::span(data.shape()).first(batch_dims));
  const std::int64_t slabs = outer / batches;
  Blocks blocks{Ints(indices.size() / batches), inner};
  const std::int64_t* index = elements_of<std::int64_t>(indices);
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    for (std::int64_t& start : blocks.starts) start = normalize_index(*index++, size) * inner;
    gather_blocks(data, blocks, call.outputs[0], batch * slabs, slabs, size * inner);
  }
}

Outputs gather_rule(const Operands& operands) {
  const TensorInfo& data = operands[0];
  const TensorInfo& indices = operands[1];
  require_integer(indices, "the indices");
  const Dim given_axis = single_integer(operands[2], "the axis");
  if (!given_axis.known()) fail("the axis must be constant");
  const std::int64_t axis = normalize_axis(given_axis.value(), data.rank());
  const std::int64_t batch_dims = gather_batch_dims(operands.attributes, indices.rank());
  if (batch_dims < 0 || batch_dims > std::min(axis, indices.rank())) {
    fail("batch_dims {} does not suit axis {} and indices of rank {}", operands.attributes.integer("batch_dims"), axis,
         indices.rank());
  }
  Outputs outputs{{data.type, batch_shape(data, indices, batch_dims)}};
  PartialShape& shape = outputs[0].shape;
  shape.insert(shape.end(), data.shape.begin() + batch_dims, data.shape.begin() + axis);
  shape.insert(shape.end(), indices.shape.begin() + batch_dims, indices.shape.end());
  shape.insert(shape.end(), data.shape.begin() + axis + 1, data.shape.end());
  track_movement(gather, operands, 1, outputs[0]);
  return outputs;
}

Outputs gather_elements_rule(const Operands& operands) {
  check_element_indices(operands[0], operands[1], operands.attributes.integer("axis"));
  return {{operands[0].type, operands[1].shape}};
}

void gather_elements(const KernelCall& call) {
  const Blocks blocks = element_blocks(call.inputs[0].shape(), call.inputs[1], call.attributes.integer("axis"));
  gather_blocks(call.inputs[0], blocks, call.outputs[0]);
}

Outputs gather_tuples_rule(const Operands& operands) {
  return {{operands[0].type, check_tuple_indices(operands[0], operands[1], operands.attributes.integer("batch_dims"))}};
}

void gather_tuples(const KernelCall& call) {
  const Blocks blocks = tuple_blocks(call.inputs[0].shape(), call.inputs[1], call.attributes.integer("batch_dims"));
  gather_blocks(call.inputs[0], blocks, call.outputs[0]);
}

Operation scatter_operation(std::string_view reduction) {
  if (reduction == "sum") return Operation::add;
  if (reduction == "sub") return Operation::subtract;
  if (reduction == "prod") return Operation::multiply;
  return reduction == "min" ? Operation::minimum : Operation::maximum;
}

void overwrite_blocks(const Tensor& updates, const Blocks& blocks, const Tensor& output) {
  with_width(updates.type(), [&]<class T>(T) {
    const T* source = elements_of<T>(updates);
    T* const target = elements_of<T>(output);
    for (const std::int64_t start : blocks.starts) {
      std::copy_n(source, blocks.length, target + start);
      source += blocks.length;
    }
  });
}

/// Of several updates to one place, the last stays unless there is a reduction.
void scatter_blocks(const KernelCall& call, const Blocks& blocks) {
  const Tensor& output = call.outputs[0];
  const std::string& reduction = call.attributes.text("reduction");
  store(call.inputs[0], output);
  if (reduction == "none") {
    overwrite_blocks(call.inputs[2], blocks, output);
    return;
  }
  const Tensor totals = output.converted(widest_type(output.type()));
  const Tensor updates = call.inputs[2].converted(totals.type());
  const Operation operation = scatter_operation(reduction);
  const Shape shape{blocks.length};
  View source{0, {1}};
  for (const std::int64_t start : blocks.starts) {
    const View target{start, {1}};
    combine(operation, shape, {totals, target}, {totals, target}, {updates, source});
    source.offset += blocks.length;
  }
  if (totals.type() != output.type()) store(totals, output);
}

Outputs scatter_outputs(const Operands& operands, const PartialShape& expected_updates) {
  const TensorInfo& updates = operands[2];
  require_same_type(operands[0], updates);
  // The IR lets a list of one stand for a scalar.
  const bool is_single = expected_updates.empty() && compatible(updates.shape, {1});
  if (!is_single && !compatible(updates.shape, expected_updates)) {
    fail("the updates must have shape {}, not {}", to_string(expected_updates), to_string(updates.shape));
  }
  return {{operands[0].type, operands[0].shape}};
}

Outputs scatter_tuples_rule(const Operands& operands) {
  return scatter_outputs(operands, check_tuple_indices(operands[0], operands[1], 0));
}

void scatter_tuples(const KernelCall& call) {
  scatter_blocks(call, tuple_blocks(call.inputs[0].shape(), call.inputs[1], 0));
}

Outputs scatter_elements_rule(const Operands& operands) {
  check_element_indices(operands[0], operands[1], single_integer(operands[3], "the axis"));
  return scatter_outputs(operands, operands[1].shape);
}

void scatter_elements(const KernelCall& call) {
  const Blocks blocks = element_blocks(call.inputs[0].shape(), call.inputs[1], to_integers(call.inputs[3]).front());
  scatter_blocks(call, blocks);
}

}  // namespace

const Op ops::Gather({
    .name = "Gather",
    .version = "opset8",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = {{"batch_dims", 0}},
    .shape_inputs = {2},
    .rule = gather_rule,
    .kernel = gather,
});

const Op ops::GatherElements({
    .name = "GatherElements",
    .version = "opset6",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{.name = "axis", .initial = 0, .required = true}},
    .rule = gather_elements_rule,
    .kernel = gather_elements,
});

const Op ops::GatherND({
    .name = "GatherND",
    .version = "opset8",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{"batch_dims", 0}},
    .rule = gather_tuples_rule,
    .kernel = gather_tuples,
});

const Op ops::ScatterNDUpdate({
    .name = "ScatterNDUpdate",
    .version = "opset15",
    .min_inputs = 3,
    .max_inputs = 3,
    .attributes = {{.name = "reduction", .initial = "none", .choices = {"none", "sum", "sub", "prod", "min", "max"}}},
    .rule = scatter_tuples_rule,
    .kernel = scatter_tuples,
});

const Op ops::ScatterElementsUpdate({
    .name = "ScatterElementsUpdate",
    .version = "opset12",
    .min_inputs = 4,
    .max_inputs = 4,
    .attributes = {{.name = "reduction", .initial = "none", .choices = {"none", "sum", "prod", "min", "max"}}},
    .shape_inputs = {3},
    .rule = scatter_elements_rule,
    .kernel = scatter_elements,
});

}  // namespace tercet
