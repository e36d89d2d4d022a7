#include "core/ir/graph_reader.hpp"

#include "core/ir/spelling.hpp"
#include "core/ir/translations.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/text.hpp"

namespace tercet::ir {

ElementType declared_type(LayerReader& layer) {
  const std::string_view name =
      layer.text("element_type").value_or(layer.source.outputs[0].attribute("precision").value());
  const std::optional<ElementType> type = parse_type(name);
  if (!type) throw Unsupported("element type '" + std::string(name) + "' is not supported");
  return *type;
}

std::string declared_shape(LayerReader& layer) {
  if (const auto text = layer.text("shape")) return std::string(trimmed(*text));
  std::string shape;
  for (const pugi::xml_node size : layer.source.outputs[0].children("dim")) {
    shape += (shape.empty() ? "" : ",") + std::string(size.child_value());
  }
  return shape;
}

Value GraphReader::value_of(Source source) const {
  return values_[source.layer].empty() ? Value{} : values_[source.layer][source.output];
}

void GraphReader::read_layer(std::size_t place) {
  const Layer& layer = topology_.layers()[place];
  try {
    values_[place] = translate(place);
  } catch (const UnsupportedBody&) {
    values_[place] = {};
  } catch (const Unsupported& reason) {
    reading_.unsupported.add(layer.name, std::string(layer.type), reason.what());
  } catch (const Error& error) {
    // The graph's own messages already name the layer.
    const std::string start = describe_layer(layer.name, "");
    if (std::string_view(error.what()).starts_with(start.substr(0, start.size() - 1))) throw;
    rethrow_with_context(layer.description());
  }
}

/// Empty if an input was not translated: only its type and version are then checked.
Values GraphReader::translate(std::size_t place) {
  const Layer& layer = topology_.layers()[place];
  const std::string_view version = layer.xml.attribute("version").value();
  const auto translation = find_translation(layer.type, version);
  if (!translation) {
    const bool is_known = static_cast<bool>(find_translation(layer.type, "opset" + std::to_string(newest_opset)));
    throw Unsupported(is_known ? "version '" + std::string(version) + "' is not supported" : "");
  }
  const bool is_input = layer.is("parameter");
  if (is_input && !layer.inputs.empty()) fail("it has inputs, but takes none");
  Values inputs;
  for (const Source source : layer.inputs) {
    if (!inputs.emplace_back(value_of(source))) return {};
  }
  if (layer.outputs.empty() && !layer.is("assign")) fail("it has no output");

  LayerReader reader(layer, graph_, std::move(inputs), reading_);
  if (reader.get<std::string>("auto_broadcast", "numpy") == "pdpd") {
    throw Unsupported("auto_broadcast 'pdpd' is not supported");
  }
  if (is_input) reader.ignore({"cacheable", "element_type", "shape"});
  Values outputs = is_input            ? Values{read_input_(place, reader)}
                   : layer.is("const") ? Values{read_constant(reader)}
                                       : translation(reader);
  reader.check_all_read();
  if (outputs.size() < layer.outputs.size()) {
    fail("it has {} outputs, but gives {}", layer.outputs.size(), outputs.size());
  }
  for (std::size_t port = 0; port < layer.outputs.size() && !is_input; ++port) {
    for (std::string& name : split_names(layer.outputs[port].attribute("names").value())) {
      graph_.add_name(outputs[port], std::move(name));
    }
  }
  return outputs;
}

Value GraphReader::read_constant(LayerReader& layer) {
  const ElementType type = declared_type(layer);
  const Shape shape = to_shape(parse_shape(declared_shape(layer)));
  const auto size = layer.required<std::int64_t>("size");
  const auto needed = element_count(shape) * static_cast<std::int64_t>(size_of(type));
  if (size < needed) fail("its size is {} bytes, but {} {} needs {}", size, to_string(type), to_string(shape), needed);
  const Tensor tensor = reading_.weights.read(layer.required<std::int64_t>("offset"), type, shape);
  return layer.build.convert(layer.build.constant(tensor), reading_.computed_type(type));
}

}  // namespace tercet::ir
