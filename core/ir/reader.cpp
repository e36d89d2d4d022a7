#include <algorithm>
#include <set>

#include "core/ir/ir.hpp"
#include "core/ir/spelling.hpp"
#include "core/ir/translations.hpp"
#include "core/ir/weights.hpp"
#include "core/support/text.hpp"
#include "tercet/plugin/fail.hpp"

namespace tercet {
namespace ir {
namespace {

using Names = std::vector<std::string>;

/// OpenVINO keeps a tensor's names in no order, so the one that a layer is named after counts as the first.
void bring_forward(Names& names, std::string_view name) {
  std::ranges::stable_partition(names, [&](const std::string& other) { return other == name; });
}

struct Output {
  Source source;
  Names names;
};

class Reader {
 public:
  Reader(const ModelSource& source, const ReadOptions& options)
      : options_(options), topology_(source.model), weights_(source, topology_.net()), values_(layers().size()) {}

  Graph read() && {
    const std::vector<Output> outputs = options_.outputs.empty() ? declared_outputs() : chosen_outputs();
    std::vector<Source> wanted(outputs.size());
    std::ranges::transform(outputs, wanted.begin(), &Output::source);
    for (std::size_t index = 0; index < layers().size() && options_.outputs.empty(); ++index) {
      if (layers()[index].is("parameter")) wanted.push_back({index});
    }

    // Inputs come first, and keep the file's order.
    std::vector<std::size_t> order = topology_.needed_for(wanted);
    const auto others =
        std::ranges::stable_partition(order, [&](std::size_t i) { return layers()[i].is("parameter"); });
    std::sort(order.begin(), others.begin());
    for (const std::size_t index : order) read_layer(index);
    unsupported_.check();
    weights_.check_record();
    for (const Output& output : outputs) graph_.add_output(output.names, value_of(output.source));
    return std::move(graph_);
  }

 private:
  const std::vector<Layer>& layers() const { return topology_.layers(); }

  /// Null if the layer was not translated.
  Value value_of(Source source) const {
    return values_[source.layer].empty() ? Value{} : values_[source.layer][source.output];
  }

  /// The name that version 10 knows a tensor by.
  std::string name_by_layer(Source source) const {
    const Layer& layer = layers()[source.layer];
    return layer.outputs.size() == 1 ? layer.name : layer.name + '.' + std::to_string(source.output);
  }

  /// Never empty.
  Names names_of(Source source) const {
    Names names = split_names(layers()[source.layer].outputs[source.output].attribute("names").value());
    const std::string own = name_by_layer(source);
    if (names.empty() || (topology_.version() == 10 && std::ranges::count(names, own) == 0)) names.push_back(own);
    bring_forward(names, own);
    return names;
  }

  std::vector<Output> declared_outputs() const {
    std::vector<Output> outputs;
    std::set<std::string> taken;
    for (const Layer& layer : layers()) {
      if (!layer.is("result")) continue;
      if (layer.inputs.size() != 1) fail("{}: it has {} inputs, not 1", layer.description(), layer.inputs.size());
      Names names = split_names(layer.xml.attribute("output_names").value());
      if (names.empty()) names = names_of(layer.inputs[0]);
      bring_forward(names, name_by_layer(layer.inputs[0]));
      if (topology_.version() > 10) bring_forward(names, layer.name.substr(0, layer.name.rfind(result_suffix)));
      std::erase_if(names, [&](const std::string& name) { return !taken.insert(name).second; });
      if (names.empty() && taken.insert(layer.name).second) names = {layer.name};
      if (names.empty()) fail("{}: another output has the same name", layer.description());
      outputs.push_back({layer.inputs[0], std::move(names)});
    }
    if (outputs.empty()) fail("the model has no outputs: no layer is a Result");
    return outputs;
  }

  /// A name is looked for among the outputs, then the tensors, then the layers.
  std::vector<Output> chosen_outputs() const {
    std::map<std::string, Source> sources;
    for (const Output& output : declared_outputs()) {
      for (const std::string& name : output.names) sources.emplace(name, output.source);
    }
    for (const bool by_layer : {false, true}) {
      for (Source source{0}; source.layer < layers().size(); ++source.layer) {
        for (source.output = 0; source.output < layers()[source.layer].outputs.size(); ++source.output) {
          for (const auto& name : by_layer ? Names{name_by_layer(source)} : names_of(source)) {
            sources.emplace(name, source);
          }
        }
      }
    }
    std::vector<Output> outputs;
    for (const std::string& name : options_.outputs) {
      if (!sources.contains(name)) fail("the model has no tensor named '{}'", name);
      outputs.push_back({sources.at(name), {name}});
    }
    return outputs;
  }

