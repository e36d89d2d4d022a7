#include "core/passes/size_facts.hpp"

#include <algorithm>

#include "core/passes/matching.hpp"

namespace tercet::passes {
namespace {

/// Stands for a size of which nothing is known. It gets a symbol of its own.
constexpr Term anything = -1;

bool is_short_list(Value value) {
  const bool holds_terms = value.type() == i64 || value.type() == i32 || value.type() == boolean;
  return holds_terms && value.rank() <= 1 && element_count(value.shape()).value_or(max_elements) <= Term{max_rank};
}

Terms without_axes(const Terms& sizes, const Ints& axes) {
  Terms kept;
  for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (!contains(axes, axis)) kept.push_back(sizes[axis]);
  }
  return kept;
}

Terms with_ones(Terms sizes, Ints axes) {
  std::ranges::sort(axes);
  for (const std::int64_t axis : axes) sizes.insert(sizes.begin() + axis, 1);
  return sizes;
}

}  // namespace

void SizeFacts::learn(const Node& node) {
  facts_.resize(node.first_value_id + node.outputs.size());
  for (std::size_t port = 0; port < node.outputs.size(); ++port) {
    const PartialShape& shape = node.outputs[port].shape;
    if (is_static(shape)) continue;
    Terms terms = port == 0 && !node.inputs.empty() ? derive_sizes(node) : Terms{};
    terms.resize(shape.size(), anything);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      terms[axis] = shape[axis].value_or(terms[axis]);
      if (terms[axis] == anything) terms[axis] = --last_symbol_;
    }
    facts_[node.output(port).id()].sizes = store(terms);
  }
  if (!node.output().known() && is_short_list(node.output())) {
    facts_[node.output().id()].elements = store(derive_elements(node));
  }
}

SizeFacts::Stored SizeFacts::store(const Terms& terms) {
  terms_.insert(terms_.end(), terms.begin(), terms.end());
  return {terms_.size() - terms.size(), terms.size()};
}

Terms SizeFacts::load(Stored stored) const {
  const std::span terms = std::span(terms_).subspan(stored.first, stored.count);
  return {terms.begin(), terms.end()};
}

Terms SizeFacts::sizes(Value value) const {
  const Stored stored = facts_[value.id()].sizes;
  return stored.count == 0 ? to_shape(value.shape()) : load(stored);
}

std::optional<Terms> SizeFacts::elements(Value value) const {
  if (const Stored stored = facts_[value.id()].elements; stored.count > 0) return load(stored);
  if (!value.known() || !is_short_list(value)) return std::nullopt;
  Terms numbers = to_integers(value.known());
  if (std::ranges::any_of(numbers, is_symbol)) return std::nullopt;
  return numbers;
}

/// The leading sizes of the first output, as far as they follow from those of the inputs.
Terms SizeFacts::derive_sizes(const Node& node) {
  const Value x = node.inputs[0];
  Terms terms = sizes(x);
  if (is_one_of(node, unary_ops()) || is_one_of(node, {&ops::Softmax, &ops::LogSoftmax, &ops::MVN, &ops::CumSum})) {
    return terms;
  }
  if (is_one_of(node, broadcasting_ops())) {
    for (const Value input : node.inputs) terms = broadcast(terms, sizes(input));
    return terms;
  }
  if (node.is(ops::Reshape)) return reshaped_sizes(node);
  if (node.is(ops::MatMul) || node.is(ops::ScaledDotProductAttention)) return product_sizes(node);
  if (node.is(ops::Transpose)) return permuted(terms, order_of(node));
  if (is_one_of(node, convolution_ops()) || is_one_of(node, {&ops::MaxPool, &ops::AvgPool})) return {terms[0]};
  if (node.is(ops::Unsqueeze)) return with_ones(terms, *known_axes(node.inputs[1], node.output().rank()));
  if (node.is(ops::Squeeze) || is_one_of(node, reduction_ops())) {
    const std::optional<Ints> axes = known_axes(node.inputs[1], x.rank());
    if (!axes) return {};
    terms = without_axes(terms, *axes);
    return node.output().rank() == x.rank() ? with_ones(terms, *axes) : terms;
  }
  if (is_one_of(node, {&ops::Concat, &ops::Slice, &ops::Interpolate})) {
    const std::optional<Ints> axes =
        node.is(ops::Concat) ? Ints{axis_of(node)} : known_axes(node.inputs.back(), x.rank());
    if (!axes) return {};
    for (const std::int64_t axis : *axes) terms[axis] = anything;
    return terms;
  }
  if (node.is(ops::Gather) && node.attributes.integer("batch_dims") == 0) {
    const Terms indices = sizes(node.inputs[1]);
    const auto place = terms.erase(terms.begin() + known_axes(node.inputs[2], x.rank())->front());
    terms.insert(place, indices.begin(), indices.end());
    return terms;
  }
  if (node.is(ops::Broadcast)) {
    if (const std::optional<Terms> target = elements(node.inputs[1])) return broadcast(terms, *target);
  }
  return {};
}

