#include "model_optimizer/keras/layer.hpp"

#include <algorithm>

#include "tercet/plugin/composites.hpp"

namespace tercet::keras {
namespace {

Tensor random_weight(RandomWeights& random, std::string_view name, const Shape& shape, Value x) {
  if (name.ends_with("kernel") && shape.size() > 1) {
    const std::size_t results = name.starts_with("depthwise") ? 2 : 1;
    return random.kernel(shape, element_count(std::span(shape).first(shape.size() - results)), x);
  }
  const bool is_factor = name == "gamma" || name == "scale" || name == "embeddings" || name.ends_with("variance");
  return is_factor ? random.factors(shape) : random.offsets(shape);
}

/// The activations that are an op of TensorFlow's, by Keras's names.
constexpr std::pair<std::string_view, std::string_view> plain_activations[] = {{"elu", "Elu"},
                                                                               {"exponential", "Exp"},
                                                                               {"gelu", "Gelu"},
                                                                               {"hard_silu", "HardSwish"},
                                                                               {"hard_swish", "HardSwish"},
                                                                               {"leaky_relu", "LeakyRelu"},
                                                                               {"linear", "Identity"},
                                                                               {"log_softmax", "LogSoftmax"},
                                                                               {"mish", "Mish"},
                                                                               {"relu", "Relu"},
                                                                               {"relu6", "Relu6"},
                                                                               {"selu", "Selu"},
                                                                               {"sigmoid", "Sigmoid"},
                                                                               {"silu", "Swish"},
                                                                               {"softmax", "Softmax"},
                                                                               {"softplus", "Softplus"},
                                                                               {"softsign", "Softsign"},
                                                                               {"swish", "Swish"},
                                                                               {"tanh", "Tanh"},
                                                                               {"celu", "Elu"}};

}  // namespace

std::optional<Reference> as_reference(const Config& value) {
  const Config list = value["class_name"].is("__keras_tensor__") ? value["config"]["keras_history"] : value;
  if (!list.item(0).is_text() || !list.item(1).is_integer() || !list.item(2).is_integer() || list.item(1).integer() < 0)
    return std::nullopt;
  return Reference{list.item(0).text(), list.item(1).integer(), list.item(2).integer()};
}

Value Call::input(std::size_t index) const {
  if (index >= inputs.size()) fail("it has {} inputs, but needs more", inputs.size());
  return inputs[index];
}

Value Call::real_input(std::size_t index) const {
  return build.convert(input(index), element_type(layer.config["dtype"]) == f64 ? f64 : f32);
}

Values Call::named(std::string_view name) const {
  const Config argument = arguments.named[name];
  Values found;
  for (const Config& part : as_reference(argument) ? std::vector{argument} : argument.items()) {
    if (const std::optional<Reference> reference = as_reference(part)) found.push_back(tensors.at(*reference));
  }
  if (found.empty() && argument && std::ranges::any_of(argument.items(), &Config::operator bool)) {
    fail("its argument '{}' is a constant, which is not supported", name);
  }
  return found;
}

Value Call::mask(std::string_view name, std::size_t index) const {
  const Config argument = arguments.named[name];
  const bool is_listed = argument.is_list() && !as_reference(argument);
  const std::optional<Reference> given = as_reference(is_listed ? argument.item(index) : argument);
  if (given) return build.convert(tensors.at(*given), boolean);
  return index < masks.size() ? masks[index] : Value{};
}

Value Call::weight(std::string_view name, const Shape& shape, Value x) const {
  check_limits(to_partial(shape));
  const ElementType type = x.type() == f64 ? f64 : f32;
  if (random != nullptr) return build.constant(random_weight(*random, name, shape, x).converted(type));
  if (!layer.weights_fault.empty()) fail("{}", layer.weights_fault);
  const auto found = layer.weights.find(name);
  if (found == layer.weights.end()) fail("the file lacks its {}", name);
  if (found->second.shape() != shape) {
    fail("its {} has shape {}, but its input and settings need {}", name, to_string(found->second.shape()),
         to_string(shape));
  }
  return build.constant(found->second.converted(type));
}

Channels Call::channels() const {
  return (*this)["data_format"].is("channels_first") ? Channels::first : Channels::last;
}

Value Call::activated(const LayerBuilder& steps, Value x, std::string_view key) const {
  const Config setting = (*this)[key];
  if (!setting.is_object()) return activate(steps, setting.text("linear"), x, version);
  if (setting["config"].is_text()) return activate(steps, setting["config"].text(), x, version);
  // A layer may serve as an activation.
  const SourceLayer inner{.kind = setting["class_name"].text(), .config = setting["config"]};
  const LayerEntry* const entry = find_layer(inner.kind);
  if (entry == nullptr || key != "activation" || layer.entry == nullptr || layer.entry->masking == Masking::recurrent) {
    fail("an activation of class '{}' is not supported here", inner.kind);
  }
  return entry->translate({build, inner, version, nullptr, {}, {x}})[0];
}

Value activate(const LayerBuilder& build, std::string_view name, Value x, int version) {
  if (name == "hard_sigmoid") return hard_sigmoid(build, x, version == 2 ? 0.2 : 1.0 / 6, 0.5);
  if (name == "hard_tanh") return build.clamp(x, -1.0, 1.0);
  if (name == "log_sigmoid") return build(ops::Negative, {build(ops::SoftPlus, {build(ops::Negative, {x})})});
  const std::string_view op = look_up(plain_activations, name);
  if (op.empty()) fail("activation '{}' is not supported; export a SavedModel, with model.export()", name);
  return tensorflow::call(build, op, {x});
}

std::optional<ElementType> element_type(const Config& dtype) {
  constexpr std::pair<std::string_view, ElementType> types[] = {
      {"bool", boolean},  {"uint8", u8},    {"int8", i8},    {"uint16", u16}, {"int16", i16},
      {"uint32", u32},    {"int32", i32},   {"uint64", u64}, {"int64", i64},  {"float16", f16},
      {"bfloat16", bf16}, {"float32", f32}, {"float64", f64}};
  const Config name = dtype.is_object() ? dtype["config"]["name"] : dtype;
  for (const auto& [spelling, type] : types) {
    if (name.is(spelling)) return type;
  }
  return name ? std::nullopt : std::optional(f32);
}

const LayerEntry* find_layer(std::string_view kind) {
  static const NameIndex<LayerEntry> entries{basic_layers(), normalization_layers(), picture_layers(),
                                             sequence_layers()};
  return entries.find(kind);
}

}  // namespace tercet::keras
