#include "core/passes/bodies.hpp"

#include <algorithm>

#include "core/passes/draft.hpp"
#include "core/passes/graph_copy.hpp"
#include "tercet/error.hpp"

namespace tercet::passes {
namespace {

using Values = std::vector<Value>;
using Places = std::vector<std::size_t>;

Body share(Graph graph) { return std::make_shared<const Graph>(std::move(graph)); }

bool is_decided(const Node* node) { return node->is(ops::If) && node->inputs.front().known(); }

/// A body, with the outer value for each of its inputs. A loop's iteration has none.
struct Call {
  Body body;
  Values operands;
};

/// The call with only these of its inputs and outputs, in this order. Other inputs are known, or else unread.
Call with_ports(const Call& call, const Places& inputs, const Places& outputs) {
  const Graph& source = *call.body;
  Graph graph;
  Values images(source.inputs().size());
  Values operands;
  for (const std::size_t place : inputs) {
    images[place] = graph.add_input(source.inputs()[place].names, source.inputs()[place].value.info());
    operands.push_back(call.operands[place]);
  }
  for (std::size_t place = 0; place < images.size(); ++place) {
    if (images[place] || !call.operands[place].known()) continue;
    images[place] = graph.add_constant(call.operands[place].known(), call.operands[place].node->layers);
  }
  const Values results = inline_body(graph, source, images);
  for (const std::size_t place : outputs) graph.add_output(source.outputs()[place].names, results[place]);
  return {share(std::move(graph)), std::move(operands)};
}

/// `kept` inputs stay, and come first. The others stay if they are unknown and read.
Call specialized(Call call, const Places& kept, const Places& outputs, const Pass& optimize) {
  const auto optimized = [&](bool absorbs_known) {
    Places inputs = kept;
    for (std::size_t place = 0; place < call.operands.size(); ++place) {
      if (std::ranges::binary_search(kept, place) || (absorbs_known && call.operands[place].known())) continue;
      inputs.push_back(place);
    }
    const Call narrowed = with_ports(call, inputs, outputs);
    return Call{share(optimize(*narrowed.body)), narrowed.operands};
  };
  try {
    call = optimized(true);
  } catch (const Error&) {
    // A body that cannot take these values fails only the requests that run it.
    call = optimized(false);
  }

  const Readers readers(*call.body);
  Places inputs;
  for (std::size_t place = 0; place < call.operands.size(); ++place) {
    if (place < kept.size() || readers.is_used(call.body->inputs()[place].value)) inputs.push_back(place);
  }
  if (inputs.size() == call.operands.size()) return call;
  Places all(outputs.size());
  for (std::size_t place = 0; place < all.size(); ++place) all[place] = place;
  return with_ports(call, inputs, all);
}

class Specializer {
 public:
  Specializer(const Graph& graph, const Pass& optimize)
      : graph_(graph), optimize_(optimize), uses_(count_uses(graph)), copy_(graph) {}

  Graph run() {
    for (const Node* node : graph_.nodes()) {
      if (node->is(ops::If)) {
        copy_if(*node);
      } else if (node->is(ops::Loop)) {
        copy_loop(*node);
      } else {
        copy_.copy(*node);
      }
    }
    return copy_.finish();
  }

 private:
  void copy_if(const Node& node) {
    Places ports;
    for (std::size_t port = 0; port < node.outputs.size(); ++port) {
      if (uses_[node.output(port).id()] > 0) ports.push_back(port);
    }
    const Values given = copy_.inputs_of(node);
    Values inputs{given.front()};
    Attributes attributes;
    for (const BodyUse& use : bodies_of(node)) {
      const auto operands = std::span(given).subspan(use.first_operand, use.operand_count());
      const Call call = specialized({use.body, {operands.begin(), operands.end()}}, {}, ports, optimize_);
      attributes.set(use.attribute, call.body);
      inputs.insert(inputs.end(), call.operands.begin(), call.operands.end());
    }
    add(node, std::move(inputs), attributes, ports);
  }

