#include "tests/support/net.hpp"

namespace tercet::test {
namespace {

using namespace ops;

Value image(Net& n, const Ints& unknown = {}) { return n.random_input({2, 3, 4, 5}, unknown); }

Value slice(Net& n, Value x, std::int64_t start, std::int64_t stop, std::int64_t step) {
  return n(Slice, {x, n.integers({start}), n.integers({stop}), n.integers({step}), n.integers({1})});
}

Value resize(Net& n, const std::string& coordinates) {
  return n(Interpolate, {image(n), n.integers({4, 5}), n.integers({2, 3})},
           {{"mode", std::string("linear_onnx")},
            {"shape_calculation_mode", std::string("sizes")},
            {"coordinate_transformation_mode", coordinates}});
}

Value special_values(Net& n) {
  using Limits = std::numeric_limits<float>;
  return n.input(tensor({7}, {-Limits::infinity(), -7, -0.5, 2, 9, Limits::infinity(), Limits::quiet_NaN()}));
}

TEST(Folding, EvaluatesConstantsAndMergesTwins) {
  check_cases({
      {"large constants", "Add",
       [](Net& n) { return n(Add, {n.random_input({2000}), n(Exp, {n(Abs, {n.weights({2000})})})}); }},
      {"f16 weights", "MatMul",
       [](Net& n) {
         return n(MatMul, {n.random_input({2, 40}),
                           n.builder().convert(n.constant(random_tensor({40, 40}, 1, -1, 1, f16)), f32)});
       }},
      {"known shape", "", [](Net& n) { return n.sizes(n(Exp, {image(n)}), {1, 2}); }},
      {"size from data", "", [](Net& n) { return n(NonZero, {n.weights({3, 2})}); }},
      {"huge result", "Broadcast ReduceMean",
       [](Net& n) { return n.mean(n(Broadcast, {n.scalar(2), n.integers({1025, 1024})}), {1}); }},
      {"dead nodes", "Abs",
       [](Net& n) {
         const Value x = image(n);
         n(Exp, {x});
         return n(Abs, {x});
       }},
      {"twins", "Power Subtract",
       [](Net& n) {
         const Value x = image(n);
         return n(Subtract, {n.with(Power, x, 4), n.with(Power, x, 4)});
       }},
      {"other attributes", "Clamp Clamp Subtract",
       [](Net& n) {
         const Value x = image(n);
         return n(Subtract, {n.clamp(x, 0, 1), n.clamp(x, 0, 2)});
       }},
  });
}

TEST(Folding, LeavesWeightsWhereTheyLie) {
  Net n;
  const Value weights = n.weights({50, 40});
  n.output(n(MatMul, {n.random_input({2, 40}), n.transpose(weights, {1, 0})}));
  n.output(n.reshape(weights, {-1}));
  const Graph graph = optimize(n.graph);
  EXPECT_EQ(ops_of(graph), "MatMul");
  EXPECT_EQ(first_of(graph, MatMul).inputs[1].known().bytes().data(), weights.known().bytes().data());
  EXPECT_EQ(graph.outputs()[1].value.known().bytes().data(), weights.known().bytes().data());
  EXPECT_TRUE(computes_the_same(graph, n));
}

TEST(Folding, NamesTheLayerThatFails) {
  Net n;
  const Builder build(n.graph, {"lookup"});
  n.output(build(Gather, {n.weights({2, 2000}), build.integers({5}), build.integer(0)}));
  EXPECT_TRUE(fails_with([&] { optimize(n.graph); }, {"lookup", "5"}));
}

TEST(ShapeArithmetic, Shrinks) {
  check_cases({
      {"own sizes", "Exp Reshape",
       [](Net& n) {
         const Value x = image(n, {0, 1});
         return n.reshape_to(n(Exp, {x}), {n.sizes(x, {0}), n.sizes(x, {1}), n.integers({-1})}, false);
       }},
      {"one moved size", "Reshape",
       [](Net& n) {
         const Value x = image(n, {1});
         return n.reshape_to(x, {n.integers({20, 2}), n.sizes(x, {1})});
       }},
      {"two moved sizes", "ShapeOf Gather Concat Reshape",
       [](Net& n) {
         const Value x = image(n, {0, 1});
         return n.reshape_to(x, {n.sizes(x, {1, 0}), n.integers({20})});
       }},
      {"another input's sizes", "ShapeOf Concat Reshape",
       [](Net& n) { return n.reshape_to(image(n, {0}), {n.sizes(n.random_input({4}, {0}), {0}), n.integers({-1})}); }},
      {"a size that broadcasts", "Add ShapeOf Gather Concat Reshape",
       [](Net& n) {
         const Value one = n.random_input({1, 1, 1, 1}, {0});
         return n.reshape_to(n(Add, {one, image(n, {0})}), {n.sizes(one, {0}), n.integers({-1})});
       }},
      {"the same size twice", "ShapeOf Gather Concat",
       [](Net& n) {
         const Value x = image(n, {0, 1});
         return n.builder().concat({n.sizes(x, {0}), n.sizes(n(Exp, {x}), {0})}, 0);
       }},
      {"no size is -1", "ShapeOf",
       [](Net& n) {
         const Value shape = n(ShapeOf, {image(n, {0})});
         return n(Select, {n.with(Equal, shape, -1), n.integers({1, 1, 1, 1}), shape});
       }},
      {"a literal zero", "Reshape",
       [](Net& n) {
         return n(Reshape, {n.reshape(n.random_input({2, 0}), {1, -1}), n.integers({0, 7})}, {{"special_zero", false}});
       }},
  });
}

TEST(NoOps, AreRemoved) {
  check_cases({
      {"neutral operands", "",
       [](Net& n) {
         return n.with(Power,
                       n.with(Divide, n.with(Subtract, n(Multiply, {n.scalar(1), n.with(Add, image(n), 0)}), 0), 1), 1);
       }},
      {"convert", "",
       [](Net& n) {
         return n(Convert, {n.builder().convert(n.builder().convert(image(n), f64), f32)}, {{"destination_type", f32}});
       }},
      {"views", "",
       [](Net& n) {
         return n.reshape(n.builder().squeeze(n.builder().unsqueeze(image(n, {0, 1}), {1}), {1}), {0, 0, 4, 5});
       }},
      {"transpose", "", [](Net& n) { return n.transpose(image(n), {0, 1, 2, 3}); }},
      {"slice", "", [](Net& n) { return slice(n, image(n, {1}), 0, INT64_MAX, 1); }},
      {"broadcast, tile", "",
       [](Net& n) { return n(Tile, {n(Broadcast, {image(n, {0}), n.integers({4, 1})}), n.integers({1, 1, 1, 1})}); }},
      {"pad", "",
       [](Net& n) {
         return n(Pad, {image(n), n.integers({0, 0, 0, 0}), n.integers({0, 0, 0, 0})},
                  {{"pad_mode", std::string("edge")}});
       }},
      {"resize", "", [](Net& n) { return resize(n, "half_pixel"); }},
      {"pools", "",
       [](Net& n) {
         return n.window(MaxPool, {n.window(AvgPool, {image(n)}, 0, {{"kernel", Ints{1, 1}}, {"exclude-pad", true}})},
                         0, {{"kernel", Ints{1, 1}}});
       }},
      {"concat", "",
       [](Net& n) { return n.builder().concat({n.builder().concat({image(n)}, 0), n.weights({2, 0, 4, 5})}, 1); }},
      {"reshape of reshape", "Reshape", [](Net& n) { return n.reshape(n.reshape(image(n), {6, 20}), {0, 2, 10}); }},
      {"gather of all", "Reshape",
       [](Net& n) {
         return n(GatherND, {n.random_input({1, 2}), n.constant(tensor<std::int64_t>({2, 1, 2}, {0, 0, 0, 1}))});
       }},
      {"broadcast operand", "Add",
       [](Net& n) {
         const Value x = image(n, {0});
         return n(Add, {x, n(Broadcast, {n.random_input({5}), n(ShapeOf, {x})})});
       }},
  });
}

TEST(NoOps, LookalikesStay) {
  check_cases({
      {"zeros that broadcast", "Add",
       [](Net& n) { return n(Add, {n.random_input({1}, {0}), n.constant(Tensor::zeros(f32, {4}))}); }},
      {"a one of higher rank", "Multiply",
       [](Net& n) { return n(Multiply, {n.random_input({3}), n.constant(tensor({1, 1}, {1}))}); }},
      {"times zero", "Multiply", [](Net& n) { return n.with(Multiply, special_values(n), 0); }},
      {"rounding", "Convert Convert",
       [](Net& n) { return n.builder().convert(n.builder().convert(image(n), f16), f32); }},
      {"reversal", "Slice", [](Net& n) { return slice(n, image(n), -1, INT64_MIN, -1); }},
      {"shift", "Pad",
       [](Net& n) {
         return n(Pad, {n.random_input({4}), n.integers({1}), n.integers({-1})},
                  {{"pad_mode", std::string("constant")}});
       }},
      {"shifted resize", "Interpolate", [](Net& n) { return resize(n, "tf_half_pixel_for_nn"); }},
      {"shuffle", "Gather", [](Net& n) { return n(Gather, {image(n), n.integers({1, 0}), n.builder().integer(0)}); }},
      {"needed broadcast", "Broadcast Add",
       [](Net& n) { return n(Add, {n.random_input({1}, {0}), n(Broadcast, {n.random_input({1}), n.integers({5})})}); }},
  });
}

TEST(Arithmetic, TakesItsSimplestForm) {
  check_cases({
      {"subtract, divide", "Multiply Add", [](Net& n) { return n.with(Subtract, n.with(Divide, image(n), 3), 2); }},
      {"integers", "Divide", [](Net& n) { return n.with(Divide, n.input(tensor<int>({2}, {7, -9})), 2); }},
      {"tiny divisor", "Divide", [](Net& n) { return n.with(Divide, n.input(tensor({2}, {0, 1e-30})), 1e-40); }},
      {"floored quotient", "Divide Floor",
       [](Net& n) { return n(Floor, {n.with(Divide, n.input(tensor({2}, {41, 82})), 41)}); }},
      {"powers", "Multiply Sqrt", [](Net& n) { return n.with(Power, n.with(Power, image(n), 2), 0.5); }},
      {"maximum", "ReLU", [](Net& n) { return n(Maximum, {n.scalar(0), special_values(n)}); }},
      {"minimum", "Clamp", [](Net& n) { return n.with(Minimum, special_values(n), 3); }},
      {"both", "Clamp", [](Net& n) { return n.with(Minimum, n.with(Maximum, special_values(n), -1), 6); }},
      {"relu after clamp", "Clamp", [](Net& n) { return n(Relu, {n.clamp(n(Relu, {special_values(n)}), -1, 6)}); }},
      {"ranges apart", "Clamp", [](Net& n) { return n.clamp(n.clamp(special_values(n), -3, -1), 2, 5); }},
      {"a bound of NaN", "Maximum", [](Net& n) { return n.with(Maximum, image(n), infinity * 0); }},
  });
}

Value last(Net& n, Value x) { return n.transpose(x, {0, 2, 3, 1}); }
Value first(Net& n, Value x) { return n.transpose(x, {0, 3, 1, 2}); }
/// A convolution as a channels-last source has it.
Value wrapped(Net& n, Value x) { return last(n, n.convolution(first(n, x))); }

TEST(Transposes, SinkAndCancel) {
  check_cases({
      {"elementwise", "Add Exp",
       [](Net& n) { return first(n, n(Exp, {n(Add, {last(n, image(n, {0, 2})), n.weights({3})})})); }},
      {"reduction", "ReduceMean", [](Net& n) { return n.mean(last(n, image(n)), {1, -2}, false); }},
      {"partial reduction", "ReduceMean Transpose", [](Net& n) { return n.mean(last(n, image(n)), {1}, false); }},
      {"concat", "Concat",
       [](Net& n) {
         return first(n, n.builder().concat({last(n, image(n)), n.weights({2, 4, 5, 2}), last(n, image(n))}, -1));
       }},
      {"slice, tile", "Slice Tile",
       [](Net& n) { return first(n, n(Tile, {slice(n, last(n, image(n)), 1, 3, 1), n.integers({1, 2, 1, 3})})); }},
      {"softmax", "SoftMax",
       [](Net& n) { return first(n, n(Softmax, {last(n, image(n))}, {{"axis", std::int64_t{-1}}})); }},
      {"matmul flags", "MatMul",
       [](Net& n) {
         return n(MatMul, {n.transpose(n.random_input({3, 4}), {1, 0}), n.transpose(n.random_input({5, 3}), {1, 0})});
       }},
      {"around a reshape", "Reshape",
       [](Net& n) { return n.transpose(n.reshape(n.transpose(image(n), {0, 1, 3, 2}), {6, 5, 4}), {0, 2, 1}); }},
      {"around a reshape of the matrices", "Transpose Reshape Transpose",
       [](Net& n) { return n.transpose(n.reshape(n.transpose(image(n), {0, 1, 3, 2}), {6, 4, 5}), {0, 2, 1}); }},
      {"squeeze", "Squeeze", [](Net& n) { return n.builder().squeeze(last(n, n.random_input({2, 3, 1, 1})), {1, 2}); }},
      {"squeeze with no axes", "Transpose Squeeze",
       [](Net& n) { return n(Squeeze, {last(n, n.random_input({1, 3, 4, 5})), n.integers({})}); }},
      {"one side only", "Transpose Add",
       [](Net& n) { return n(Add, {last(n, image(n)), n.random_input({2, 4, 5, 3})}); }},
      {"two readers", "Transpose Exp Abs",
       [](Net& n) {
         const Value x = last(n, image(n));
         n.output(n(Exp, {x}));
         return n(Abs, {x});
       }},
      {"channels-last network",
       "Transpose Convolution Add ReLU ReduceMean MatMul Sigmoid Reshape Multiply Convolution Add Transpose",
       [](Net& n) {
         const Value pads = n.integers({0, 1, 1, 0});
         Value x =
             n(Pad, {n(Multiply, {image(n), n.weights({5})}), pads, pads}, {{"pad_mode", std::string("constant")}});
         x = n(Relu, {n(Multiply, {n(Add, {wrapped(n, x), n.weights({5})}), n.weights({5})})});
         const Value gate = n(Sigmoid, {n(MatMul, {n.mean(x, {1, 2}, false), n.weights({5, 5})})});
         return n(Add, {x, wrapped(n, n(Multiply, {x, n.reshape(gate, {2, 1, 1, 5})}))});
       }},
  });
}

Value convolved(Net& n) { return last(n, n.convolution(image(n, {0}))); }

TEST(Transposes, LeaveChannelsLastNetworks) {
  check_cases({
      {"flatten", "Convolution Reshape Add MatMul",
       [](Net& n) {
         return n(MatMul, {n(Add, {n.reshape(convolved(n), {0, -1}), n.weights({60})}), n.weights({60, 2})});
       }},
      {"joined", "Convolution Reshape Concat MatMul",
       [](Net& n) {
         const Value flat = n.builder().concat({n.random_input({2, 3}), n.reshape(convolved(n), {0, -1})}, 1);
         return n(MatMul, {flat, n.weights({2, 63})}, {{"transpose_b", true}});
       }},
      {"rows of pixels", "Convolution Transpose Reshape MatMul",
       [](Net& n) { return n(MatMul, {n.reshape(convolved(n), {-1, 15}), n.weights({15, 2})}); }},
      {"unflatten", "MatMul Reshape Add Convolution",
       [](Net& n) {
         const Value pictures = n.reshape(n(MatMul, {n.random_input({2, 3}), n.weights({3, 60})}), {0, 4, 5, 3});
         return n.convolution(first(n, n(Add, {pictures, n.weights({3})})));
       }},
      {"norm and dense", "Convolution MVN Convolution Convolution",
       [](Net& n) {
         const Attributes how{{"eps", 1e-3}, {"normalize_variance", true}, {"eps_mode", std::string("inside_sqrt")}};
         return n.convolution(first(n, n(MatMul, {n(MVN, {convolved(n), n.integers({-1})}, how), n.weights({3, 3})})));
       }},
      {"regrouped pixels", "Convolution Reshape Convolution",
       [](Net& n) { return n.convolution(first(n, n.reshape(convolved(n), {0, 10, 2, 3}))); }},
      {"regrouped channels", "Convolution Transpose Reshape Transpose Convolution",
       [](Net& n) { return n.convolution(first(n, n.reshape(convolved(n), {0, 4, 3, 5}))); }},
      {"repeated rows", "Convolution Interpolate Convolution",
       [](Net& n) {
         const Value tiled = n(Tile, {n.builder().unsqueeze(convolved(n), {2}), n.integers({1, 1, 3, 1, 1})});
         return n.convolution(first(n, n.reshape(tiled, {0, 12, 5, 3})));
       }},
  });
}

Value batch_norm(Net& n, Value x, const Shape& shape) {
  return n(Add, {n(Multiply, {n.weights(shape), n(Divide, {n(Subtract, {x, n.weights(shape)}), n.weights(shape)})}),
                 n.weights(shape)});
}

/// A layer from 4 channels to 6, between a scale and a batch norm.
Value between_scales(Net& n, const Op& op, const Shape& weights) {
  const Value x = n(Multiply, {n.random_input({2, 4, 5, 6}, {0}), n.weights({4, 1, 1})});
  return batch_norm(n, n(Add, {n.window(op, {x, n.weights(weights)}, 1), n.weights({6, 1, 1})}), {6, 1, 1});
}

Value product_between_scales(Net& n, bool transposed) {
  const Value x = n(Multiply, {n.random_input({2, 4, 4}), n.weights(transposed ? Shape{4, 1} : Shape{4})});
  return batch_norm(n, n(MatMul, {x, n.weights({4, 4})}, {{"transpose_a", transposed}, {"transpose_b", transposed}}),
                    {4});
}

TEST(Scales, FoldIntoWeights) {
  check_cases({
      {"chain", "Multiply Add", [](Net& n) { return batch_norm(n, batch_norm(n, image(n), {3, 1, 1}), {}); }},
      {"convolution", "Convolution Add", [](Net& n) { return between_scales(n, Convolution, {6, 4, 3, 3}); }},
      {"grouped", "GroupConvolution Add", [](Net& n) { return between_scales(n, GroupConvolution, {2, 3, 2, 3, 3}); }},
      {"transposed", "ConvolutionBackpropData Add",
       [](Net& n) { return between_scales(n, ConvolutionBackpropData, {4, 6, 3, 3}); }},
      {"both", "GroupConvolutionBackpropData Add",
       [](Net& n) { return between_scales(n, GroupConvolutionBackpropData, {2, 2, 3, 3, 3}); }},
      {"matmul", "MatMul Add", [](Net& n) { return product_between_scales(n, false); }},
      {"matmul with flags", "MatMul Add", [](Net& n) { return product_between_scales(n, true); }},
      {"bias that broadcasts", "Convolution Add",
       [](Net& n) {
         return n.with(Multiply, n(Add, {n.convolution(n.random_input({1, 3, 1, 1})), n.weights({2, 3, 4, 5})}), 3);
       }},
  });
  Net n;
  n.output(between_scales(n, Convolution, {6, 4, 3, 3}));
  EXPECT_EQ(first_of(optimize(n.graph), Add).inputs[1].known().shape(), (Shape{1, 6, 1, 1}));
}

TEST(Scales, StayWhereFoldingWouldChangeValues) {
  check_cases({
      {"per column", "Convolution Multiply",
       [](Net& n) { return n(Multiply, {n.convolution(n.random_input({1, 3, 3, 3})), n.weights({3})}); }},
      {"per row", "MatMul Multiply",
       [](Net& n) { return n(Multiply, {n(MatMul, {n.random_input({4, 4}), n.weights({4, 4})}), n.weights({4, 1})}); }},
      {"more channels", "Convolution Multiply",
       [](Net& n) { return n(Multiply, {n.convolution(n.random_input({1, 1, 3, 3})), n.weights({4, 1, 1})}); }},
      {"spread input", "Multiply Convolution",
       [](Net& n) { return n.convolution(n(Multiply, {n.random_input({1, 1, 3, 3}, {1}), n.weights({4, 1, 1})})); }},
      {"shift before padding", "Add Convolution", [](Net& n) { return n.convolution(n.with(Add, image(n), 2)); }},
      {"infinity", "Convolution Multiply", [](Net& n) { return n.with(Multiply, n.convolution(image(n)), infinity); }},
      {"overflow", "Multiply Multiply",
       [](Net& n) { return n.with(Multiply, n.with(Multiply, n.input(tensor({2}, {0, 1e-30})), 1e30), 1e30); }},
      {"rounding trick", "Add Add", [](Net& n) { return n.with(Subtract, n.with(Add, image(n), 12582912), 12582912); }},
      {"output in the middle", "Convolution Multiply",
       [](Net& n) { return n.with(Multiply, n.output(n.convolution(image(n))), 3); }},
      {"second reader", "Convolution Multiply Subtract",
       [](Net& n) {
         const Value x = n.convolution(image(n));
         return n(Subtract, {n.with(Multiply, x, 3), x});
       }},
      {"shared weights", "MatMul Multiply MatMul",
       [](Net& n) {
         const Value w = n.weights({40, 40});
         return n(MatMul, {n.with(Multiply, n(MatMul, {n.random_input({2, 40}), w}), 3), w});
       }},
  });
}

Value padded(Net& n, Value x, double fill = 0, const Ints& begin = {0, 0, 1, 0}) {
  return n(Pad, {x, n.integers(begin), n.integers({0, 0, 0, 1}), n.scalar(fill)},
           {{"pad_mode", std::string("constant")}});
}

Value maximum(Net& n, Value x) { return n.window(MaxPool, {x}, 0, {{"kernel", Ints{2, 2}}}); }

Value average(Net& n, std::int64_t pad, const std::string& rounding) {
  return n.window(
      AvgPool, {padded(n, image(n))}, pad,
      {{"kernel", Ints{3, 3}}, {"strides", Ints{2, 2}}, {"exclude-pad", true}, {"rounding_type", rounding}});
}

TEST(Reshapes, AGroupNormKeepsItsChannelsApartFromItsPixels) {
  for (const Ints& unknown : {Ints{}, Ints{0, 2, 3}}) {
    Net n;
    const Value x = n.random_input({2, 6, 4, 5}, unknown);
    const Value norm = n(MVN, {n.reshape(x, {0, 2, -1}), n.integers({2})},
                         {{"eps", 1e-5}, {"normalize_variance", true}, {"eps_mode", "inside_sqrt"}});
    n.output(n.reshape_to(norm, {n.sizes(x, {0, 1, 2, 3})}));
    const Graph optimized = optimize(n.graph);
    EXPECT_EQ(first_of(optimized, MVN).output().rank(), 4);
    EXPECT_TRUE(computes_the_same(optimized, n));
  }
}

TEST(Pads, MergeOnlyWhereExact) {
  check_cases({
      {"convolution", "Convolution", [](Net& n) { return n.convolution(padded(n, image(n))); }},
      {"not zero", "Pad Convolution", [](Net& n) { return n.convolution(padded(n, image(n), 1)); }},
      {"channels", "Pad Convolution", [](Net& n) { return n.convolution(padded(n, image(n), 0, {0, 1, 0, 0})); }},
      {"crop", "Pad Convolution", [](Net& n) { return n.convolution(padded(n, image(n), 0, {0, 0, -1, 0})); }},
      {"automatic pads", "Pad Convolution",
       [](Net& n) {
         return n.window(Convolution, {padded(n, image(n)), n.weights({2, 3, 3, 3})}, 0,
                         {{"auto_pad", std::string("same_upper")}});
       }},
      {"average", "AvgPool", [](Net& n) { return average(n, 0, "floor"); }},
      {"average without its own pads", "Pad AvgPool", [](Net& n) { return average(n, 1, "floor"); }},
      {"average that rounds up", "Pad AvgPool", [](Net& n) { return average(n, 0, "ceil"); }},
      {"maximum of negatives", "Pad MaxPool", [](Net& n) { return maximum(n, padded(n, image(n))); }},
      {"maximum after relu", "ReLU MaxPool", [](Net& n) { return maximum(n, padded(n, n(Relu, {image(n)}))); }},
      {"maximum with -inf", "MaxPool", [](Net& n) { return maximum(n, padded(n, image(n), -infinity)); }},
      {"indices", "Pad MaxPool",
       [](Net& n) { return n.output(maximum(n, padded(n, image(n), -infinity))).node->output(1); }},
  });
}

}  // namespace
}  // namespace tercet::test
