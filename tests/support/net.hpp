#pragma once

#include <limits>

#include "core/passes/passes.hpp"
#include "tercet/plugin/builder.hpp"
#include "tercet/plugin/ops.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::test {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// A graph under construction, with inputs to run it on. Layers are named n0, n1, ... in order.
class Net {
 public:
  /// The sizes of the axes in `unknown` are hidden from the graph.
  Value input(const Tensor& data, const Ints& unknown = {});
  Value random_input(const Shape& shape, const Ints& unknown = {});
  /// Random, from 0.5 to 1.5 in magnitude.
  Value weights(const Shape& shape);
  Value constant(const Tensor& data) { return builder().constant(data); }
  Value scalar(double number) { return builder().scalar(f32, number); }
  Value integers(const Ints& values) { return builder().integers(values); }

  /// For the next layer.
  Builder builder() { return {graph, {"n" + std::to_string(layer_count_++)}}; }
  Value operator()(const Op& op, std::vector<Value> operands, const Attributes& attributes = {});
  /// With a scalar as the second input.
  Value with(const Op& op, Value x, double number);
  Value transpose(Value x, const Ints& order) { return builder().transpose(x, order); }
  Value reshape(Value x, const Ints& target) { return builder().reshape(x, target); }
  Value sizes(Value x, const Ints& axes) { return builder().sizes(x, axes); }
  /// To a target that is joined from these lists.
  Value reshape_to(Value x, std::vector<Value> lists, bool special_zero = true);
  Value mean(Value x, const Ints& axes, bool keep_dims = true);
  Value clamp(Value x, double low, double high) { return (*this)(ops::Clamp, {x}, {{"min", low}, {"max", high}}); }
  /// A window of stride 1 over two axes, with `pad` on each side. `more` may replace those attributes.
  Value window(const Op& op, std::vector<Value> operands, std::int64_t pad = 0, const Attributes& more = {});
  /// 3 x 3, keeping the shape.
  Value convolution(Value x);

  Value output(Value value);

  Graph graph;
  std::vector<Tensor> inputs;

 private:
  int layer_count_ = 0;
  unsigned seed_ = 0;
};

/// The ops in order, apart from inputs and constants: "Convolution Add".
std::string ops_of(const Graph& graph);
std::size_t count_of(const Graph& graph, const Op& op);
/// The first node of this op. Throws if there is none.
const Node& first_of(const Graph& graph, const Op& op);

/// On the reference kernels, with no pass before.
std::vector<Tensor> outputs_of(const Graph& graph, const std::vector<Tensor>& inputs);
/// Whether the graph has the net's ports, and gives its outputs.
testing::AssertionResult computes_the_same(const Graph& graph, const Net& net, double tolerance = 1e-5);

struct Case {
  std::string_view name;
  /// `ops_of` the optimised graph.
  std::string_view expected;
  /// Gives the last output.
  Value (*build)(Net&);
};
/// Checks the ops and the values of each case after `optimize`.
void check_cases(std::initializer_list<Case> cases);

}  // namespace tercet::test
