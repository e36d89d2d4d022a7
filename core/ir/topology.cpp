#include "core/ir/topology.hpp"

#include <algorithm>
#include <map>

#include "core/ir/spelling.hpp"
#include "core/support/budget.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/graph.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::ir {
namespace {

constexpr std::size_t max_xml_bytes = std::size_t{1} << 30;

/// From the ids that the file gives to places in it.
struct Places {
  using Ports = std::map<std::pair<std::size_t, std::int64_t>, std::size_t>;
  std::map<std::int64_t, std::size_t> layers;
  Ports inputs, outputs;
};

/// Much quicker than parsing. Text in UTF-16 counts for none, and so gets no more nodes than other formats.
std::size_t count_layers(std::string_view text) {
  constexpr std::string_view tag = "<layer";
  std::size_t count = 0;
  for (std::size_t place = 0; (place = text.find(tag, place)) != text.npos;) {
    place += tag.size();
    count += text.substr(place).starts_with('s') ? 0 : 1;
  }
  return count;
}

std::vector<pugi::xml_node> read_ports(pugi::xml_node list, std::size_t layer, Places::Ports& places) {
  std::vector<pugi::xml_node> ports;
  for (const pugi::xml_node port : list.children("port")) {
    const std::int64_t id = integer_of(port, "id");
    if (!places.emplace(std::pair(layer, id), ports.size()).second) fail("two ports have id {}", id);
    ports.push_back(port);
  }
  return ports;
}

Layer read_layer(pugi::xml_node xml, Places& places) {
  Layer layer{xml, xml.attribute("name").value(), trimmed(xml.attribute("type").value())};
  if (layer.name.empty()) layer.name = std::string(layer.type) + '_' + xml.attribute("id").value();
  try {
    const std::size_t place = places.layers.size();
    const std::int64_t id = integer_of(xml, "id");
    if (!places.layers.emplace(id, place).second) fail("another layer has id {} too", id);
    layer.inputs.resize(read_ports(xml.child("input"), place, places.inputs).size());
    layer.outputs = read_ports(xml.child("output"), place, places.outputs);
  } catch (...) {
    rethrow_with_context(layer.description());
  }
  return layer;
}

void connect(pugi::xml_node edge, const Places& places, std::vector<Layer>& layers) {
  const auto find_end = [&](const char* layer_key, const char* port_key, const Places::Ports& ports,
                            std::string_view side) {
    const auto layer = places.layers.find(integer_of(edge, layer_key));
    if (layer == places.layers.end()) {
      fail("an edge has {} {}, but no layer has this id", layer_key, integer_of(edge, layer_key));
    }
    const auto port = ports.find({layer->second, integer_of(edge, port_key)});
    if (port == ports.end()) {
      fail("{}: an edge uses {} port {}, which it lacks", layers[layer->second].description(), side,
           integer_of(edge, port_key));
    }
    return Source{layer->second, port->second};
  };
  const Source from = find_end("from-layer", "from-port", places.outputs, "output");
  const auto [reader, input] = find_end("to-layer", "to-port", places.inputs, "input");
  Source& source = layers[reader].inputs[input];
  if (source.layer != SIZE_MAX) fail("{}: two edges lead to input {}", layers[reader].description(), input);
  source = from;
}

}  // namespace

std::int64_t integer_of(pugi::xml_node element, const char* name) {
  const pugi::xml_attribute attribute = element.attribute(name);
  if (!attribute) fail("a <{}> has no '{}'", element.name(), name);
  return parse_integer(attribute.value(), std::string("the '") + name + "' of a <" + element.name() + ">");
}

bool Layer::is(std::string_view lower_case_type) const { return lower_case(type) == lower_case_type; }

std::string Layer::description() const { return describe_layer(name, type); }

