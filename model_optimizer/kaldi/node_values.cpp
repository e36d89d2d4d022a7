#include "model_optimizer/kaldi/node_values.hpp"

#include <algorithm>

#include "model_optimizer/common/image_layers.hpp"

namespace tercet::kaldi {
namespace {

Tensor columns_of(const Tensor& matrix, std::int64_t start, std::int64_t count) {
  const Shape& shape = matrix.shape();
  if (count == shape[1]) return matrix;
  Tensor part(f32, {shape[0], count});
  for (std::int64_t row = 0; row < shape[0]; ++row) {
    std::ranges::copy(matrix.data<float>().subspan(row * shape[1] + start, count), &part.data<float>()[row * count]);
  }
  return part;
}

Value side_by_side(const LayerBuilder& build, std::span<const Rows> parts) {
  const auto timed = std::ranges::find(parts, true, &Rows::is_timed);
  std::vector<Value> values;
  for (const auto& [value, is_timed] : parts) {
    values.push_back(value);
    if (is_timed || timed == parts.end()) continue;
    values.back() =
        build(ops::Broadcast, {value, build.concat({build.sizes(timed->value, {0}), build.integers({1})}, 0)});
  }
  return values.size() == 1 ? values.front() : build.concat(values, 1);
}

}  // namespace

Rows sum_terms(const LayerBuilder& build, const Part& part, const std::function<Rows(const Summand&)>& read) {
  if (part.terms.empty()) return {build.filled(build.integers({1, part.dim}), f32, part.constant)};
  Rows sum;
  for (const Summand& term : part.terms) {
    const Rows rows = read(term);
    const Value scaled = build.scale(rows.value, term.scale);
    sum = {sum.value ? build.add(sum.value, scaled) : scaled, sum.is_timed || rows.is_timed};
  }
  return {part.constant == 0 ? sum.value : build.add(sum.value, part.constant), sum.is_timed};
}

Value add_products(const LayerBuilder& build, const NnetNode& node, const std::vector<Rows>& parts, Value sum) {
  // Narrow parts are joined for one product. Copying a wide one would cost more than adding its own product.
  const auto is_joined = [&](std::size_t index) {
    return index < parts.size() && parts[index].is_timed && node.input[index].dim <= node.component.output_dim;
  };
  std::int64_t column = 0;
  for (std::size_t first = 0, end = 0; first < parts.size(); first = end) {
    const std::int64_t start = column;
    do {
      column += node.input[end++].dim;
    } while (is_joined(first) && is_joined(end));
    if (!parts[first].value) continue;
    const Value weights = build.constant(columns_of(node.component.weights, start, column - start));
    sum = fully_connected(build, side_by_side(build, std::span(parts).subspan(first, end - first)), weights, sum);
  }
  return sum;
}

Value apply_component(const LayerBuilder& build, const NnetNode& node, const std::vector<Rows>& parts) {
  const Component& component = node.component;
  if (component.apply) return component.apply(build, parts.empty() ? Value{} : side_by_side(build, parts));
  return add_products(build, node, parts, component.bias ? build.constant(component.bias) : Value{});
}

}  // namespace tercet::kaldi
