#include "tercet/plugin/einsum.hpp"

#include <algorithm>

#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace {

/// One character per axis: its letter or, under an ellipsis, its distance from the ellipsis's end, counted from 1.
using Labels = std::string;

struct Operand {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// Those of `labels` that are, or are not, among `others`.
Labels filter(Labels labels, const Labels& others, bool among) {
  std::erase_if(labels, [&](char label) { return has(others, label) != among; });
  return labels;
}

Labels ellipsis_labels(std::int64_t count) {
  Labels labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

Labels parse_term(const std::string& term, std::int64_t ellipsis_rank) {
  const std::size_t dots = term.find("...");
  Labels labels = term;
  if (dots != Labels::npos) labels.erase(dots, 3);
  if (!std::ranges::all_of(labels, is_letter)) fail("'{}' is not a term of an einsum equation", term);
  return dots == Labels::npos ? labels : labels.insert(dots, ellipsis_labels(ellipsis_rank));
}

Ints axes_of(const Operand& operand, const Labels& labels) {
  Ints axes;
  for (const char label : labels) axes.push_back(static_cast<std::int64_t>(operand.labels.find(label)));
  return axes;
}

Value arranged(const LayerBuilder& build, const Operand& operand, const Labels& labels) {
  return labels == operand.labels ? operand.value : build.transpose(operand.value, axes_of(operand, labels));
}

/// Takes the diagonal where a label repeats, and sums over the labels that are not needed.
Operand simplified(const LayerBuilder& build, Operand operand, const Labels& needed) {
  auto& [x, labels] = operand;
  for (std::int64_t axis = x.rank() - 1; axis > 0; --axis) {
    const auto first = static_cast<std::int64_t>(labels.find(labels[axis]));
    if (first == axis) continue;
    if (!compatible(x.shape()[first], x.shape()[axis])) fail("the axes labelled '{}' differ in size", labels[axis]);
    const Value diagonal = build(ops::Equal, {build.positions(x, first), build.positions(x, axis)});
    x = build.reduce(ops::ReduceSum, build.select(diagonal, x, 0.0), {axis}, false);
    labels.erase(axis, 1);
  }
  return {build.reduce(ops::ReduceSum, x, axes_of(operand, filter(labels, needed, false)), false),
          filter(labels, needed, true)};
}

Operand contract(const LayerBuilder& build, const Operand& a, const Operand& b, const Labels& needed) {
  const Labels shared = filter(a.labels, b.labels, true);
  const Labels batch = filter(shared, needed, true);
  const Labels summed = filter(shared, needed, false);
  const Labels rows = filter(a.labels, shared, false);
  const Labels columns = filter(b.labels, shared, false);
  const auto sizes = [&](const Operand& of, const Labels& labels) {
    return build.sizes(of.value, axes_of(of, labels));
  };

  // An axis of size 1 broadcasts. MatMul sees to that in the batch, but not in the sum.
  const auto matrices = [&](const Operand& operand, const Operand& other, const Labels& free) {
    Operand result{arranged(build, operand, batch + free + summed), batch + free + summed};
    if (!summed.empty() && !std::ranges::equal(permuted(a.value.shape(), axes_of(a, summed)),
                                               permuted(b.value.shape(), axes_of(b, summed)))) {
      result.value = build(ops::Broadcast, {result.value, sizes(other, summed)});
    }
    if (free.size() == 1 && summed.size() == 1) return result.value;
    const Value target = build.concat({sizes(result, batch), build.volume(result.value, axes_of(result, free)),
                                       build.volume(result.value, axes_of(result, summed))},
                                      0);
    return build.reshape_to(result.value, target);
  };
  Operand product{build(ops::MatMul, {matrices(a, b, rows), matrices(b, a, columns)}, {{"transpose_b", true}}),
                  batch + rows + columns};
  if (rows.size() != 1 || columns.size() != 1) {
    const Value target = build.concat({sizes(product, batch), sizes(a, rows), sizes(b, columns)}, 0);
    product.value = build.reshape_to(product.value, target);
  }
  return product;
}

std::vector<Operand> label_operands(std::string_view terms, const std::vector<Value>& values) {
  if (std::ranges::count(terms, ',') + 1 != std::ssize(values)) {
    fail("'{}' does not have one term for each of the {} inputs", terms, values.size());
  }
  std::vector<Operand> operands;
  for (const Value value : values) {
    const std::string term(terms.substr(0, terms.find(',')));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    operands.push_back({value, parse_term(term, value.rank() - std::ranges::count_if(term, is_letter))});
    if (std::ssize(operands.back().labels) != value.rank()) {
      fail("the term '{}' does not fit an input of shape {}", term, to_string(value.shape()));
    }
  }
  return operands;
}

Labels labels_from(const std::vector<Operand>& operands, std::size_t first) {
  Labels labels;
  for (std::size_t index = first; index < operands.size(); ++index) labels += operands[index].labels;
  return labels;
}

/// `arrow` is the equation from its "->" on, or empty to take the letters that stand once, in their order in ASCII.
Labels output_labels(const std::string& arrow, const Labels& inputs) {
  std::int64_t ellipsis_rank = 0;
  while (has(inputs, static_cast<char>(ellipsis_rank + 1))) ++ellipsis_rank;
  if (arrow.empty()) {
    Labels labels = ellipsis_labels(ellipsis_rank);
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::ranges::count(inputs, letter) == 1) labels += letter;
    }
    return labels;
  }
  Labels labels = parse_term(arrow.substr(2), ellipsis_rank);
  for (const char label : labels) {
    if (!has(inputs, label) || labels.find(label) != labels.rfind(label)) {
      fail("the output's label '{}' must stand once there, and in an input", label);
    }
  }
  return labels;
}

}  // namespace

Value einsum(const LayerBuilder& build, std::string_view equation, const std::vector<Value>& operands) {
  constexpr std::size_t max_operands = 64;
  if (operands.size() > max_operands) fail("it has {} inputs, past the limit of {}", operands.size(), max_operands);
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = std::min(text.find("->"), text.size());
  const std::vector<Operand> terms = label_operands(text.substr(0, arrow), operands);
  const Labels output = output_labels(text.substr(arrow), labels_from(terms, 0));

  Operand result = simplified(build, terms[0], output + labels_from(terms, 1));
  for (std::size_t index = 1; index < terms.size(); ++index) {
    const Labels needed = output + labels_from(terms, index + 1);
    result = contract(build, result, simplified(build, terms[index], needed + result.labels), needed);
  }
  return arranged(build, result, output);
}

}  // namespace tercet
