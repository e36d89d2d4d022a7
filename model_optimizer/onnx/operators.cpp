#include "model_optimizer/onnx/operators.hpp"

#include "model_optimizer/common/name_tables.hpp"
#include "model_optimizer/onnx/element_types.hpp"

namespace tercet::onnx {
namespace {

/// What follows `key` in the item of `list` that is `key` or starts with "key=".
std::optional<std::string_view> find_item(std::string_view list, char separator, std::string_view key) {
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(separator));
    if (item.substr(0, item.find('=')) == key) return item.substr(std::min(key.size() + 1, item.size()));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return std::nullopt;
}

}  // namespace

void Operator::check(const Layer& layer) const {
  if (layer.node.inputs.size() > max_inputs) {
    fail("it has {} inputs, but at most {} are supported", layer.node.inputs.size(), max_inputs);
  }
  for (const auto& [key, source] : layer.attributes) {
    const std::optional<std::string_view> choices = find_item(attributes, ' ', key);
    if (!choices) fail("attribute '{}' is not supported", key);
    if (choices == "TYPE") {
      element_type(layer.integer(key));
    } else if (!choices->empty()) {
      const bool is_number = std::holds_alternative<std::int64_t>(source->value);
      const std::string value = is_number ? std::to_string(layer.integer(key)) : layer.text(key);
      if (!find_item(*choices, '|', value)) fail("{} '{}' is not supported", key, value);
    }
  }
}

const Operator* find_operator(std::string_view name) {
  static const NameIndex<Operator> operators{attention_operators(),     axis_operators(),     convolution_operators(),
                                             elementwise_operators(),   indexing_operators(), loss_operators(),
                                             normalization_operators(), pooling_operators(),  quantization_operators(),
                                             recurrent_operators(),     resize_operators(),   sampling_operators(),
                                             shape_operators(),         signal_operators()};
  return operators.find(name);
}

}  // namespace tercet::onnx
