// Random quantised layers on the CPU, against the float ops that they are made of. Every scale is a power of two, so
// both are exact, ties included, and must give the same bits.
#include <hwy/targets.h>

#include <cmath>
#include <map>

#include "core/passes/graph_copy.hpp"
#include "tercet/core.hpp"
#include "tercet/plugin/device.hpp"
#include "tercet/plugin/quantization.hpp"
#include "tests/conformance/conformance.hpp"

namespace tercet::test {
namespace {

class QuantizedDraw : public Draw {
 public:
  explicit QuantizedDraw(unsigned seed) : Draw(seed), type_(pick({u8, u8, i8})) {}

  Quantization steps(int exponent) {
    const auto lowest = static_cast<std::int64_t>(CodeRange(type_).lowest);
    return Quantization::of(builder(), type_, {std::ldexp(1, exponent)}, {lowest + pick({0, 77, 128, 131})}, 0);
  }
  Value rounded(Value x, int exponent = -5) {
    const Quantization quantization = steps(exponent);
    return dequantize(builder(), quantize(builder(), x, quantization), quantization);
  }
  /// Floats that are quantised, or codes that are given.
  Value activations(const Shape& shape) {
    if (chance(3))
      return dequantize(builder(), operand(shape, CodeRange(type_).lowest, CodeRange(type_).highest, type_), steps(-5));
    return rounded(operand(shape, -4, 4));
  }

  /// They span all codes: two such products overflow 16 bits.
  Value quantized_weights(const Shape& shape, std::int64_t axis) {
    const ElementType type = pick({i8, i8, u8});
    const CodeRange range(type);
    const std::size_t count = chance() ? shape[axis] : 1;
    const int exponent = -7 - std::ilogb(element_count(shape) / shape[axis]) / 2;
    Reals scales(count);
    for (double& scale : scales) scale = std::ldexp(1, exponent - static_cast<int>(between(0, 1)));
    const auto middle = static_cast<std::int64_t>(range.lowest) + 128;
    const Ints zeros = chance(3) ? list(count, middle - 9, middle + 9) : Ints{middle};
    return dequantize(builder(), constant(data(shape, range.lowest, range.highest, type)),
                      Quantization::of(builder(), type, scales, zeros, axis));
  }

  Value biased(Value x, std::int64_t axis) {
    Shape shape(x.rank(), 1);
    shape[axis] = x.shape()[axis].value();
    const Quantization quantization = Quantization::of(builder(), i32, {0x1p-9}, {}, 0);
    return (*this)(ops::Add, {x, dequantize(builder(), constant(data(shape, -500, 500, i32)), quantization)});
  }

  Value convolved(Value x, std::int64_t groups, std::int64_t outputs_each, const Ints& kernel,
                  const Attributes& window) {
    Shape shape{groups * outputs_each, x.shape()[1].value() / groups};
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    Value weights = quantized_weights(shape, 0);
    shape[0] = outputs_each;
    shape.insert(shape.begin(), groups);
    if (groups > 1) weights = reshape(weights, shape);
    return biased((*this)(groups > 1 ? ops::GroupConvolution : ops::Convolution, {x, weights}, window), 1);
  }

  Value square(Value x, std::int64_t groups, std::int64_t outputs_each, std::int64_t size, std::int64_t stride = 1) {
    const Ints pads(2, size / 2);
    return rounded(convolved(x, groups, outputs_each, {size, size},
                             {{"strides", Ints(2, stride)}, {"pads_begin", pads}, {"pads_end", pads}}));
  }

  Value any_window(std::size_t axes, std::int64_t groups, std::int64_t inputs_each, std::int64_t outputs_each) {
    const Ints kernel = list(axes, 1, groups > 1 && axes == 2 ? 5 : 3);
    const Ints dilations = list(axes, 1, 2);
    Shape shape{between(1, 2), groups * inputs_each};
    for (std::size_t axis = 0; axis < axes; ++axis) {
      shape.push_back((kernel[axis] - 1) * dilations[axis] + 1 + between(0, axes == 3 ? 2 : axis * 10 + 5));
    }
    const Attributes window{{"strides", list(axes, 1, 3)},
                            {"dilations", dilations},
                            {"pads_begin", list(axes, 0, 2)},
                            {"pads_end", list(axes, 0, 2)}};
    return convolved(activations(shape), groups, outputs_each, kernel, window);
  }

  /// Some of what a layer takes in: codes, a residual, a clamp, and codes again.
  Value finished(Value x) {
    if (chance()) x = rounded(x, -4);
    if (chance()) {
      Shape shape = shape_of(x);
      if (chance(4)) shape[0] = 1;
      x = (*this)(ops::Add, {activations(shape), x});
    }
    if (chance()) x = chance() ? clamp(x, -0.3, 2.1) : (*this)(ops::Relu, {x});
    return chance(4) ? x : chance() ? rounded(x) : quantize(builder(), x, steps(-5));
  }

