#include "core/graph/bodies.hpp"

#include <algorithm>

#include "tercet/plugin/fail.hpp"
#include "tercet/plugin/ops.hpp"

namespace tercet {
namespace {

using Shapes = std::vector<PartialShape>;

Shapes shapes_of(std::span<const Value> values) {
  Shapes shapes(values.size());
  std::ranges::transform(values, shapes.begin(), &Value::shape);
  return shapes;
}

void hide_sizes(std::span<PartialShape> shapes) {
  for (PartialShape& shape : shapes) shape = PartialShape(shape.size());
}

/// `body` itself if it has these inputs already.
Body with_input_shapes(const Body& body, const Shapes& shapes) {
  const auto has_shape = [](const GraphPort& input, const PartialShape& shape) {
    return same_shape(input.value.shape(), shape);
  };
  if (std::ranges::equal(body->inputs(), shapes, has_shape)) return body;
  Graph copy;
  std::vector<Value> inputs;
  for (const GraphPort& input : body->inputs()) {
    inputs.push_back(copy.add_input(input.names, {input.value.type(), shapes[inputs.size()]}));
  }
  for (const Value output : inline_body(copy, *body, inputs)) {
    copy.add_output(body->outputs()[copy.outputs().size()].names, output);
  }
  return std::make_shared<const Graph>(std::move(copy));
}

Body fit_branch(const Body& body, Shapes shapes, bool is_certain) {
  try {
    return with_input_shapes(body, shapes);
  } catch (const Error&) {
    if (is_certain) throw;
  }
  hide_sizes(shapes);
  return with_input_shapes(body, shapes);
}

/// Gives up sizes of the carried values until the body can take its own results. `shapes` are the body's inputs'.
Body settle_carried(const Body& body, Shapes shapes, std::size_t carried) {
  for (;;) {
    Body fitted = with_input_shapes(body, shapes);
    bool is_settled = true;
    for (std::size_t place = 1; place <= carried; ++place) {
      const PartialShape& next = fitted->outputs()[place].value.shape();
      // The rule reports a change of rank.
      if (next.size() != shapes[place].size()) return fitted;
      PartialShape common = common_shape(shapes[place], next);
      is_settled = is_settled && same_shape(common, shapes[place]);
      shapes[place] = std::move(common);
    }
    if (is_settled) return fitted;
  }
}

Body fit_loop_body(const Body& body, Shapes shapes, std::size_t carried) {
  shapes.insert(shapes.begin(), PartialShape{});
  if (carried >= std::min(shapes.size(), body->outputs().size())) return body;
  try {
    return settle_carried(body, shapes, carried);
  } catch (const Error&) {
    // A loop that never starts need not take its first values.
    hide_sizes(std::span(shapes).subspan(1, carried));
    return settle_carried(body, shapes, carried);
  }
}

}  // namespace

std::vector<BodyUse> bodies_of(const Op& op, const Attributes& attributes) {
  if (&op == &ops::Loop) return {{"body", attributes.body("body"), 2, 1}};
  if (&op != &ops::If) return {};
  const Body& then_body = attributes.body("then_body");
  return {{"then_body", then_body, 1, 0},
          {"else_body", attributes.body("else_body"), 1 + then_body->inputs().size(), 0}};
}

PartialShape common_shape(const PartialShape& a, const PartialShape& b) {
  PartialShape shape(a.size());
  std::ranges::transform(a, b, shape.begin(), [](Dim x, Dim y) { return x == y ? x : Dim(); });
  return shape;
}

bool same_shape(const PartialShape& a, const PartialShape& b) {
  return std::ranges::equal(a, b, [](Dim x, Dim y) { return x.value_or(-1) == y.value_or(-1); });
}

bool is_true(const Tensor& condition) {
  if (condition.size() != 1) fail("the condition must have one element, not shape {}", to_string(condition.shape()));
  return condition.bytes().front() != std::byte{0};
}

const Node& add_fitted(Graph& graph, const Op& op, std::vector<Value> inputs, Attributes attributes, Layers layers) {
  try {
    for (const BodyUse& use : bodies_of(op, attributes)) {
      if (use.first_operand + use.operand_count() > inputs.size()) fail("its body has more inputs than it has");
      Shapes shapes = shapes_of(std::span(inputs).subspan(use.first_operand, use.operand_count()));
      if (&op == &ops::Loop) {
        attributes.set(use.attribute, fit_loop_body(use.body, std::move(shapes), attributes.integer("carried")));
      } else {
        const Tensor& condition = inputs.front().known();
        const bool is_certain = condition && is_true(condition) == (use.attribute == "then_body");
        attributes.set(use.attribute, fit_branch(use.body, std::move(shapes), is_certain));
      }
    }
  } catch (...) {
    rethrow_with_context(describe_layer(layers.at(0), op.name));
  }
  return graph.add(op, std::move(inputs), attributes, std::move(layers));
}

std::vector<Value> inline_body(Graph& graph, const Graph& body, std::span<const Value> inputs) {
  std::vector<Value> images(body.value_count());
  const auto image_of = [&](Value value) { return images[value.id()]; };
  for (std::size_t place = 0; place < inputs.size(); ++place) images[body.inputs()[place].value.id()] = inputs[place];
  for (const Node* node : body.nodes()) {
    if (node->is(ops::Parameter)) continue;
    std::vector<Value> operands(node->inputs.size());
    std::ranges::transform(node->inputs, operands.begin(), image_of);
    const bool needs_fit =
        has_bodies(*node->op) && !std::ranges::equal(operands, node->inputs, same_shape, &Value::shape, &Value::shape);
    const Node& copy = needs_fit ? add_fitted(graph, *node->op, std::move(operands), node->attributes, node->layers)
                                 : graph.add_copy(*node, std::move(operands));
    for (std::size_t port = 0; port < node->outputs.size(); ++port) images[node->output(port).id()] = copy.output(port);
  }
  std::vector<Value> outputs(body.outputs().size());
  std::ranges::transform(body.outputs(), outputs.begin(), image_of, &GraphPort::value);
  return outputs;
}

}  // namespace tercet
