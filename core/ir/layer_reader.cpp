#include "core/ir/layer_reader.hpp"

#include <algorithm>

#include "core/ir/graph_reader.hpp"
#include "core/ir/spelling.hpp"
#include "tercet/plugin/axes.hpp"
#include "tercet/plugin/control_flow.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::ir {

Value LayerReader::input(std::size_t index) const {
  if (index >= inputs.size()) fail("it has {} inputs, but needs {}", inputs.size(), index + 1);
  return inputs[index];
}

bool LayerReader::is_constant(std::size_t index) const {
  const Node* node = input(index).node;
  return input(index).known() && (node->is(ops::Convert) ? node->inputs[0].node : node)->is(ops::Constant);
}

Tensor LayerReader::constant(std::size_t index, std::string_view what) const {
  if (!input(index).known()) throw Unsupported(std::string(what) + " must be constant");
  return input(index).known();
}

Ints LayerReader::constant_integers(std::size_t index, std::string_view what) const {
  return to_integers(constant(index, what));
}

double LayerReader::constant_real(std::size_t index, std::string_view what) const {
  const Tensor tensor = constant(index, what);
  if (tensor.size() != 1) fail("{} must be one number, but has shape {}", what, to_string(tensor.shape()));
  return to_reals(tensor)[0];
}

std::int64_t LayerReader::constant_axis(std::size_t index) const {
  const Ints axes = constant_integers(index, "the axis");
  if (axes.size() != 1) fail("one axis is needed, but there are {}", axes.size());
  return normalize_axis(axes[0], input(0).rank());
}

std::optional<std::string_view> LayerReader::text(std::string_view name) {
  asked_.push_back(name);
  for (const pugi::xml_attribute attribute : source.xml.child("data").attributes()) {
    if (lower_case(attribute.name()) == name) return attribute.value();
  }
  return std::nullopt;
}

std::optional<AttributeValue> LayerReader::value(std::string_view name, const AttributeValue& like) {
  const std::string_view written = trimmed(text(name).value_or(""));
  if (written.empty()) return std::nullopt;
  if (std::holds_alternative<ElementType>(like) && !parse_type(written)) {
    throw Unsupported("element type '" + std::string(written) + "' is not supported");
  }
  AttributeValue parsed = parse_attribute(written, like, name);
  if (const auto* type = std::get_if<ElementType>(&parsed)) return reading.computed_type(*type);
  if (name == "auto_pad" && to_string(parsed) == "notset") return "explicit";
  if (name == "auto_pad" && to_string(parsed) == "auto") return "same_upper";
  return parsed;
}

AttributeValue LayerReader::required_value(std::string_view name, const AttributeValue& like) {
  std::optional<AttributeValue> found = value(name, like);
  if (!found) fail("attribute '{}' is missing", name);
  return *std::move(found);
}

Attributes LayerReader::attributes(const Op& op) {
  Attributes found;
  for (const AttributeDefinition& definition : op.attributes) {
    if (definition.internal) continue;
    const std::optional<AttributeValue> given = value(definition.name, definition.initial);
    if (!given) continue;
    if (!definition.choices.empty() && std::ranges::count(definition.choices, to_string(*given)) == 0) {
      throw Unsupported(std::string(definition.name) + " '" + to_string(*given) + "' is not supported");
    }
    found.set(definition.name, *given);
  }
  return found;
}

Values LayerReader::add(const Op& op, const Attributes& replaced) {
  Attributes all = attributes(op);
  for (const Attribute& attribute : replaced) all.set(attribute.name, attribute.value);
  return outputs_of(build.node(op, inputs, all));
}

void LayerReader::check_all_read() const {
  for (const pugi::xml_attribute attribute : source.xml.child("data").attributes()) {
    if (std::ranges::count(asked_, lower_case(attribute.name())) == 0) {
      throw Unsupported(std::string("attribute '") + attribute.name() + "' is not known");
    }
  }
}

}  // namespace tercet::ir
