#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "core/ir/ir.hpp"
#include "core/ir/openvino_form.hpp"
#include "core/ir/port_map.hpp"
#include "core/ir/spelling.hpp"
#include "core/ir/weights.hpp"
#include "core/ir/xml_stream.hpp"
#include "core/support/mapped_files.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"
#include "tercet/plugin/state.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet {
namespace ir {
namespace {

using Names = std::vector<std::string>;

void set(pugi::xml_node element, std::string_view name, std::string_view value) {
  element.append_attribute(std::string(name).c_str()).set_value(value.data(), value.size());
}

std::string attribute_text(const Attribute& attribute) {
  // OpenVINO wants this one text in Caffe's letter case.
  std::string text = to_string(attribute.value);
  if (attribute.name == "code_type") return "caffe.PriorBoxParameter." + upper_case(text.substr(text.rfind('.') + 1));
  return text;
}

/// The inputs, and what the outputs need, in the graph's order.
std::vector<const Node*> live_nodes(const Graph& graph) {
  std::vector<bool> is_live(graph.nodes().size());
  for (const GraphPort& output : graph.outputs()) is_live[output.value.node->index] = true;
  for (std::size_t index = is_live.size(); index-- > 0;) {
    if (!is_live[index]) continue;
    for (const Value input : graph.nodes()[index]->inputs) is_live[input.node->index] = true;
  }
  std::vector<const Node*> nodes = graph.nodes();
  std::erase_if(nodes, [&](const Node* node) { return !is_live[node->index] && !node->is(ops::Parameter); });
  return nodes;
}

class Writer {
 public:
  Writer(const Graph& graph, XmlStream& xml, WeightsWriter& weights)
      : graph_(graph), nodes_(live_nodes(graph)), xml_(xml), weights_(weights), tensor_names_(graph.value_count()) {}

  /// Writes the layers and the edges. The tensors of a body need no names.
  BodyIds write(bool is_body) {
    name_layers();
    if (!is_body) name_tensors();
    ids_.resize(graph_.nodes().size());
    xml_.open("layers");
    for (const Node* node : nodes_) write_node(*node);
    BodyIds ports;
    for (const GraphPort& input : graph_.inputs()) ports.parameters.push_back(ids_[input.value.node->index]);
    for (const GraphPort& output : graph_.outputs()) {
      if (is_assignment(output)) continue;
      ports.results.push_back(layer_count_);
      const std::string name = claim(output.names.at(0) + std::string(result_suffix) + "0");
      const pugi::xml_node layer = add_layer(name, "Result", "opset1");
      if (!is_body) set(layer, "output_names", join_names(output.names));
      write_inputs(layer, {output.value});
    }
    xml_.close();
    write_edges();
    return ports;
  }

 private:
  struct Edge {
    std::size_t from_layer, from_port, to_layer, to_port;
  };

  void write_edges() {
    xml_.open("edges");
    for (const auto& [from_layer, from_port, to_layer, to_port] : edges_) {
      pugi::xml_node edge = xml_.next().append_child("edge");
      edge.append_attribute("from-layer") = from_layer;
      edge.append_attribute("from-port") = from_port;
      edge.append_attribute("to-layer") = to_layer;
      edge.append_attribute("to-port") = to_port;
    }
    xml_.close();
  }

  /// Into the layer that was added last.
  void write_bodies(const Node& node) {
    xml_.open();
    for (const BodyUse& use : bodies_of(node)) {
      xml_.open(std::string(use.attribute).c_str());
      const BodyIds ports = Writer(*use.body, xml_, weights_).write(true);
      xml_.close();
      write_port_map(xml_.next(), node, use, ports);
    }
    xml_.close();
  }

  /// `name`, with a number added if it is taken.
  std::string claim(std::string name) {
    std::ranges::replace(name, '\0', '_');
    std::size_t& uses = name_uses_[name];
    if (uses++ == 0) return name;
    std::string numbered;
    do {
      numbered = name + '_' + std::to_string(uses++);
    } while (!name_uses_.emplace(numbered, 1).second);
    return numbered;
  }

  /// Of the nodes that share a layer's name, an input keeps it; else the one that does most work, or the last.
  void name_layers() {
    std::array<std::vector<const Node*>, 4> by_priority;
    for (const Node* node : std::views::reverse(nodes_)) {
      const Op& op = *node->op;
      by_priority[&op == &ops::Parameter ? 0 : op.macs ? 1 : &op == &ops::Constant ? 3 : 2].push_back(node);
    }
    layer_names_.resize(graph_.nodes().size());
    name_uses_.reserve(nodes_.size() + graph_.outputs().size());
    for (const std::vector<const Node*>& claimants : by_priority) {
      for (const Node* node : claimants) {
        if (!name_uses_.contains(node->name())) layer_names_[node->index] = claim(node->name());
      }
    }
    for (const Node* node : nodes_) {
      std::string& name = layer_names_[node->index];
      if (name.empty()) name = claim(node->name() + '/' + std::string(node->op->name));
    }
  }

  /// A name goes to one tensor only: an input, else an output, else the first that has it. Outputs have theirs on the
  /// Result too, which tells apart those that share a tensor.
  void name_tensors() {
    std::unordered_set<std::string_view> taken(graph_.value_count());
    const auto add = [&](Value value, const std::string& name) {
      if (taken.insert(name).second) tensor_names_[value.id()].push_back(name);
    };
    for (const GraphPort& input : graph_.inputs()) {
      for (const std::string& name : input.names) add(input.value, name);
    }
    for (const GraphPort& output : graph_.outputs()) {
      if (is_assignment(output)) continue;
      if (tensor_names_[output.value.id()].empty()) {
        for (const std::string& name : output.names) add(output.value, name);
      }
      taken.insert(output.names.begin(), output.names.end());
    }
    for (const Node* node : nodes_) {
      for (std::size_t port = 0; port < node->outputs.size() && !node->is(ops::Parameter); ++port) {
        for (const std::string& name : graph_.names(node->output(port))) {
          const bool can_be_spelled = !name.ends_with('\\') && name.find('\0') == std::string::npos;
          if (can_be_spelled) add(node->output(port), name);
        }
      }
    }
  }

