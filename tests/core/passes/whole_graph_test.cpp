#include <random>

#include "tercet/plugin/axes.hpp"
#include "tests/support/net.hpp"

namespace tercet::test {
namespace {

using namespace ops;

/// Grows a graph of values that all have the shape [3,3,3,3], so that any step can follow any other, and a mix-up
/// of axes shows in the values.
class RandomNet {
 public:
  explicit RandomNet(unsigned seed) : random_(seed) {
    values_.push_back(net.random_input({3, 3, 3, 3}, seed % 2 == 0 ? Ints{} : Ints{0, 2}));
    for (int count = 0; count < 14; ++count) {
      values_.push_back(step(pick(4) == 0 ? any_value() : values_.back()));
      if (pick(10) == 0) net.output(values_.back());
    }
    net.output(values_.back());
  }

  Net net;

 private:
  std::int64_t pick(std::size_t count) { return static_cast<std::int64_t>(random_() % count); }
  Value any_value() { return values_[pick(values_.size())]; }

  Value operand() {
    Shape shape(pick(5), 1);
    if (!shape.empty() && pick(4) != 0) shape[pick(shape.size())] = 3;
    return net.weights(shape);
  }

  Value padded(Value x) {
    const Value pads = net.integers({0, 0, 1, 1});
    return net(Pad, {x, pads, pads}, {{"pad_mode", std::string("constant")}});
  }

  Value step(Value x) {
    static const std::vector<Ints> orders{{0, 2, 3, 1}, {0, 3, 1, 2}, {0, 1, 3, 2}, {2, 1, 0, 3}};
    const std::int64_t axis = pick(4);
    switch (pick(22)) {
      case 0:
      case 1:
      case 2:
      case 3: return net.transpose(x, orders[axis]);
      case 4:
      case 5: return net(Multiply, {operand(), x});
      case 6: return net(Add, {x, operand()});
      case 7: return net(Subtract, {x, operand()});
      case 8: return net(Divide, {x, operand()});
      case 9: return net(Add, {x, any_value()});
      case 10: return net.with(axis < 2 ? Maximum : Minimum, x, static_cast<double>(axis));
      case 11: return net(Multiply, {x, net(Sigmoid, {x})});
      case 12: return net.window(Convolution, {padded(x), net.weights({3, 3, 3, 3})});
      case 13: return net.window(Convolution, {x, net.weights({3, 3, 1, 1})});
      case 14: return net.window(axis < 2 ? MaxPool : AvgPool, {padded(x)}, 0, {{"kernel", Ints{3, 3}}});
      case 15:
        return net(MatMul, {x, net.weights({3, 3})}, {{"transpose_a", axis < 2}, {"transpose_b", axis % 2 == 0}});
      case 16: return net(Add, {x, net.mean(any_value(), {axis}, pick(2) == 0)});
      case 17: return net.builder().slice(net.builder().concat({x, any_value()}, axis), axis, 1, 4);
      case 18: return net.reshape_to(net.reshape(x, {0, -1, 3}), {net.sizes(any_value(), orders[axis])});
      case 19: return net(Add, {x, net(Broadcast, {net.mean(x, {axis}), net(ShapeOf, {any_value()})})});
      case 20: return net(Softmax, {net(Tanh, {x})}, {{"axis", axis}});
      default: return attention(x);
    }
  }

  Value attention(Value x) {
    const Value scores = net(Add, {net(MatMul, {net(Tanh, {x}), net(Tanh, {any_value()})}), operand()});
    return net(MatMul, {net(Softmax, {scores}, {{"axis", std::int64_t{3}}}), x});
  }

  std::mt19937 random_;
  std::vector<Value> values_;
};

/// Makes an output of each named tensor that is left, under that name.
std::map<std::string, Tensor> named_tensors(Graph& graph, const std::vector<Tensor>& inputs) {
  const std::size_t first = graph.outputs().size();
  for (const Node* node : graph.nodes()) {
    for (const std::string& name : graph.names(node->output())) graph.add_output({name}, node->output());
  }
  const std::vector<Tensor> outputs = outputs_of(graph, inputs);
  std::map<std::string, Tensor> tensors;
  for (std::size_t index = first; index < outputs.size(); ++index) {
    EXPECT_TRUE(tensors.emplace(graph.outputs()[index].names[0], outputs[index]).second);
  }
  return tensors;
}

TEST(Optimize, KeepsTheValuesAndNamesOfRandomGraphs) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    SCOPED_TRACE(seed);
    Net net = std::move(RandomNet(seed).net);
    for (const Node* node : net.graph.nodes()) net.graph.add_name(node->output(), std::to_string(node->index));
    Graph optimized = optimize(net.graph);
    ASSERT_TRUE(computes_the_same(optimized, net, 2e-4));
    const std::size_t attentions = count_of(optimized, ScaledDotProductAttention);
    ASSERT_LE(count_of(optimized, Transpose), count_of(net.graph, Transpose) + attentions);
    ASSERT_EQ(ops_of(optimize(net.graph)), ops_of(optimized));

