#include <algorithm>

#include "model_optimizer/common/network.hpp"
#include "model_optimizer/darknet/cfg.hpp"
#include "model_optimizer/darknet/layer.hpp"

namespace tercet::darknet {
namespace {

constexpr const char* input_name = "input";

/// Darknet passes over keys that it does not know, and most are for training. These change a result.
constexpr std::string_view refused_keys[] = {
    "background", "coordconv", "dontload", "dontloadscales", "extra", "flatten",      "numload",
    "rotate",     "spatial",   "stretch",  "sway",           "tree",  "stretch_sway", "maxpool_zero_nonmax"};

bool is_head(std::string_view type) { return type == "yolo" || type == "gaussian_yolo" || type == "region"; }

/// A negative number counts back from the layer at `index`.
std::size_t earlier_layer(std::int64_t number, std::int64_t index, std::string_view key) {
  const std::int64_t place = number < 0 ? index + number : number;
  if (place < 0 || place >= index) fail("{} holds {}, which is no layer before it", key, number);
  return place;
}

/// Describes the layer that follows `earlier`.
void describe(NetworkLayer& layer, const Section& section, const std::vector<NetworkLayer>& earlier, Weights& weights) {
  const Settings& settings = section.settings;
  const std::int64_t index = std::ssize(earlier);
  const Translate translate = find_section(section.type);
  if (translate == nullptr) return;
  for (const std::string_view key : refused_keys) {
    if (settings.text(key, "0") != "0") fail("its key '{}' is not supported", key);
  }
  const bool is_route = section.type == "route";
  if (is_route || section.type == "shortcut" || section.type == "sam" || section.type == "scale_channels") {
    const std::string_view key = is_route ? "layers" : "from";
    if (settings.integers(key).empty()) fail("{} is missing", key);
    if (is_route) layer.reads.clear();
    for (const std::int64_t number : settings.integers(key)) {
      layer.reads.push_back(earlier[earlier_layer(number, index, key)].name);
    }
  }
  if (is_head(section.type)) layer.reads.emplace_back(input_name);
  const std::size_t owner =
      settings.has("share_index") ? earlier_layer(settings.integer("share_index"), index, "share_index") : index;
  layer.translate = [&settings, &weights, translate, owner, count = layer.reads.size()](
                        const LayerBuilder& build, const std::vector<Value>& inputs) {
    weights.start(owner);
    return std::vector{translate({build, settings, {inputs.begin(), inputs.begin() + count}, weights})};
  };
}

Network describe_network(const std::vector<Section>& sections, Weights& weights) {
  Network network;
  try {
    const Settings& net = sections.front().settings;
    network.inputs = {
        {input_name, f32, PartialShape{1, net.count("channels"), net.count("height"), net.count("width")}}};
  } catch (...) {
    rethrow_with_context("[net]");
  }
  std::string last = input_name;
  for (const Section& section : std::span(sections).subspan(1)) {
    const std::string name = section.type + "_" + std::to_string(network.layers.size());
    NetworkLayer layer{name, section.type, {network.layers.empty() ? input_name : network.layers.back().name}, {name}};
    try {
      describe(layer, section, network.layers, weights);
    } catch (const Error& error) {
      layer.refusal = error.what();
    }
    network.layers.push_back(std::move(layer));
    if (is_head(section.type)) network.outputs.push_back(name);
    if (section.type != "cost") last = name;
  }
  if (network.outputs.empty()) network.outputs = {last};
  return network;
}

/// Translates every layer up to the last that is wanted, in order and at the cfg's size, so that each takes its
/// weights.
void hand_out_weights(Network network, const std::vector<std::string>& outputs, const Weights& weights,
                      const std::string& file) {
  std::vector<NetworkLayer>& layers = network.layers;
  for (std::size_t index = 1; index < layers.size(); ++index) layers[index].reads.push_back(layers[index - 1].name);
  const auto translates_to = [&](const std::vector<std::string>& tensors) {
    translate_network(network, {.outputs = tensors});
  };
  try {
    translates_to({layers.back().name});
  } catch (const Error&) {
    if (outputs.empty()) throw;
    translates_to(outputs);
    return;
  }
  if (weights.bytes_left() > 0) {
    const NetworkLayer& last = layers[weights.last_taker()];
    fail("{} has {} bytes left after {}, the last with weights: it belongs to another cfg", file, weights.bytes_left(),
         describe_layer(last.name, last.op));
  }
}

Graph read_model(const ModelSource& source, const ReadOptions& options) {
  const std::vector<Section> sections = parse_cfg(text_of(source.model));
  Weights weights(source, sections.size());
  const Network network = describe_network(sections, weights);
  hand_out_weights(network, options.outputs, weights, source.weights_name);
  ReadOptions at_own_size = options;
  at_own_size.inputs.erase(input_name);
  return translate_network(network, at_own_size);
}

}  // namespace
}  // namespace tercet::darknet

TERCET_MODULE_EXPORT const tercet::ImporterModule tercet_importer{.read = tercet::darknet::read_model};
