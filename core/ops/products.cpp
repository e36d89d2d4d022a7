#include <algorithm>
#include <cmath>

#include "core/ops/common.hpp"
#include "core/ops/matrix_product.hpp"
#include "tercet/plugin/attention.hpp"

namespace tercet {
namespace {

/// The sizes before the last two.
template <class Sizes>
Sizes batch_of(const Sizes& shape) {
  return {shape.begin(), shape.end() - std::min<std::int64_t>(std::ssize(shape), 2)};
}

/// The matrix of `tensor` that broadcasts to the batch position `index`. A rank below 2 makes one row.
template <class T>
MatrixView<T> matrix_at(const Tensor& tensor, const Ints& index) {
  const Shape& shape = tensor.shape();
  const std::int64_t rank = std::ssize(shape);
  const std::int64_t rows = rank >= 2 ? shape[rank - 2] : 1;
  const std::int64_t columns = rank >= 1 ? shape[rank - 1] : 1;
  std::int64_t matrix = 0;
  for (std::int64_t axis = 0; axis < rank - 2; ++axis) {
    matrix = matrix * shape[axis] + index[std::ssize(index) - (rank - 2) + axis] % shape[axis];
  }
  return MatrixView<T>::dense(tensor.data<T>().data() + matrix * rows * columns, rows, columns);
}

/// Whether the last axis of a MatMul's operand is the one that is summed over. A vector is never transposed.
bool sums_last_axis(const Attributes& attributes, std::size_t operand, std::size_t rank) {
  return rank == 1 || (operand == 0 ? !attributes.flag("transpose_a") : attributes.flag("transpose_b"));
}

/// The size of a MatMul's operand that is summed over, or the other one.
Dim matrix_size(const Operands& operands, std::size_t operand, bool summed) {
  const PartialShape& shape = operands[operand].shape;
  return shape.end()[sums_last_axis(operands.attributes, operand, shape.size()) == summed ? -1 : -2];
}

Outputs matmul_rule(const Operands& operands) {
  require_number(operands[0]);
  require_same_type(operands[0], operands[1]);
  for (const TensorInfo* operand : operands.inputs) require_rank_between(*operand, 1, max_rank, "each input");
  if (!compatible(matrix_size(operands, 0, true), matrix_size(operands, 1, true))) {
    fail("shapes {} and {} cannot be multiplied: the sizes summed over are {} and {}", to_string(operands[0].shape),
         to_string(operands[1].shape), matrix_size(operands, 0, true).value(), matrix_size(operands, 1, true).value());
  }
  PartialShape shape = broadcast_shapes(batch_of(operands[0].shape), batch_of(operands[1].shape));
  for (const std::size_t operand : {0, 1}) {
    if (operands[operand].rank() > 1) shape.push_back(matrix_size(operands, operand, false));
  }
  return {{operands[0].type, shape}};
}

template <class T, class Sum>
void multiply(const KernelCall& call) {
  const Shape& shape_a = call.inputs[0].shape();
  const Shape& shape_b = call.inputs[1].shape();
  const Shape batch = to_shape(broadcast_shapes(to_partial(batch_of(shape_a)), to_partial(batch_of(shape_b))));
  T* output = call.outputs[0].data<T>().data();
  std::vector<Sum> sums;
  Ints index(batch.size());
  do {
    MatrixView<T> a = matrix_at<T>(call.inputs[0], index);
    MatrixView<T> b = matrix_at<T>(call.inputs[1], index);
    if (!sums_last_axis(call.attributes, 0, shape_a.size())) a = a.transposed();
    if (sums_last_axis(call.attributes, 1, shape_b.size())) b = b.transposed();
    for (std::int64_t row = 0; row < a.rows; ++row) {
      sums.assign(b.columns, 0);
      add_product_row(a, row, b, sums.data());
      output = std::copy(sums.begin(), sums.end(), output);
    }
  } while (next_index(index, batch));
}

void matmul(const KernelCall& call) {
  const ElementType type = call.inputs[0].type();
  if (is_integer(type)) {
    run_as(u64, 2, call, multiply<std::uint64_t, std::uint64_t>);
  } else if (type == f64) {
    multiply<double, double>(call);
  } else {
    run_floats_as(f32, call, multiply<float, double>);
  }
}

Outputs attention_rule(const Operands& operands) {
  require_float(operands[0], "the query");
  for (const TensorInfo* operand : operands.inputs) require_same_type(operands[0], *operand);
  require_rank_between(operands[0], 2, max_rank, "the query");
  require_rank_between(operands[1], 2, max_rank, "the key");
  require_rank_between(operands[2], 2, max_rank, "the value");
  require_one_element(operands[4], "the scale");
  const PartialShape& query = operands[0].shape;
  const PartialShape& key = operands[1].shape;
  const PartialShape& value = operands[2].shape;
  const PartialShape& mask = operands[3].shape;
  merge_sizes(query.back(), key.back(), "the widths of the query and the key");
  const Dim keys = merge_sizes(key.end()[-2], value.end()[-2], "the lengths of the key and the value");

  PartialShape scores = broadcast_shapes(broadcast_shapes(batch_of(query), batch_of(key)), batch_of(value));
  scores.insert(scores.end(), {query.end()[-2], keys});
  PartialShape shape = broadcast_shapes(scores, mask);
  if (hides_scores(operands.inputs)) shape = broadcast_shapes(shape, operands[hidden_scores_input].shape);
  if (!compatible(PartialShape(shape.end() - 2, shape.end()), {query.end()[-2], keys})) {
    fail("a mask of shape {} does not broadcast to scores of shape {}", to_string(mask), to_string(scores));
  }
  shape.end()[-2] = query.end()[-2];
  shape.back() = value.back();
  return {{operands[0].type, shape}};
}

void softmax_in_place(std::vector<double>& scores, bool nan_as_zero) {
  double largest = -HUGE_VAL;
  for (const double score : scores) largest = std::max(largest, score);
  double sum = 0;
  for (double& score : scores) sum += score = std::exp(score - largest);
  for (double& score : scores) score = nan_as_zero && std::isnan(sum) ? 0 : score / sum;
}

void attend(const KernelCall& call) {
  using Matrix = MatrixView<double>;
  const bool causal = call.attributes.flag("causal");
  const bool nan_as_zero = call.attributes.flag("nan_as_zero");
  const bool hides = hides_scores(call.inputs);
  const double scale = call.inputs[4].data<double>()[0];
  const Shape batch = batch_of(call.outputs[0].shape());
  std::ranges::fill(call.outputs[0].data<double>(), 0);
  double* output = call.outputs[0].data<double>().data();
  std::vector<double> scores;
  Ints index(batch.size());
  do {
    const Matrix query = matrix_at<double>(call.inputs[0], index);
    const Matrix key = matrix_at<double>(call.inputs[1], index);
    const Matrix value = matrix_at<double>(call.inputs[2], index);
    const Matrix mask = matrix_at<double>(call.inputs[3], index);
    const Matrix hidden = matrix_at<double>(call.inputs[hides ? hidden_scores_input : 3], index);
    for (std::int64_t row = 0; row < query.rows; ++row, output += value.columns) {
      scores.assign(key.rows, 0);
      add_product_row(query, row, key.transposed(), scores.data());
      for (std::int64_t column = 0; column < key.rows; ++column) {
        const auto own = [&](const Matrix& all) { return all(all.rows > 1 ? row : 0, all.columns > 1 ? column : 0); };
        double& score = scores[column];
        // Causal attention ignores the mask.
        if (causal) {
          score = column > row ? -HUGE_VAL : score * scale;
        } else {
          score = (hides && own(hidden) != 0 ? 0 : score * scale) + own(mask);
        }
      }
      softmax_in_place(scores, nan_as_zero);
      add_product_row(Matrix::dense(scores.data(), 1, key.rows), 0, value, output);
    }
  } while (next_index(index, batch));
}

}  // namespace

const Op ops::MatMul({
    .name = "MatMul",
    .version = "opset1",
    .min_inputs = 2,
    .max_inputs = 2,
    .attributes = {{"transpose_a", false}, {"transpose_b", false}},
    .rule = matmul_rule,
    .kernel = matmul,
    .macs = [](const Operands& operands,
               const PartialShape& output) { return element_count(output) * matrix_size(operands, 1, true); },
});

const Op ops::ScaledDotProductAttention({
    .name = "ScaledDotProductAttention",
    .version = "opset13",
    .min_inputs = 5,
    .max_inputs = 6,
    .attributes = {{"causal", false}, {.name = "nan_as_zero", .initial = false, .internal = true}},
    .rule = attention_rule,
    .kernel = floats_as(f64, attend),
    .macs =
        [](const Operands& operands, const PartialShape& output) {
          const Dim rows = element_count(std::span(output).first(output.size() - 1));
          return rows * operands[1].shape.end()[-2] * (operands[1].shape.back() + output.back());
        },
});

}  // namespace tercet