  pugi::xml_node add_layer(std::string_view name, std::string_view type, std::string_view version) {
    pugi::xml_node layer = xml_.next().append_child("layer");
    layer.append_attribute("id") = layer_count_++;
    set(layer, "name", name);
    set(layer, "type", type);
    set(layer, "version", version);
    return layer;
  }

  static pugi::xml_node add_port(pugi::xml_node list, std::size_t id, Value value) {
    pugi::xml_node port = list.append_child("port");
    port.append_attribute("id") = id;
    set(port, "precision", precision_name(value.type()));
    for (const Dim size : value.shape()) port.append_child("dim").text() = size.value_or(-1);
    return port;
  }

  /// For the layer that was added last. Ports are numbered through the inputs and on through the outputs.
  void write_inputs(pugi::xml_node layer, const std::vector<Value>& inputs) {
    if (inputs.empty()) return;
    const pugi::xml_node list = layer.append_child("input");
    for (std::size_t port = 0; port < inputs.size(); ++port) {
      add_port(list, port, inputs[port]);
      const Node& source = *inputs[port].node;
      edges_.push_back({ids_[source.index], source.inputs.size() + inputs[port].port, layer_count_ - 1, port});
    }
  }

  void write_data(pugi::xml_node layer, const Node& node) {
    pugi::xml_node data = layer.append_child("data");
    if (node.is(ops::Parameter) || node.is(ops::Constant)) {
      const std::string shape = to_string(node.output().shape());
      set(data, "element_type", to_string(node.output().type()));
      set(data, "shape", shape.substr(1, shape.size() - 2));
    }
    if (node.is(ops::Constant)) {
      data.append_attribute("offset") = weights_.place(node.output().known());
      data.append_attribute("size") = node.output().known().bytes().size();
    }
    if (node.is(ops::ReadValue)) set(data, "variable_type", to_string(node.output().type()));
    for (const AttributeDefinition& definition : node.op->attributes) {
      const AttributeValue& value = *node.attributes.find(definition.name);
      if (!definition.internal) {
        set(data, definition.name, attribute_text({definition.name, value}));
      } else if (value != definition.initial) {
        fail("{}: the IR has no attribute '{}'", describe_layer(node.name(), node.op->name), definition.name);
      }
    }
    if (data.first_attribute().empty()) layer.remove_child(data);
  }

  void write_node(const Node& node) {
    ids_[node.index] = layer_count_;
    pugi::xml_node layer = add_layer(layer_names_[node.index], node.op->name, node.op->version);
    if (!has_bodies(*node.op)) write_data(layer, node);
    write_inputs(layer, node.inputs);
    const pugi::xml_node list = layer.append_child("output");
    for (std::size_t port = 0; port < node.outputs.size(); ++port) {
      const pugi::xml_node xml = add_port(list, node.inputs.size() + port, node.output(port));
      const Names& names = tensor_names_[node.output(port).id()];
      if (!names.empty()) set(xml, "names", join_names(names));
    }
    if (has_bodies(*node.op)) write_bodies(node);
  }

  const Graph& graph_;
  std::vector<const Node*> nodes_;
  XmlStream& xml_;
  WeightsWriter& weights_;
  std::vector<Edge> edges_;
  std::size_t layer_count_ = 0;
  std::unordered_map<std::string, std::size_t> name_uses_;
  /// By node.
  Names layer_names_;
  std::vector<std::size_t> ids_;
  /// By value.
  std::vector<Names> tensor_names_;
};

/// Leaves <net> open.
void write_net(XmlStream& xml, const Graph& graph, WeightsWriter& weights) {
  pugi::xml_node net = xml.next().append_child("net");
  // The file's name is left out, so that the same model gives the same bytes wherever it is saved.
  net.append_attribute("name") = "model";
  net.append_attribute("version") = 11;
  xml.open();
  Writer(to_openvino_form(graph), xml, weights).write(false);
}

}  // namespace
}  // namespace ir

std::string write_ir_text(const Graph& graph, ir::WeightsWriter& weights) {
  std::string text;
  ir::XmlStream xml([&](std::string_view piece) { text += piece; });
  ir::write_net(xml, graph, weights);
  xml.close();
  return text;
}

void write_ir(const Graph& graph, const std::filesystem::path& xml_path, const std::function<void(double)>& progress) {
  const std::string name = xml_path.string();
  if (lower_case(xml_path.extension().string()) == ".bin")
    fail("{}: the XML cannot have the name of its weights", name);
  StagedFile xml_file(xml_path);
  StagedFile bin_file(ir::weights_path(xml_path));
  ir::XmlStream xml([&](std::string_view piece) { xml_file.write(piece); });
  ir::WeightsWriter weights;
  try {
    ir::write_net(xml, graph, weights);
  } catch (const std::exception& error) {
    // The file's own errors name it already.
    if (std::string_view(error.what()).starts_with(name)) throw;
    rethrow_with_context(name);
  }
  weights.write(bin_file, xml.next(), progress);
  xml.close();
  // The XML is the first to go and the last to come, so that no kill leaves it beside other weights than its own.
  SetAside earlier_xml(xml_path);
  SetAside earlier_bin(ir::weights_path(xml_path));
  bin_file.commit();
  xml_file.commit();
  earlier_xml.confirm();
  earlier_bin.confirm();
}

}  // namespace tercet
