#include "core/ir/port_map.hpp"

namespace tercet::ir {
namespace {

pugi::xml_node add_entry(pugi::xml_node map, const char* side, std::int64_t port, std::size_t layer) {
  pugi::xml_node entry = map.append_child(side);
  entry.append_attribute("external_port_id") = port;
  entry.append_attribute("internal_layer_id") = layer;
  return entry;
}

void write_loop_outputs(pugi::xml_node layer, pugi::xml_node map, const Node& node, const BodyIds& ids) {
  pugi::xml_node back_edges = layer.append_child("back_edges");
  const auto carried = static_cast<std::size_t>(node.attributes.integer("carried"));
  for (std::size_t port = 0; port < node.outputs.size(); ++port) {
    pugi::xml_node entry = add_entry(map, "output", node.inputs.size() + port, ids.results[port + 1]);
    if (port < carried) {
      pugi::xml_node edge = back_edges.append_child("edge");
      edge.append_attribute("from-layer") = ids.results[port + 1];
      edge.append_attribute("to-layer") = ids.parameters[port + 1];
      continue;
    }
    entry.append_attribute("axis") = 0;
    entry.append_attribute("start") = 0;
    entry.append_attribute("end") = -1;
    entry.append_attribute("stride") = 1;
    entry.append_attribute("part_size") = 1;
  }
  add_entry(map, "input", -1, ids.parameters.front()).append_attribute("purpose") = "current_iteration";
  add_entry(map, "output", -1, ids.results.front()).append_attribute("purpose") = "execution_condition";
}

}  // namespace

void write_port_map(pugi::xml_node layer, const Node& node, const BodyUse& use, const BodyIds& ids) {
  // "then_body" goes with "then_port_map".
  const std::string name = std::string(use.attribute.substr(0, use.attribute.rfind("body"))) + "port_map";
  const pugi::xml_node map = layer.append_child(name.c_str());
  for (std::size_t place = 0; place < use.operand_count(); ++place) {
    add_entry(map, "input", use.first_operand + place, ids.parameters[use.first_input + place]);
  }
  if (node.is(ops::Loop)) return write_loop_outputs(layer, map, node, ids);
  for (std::size_t port = 0; port < node.outputs.size(); ++port) add_entry(map, "output", port, ids.results[port]);
}

}  // namespace tercet::ir