Terms SizeFacts::reshaped_sizes(const Node& node) const {
  Terms target = elements(node.inputs[1]).value_or(Terms{});
  if (!node.attributes.flag("special_zero")) return target;
  const Terms input = sizes(node.inputs[0]);
  for (std::size_t axis = 0; axis < target.size(); ++axis) {
    // A symbol that turns out to be 0 copies a size. That is harmless only where the data is then empty.
    if (is_symbol(target[axis]) && !contains(input, target[axis])) target[axis] = anything;
    if (target[axis] == 0) target[axis] = input.at(axis);
  }
  return target;
}

Terms SizeFacts::product_sizes(const Node& node) {
  const bool is_matmul = node.is(ops::MatMul);
  Terms batch;
  for (const Value input : node.inputs) {
    if (is_matmul && input.rank() < 2) return {};
    const Terms terms = padded_to_rank(sizes(input), 2);
    batch = broadcast(batch, {terms.begin(), terms.end() - 2});
  }
  batch.push_back(sizes(node.inputs[0]).end()[is_matmul && node.attributes.flag("transpose_a") ? -1 : -2]);
  if (is_matmul) batch.push_back(sizes(node.inputs[1]).end()[node.attributes.flag("transpose_b") ? -2 : -1]);
  return batch;
}

Terms SizeFacts::broadcast(Terms a, Terms b) {
  if (a.size() < b.size()) std::swap(a, b);
  b.insert(b.begin(), a.size() - b.size(), 1);
  for (std::size_t axis = 0; axis < a.size(); ++axis) {
    const Term first = a[axis];
    const Term second = b[axis];
    if (first == second || second == 1) continue;
    if (!is_symbol(first) || !is_symbol(second)) {
      a[axis] = first == 1 ? second : std::max(first, second);
      continue;
    }
    a[axis] = symbol_for(ops::Broadcast, first, second);
    // The result is the newer, so the lower, symbol. Broadcasting it with either part changes nothing.
    for (const Term part : {first, second}) results_[{ops::Broadcast.name, a[axis], part}] = a[axis];
  }
  return a;
}

Terms SizeFacts::derive_elements(const Node& node) {
  if (node.is(ops::ShapeOf)) return sizes(node.inputs[0]);
  if (node.is(ops::Concat)) return moved_elements(node, 0, node.inputs.size());
  if (node.is(ops::Select)) return moved_elements(node, 1, 3);
  if (is_view(node) || node.is(ops::Gather) || node.is(ops::Slice)) return moved_elements(node, 0, 1);
  if (is_one_of(node, {&ops::Add, &ops::Multiply, &ops::Equal})) return combined_elements(node);
  if (node.is(ops::Convert) && node.output().type() != boolean) {
    const Terms terms = elements(node.inputs[0]).value_or(Terms{});
    const auto fits = [](Term term) { return is_symbol(term) || term == static_cast<std::int32_t>(term); };
    if (std::ranges::all_of(terms, fits)) return terms;
  }
  return {};
}

/// An op that only moves elements moves terms as well, so its own kernel tells where they go.
Terms SizeFacts::moved_elements(const Node& node, std::size_t first_data, std::size_t data_end) const {
  std::vector<Tensor> inputs;
  for (std::size_t index = 0; index < node.inputs.size(); ++index) {
    const Value input = node.inputs[index];
    Tensor tensor = input.known();
    if (index >= first_data && index < data_end) {
      const std::optional<Terms> terms = elements(input);
      tensor = terms ? Tensor::copy_of(i64, to_shape(input.shape()), terms->data()) : Tensor();
    }
    if (!tensor) return {};
    inputs.push_back(std::move(tensor));
  }
  return to_integers(evaluate(node, inputs).front());
}

Terms SizeFacts::combined_elements(const Node& node) {
  const std::optional<Terms> left = elements(node.inputs[0]);
  const std::optional<Terms> right = elements(node.inputs[1]);
  if (!left || !right) return {};
  Terms terms(element_count(node.output().shape()).value());
  for (std::size_t index = 0; index < terms.size(); ++index) {
    const auto [low, high] = std::minmax((*left)[index % left->size()], (*right)[index % right->size()]);
    const bool is_negative = !is_symbol(high) && high < 0;
    if (node.is(ops::Equal)) {
      if (is_symbol(low) && low != high && !is_negative) return {};
      terms[index] = low == high ? 1 : 0;
    } else {
      if (!is_symbol(low) || is_negative) return {};
      terms[index] = symbol_for(*node.op, low, high);
    }
  }
  return terms;
}

Term SizeFacts::symbol_for(const Op& op, Term a, Term b) {
  const auto [found, is_new] = results_.try_emplace({op.name, std::min(a, b), std::max(a, b)});
  if (is_new) found->second = --last_symbol_;
  return found->second;
}

}  // namespace tercet::passes
