#include "model_optimizer/onnx/translator.hpp"

#include <algorithm>

#include "model_optimizer/common/layer_order.hpp"
#include "model_optimizer/common/network.hpp"
#include "model_optimizer/onnx/limits.hpp"

namespace tercet::onnx {
namespace {

/// An attribute that refers to one that the call does not give is left out.
std::vector<BoundAttribute> bind_attributes(const SourceNode& node, const Scope& scope) {
  std::vector<BoundAttribute> bound;
  for (const SourceAttribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      bound.push_back({attribute.name, &attribute});
      continue;
    }
    const auto argument = std::ranges::find(scope.arguments, attribute.reference, &BoundAttribute::name);
    if (argument != scope.arguments.end()) bound.push_back({attribute.name, argument->source});
  }
  return bound;
}

/// Null for an op that is not supported.
const Operator* find_any_operator(std::string_view name) {
  for (const auto find : {find_operator, find_control_operator, find_sequence_operator}) {
    if (const Operator* const entry = find(name)) return entry;
  }
  return nullptr;
}

/// Looks only, where reading would load an initializer.
bool is_refused(const std::string& name, const Scope& scope) {
  const auto found = scope.tensors.find(name);
  return found != scope.tensors.end() ? found->second.refused
                                      : scope.outer != nullptr && is_refused(name, *scope.outer);
}

/// Counts a level while it lives.
struct Deeper {
  explicit Deeper(std::size_t& counter) : depth(++counter) {}
  ~Deeper() { --depth; }
  std::size_t& depth;
};

Bindings refused_outputs(const SourceNode& node) { return {node.outputs.size(), {.refused = true}}; }

}  // namespace

std::vector<std::size_t> needed_nodes(const SourceGraph& source, const std::vector<std::string>& outputs,
                                      const std::vector<std::string>& cuts) {
  std::vector<LayerLinks> links;
  links.reserve(source.nodes.size());
  for (const SourceNode& node : source.nodes) {
    spend_on_layer(node.name, node.inputs.size() + node.outputs.size() + node.captures.size() + node.attributes.size());
    links.push_back(
        {node.name, node.op, {node.inputs.begin(), node.inputs.end()}, {node.outputs.begin(), node.outputs.end()}});
    links.back().reads.insert(links.back().reads.end(), node.captures.begin(), node.captures.end());
  }
  try {
    return order_layers(links, {outputs.begin(), outputs.end()}, {cuts.begin(), cuts.end()});
  } catch (const Error& error) {
    throw DamagedModel{error.what()};
  }
}

Bindings Translator::translate(const SourceGraph& source, const std::vector<std::string>& outputs, Scope& scope,
                               const std::vector<std::string>& cuts) {
  const Deeper deeper(depth_);
  layer_count_ += source.nodes.size();
  if (layer_count_ > max_source_layers || depth_ > max_function_nesting + 1) {
    throw DamagedModel{"its subgraphs call themselves, or are past the limit on layers or on nesting"};
  }
  spend_on_layer(scope.prefix, source.inputs.size() + source.initializers.size() + outputs.size());
  scope.source = &source;
  scope.tensors.reserve(scope.tensors.size() + source.initializers.size() + source.nodes.size());
  const auto define = [&](const std::string& name, const Binding& binding) {
    if (std::ranges::count(cuts, name) != 0) return;
    if (!scope.tensors.emplace(name, binding).second) throw DamagedModel{"tensor '" + name + "' is defined twice"};
    if (binding.value && scope.prefix.empty()) scope.destination.graph.add_name(binding.value, name);
  };
  for (const StoredTensor& initializer : source.initializers) define(initializer.name, {.stored = &initializer});
  for (const std::size_t index : needed_nodes(source, outputs, cuts)) {
    const SourceNode& node = source.nodes[index];
    const Bindings results = translate_node(node, scope);
    for (std::size_t port = 0; port < node.outputs.size(); ++port) {
      if (!node.outputs[port].empty()) define(node.outputs[port], results[port]);
    }
  }
  Bindings results;
  results.reserve(outputs.size());
  for (const std::string& output : outputs) results.push_back(read(output, scope));
  return results;
}

