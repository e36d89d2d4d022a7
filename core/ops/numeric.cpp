// BitCast, LogCumSumExp and Determinant.
#include <algorithm>
#include <cmath>

#include "core/ops/common.hpp"
#include "core/ops/walk.hpp"
#include "tercet/plugin/numeric_ops.hpp"

namespace tercet {
namespace {

Outputs bit_cast_rule(const Operands& operands) {
  const ElementType type = operands.attributes.type("destination_type");
  if (size_of(type) != size_of(operands[0].type)) {
    fail("{} and {} are not equally wide", to_string(operands[0].type), to_string(type));
  }
  return {{type, operands[0].shape}};
}

/// Any byte but 0 is true.
void bit_cast(const KernelCall& call) {
  const Tensor& result = call.outputs[0];
  store(call.inputs[0].region(0, result.type() == boolean ? u8 : result.type(), result.shape()), result);
}

Outputs log_cumulative_rule(const Operands& operands) {
  require_float(operands[0]);
  normalize_axis(operands.attributes.integer("axis"), operands[0].rank());
  return {{operands[0].type, operands[0].shape}};
}

void log_cumulative(const KernelCall& call) {
  store(call.inputs[0], call.outputs[0]);
  const auto [outer, size, inner] = split_at(call.inputs[0].shape(), call.attributes.integer("axis"));
  for (std::int64_t block = 0; block < outer; ++block) {
    double* const y = elements_of<double>(call.outputs[0]) + block * size * inner;
    for (std::int64_t place = inner; place < size * inner; ++place) {
      // Equal infinities have no difference.
      const double gap = y[place] == y[place - inner] ? 0 : std::abs(y[place] - y[place - inner]);
      y[place] = std::max(y[place], y[place - inner]) + std::log1p(std::exp(-gap));
    }
  }
}

Outputs determinant_rule(const Operands& operands) {
  require_float(operands[0]);
  require_rank_between(operands[0], 2, max_rank);
  const PartialShape& shape = operands[0].shape;
  merge_sizes(shape.end()[-2], shape.back(), "a matrix's height and width");
  return {{operands[0].type, {shape.begin(), shape.end() - 2}}};
}

/// By elimination, with the largest pivot of each column. It overwrites the matrix.
double determinant_of(double* matrix, std::int64_t size) {
  const auto row = [&](std::int64_t index) { return matrix + index * size; };
  double product = 1;
  for (std::int64_t column = 0; column < size; ++column) {
    std::int64_t pivot = column;
    for (std::int64_t index = column + 1; index < size; ++index) {
      if (!(std::abs(row(index)[column]) <= std::abs(row(pivot)[column]))) pivot = index;
    }
    if (pivot != column) std::swap_ranges(row(pivot), row(pivot + 1), row(column));
    if (row(column)[column] == 0) return 0;
    product *= pivot != column ? -row(column)[column] : row(column)[column];
    for (std::int64_t index = column + 1; index < size; ++index) {
      const double factor = row(index)[column] / row(column)[column];
      for (std::int64_t k = column + 1; k < size; ++k) row(index)[k] -= factor * row(column)[k];
    }
  }
  return product;
}

void determinants(const KernelCall& call) {
  const Tensor matrices = call.inputs[0].clone();
  const std::int64_t size = matrices.shape().back();
  auto* matrix = elements_of<double>(matrices);
  for (double& result : call.outputs[0].data<double>()) {
    result = determinant_of(matrix, size);
    matrix += size * size;
  }
}

}  // namespace

const Op ops::BitCast({
    .name = "BitCast",
    .version = "tercet1",
    .attributes = {{.name = "destination_type", .initial = f32, .required = true}},
    .rule = bit_cast_rule,
    .kernel = bit_cast,
});

const Op ops::LogCumSumExp({
    .name = "LogCumSumExp",
    .version = "tercet1",
    .attributes = {{"axis", 0}},
    .rule = log_cumulative_rule,
    .kernel = floats_as(f64, log_cumulative),
});

const Op ops::Determinant({
    .name = "Determinant",
    .version = "tercet1",
    .rule = determinant_rule,
    .kernel = floats_as(f64, determinants),
});

}  // namespace tercet