Topology::Topology(pugi::xml_node graph) : graph_(graph) {
  Places places;
  for (const pugi::xml_node xml : graph.child("layers").children("layer")) {
    layers_.push_back(read_layer(xml, places));
  }
  for (const pugi::xml_node edge : graph.child("edges").children("edge")) connect(edge, places, layers_);
  for (const Layer& layer : layers_) {
    const auto loose = std::ranges::find(layer.inputs, SIZE_MAX, &Source::layer);
    if (loose != layer.inputs.end()) {
      fail("{}: no edge leads to input {}", layer.description(), loose - layer.inputs.begin());
    }
  }
  places_ = std::move(places.layers);
}

std::optional<std::size_t> Topology::find(std::int64_t id) const {
  const auto found = places_.find(id);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

std::size_t Topology::cut_at(Source tensor, const std::string& name) {
  pugi::xml_node xml = graph_.append_child("cut");
  xml.append_attribute("version") = "opset1";
  xml.append_child("data").append_attribute("shape") = "...";
  pugi::xml_node port = xml.append_child("port");
  port.append_copy(layers_[tensor.layer].outputs[tensor.output].attribute("precision"));
  for (Layer& layer : layers_) {
    for (Source& input : layer.inputs) {
      if (input.layer == tensor.layer && input.output == tensor.output) input = {layers_.size()};
    }
  }
  layers_.push_back({xml, name, "Parameter", {}, {port}});
  return layers_.size() - 1;
}

Document::Document(const Tensor& text) {
  const std::span<const std::byte> bytes = text.bytes();
  if (bytes.size() > max_xml_bytes) fail("the XML is past the limit of 1 GiB");
  const std::size_t layers = count_layers({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  if (layers > max_nodes) fail("the file is past the limit of {} layers", max_nodes);
  // A constant may need a Convert.
  grant(Resource::nodes, 2 * layers);
  if (const pugi::xml_parse_result result = document_.load_buffer(bytes.data(), bytes.size()); !result) {
    const auto before = bytes.first(std::min<std::size_t>(result.offset, bytes.size()));
    fail("this is not valid XML, or it is cut short: {} on line {}", lower_case(result.description()),
         std::ranges::count(before, std::byte{'\n'}) + 1);
  }
  if (lower_case(net().name()) != "net") fail("this XML is not an IR: its root is <{}>, not <net>", net().name());
  version_ = integer_of(net(), "version");
  if (version_ != 10 && version_ != 11) fail("IR version {} is not supported; versions 10 and 11 are", version_);
  if (!net().child("pre-process").first_child().empty()) fail("the <pre-process> section is not supported");
}

std::vector<std::size_t> Topology::needed_for(const std::vector<Source>& wanted) const {
  std::vector<bool> is_needed(layers_.size());
  for (std::vector<Source> open = wanted; !open.empty();) {
    const std::size_t layer = open.back().layer;
    open.pop_back();
    if (!is_needed[layer]) open.insert(open.end(), layers_[layer].inputs.begin(), layers_[layer].inputs.end());
    is_needed[layer] = true;
  }

  enum State : std::uint8_t { unseen, on_path, placed };
  std::vector<State> states(layers_.size(), unseen);
  std::vector<std::size_t> order;
  // Each layer of the path, with the number of its inputs that were followed.
  std::vector<std::pair<std::size_t, std::size_t>> path;
  const auto enter = [&](std::size_t layer) {
    if (states[layer] == on_path) fail("{}: it depends on itself through a cycle", layers_[layer].description());
    if (states[layer] == placed) return;
    states[layer] = on_path;
    path.emplace_back(layer, 0);
  };
  for (std::size_t start = 0; start < layers_.size(); ++start) {
    if (is_needed[start]) enter(start);
    while (!path.empty()) {
      auto& [layer, followed] = path.back();
      if (followed < layers_[layer].inputs.size()) {
        enter(layers_[layer].inputs[followed++].layer);
      } else {
        states[layer] = placed;
        order.push_back(layer);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace tercet::ir
