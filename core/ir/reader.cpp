#include <algorithm>
#include <map>
#include <set>

#include "core/ir/graph_reader.hpp"
#include "core/ir/ir.hpp"
#include "core/ir/spelling.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/state.hpp"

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
      : options_(options),
        document_(source.model),
        topology_(document_.net()),
        reading_{document_.version(), {source, document_.net()}} {}

  Graph read() && {
    std::vector<Output> outputs = options_.outputs.empty() ? declared_outputs() : chosen_outputs();
    const bool is_cut = cut_at_inputs(outputs);
    std::vector<Source> wanted(outputs.size());
    std::ranges::transform(outputs, wanted.begin(), &Output::source);
    for (std::size_t index = 0; index < layers().size(); ++index) {
      if (!layers()[index].is("parameter") || layers()[index].outputs.empty()) continue;
      if ((options_.outputs.empty() && !is_cut) || find_given_shape(names_of({index})) != nullptr)
        wanted.push_back({index});
    }

    // Inputs come first, and keep the file's order.
    std::vector<std::size_t> order = needed_with_assignments(std::move(wanted));
    const auto others =
        std::ranges::stable_partition(order, [&](std::size_t i) { return layers()[i].is("parameter"); });
    std::sort(order.begin(), others.begin());
    GraphReader reader(topology_, reading_, graph_,
                       [&](std::size_t index, LayerReader& layer) { return read_input(index, layer); });
    for (const std::size_t index : order) reader.read_layer(index);
    reading_.unsupported.check();
    reading_.weights.check_record();
    for (const Output& output : outputs) graph_.add_output(output.names, reader.value_of(output.source));
    for (const Node* node : graph_.nodes()) {
      if (node->is(ops::Assign)) graph_.add_output({node->name()}, node->output());
    }
    return std::move(graph_);
  }

 private:
  const std::vector<Layer>& layers() const { return topology_.layers(); }

  /// The name that version 10 knows a tensor by.
  std::string name_by_layer(Source source) const {
    const Layer& layer = layers()[source.layer];
    return layer.outputs.size() == 1 ? layer.name : layer.name + '.' + std::to_string(source.output);
  }

  /// Never empty.
  Names names_of(Source source) const {
    Names names = split_names(layers()[source.layer].outputs[source.output].attribute("names").value());
    const std::string own = name_by_layer(source);
    if (names.empty() || (document_.version() == 10 && std::ranges::count(names, own) == 0)) names.push_back(own);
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
      if (document_.version() > 10) bring_forward(names, layer.name.substr(0, layer.name.rfind(result_suffix)));
      std::erase_if(names, [&](const std::string& name) { return !taken.insert(name).second; });
      if (names.empty() && taken.insert(layer.name).second) names = {layer.name};
      if (names.empty()) fail("{}: another output has the same name", layer.description());
      outputs.push_back({layer.inputs[0], std::move(names)});
    }
    if (outputs.empty()) fail("the model has no outputs: no layer is a Result");
    return outputs;
  }

  /// A name is looked for among the outputs, then the tensors, then the layers.
  std::map<std::string, Source> sources_by_name() const {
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
    return sources;
  }

  std::vector<Output> chosen_outputs() const {
    const std::map<std::string, Source> sources = sources_by_name();
    std::vector<Output> outputs;
    for (const std::string& name : options_.outputs) {
      if (!sources.contains(name)) fail("the model has no tensor named '{}'", name);
      outputs.push_back({sources.at(name), {name}});
    }
    return outputs;
  }

  /// Makes inputs of the inner tensors that the user gives shapes for, and gives whether there are any.
  bool cut_at_inputs(std::vector<Output>& outputs) {
    InputShapes inner = options_.inputs;
    for (std::size_t index = 0; index < layers().size() && !inner.empty(); ++index) {
      if (!layers()[index].is("parameter") || layers()[index].outputs.empty()) continue;
      for (const std::string& name : names_of({index})) inner.erase(name);
    }
    if (inner.empty()) return false;
    const std::map<std::string, Source> sources = sources_by_name();
    const std::size_t count = layers().size();
    for (const auto& [name, shape] : inner) {
      if (!sources.contains(name) || layers()[sources.at(name).layer].is("parameter")) continue;
      const Source tensor = sources.at(name);
      const std::size_t input = topology_.cut_at(tensor, name);
      for (Output& output : outputs) {
        if (output.source.layer == tensor.layer && output.source.output == tensor.output) output.source = {input};
      }
    }
    return layers().size() > count;
  }

  /// An Assign is needed where its variable is read.
  std::vector<std::size_t> needed_with_assignments(std::vector<Source> wanted) const {
    const auto variable_of = [&](std::size_t index) -> std::string_view {
      return layers()[index].xml.child("data").attribute("variable_id").value();
    };
    std::multimap<std::string_view, std::size_t> assignments;
    for (std::size_t index = 0; index < layers().size(); ++index) {
      if (layers()[index].is("assign")) assignments.emplace(variable_of(index), index);
    }
    for (;;) {
      std::vector<std::size_t> order = topology_.needed_for(wanted);
      const std::size_t count = wanted.size();
      for (const std::size_t index : order) {
        if (assignments.empty() || !layers()[index].is("readvalue")) continue;
        while (const auto assignment = assignments.extract(variable_of(index))) wanted.push_back({assignment.mapped()});
      }
      if (wanted.size() == count) return order;
    }
  }

  /// Null if the user gives none.
  const PartialShape* find_given_shape(const Names& names) const {
    const auto given = std::ranges::find_if(names, [&](const auto& name) { return options_.inputs.contains(name); });
    return given == names.end() ? nullptr : &options_.inputs.at(*given);
  }

  Value read_input(std::size_t index, LayerReader& layer) {
    Names names = names_of({index, 0});
    for (const std::string& name : names) {
      if (!input_names_.insert(name).second) fail("another input is named '{}' too", name);
    }
    TensorInfo info{reading_.computed_type(declared_type(layer))};
    if (const std::string shape = declared_shape(layer); shape != "..." && shape != "[...]") {
      info.shape = parse_shape(shape);
    } else if (const PartialShape* given = find_given_shape(names)) {
      info.shape = *given;
    } else {
      fail("the rank of input '{}' is unknown, so its shape must be given", names[0]);
    }
    return graph_.add_input(std::move(names), std::move(info));
  }

  const ReadOptions& options_;
  Document document_;
  Topology topology_;
  Reading reading_;
  Graph graph_;
  std::set<std::string> input_names_;
};

}  // namespace
}  // namespace ir

Graph read_ir(const ModelSource& source, const ReadOptions& options) { return ir::Reader(source, options).read(); }

}  // namespace tercet
