#include "tercet/plugin/graph.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tercet/plugin/budget.hpp"
#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

/// Results up to this size are computed as nodes are added, so that shape rules can read them.
constexpr std::int64_t eager_fold_limit = 1024;

std::vector<const TensorInfo*> infos_of(const std::vector<Value>& values) {
  std::vector<const TensorInfo*> infos;
  infos.reserve(values.size());
  for (const Value value : values) {
    if (!value) fail("input {} is missing", infos.size());
    infos.push_back(&value.info());
  }
  return infos;
}

}  // namespace

const Op ops::Parameter({.name = "Parameter", .version = "opset1", .min_inputs = 0, .max_inputs = 0});
const Op ops::Constant({.name = "Const", .version = "opset1", .min_inputs = 0, .max_inputs = 0});

Dim Node::macs() const { return op->macs ? op->macs({attributes, infos_of(inputs)}, outputs.front().shape) : Dim(0); }

Value Graph::add_input(std::vector<std::string> names, TensorInfo info) {
  try {
    check_limits(info.shape);
  } catch (...) {
    rethrow_with_context(fmt::format("input '{}'", names.at(0)));
  }
  const Value value = append({.op = &ops::Parameter, .outputs = {std::move(info)}, .layers = {names.at(0)}}).output();
  inputs_.push_back({value, std::move(names)});
  return value;
}

Value Graph::add_constant(const Tensor& tensor, Layers layers) {
  if (tensor.shape().size() > max_rank) check_limits(to_partial(tensor.shape()));
  return append({.op = &ops::Constant, .outputs = {TensorInfo::of(tensor)}, .layers = std::move(layers)}).output();
}

const Node& Graph::add(const Op& op, std::vector<Value> inputs, const Attributes& attributes, Layers layers) {
  Node node{.op = &op, .inputs = std::move(inputs), .layers = std::move(layers)};
  if (node.layers.empty()) node.layers.emplace_back(op.name);
  try {
    node.attributes = op.complete(attributes);
    node.outputs = op.infer({node.attributes, infos_of(node.inputs)}, eager_fold_limit);
  } catch (...) {
    rethrow_with_context(describe_layer(node.name(), op.name));
  }
  return append(std::move(node));
}

const Node& Graph::add_copy(const Node& original, std::vector<Value> inputs) {
  if (original.is(ops::Constant)) return *add_constant(original.outputs.front().value, original.layers).node;
  return add(*original.op, std::move(inputs), original.attributes, original.layers);
}

void Graph::add_output(std::vector<std::string> names, Value value) { outputs_.push_back({value, std::move(names)}); }

void Graph::add_name(Value value, std::string name) { names_[value.id()].push_back(std::move(name)); }

const Node& Graph::append(Node node) {
  if (order_.size() >= max_nodes) fail("the graph is past the limit of {} nodes", max_nodes);
  if (node.layers.empty()) node.layers.emplace_back(node.op->name);
  spend(Resource::nodes, node.outputs.size());
  spend(Resource::bytes, node.name().size() + node.inputs.size() * sizeof(Value));
  node.index = order_.size();
  node.first_value_id = names_.size();
  names_.resize(names_.size() + node.outputs.size());
  order_.push_back(storage_.emplace_back(std::make_unique<Node>(std::move(node))).get());
  return *order_.back();
}

Readers::Readers(const Graph& graph) : readers_(graph.value_count()), is_output_(graph.value_count()) {
  for (const Node* node : graph.nodes()) {
    for (const Value input : node->inputs) readers_[input.id()].push_back(node);
  }
  for (const GraphPort& output : graph.outputs()) is_output_[output.value.id()] = true;
}

const Node* Readers::only(Value value) const {
  return of(value).size() == 1 && !is_output(value) ? of(value).front() : nullptr;
}

std::string describe_layer(std::string_view name, std::string_view op) {
  return fmt::format("layer '{}' ({})", name, op);
}

}  // namespace tercet