    const std::map<std::string, Tensor> expected = named_tensors(net.graph, net.inputs);
    for (const auto& [name, got] : named_tensors(optimized, net.inputs)) {
      ASSERT_TRUE(close(got, expected.at(name), 2e-4)) << name;
    }
  }
}

TEST(Optimize, KeepsLayersAndTheNamesThatStillHold) {
  Net n;
  const auto layer = [&](const std::string& name, const Op& op, std::vector<Value> inputs) {
    const Value value = Builder(n.graph, {name})(op, std::move(inputs));
    n.graph.add_name(value, name + ":0");
    return value;
  };
  Value x = layer("dense", MatMul, {n.random_input({2, 3}), n.weights({3, 4})});
  x = layer("bias", Add, {x, n.weights({4})});
  x = layer("scale", Multiply, {x, n.weights({4})});
  x = layer("relu", Relu, {x});
  n.output(layer("dropout", Multiply, {x, n.scalar(1)}));

  const Graph graph = optimize(n.graph);
  EXPECT_EQ(first_of(graph, MatMul).layers, (Layers{"dense", "scale"}));
  EXPECT_EQ(first_of(graph, Add).layers, (Layers{"bias"}));
  EXPECT_EQ(first_of(graph, Relu).layers, (Layers{"relu", "dropout"}));
  EXPECT_EQ(graph.names(first_of(graph, MatMul).output()), Layers{});
  EXPECT_EQ(graph.names(first_of(graph, Add).output()), Layers{"scale:0"});
  EXPECT_EQ(graph.names(first_of(graph, Relu).output()), (Layers{"relu:0", "dropout:0"}));
}

TEST(Optimize, TakesVeryDeepGraphs) {
  constexpr std::size_t depth = 20'000;
  Net n;
  Value x = n.transpose(n.random_input({2, 3}), {1, 0});
  for (std::size_t step = 0; step < depth; ++step) x = n(Tanh, {x});
  x = n.transpose(x, {1, 0});
  for (std::size_t step = 0; step < depth; ++step) x = n.with(Multiply, x, -1);
  n.output(n(Abs, {x}));
  const Graph graph = optimize(n.graph);
  EXPECT_EQ(graph.nodes().size(), depth + 2);
  std::size_t layers = 0;
  for (const Node* node : graph.nodes()) layers += node->layers.size();
  EXPECT_EQ(layers, 2 * depth + 4);
}

TEST(Widen, ComputesInF32BetweenPortsOfTheirOwnTypes) {
  Net n;
  const Value x = n.input(tensor({1}, {300}).converted(f16));
  n.output(n.with(Divide, n(Multiply, {x, x}), 1000));
  n.output(n.builder().convert(n.builder().convert(n.input(tensor({1}, {257})), bf16), f32));
  const std::vector<Tensor> outputs = outputs_of(optimize(widen_to_f32(n.graph)), n.inputs);
  EXPECT_TRUE(close(outputs[0], tensor({1}, {90}).converted(f16), 0));
  EXPECT_TRUE(close(outputs[1], tensor({1}, {256}), 0));
}

TEST(Compress, TakesOnlyWeightsThatF16CanHold) {
  Net n;
  const Value x = n.random_input({8, 8});
  for (const double size : {1.0, 1e6, 1e-7})
    n.output(n(MatMul, {x, n.constant(random_tensor({8, 8}, 1, -size, size))}));
  n.output(n(Add, {n.with(Add, x, 1e-12), n.weights({8, 8})}));
  const Graph graph = compress_to_f16(n.graph);
  EXPECT_EQ(ops_of(graph), "Convert MatMul MatMul MatMul Add Add");
  EXPECT_EQ(first_of(graph, Convert).inputs[0].type(), f16);
  EXPECT_TRUE(computes_the_same(graph, n, 1e-3));
}