  /// A carried value that the body hands on as it is becomes a fixed one.
  void copy_loop(const Node& node) {
    const Body& body = node.attributes.body("body");
    const auto carried = static_cast<std::size_t>(node.attributes.integer("carried"));
    Values inputs = copy_.inputs_of(node);
    Places kept{0};
    Places outputs{0};
    Places ports;
    for (std::size_t port = 0; port < node.outputs.size(); ++port) {
      if (port < carried && body->outputs()[port + 1].value == body->inputs()[port + 1].value) {
        copy_.bind(node.output(port), inputs[port + 2]);
      } else if (port < carried || uses_[node.output(port).id()] > 0) {
        if (port < carried) kept.push_back(port + 1);
        outputs.push_back(port + 1);
        ports.push_back(port);
      }
    }
    if (ports.empty()) return;
    Call call{body, {inputs.begin() + 1, inputs.end()}};
    call.operands.front() = {};
    call = specialized(std::move(call), kept, outputs, optimize_);
    inputs.resize(2);
    inputs.insert(inputs.end(), call.operands.begin() + 1, call.operands.end());
    add(node, std::move(inputs), {{"body", call.body}, {"carried", std::ssize(kept) - 1}}, ports);
  }

  /// `ports` are those of the original that the new node's outputs stand for.
  void add(const Node& original, Values inputs, const Attributes& attributes, const Places& ports) {
    const Node& image = add_fitted(copy_.graph(), *original.op, std::move(inputs), attributes, original.layers);
    for (std::size_t port = 0; port < ports.size(); ++port)
      copy_.bind(original.output(ports[port]), image.output(port));
  }

  const Graph& graph_;
  const Pass& optimize_;
  std::vector<std::size_t> uses_;
  GraphCopy copy_;
};

/// Copies a graph whose nodes with bodies `replace` adds.
Graph with_control_replaced(const Graph& graph, const std::function<Values(Graph&, const Node&, Values)>& replace) {
  GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (!has_bodies(*node->op)) {
      copy.copy(*node);
      continue;
    }
    const Values results = replace(copy.graph(), *node, copy.inputs_of(*node));
    for (std::size_t port = 0; port < results.size(); ++port) copy.bind(node->output(port), results[port]);
  }
  return copy.finish();
}

Values inline_if_decided(Graph& graph, const Node& node, Values inputs) {
  if (!node.is(ops::If) || !inputs.front().known()) {
    return outputs_of(add_fitted(graph, *node.op, std::move(inputs), node.attributes, node.layers));
  }
  const BodyUse use = bodies_of(node)[is_true(inputs.front().known()) ? 0 : 1];
  return inline_body(graph, *use.body, std::span(inputs).subspan(use.first_operand, use.operand_count()));
}

}  // namespace

bool contains_bodies(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node* node) { return has_bodies(*node->op); });
}

void for_all_nodes(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node* node : graph.nodes()) {
    visit(*node);
    for (const BodyUse& use : bodies_of(*node)) for_all_nodes(*use.body, visit);
  }
}

Attributes with_bodies_through(const Node& node, const Pass& pass) {
  Attributes attributes = node.attributes;
  for (const BodyUse& use : bodies_of(node)) attributes.set(use.attribute, share(pass(*use.body)));
  return attributes;
}

Graph apply_everywhere(const Graph& graph, const Pass& pass) {
  if (!contains_bodies(graph)) return pass(graph);
  const Pass inside = [&](const Graph& body) { return apply_everywhere(body, pass); };
  return pass(with_control_replaced(graph, [&](Graph& copy, const Node& node, Values inputs) {
    return outputs_of(add_fitted(copy, *node.op, std::move(inputs), with_bodies_through(node, inside), node.layers));
  }));
}

std::optional<Graph> inline_decided_branches(const Graph& graph) {
  std::optional<Graph> result;
  // Each round takes one level of nesting.
  while (std::ranges::any_of((result ? *result : graph).nodes(), is_decided)) {
    result = with_control_replaced(result ? *result : graph, inline_if_decided);
  }
  return result;
}

Graph specialize_bodies(const Graph& graph, const Pass& optimize) { return Specializer(graph, optimize).run(); }

}  // namespace tercet::passes