Bindings Translator::translate_node(const SourceNode& node, Scope& scope) {
  const std::string name = scope.prefix + node.name;
  spend_on_layer(name, 0);
  Layer layer{.node = node,
              .full_name = name,
              .opset = scope.opset.value_or(0),
              .destination = scope.destination.graph,
              .build = LayerBuilder(scope.destination.graph, {name}),
              .attributes = bind_attributes(node, scope),
              .weights = *weights_,
              .fixed_values = scope.destination.fixed_values};
  try {
    Bindings results;
    if (const auto function = model_->functions.find(node.op); function != model_->functions.end()) {
      results = inline_function(function->second, layer, scope);
    } else {
      results = apply_operator(layer, scope);
    }
    for (std::size_t port = results.size(); port < node.outputs.size(); ++port) {
      if (layer.has_output(port)) fail("its output '{}' is not supported", node.outputs[port]);
    }
    return results;
  } catch (const RefusedBody& body) {
    std::ranges::copy(body.refusals, std::back_inserter(scope.destination.refusals));
  } catch (const Error& error) {
    scope.destination.refusals.push_back({name, node.op, cause_of(error, name)});
  }
  return refused_outputs(node);
}

Bindings Translator::apply_operator(Layer& layer, Scope& scope) {
  const SourceNode& node = layer.node;
  const Operator* const entry = find_any_operator(node.op);
  if (entry == nullptr) {
    scope.destination.refusals.push_back({layer.full_name, node.op, {}});
    return refused_outputs(node);
  }
  if (!scope.opset) throw DamagedModel{"the model names no opset for its op " + node.op};
  entry->check(layer);
  Bindings inputs;
  inputs.reserve(node.inputs.size());
  for (const std::string& name : node.inputs) inputs.push_back(name.empty() ? Binding{} : read(name, scope));
  if (std::ranges::any_of(inputs, &Binding::refused) ||
      std::ranges::any_of(node.captures, [&](const std::string& name) { return is_refused(name, scope); })) {
    list_unknown_ops(node, layer.full_name, scope);
    return refused_outputs(node);
  }
  if (find_control_operator(node.op) != nullptr) return translate_control_flow(*this, layer, inputs, scope);

  for (const Binding& input : inputs) layer.operands.push_back(input.value);
  const Sequence* const sequence = inputs.empty() ? nullptr : inputs.front().sequence.get();
  if (entry->translate == nullptr) return {apply_sequence_operator(layer, sequence)};
  if (sequence != nullptr && node.op == "Identity") return inputs;
  if (std::ranges::any_of(inputs, [](const Binding& input) { return input.sequence != nullptr; })) {
    fail("it takes tensors, but is given a sequence");
  }
  Bindings results;
  for (const Value value : entry->translate(layer)) results.push_back({value});
  return results;
}

/// For the subgraphs of a node that cannot be translated because a layer before it was refused.
void Translator::list_unknown_ops(const SourceNode& node, const std::string& name, Scope& scope) const {
  for (const SourceAttribute& attribute : node.attributes) {
    const auto* const graph = std::get_if<std::shared_ptr<const SourceGraph>>(&attribute.value);
    if (graph == nullptr) continue;
    for (const SourceNode& inner : (*graph)->nodes) {
      if (find_any_operator(inner.op) == nullptr && !model_->functions.contains(inner.op)) {
        scope.destination.refusals.push_back({name + "/" + inner.name, inner.op, {}});
      }
      list_unknown_ops(inner, name + "/" + inner.name, scope);
    }
  }
}

Bindings Translator::inline_function(const SourceFunction& function, const Layer& call, Scope& scope) {
  const std::vector<std::string>& given = call.node.inputs;
  const std::vector<SourceInput>& inputs = function.body.inputs;
  if (given.size() > inputs.size()) fail("it has {} inputs, but the function takes {}", given.size(), inputs.size());
  Scope inner{.destination = scope.destination,
              .opset = function.opset ? function.opset : scope.opset,
              .prefix = scope.prefix + call.node.name + "/",
              .arguments = call.attributes};
  for (const SourceAttribute& fallback : function.defaults) inner.arguments.push_back({fallback.name, &fallback});
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const bool is_given = index < given.size() && !given[index].empty();
    inner.tensors[inputs[index].name] = is_given ? read(given[index], scope) : Binding{};
  }
  return translate(function.body, function.body.outputs, inner);
}

Binding Translator::read(const std::string& name, Scope& scope) {
  const auto found = scope.tensors.find(name);
  if (found == scope.tensors.end()) {
    if (scope.outer == nullptr) fail("it reads tensor '{}', which the model does not have", name);
    Binding binding = read(name, *scope.outer);
    if (scope.body == nullptr) return binding;
    const auto capture = [&](Value value) { return scope.body->capture(value); };
    if (binding.value) binding.value = capture(binding.value);
    if (binding.sequence) binding.sequence = std::make_shared<const Sequence>(binding.sequence->mapped(capture));
    return binding;
  }
  Binding& binding = found->second;
  if (binding.stored != nullptr) {
    binding = {scope.destination.graph.add_constant(weights_->load(*binding.stored), {name})};
    if (scope.prefix.empty()) scope.destination.graph.add_name(binding.value, name);
  }
  return binding;
}

}  // namespace tercet::onnx