/// Whether a net that was made for one sample gives, for a batch of them, what it gives for each.
testing::AssertionResult takes_batches(const Net& n, Dim batch) {
  Shape shape = n.inputs[0].shape();
  PartialShape wanted = to_partial(shape);
  wanted[0] = batch;
  shape[0] = 3;
  const Tensor all = random_tensor(shape, 9);
  std::vector<Tensor> each;
  each.reserve(3);
  for (std::size_t sample = 0; sample < 3; ++sample) {
    each.push_back(outputs_of(n.graph, {all.region(sample * n.inputs[0].bytes().size(), f32, n.inputs[0].shape())})[0]);
  }
  const Tensor expected = Concat.evaluate(Concat.complete({{"axis", std::int64_t{0}}}), each)[0];
  return close(outputs_of(reshape_inputs(n.graph, {{"x0", wanted}}), {all})[0], expected);
}

TEST(ReshapeInputs, FollowsTheBatch) {
  for (Value (*build)(Net&, Value) : std::initializer_list<Value (*)(Net&, Value)>{
           [](Net& n, Value x) { return n(MatMul, {n.reshape(x, {1, -1}), n.weights({24, 2})}); },
           [](Net& n, Value x) { return n(Reshape, {x, n.integers({1, 24})}, {{"special_zero", false}}); },
           [](Net& n, Value x) { return n.reshape(n(Exp, {n.reshape(x, {-1, 3, 4})}), {1, 2, 12}); },
           [](Net& n, Value x) { return n(GatherND, {x, n.constant(tensor<std::int64_t>({1, 2, 2}, {0, 0, 0, 1}))}); },
           [](Net& n, Value x) {
             return n(Interpolate, {x, n.integers({1, 2, 6, 8}), n.integers(axis_range(0, 4))},
                      {{"mode", std::string("nearest")}, {"shape_calculation_mode", std::string("sizes")}});
           }}) {
    Net n;
    n.output(build(n, n.random_input({1, 2, 3, 4})));
    EXPECT_TRUE(takes_batches(n, 3)) << ops_of(n.graph);
    EXPECT_TRUE(takes_batches(n, Dim())) << ops_of(n.graph);
  }
}

TEST(ReshapeInputs, NamesTheLayerWithTheFixedSize) {
  struct Refusal {
    PartialShape shape;
    Value (*build)(const Builder&, Value);
  };
  for (const Refusal& refusal : std::initializer_list<Refusal>{
           {{8, 4, 6}, [](const Builder& b, Value x) { return b.reshape(x, {4, -1}); }},
           {{8, 4, 6}, [](const Builder& b, Value x) { return b.reshape(x, {4, 1, 6}); }},
           {{1, 8, 6}, [](const Builder& b, Value x) { return b.reshape(x, {1, 4, -1, 2}); }},
           {{1, Dim(), 6}, [](const Builder& b, Value x) { return b.reshape(x, {1, 4, -1, 2}); }},
           {{1, 6, 4}, [](const Builder& b, Value x) { return b.reshape(x, {1, 4, 3, 2}); }},
           {{1, 4, 12}, [](const Builder& b, Value x) { return b.reshape(x, {-1, 24}); }},
           {{8, 4, 6}, [](const Builder& b, Value x) { return b.slice(x, 0, 0, 1); }},
           {{8, 4, 6}, [](const Builder& b, Value x) { return b(GatherND, {x, b.integers({0, 2})}); }},
           {{8, 4, 6},
            [](const Builder& b, Value x) { return b.concat({b.constant(Tensor::zeros(f32, {1, 1, 6})), x}, 1); }}}) {
    Net n;
    n.output(n(Exp, {refusal.build({n.graph, {"fixed"}}, n.random_input({1, 4, 6}))}));
    EXPECT_TRUE(fails_with([&] { reshape_inputs(n.graph, {{"x0", refusal.shape}}); }, {"layer 'fixed'"}))
        << to_string(refusal.shape) << ops_of(n.graph);
  }
}

TEST(ReshapeInputs, TakesWhatTheLayersTake) {
  Net n;
  n.output(n.reshape(n.random_input({1, 4, 6}), {1, -1, 2}));
  n.output(n(Relu, {n.random_input({2})}));
  const Graph graph = reshape_inputs(n.graph, {{"x0", {2, 5, 6}}, {"x1", {3, Dim()}}});
  EXPECT_EQ(to_string(graph.outputs()[0].value.shape()), "[2,15,2]");
  EXPECT_EQ(to_string(graph.outputs()[1].value.shape()), "[3,?]");
  EXPECT_TRUE(fails_with([&] { reshape_inputs(n.graph, {{"image", {1}}}); }, {"'image'", "'x0', 'x1'"}));
}

}  // namespace
}  // namespace tercet::test
