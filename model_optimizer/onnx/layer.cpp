#include "model_optimizer/onnx/layer.hpp"

#include <algorithm>

#include "tercet/plugin/fail.hpp"

namespace tercet::onnx {
namespace {

template <class T>
const T& get(const Layer& layer, std::string_view name, std::string_view kind) {
  const SourceAttribute* attribute = layer.find(name);
  if (attribute == nullptr) fail("attribute '{}' is missing", name);
  if (!std::holds_alternative<T>(attribute->value)) fail("attribute '{}' must be {}", name, kind);
  return std::get<T>(attribute->value);
}

}  // namespace

Tensor FixedValues::find(Value value) {
  const auto is_fixed = [&](Value input) -> bool { return is_fixed_[input.node->index]; };
  while (is_fixed_.size() <= value.node->index) {
    const Node& node = *graph_->nodes()[is_fixed_.size()];
    is_fixed_.push_back(!node.is(ops::Parameter) && std::ranges::all_of(node.inputs, is_fixed));
  }
  return is_fixed(value) ? value.known() : Tensor();
}

Value Layer::input(std::size_t index) const {
  if (!optional_input(index)) fail("input {} is missing", index);
  return operands[index];
}

const std::vector<Value>& Layer::inputs() const {
  for (std::size_t index = 0; index < std::max<std::size_t>(operands.size(), 1); ++index) input(index);
  return operands;
}

const SourceAttribute* Layer::find(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &BoundAttribute::name);
  return found == attributes.end() ? nullptr : found->source;
}

std::int64_t Layer::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  return fallback && !has(name) ? *fallback : get<std::int64_t>(*this, name, "an integer");
}

double Layer::real(std::string_view name, std::optional<double> fallback) const {
  return fallback && !has(name) ? *fallback : get<double>(*this, name, "a float");
}

std::string Layer::text(std::string_view name, std::optional<std::string> fallback) const {
  if (fallback && !has(name)) return std::move(*fallback);
  return get<std::string>(*this, name, "a string");
}

Ints Layer::integers(std::string_view name, std::optional<Ints> fallback) const {
  if (fallback && !has(name)) return std::move(*fallback);
  return get<Ints>(*this, name, "a list of integers");
}

const std::vector<std::string>& Layer::texts(std::string_view name) const {
  return get<std::vector<std::string>>(*this, name, "a list of strings");
}

Tensor Layer::reals(std::string_view name) const {
  const auto& values = get<Reals>(*this, name, "a list of floats");
  return Tensor(f64, {std::ssize(values)}, values.data()).converted(f32);
}

Tensor Layer::tensor(std::string_view name) const { return weights.load(get<StoredTensor>(*this, name, "a tensor")); }

const SourceGraph& Layer::graph(std::string_view name) const {
  return *get<std::shared_ptr<const SourceGraph>>(*this, name, "a graph");
}

Value Layer::optional_list(std::string_view name, std::size_t index) const {
  const Value given = optional_input(index);
  if (given && has(name)) fail("'{}' is given both as an attribute and as an input", name);
  if (!given) return has(name) ? build.integers(integers(name)) : Value{};
  if (!is_integer(given.type()) || given.rank() > 1) {
    fail("'{}' must be a list of integers, but is {} {}", name, to_string(given.type()), to_string(given.shape()));
  }
  return build.convert(given.rank() == 0 ? build.unsqueeze(given, {0}) : given, i64);
}

Value Layer::list(std::string_view name, std::size_t index) const {
  const Value given = optional_list(name, index);
  if (!given) fail("'{}' is missing", name);
  return given;
}

}  // namespace tercet::onnx
