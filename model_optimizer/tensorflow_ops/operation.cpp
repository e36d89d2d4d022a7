#include "model_optimizer/tensorflow_ops/operation.hpp"

#include <algorithm>

namespace tercet::tensorflow {
namespace {

template <class T>
const T* find_as(const Settings& settings, std::string_view name) {
  const auto found = settings.find(name);
  return found == settings.end() ? nullptr : std::get_if<T>(&found->second);
}

template <class T>
T setting(const Settings& settings, std::string_view name, const std::optional<T>& fallback) {
  if (const T* value = find_as<T>(settings, name)) return *value;
  if (const auto other = settings.find(name); other != settings.end()) {
    fail("attribute '{}' is {}, which is not supported", name, to_string(other->second));
  }
  if (!fallback) fail("attribute '{}' is missing", name);
  return *fallback;
}

}  // namespace

Value Operation::input(std::size_t index) const {
  if (!has_input(index)) fail("input {} is missing", index);
  return inputs[index];
}

Value Operation::list(std::size_t index) const {
  const Value value = input(index);
  if (!is_integer(value.type()) || value.rank() > 1) {
    fail("input {} must be a list of integers, but is {} {}", index, to_string(value.type()), to_string(value.shape()));
  }
  return build.unsqueeze(build.convert(value, i64), axis_range(value.rank(), 1));
}

Ints Operation::constant_integers(std::size_t index, std::string_view what) const {
  const std::optional<Ints> elements = input(index).info().integers();
  if (!elements) fail("{} must be constant integers", what);
  return *elements;
}

std::int64_t Operation::constant_integer(std::size_t index, std::string_view what) const {
  const Ints elements = constant_integers(index, what);
  if (elements.size() != 1) fail("{} must be one number, not {}", what, elements.size());
  return elements[0];
}

std::int64_t Operation::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  if (const bool* value = find_as<bool>(settings, name)) return *value ? 1 : 0;
  return setting(settings, name, fallback);
}

double Operation::real(std::string_view name, std::optional<double> fallback) const {
  if (const auto* value = find_as<std::int64_t>(settings, name)) return static_cast<double>(*value);
  return setting(settings, name, fallback);
}

std::string Operation::text(std::string_view name, std::optional<std::string> fallback) const {
  return setting(settings, name, std::optional(std::move(fallback)));
}

Ints Operation::integers(std::string_view name) const {
  if (const auto* value = find_as<std::int64_t>(settings, name)) return {*value};
  return setting<Ints>(settings, name, Ints{});
}

ElementType Operation::type(std::string_view name, std::optional<ElementType> fallback) const {
  return setting(settings, name, fallback);
}

Translate find_translation(std::string_view op) {
  static const NameIndex<OpEntry> entries{elementwise_ops(), axis_ops(),  shape_ops(), indexing_ops(),
                                          network_ops(),     block_ops(), image_ops()};
  const OpEntry* const entry = entries.find(op);
  return entry == nullptr ? nullptr : entry->translate;
}

Value call(const LayerBuilder& build, std::string_view op, Values inputs, Settings settings) {
  const Translate translate = find_translation(op);
  if (translate == nullptr) fail("TensorFlow's op {} is not supported", op);
  return translate({build, std::move(inputs), std::move(settings)}).at(0);
}

Value column(const LayerBuilder& build, Value matrix, std::int64_t index) {
  if (matrix.rank() != 2) fail("a matrix is needed, but there is a tensor {}", to_string(matrix.shape()));
  const Node& stack = *matrix.node;
  const auto is_row = [](Value part) { return part.node->is(ops::Unsqueeze) && part.shape()[0] == 1; };
  if (!stack.is(ops::Concat) || stack.attributes.integer("axis") != 0 || !std::ranges::all_of(stack.inputs, is_row)) {
    return build.convert(build.gather(matrix, build.integer(index), 1), i64);
  }
  Values elements;
  for (const Value row : stack.inputs) {
    elements.push_back(build.gather(row.node->inputs[0], build.integers({index}), 0));
  }
  return build.convert(build.concat(elements, 0), i64);
}

}  // namespace tercet::tensorflow
