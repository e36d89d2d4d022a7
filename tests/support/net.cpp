#include "tests/support/net.hpp"

#include <algorithm>

#include "tercet/error.hpp"

namespace tercet::test {
namespace {

bool same_ports(const std::vector<GraphPort>& a, const std::vector<GraphPort>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const GraphPort& one, const GraphPort& other) {
    return one.names == other.names && one.value.type() == other.value.type();
  });
}

}  // namespace

Value Net::input(const Tensor& data, const Ints& unknown) {
  PartialShape shape = to_partial(data.shape());
  for (const std::int64_t axis : unknown) shape[axis] = Dim();
  inputs.push_back(data);
  return graph.add_input({"x" + std::to_string(inputs.size() - 1)}, {data.type(), shape});
}

Value Net::random_input(const Shape& shape, const Ints& unknown) {
  return input(random_tensor(shape, ++seed_, -4, 4), unknown);
}

Value Net::weights(const Shape& shape) {
  const Tensor data = random_tensor(shape, ++seed_);
  for (float& element : data.data<float>()) element += element < 0 ? -0.5F : 0.5F;
  return constant(data);
}

Value Net::operator()(const Op& op, std::vector<Value> operands, const Attributes& attributes) {
  return builder()(op, std::move(operands), attributes);
}

Value Net::with(const Op& op, Value x, double number) {
  const Builder build = builder();
  return build(op, {x, build.scalar(x.type(), number)});
}

Value Net::reshape_to(Value x, std::vector<Value> lists, bool special_zero) {
  return (*this)(ops::Reshape, {x, builder().concat(std::move(lists), 0)}, {{"special_zero", special_zero}});
}

Value Net::mean(Value x, const Ints& axes, bool keep_dims) {
  return (*this)(ops::ReduceMean, {x, integers(axes)}, {{"keep_dims", keep_dims}});
}

Value Net::window(const Op& op, std::vector<Value> operands, std::int64_t pad, const Attributes& more) {
  Attributes attributes{{"strides", Ints{1, 1}}, {"pads_begin", Ints{pad, pad}}, {"pads_end", Ints{pad, pad}}};
  if (&op != &ops::AvgPool) attributes.set("dilations", Ints{1, 1});
  for (const Attribute& attribute : more) attributes.set(attribute.name, attribute.value);
  return (*this)(op, std::move(operands), attributes);
}

Value Net::convolution(Value x) {
  const std::int64_t channels = x.shape()[1].value();
  return window(ops::Convolution, {x, weights({channels, channels, 3, 3})}, 1);
}

Value Net::output(Value value) {
  graph.add_output({"y" + std::to_string(graph.outputs().size())}, value);
  return value;
}

std::string ops_of(const Graph& graph) {
  std::string list;
  for (const Node* node : graph.nodes()) {
    if (!node->inputs.empty()) list.append(list.empty() ? "" : " ").append(node->op->name);
  }
  return list;
}

std::size_t count_of(const Graph& graph, const Op& op) { return std::ranges::count(graph.nodes(), &op, &Node::op); }

const Node& first_of(const Graph& graph, const Op& op) {
  for (const Node* node : graph.nodes()) {
    if (node->is(op)) return *node;
  }
  throw Error("there is no " + std::string(op.name) + " among: " + ops_of(graph));
}

std::vector<Tensor> outputs_of(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> values(graph.value_count());
  for (std::size_t index = 0; index < inputs.size(); ++index) values[graph.inputs()[index].value.id()] = inputs[index];
  for (const Node* node : graph.nodes()) {
    if (node->is(ops::Constant)) values[node->first_value_id] = node->output().known();
    if (node->inputs.empty()) continue;
    std::vector<Tensor> operands;
    operands.reserve(node->inputs.size());
    for (const Value input : node->inputs) operands.push_back(values[input.id()]);
    std::ranges::copy(node->op->evaluate(node->attributes, operands), &values[node->first_value_id]);
  }
  std::vector<Tensor> outputs;
  for (const GraphPort& output : graph.outputs()) outputs.push_back(values[output.value.id()]);
  return outputs;
}

testing::AssertionResult computes_the_same(const Graph& graph, const Net& net, double tolerance) {
  if (!same_ports(graph.inputs(), net.graph.inputs()) || !same_ports(graph.outputs(), net.graph.outputs())) {
    return testing::AssertionFailure() << "the ports have changed";
  }
  const std::vector<Tensor> got = outputs_of(graph, net.inputs);
  const std::vector<Tensor> expected = outputs_of(net.graph, net.inputs);
  for (std::size_t index = 0; index < got.size(); ++index) {
    testing::AssertionResult result = close(got[index], expected[index], tolerance);
    if (!result) return result << "\nin output " << index << " of: " << ops_of(net.graph) << "\nas: " << ops_of(graph);
  }
  return testing::AssertionSuccess();
}

void check_cases(std::initializer_list<Case> cases) {
  for (const Case& each : cases) {
    SCOPED_TRACE(each.name);
    try {
      Net net;
      net.output(each.build(net));
      const Graph optimized = optimize(net.graph);
      EXPECT_EQ(ops_of(optimized), each.expected);
      EXPECT_TRUE(computes_the_same(optimized, net));
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

}  // namespace tercet::test