  void read_layer(std::size_t index) {
    const Layer& layer = layers()[index];
    try {
      values_[index] = translate(index);
    } catch (const Unsupported& reason) {
      unsupported_.add(layer.name, std::string(layer.type), reason.what());
    } catch (const Error& error) {
      // The graph's own messages already name the layer.
      const std::string start = describe_layer(layer.name, "");
      if (std::string_view(error.what()).starts_with(start.substr(0, start.size() - 1))) throw;
      rethrow_with_context(layer.description());
    }
  }

  /// Empty if an input was not translated: only its type and version are then checked.
  Values translate(std::size_t index) {
    const Layer& layer = layers()[index];
    const std::string_view version = layer.xml.attribute("version").value();
    const auto translation = find_translation(layer.type, version);
    if (!translation) {
      const bool is_known = static_cast<bool>(find_translation(layer.type, "opset" + std::to_string(newest_opset)));
      throw Unsupported(is_known ? "version '" + std::string(version) + "' is not supported" : "");
    }
    if (layer.is("parameter") && !layer.inputs.empty()) fail("it has inputs, but takes none");
    Values inputs;
    for (const Source source : layer.inputs) {
      if (!inputs.emplace_back(value_of(source))) return {};
    }
    if (layer.outputs.empty()) fail("it has no output");

    LayerReader reader(layer, graph_, std::move(inputs), topology_.version() == 10);
    if (reader.get<std::string>("auto_broadcast", "numpy") == "pdpd") {
      throw Unsupported("auto_broadcast 'pdpd' is not supported");
    }
    Values outputs = layer.is("parameter") ? Values{read_input(index, reader)}
                     : layer.is("const")   ? Values{read_constant(layer, reader)}
                                           : translation(reader);
    reader.check_all_read();
    if (outputs.size() < layer.outputs.size()) {
      fail("it has {} outputs, but gives {}", layer.outputs.size(), outputs.size());
    }
    for (std::size_t port = 0; port < layer.outputs.size() && !layer.is("parameter"); ++port) {
      for (std::string& name : split_names(layer.outputs[port].attribute("names").value())) {
        graph_.add_name(outputs[port], std::move(name));
      }
    }
    return outputs;
  }

  // The oldest files give the type and shape of inputs and constants only on the port.

  static ElementType declared_type(const Layer& layer, LayerReader& reader) {
    const std::string_view name = reader.text("element_type").value_or(layer.outputs[0].attribute("precision").value());
    const std::optional<ElementType> type = parse_type(name);
    if (!type) throw Unsupported("element type '" + std::string(name) + "' is not supported");
    return *type;
  }

  static std::string declared_shape(const Layer& layer, LayerReader& reader) {
    if (const auto text = reader.text("shape")) return std::string(trimmed(*text));
    std::string shape;
    for (const pugi::xml_node size : layer.outputs[0].children("dim")) {
      shape += (shape.empty() ? "" : ",") + std::string(size.child_value());
    }
    return shape;
  }

  /// Version 10 marks a whole model as f16 where only its weights are meant.
  ElementType computed_type(ElementType type) const { return topology_.version() == 10 && type == f16 ? f32 : type; }

  Value read_input(std::size_t index, LayerReader& reader) {
    const Layer& layer = layers()[index];
    reader.ignore({"cacheable"});
    Names names = names_of({index, 0});
    for (const std::string& name : names) {
      if (!input_names_.insert(name).second) fail("another input is named '{}' too", name);
    }
    TensorInfo info{computed_type(declared_type(layer, reader))};
    if (const std::string shape = declared_shape(layer, reader); shape != "..." && shape != "[...]") {
      info.shape = parse_shape(shape);
    } else {
      const auto given = std::ranges::find_if(names, [&](const auto& name) { return options_.inputs.contains(name); });
      if (given == names.end()) fail("the rank of input '{}' is unknown, so its shape must be given", names[0]);
      info.shape = options_.inputs.at(*given);
    }
    return graph_.add_input(std::move(names), std::move(info));
  }

  Value read_constant(const Layer& layer, LayerReader& reader) {
    const ElementType type = declared_type(layer, reader);
    const Shape shape = to_shape(parse_shape(declared_shape(layer, reader)));
    const auto size = reader.required<std::int64_t>("size");
    const auto needed = element_count(shape) * static_cast<std::int64_t>(size_of(type));
    if (size < needed)
      fail("its size is {} bytes, but {} {} needs {}", size, to_string(type), to_string(shape), needed);
    const Tensor tensor = weights_.read(reader.required<std::int64_t>("offset"), type, shape);
    return reader.build.convert(reader.build.constant(tensor), computed_type(type));
  }

  const ReadOptions& options_;
  Topology topology_;
  WeightsReader weights_;
  Graph graph_;
  /// By layer.
  std::vector<Values> values_;
  std::set<std::string> input_names_;
  UnsupportedLayers unsupported_;
};

}  // namespace
}  // namespace ir

Graph read_ir(const ModelSource& source, const ReadOptions& options) { return ir::Reader(source, options).read(); }

}  // namespace tercet