 private:
  ElementType type_;
};

Graph with_unknown_batch(const Graph& graph) {
  passes::GraphCopy copy(graph);
  for (const Node* node : graph.nodes()) {
    if (!node->is(ops::Parameter)) {
      copy.copy(*node);
      continue;
    }
    PartialShape shape = node->output().shape();
    if (!shape.empty()) shape[0] = Dim();
    copy.bind(node->output(), copy.add_input(*node, shape));
  }
  return copy.finish();
}

/// With two targets a kernel may use VNNI, and with one it may not.
constexpr std::int64_t target_sets[] = {0, HWY_AVX3, HWY_AVX2 | HWY_SSE2, HWY_AVX2, HWY_SSE2};

/// Gives how often each kernel ran in one inference of the last net.
std::map<std::string, int> check_nets(unsigned rounds, const std::string& kernel, Value (*build)(QuantizedDraw&)) {
  static Core core;
  std::map<std::string, int> kernels;
  for (unsigned seed = 0; seed < rounds && !testing::Test::HasFailure(); ++seed) {
    QuantizedDraw net(seed);
    net.output(build(net));
    const Tensor expected = outputs_of(net.graph, net.inputs).front();
    const Model model(seed % 3 == 0 ? with_unknown_batch(net.graph) : std::move(net.graph), "test");
    for (const std::int64_t targets : target_sets) {
      hwy::SetSupportedTargetsForTest(0);
      if ((hwy::SupportedTargets() & targets) != targets) continue;
      hwy::SetSupportedTargetsForTest(targets);
      SCOPED_TRACE(testing::Message() << "seed " << seed << ", targets " << targets);
      InferRequest request =
          core.compile_model(model, "CPU", {.threads = static_cast<int>(seed % 2)}).create_infer_request();
      for (std::size_t input = 0; input < net.inputs.size(); ++input) request.set_input(input, net.inputs[input]);
      request.infer();
      EXPECT_EQ(to_reals(request.output(0)), to_reals(expected));
      kernels.clear();
      for (const LayerCounter& counter : request.counters()) ++kernels[counter.kernel];
      EXPECT_TRUE(kernels.contains(kernel));
      EXPECT_FALSE(kernels.contains(std::string(reference_kernel_name)));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
  return kernels;
}

TEST(Integers, Convolutions) {
  check_nets(90, "int8_convolution", [](QuantizedDraw& net) {
    const auto groups = net.pick<std::int64_t>({1, 1, 2, 3});
    const std::int64_t outputs = groups > 1 ? net.between(16, 20) : net.width();
    return net.finished(net.any_window(net.pick({1, 2, 2, 2, 3}), groups, net.pick({1, 3, 8, 17}), outputs));
  });
}

TEST(Integers, DepthwiseConvolutions) {
  check_nets(90, "int8_depthwise", [](QuantizedDraw& net) {
    return net.finished(net.any_window(2, net.chance(8) ? 300 : net.width() + 1, 1, 1));
  });
}

TEST(Integers, MatrixProducts) {
  check_nets(90, "int8_gemm", [](QuantizedDraw& net) {
    Shape shape = net.list(net.between(0, 1), 1, 3);
    shape.insert(shape.end(), {net.pick({1, 7, 50, 300}), net.width()});
    const bool transposed = net.chance();
    const std::int64_t columns = net.width();
    const Value weights = net.quantized_weights(
        transposed ? Shape{columns, shape.back()} : Shape{shape.back(), columns}, transposed ? 0 : 1);
    const Value product = net(ops::MatMul, {net.activations(shape), weights}, {{"transpose_b", transposed}});
    return net.finished(net.biased(product, product.rank() - 1));
  });
}

TEST(Integers, MaxPools) {
  check_nets(30, "int8_max_pool", [](QuantizedDraw& net) {
    const Value x = net.activations({net.between(1, 2), net.width(), net.between(5, 9), net.between(5, 9)});
    const Attributes window{
        {"kernel", net.list(2, 2, 3)}, {"strides", net.list(2, 1, 3)}, {"dilations", net.list(2, 1, 2)}};
    return net.finished(net.window(ops::MaxPool, {x}, net.between(0, 1), window));
  });
}

TEST(Integers, ActivationsStayCodesThroughANetwork) {
  const auto kernels = check_nets(6, "int8_max_pool", [](QuantizedDraw& net) {
    Value x = net.rounded(net.input(net.data({net.between(1, 2), 3, net.between(20, 50), net.between(40, 80)}, -4, 4)));
    x = net.square(x, 1, 16, 3);
    x = net.window(ops::MaxPool, {x}, 1, {{"kernel", Ints{3, 3}}, {"strides", Ints{2, 2}}});
    const Value block = net.square(net.square(net.square(x, 1, 72, 1), 72, 1, 3), 1, 16, 1);
    x = net.rounded(net(ops::Add, {x, block}));
    x = net.rounded(net(ops::Concat, {net.square(x, 1, 8, 1), net.square(x, 1, 20, 3)}, {{"axis", 1}}), -4);
    x = net.square(x, 1, 5, 3, 2);
    return net.square(net(ops::Concat, {x, x}, {{"axis", 1}}), 1, 4, 1);
  });
  const std::map<std::string, int> expected{
      {"quantize", 1},      {"pad", 4},  {"concat", 1},     {"int8_convolution", 7}, {"int8_depthwise", 1},
      {"int8_max_pool", 1}, {"view", 1}, {"dequantize", 1}, {"reorder", 1}};
  EXPECT_EQ(kernels, expected);
}

}  // namespace
}  // namespace tercet::test
