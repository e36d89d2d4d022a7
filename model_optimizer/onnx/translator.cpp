#include "model_optimizer/onnx/translator.hpp"

#include <algorithm>

#include "model_optimizer/common/layer_order.hpp"

namespace tercet::onnx {
namespace {

/// Null if there is no such tensor.
Binding* find_tensor(std::string_view name, Scope& scope) {
  for (Scope* at = &scope; at != nullptr; at = at->outer) {
    const auto found = at->tensors.find(name);
    if (found != at->tensors.end()) return &found->second;
  }
  return nullptr;
}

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

/// The message without the "layer 'name' (Op): " that the graph puts first, whose op need not be the user's.
std::string cause_of(const Error& error, const std::string& layer) {
  const std::string_view message = error.what();
  const std::string start = "layer '" + layer + "' (";
  return std::string(message.starts_with(start) ? message.substr(message.find("): ", start.size()) + 3) : message);
}

std::vector<Binding> refused_outputs(const SourceNode& node) { return {node.outputs.size(), {.refused = true}}; }

}  // namespace

std::vector<std::size_t> needed_nodes(const SourceGraph& source, const std::vector<std::string>& outputs) {
  std::vector<LayerLinks> links;
  links.reserve(source.nodes.size());
  for (const SourceNode& node : source.nodes) {
    links.push_back(
        {node.name, node.op, {node.inputs.begin(), node.inputs.end()}, {node.outputs.begin(), node.outputs.end()}});
    links.back().reads.insert(links.back().reads.end(), node.captures.begin(), node.captures.end());
  }
  try {
    return order_layers(links, {outputs.begin(), outputs.end()});
  } catch (const Error& error) {
    throw DamagedModel{error.what()};
  }
}

std::vector<Binding> Translator::translate(const SourceGraph& source, const std::vector<std::string>& outputs,
                                           Scope& scope) {
  const auto define = [&](const std::string& name, const Binding& binding) {
    if (!scope.tensors.emplace(name, binding).second) throw DamagedModel{"tensor '" + name + "' is defined twice"};
    if (binding.value && scope.prefix.empty()) graph_->add_name(binding.value, name);
  };
  for (const StoredTensor& initializer : source.initializers) define(initializer.name, {.stored = &initializer});
  for (const std::size_t index : needed_nodes(source, outputs)) {
    const SourceNode& node = source.nodes[index];
    const std::vector<Binding> results = translate_node(node, scope);
    for (std::size_t port = 0; port < node.outputs.size(); ++port) {
      if (!node.outputs[port].empty()) define(node.outputs[port], results[port]);
    }
  }
  std::vector<Binding> results;
  results.reserve(outputs.size());
  for (const std::string& output : outputs) results.push_back(read(output, scope));
  return results;
}

std::vector<Binding> Translator::translate_node(const SourceNode& node, Scope& scope) {
  const std::string name = scope.prefix + node.name;
  Layer layer{.node = node,
              .opset = scope.opset.value_or(0),
              .build = LayerBuilder(*graph_, {name}),
              .attributes = bind_attributes(node, scope),
              .weights = *weights_,
              .fixed_values = fixed_values_};
  try {
    std::vector<Binding> results;
    if (const auto function = model_->functions.find(node.op); function != model_->functions.end()) {
      results = inline_function(function->second, layer, scope);
    } else {
      results = node.op == "If" ? inline_branch(layer, scope) : apply_operator(layer, scope);
    }
    for (std::size_t port = results.size(); port < node.outputs.size(); ++port) {
      if (layer.has_output(port)) fail("its output '{}' is not supported", node.outputs[port]);
    }
    return results;
  } catch (const Error& error) {
    refusals_->add(name, node.op, cause_of(error, name));
    return refused_outputs(node);
  }
}

std::vector<Binding> Translator::apply_operator(Layer& layer, Scope& scope) {
  const SourceNode& node = layer.node;
  const Operator* const entry = find_operator(node.op);
  if (entry == nullptr) {
    refusals_->add(scope.prefix + node.name, node.op);
    return refused_outputs(node);
  }
  if (!scope.opset) throw DamagedModel{"the model names no opset for its op " + node.op};
  entry->check(layer);
  for (const std::string& name : node.inputs) {
    const Binding input = name.empty() ? Binding{} : read(name, scope);
    if (input.refused) return refused_outputs(node);
    layer.operands.push_back(input.value);
  }
  std::vector<Binding> results;
  for (const Value value : entry->translate(layer)) results.push_back({value});
  return results;
}

std::vector<Binding> Translator::inline_function(const SourceFunction& function, const Layer& call, Scope& scope) {
  const std::vector<std::string>& given = call.node.inputs;
  const std::vector<SourceInput>& inputs = function.body.inputs;
  if (given.size() > inputs.size()) fail("it has {} inputs, but the function takes {}", given.size(), inputs.size());
  Scope inner{.opset = function.opset ? function.opset : scope.opset,
              .prefix = scope.prefix + call.node.name + "/",
              .arguments = call.attributes};
  for (const SourceAttribute& fallback : function.defaults) inner.arguments.push_back({fallback.name, &fallback});
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const bool is_given = index < given.size() && !given[index].empty();
    inner.tensors[inputs[index].name] = is_given ? read(given[index], scope) : Binding{};
  }
  return translate(function.body, function.body.outputs, inner);
}

std::vector<Binding> Translator::inline_branch(const Layer& layer, Scope& scope) {
  const SourceNode& node = layer.node;
  if (node.inputs.size() != 1) fail("it has {} inputs, but needs one condition", node.inputs.size());
  if (std::ranges::any_of(node.attributes, [](const SourceAttribute& branch) { return !branch.reference.empty(); })) {
    fail("a branch that is a function's attribute is not supported");
  }
  const Binding condition = read(node.inputs[0], scope);
  if (condition.refused) return refused_outputs(node);
  const Tensor choice = layer.fixed(condition.value);
  if (!choice) fail("a condition that depends on the model's inputs is not supported");
  if (choice.type() != boolean || choice.size() != 1) fail("the condition must be one boolean");

  const SourceGraph& branch = layer.graph(choice.data<bool>()[0] ? "then_branch" : "else_branch");
  Scope inner{scope.opset, scope.prefix + node.name + "/", scope.arguments, &scope};
  return translate(branch, branch.outputs, inner);
}

Binding Translator::read(const std::string& name, Scope& scope) {
  Binding* const binding = find_tensor(name, scope);
  if (binding == nullptr) fail("it reads tensor '{}', which the model does not have", name);
  if (binding->stored != nullptr) {
    *binding = {graph_->add_constant(weights_->load(*binding->stored), {name})};
    if (scope.prefix.empty()) graph_->add_name(binding->value, name);
  }
  return *binding;
}

}  // namespace tercet::onnx
