#include "tests/support/net.hpp"

namespace tercet::test {
namespace {

using namespace ops;

Value rows(Net& n) { return n.random_input({2, 3, 8}, {1}); }

Value one_plus_erf(Net& n, Value x, double root = 1.4142135) {
  return n.with(Add, n(Erf, {n.with(Divide, x, root)}), 1);
}

Value gelu_around(Net& n, Value x, Value argument) {
  return n(Multiply, {n.with(Multiply, x, 0.5), n(Add, {n.scalar(1), n(Tanh, {argument})})});
}

Value relu6_of_shifted(Net& n, Value x) { return n.with(Minimum, n(Relu, {n.with(Add, x, 3)}), 6); }

TEST(Activations, LeakyOnesAreRecognised) {
  check_cases({
      {"two relus", "PReLU",
       [](Net& n) {
         const Value x = rows(n);
         return n(Add, {n(Relu, {x}), n(Multiply, {n.weights({8}), n(Relu, {n(Negative, {x})})})});
       }},
      {"absolute value", "PReLU",
       [](Net& n) {
         const Value x = rows(n);
         return n(Subtract,
                  {n(Relu, {x}), n.with(Multiply, n(Multiply, {n(Subtract, {x, n(Abs, {x})}), n.weights({8})}), 0.5)});
       }},
      {"minimum", "PReLU",
       [](Net& n) {
         const Value x = rows(n);
         return n(Add, {n(Relu, {x}), n(Multiply, {n.with(Minimum, x, 0), n.weights({8})})});
       }},
      {"choice", "PReLU",
       [](Net& n) {
         const Value x = rows(n);
         return n(Select, {n.with(Greater, x, 0), x, n(Multiply, {x, n.weights({8})})});
       }},
      {"maximum", "PReLU",
       [](Net& n) {
         const Value x = rows(n);
         return n(Maximum, {n.with(Multiply, x, 0.1), x});
       }},
      {"steep maximum", "Multiply Maximum",
       [](Net& n) {
         const Value x = rows(n);
         return n(Maximum, {n.with(Multiply, x, 2), x});
       }},
  });
}

TEST(Activations, AreRecognised) {
  check_cases({
      {"half last", "Gelu",
       [](Net& n) {
         const Value x = rows(n);
         return n.with(Multiply, n(Multiply, {x, one_plus_erf(n, x)}), 0.5);
       }},
      {"half on x", "Gelu",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {one_plus_erf(n, x), n.with(Divide, x, 2)});
       }},
      {"half on the gate", "Gelu",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {x, n.with(Multiply, one_plus_erf(n, x, 1.41421), 0.5)});
       }},
      {"after a scale", "Multiply Add Gelu",
       [](Net& n) {
         const Value x = n.with(Add, n.with(Multiply, rows(n), 2), 1);
         return n(Multiply, {n.with(Multiply, x, 0.5), one_plus_erf(n, x)});
       }},
      {"tanh with a power", "Gelu",
       [](Net& n) {
         const Value x = rows(n);
         return gelu_around(
             n, x, n.with(Multiply, n(Add, {x, n.with(Multiply, n.with(Power, x, 3), 0.044715)}), 0.7978845608));
       }},
      {"tanh, factored", "Gelu",
       [](Net& n) {
         const Value x = rows(n);
         const Value square = n(Multiply, {n.with(Multiply, x, 0.044715), x});
         return gelu_around(n, x, n(Multiply, {n.with(Multiply, x, 0.7978845608), n.with(Add, square, 1)}));
       }},
      {"silu", "Swish",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {n(Sigmoid, {x}), x});
       }},
      {"mish", "Mish",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {x, n(Tanh, {n(SoftPlus, {x})})});
       }},
      {"mish with a logarithm", "Mish",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {n(Tanh, {n(Log, {n.with(Add, n(Exp, {x}), 1)})}), x});
       }},
      {"hard sigmoid", "HSigmoid", [](Net& n) { return n.with(Divide, relu6_of_shifted(n, rows(n)), 6); }},
      {"hard sigmoid, as a line", "HSigmoid",
       [](Net& n) { return n.clamp(n.with(Add, n.with(Multiply, rows(n), 0.166667), 0.5), 0, 1); }},
      {"hard swish", "HSwish",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {x, n.with(Divide, relu6_of_shifted(n, x), 6)});
       }},
      {"hard swish, divided last", "HSwish",
       [](Net& n) {
         const Value x = rows(n);
         return n.with(Divide, n(Multiply, {relu6_of_shifted(n, x), x}), 6);
       }},
  });
}

TEST(Activations, AreRecognisedWithTheConstantsOfF16) {
  Net n;
  const Value x = n.input(random_tensor({64}, 1, -4, 4, f16));
  n.output(n.with(Multiply, n(Multiply, {x, one_plus_erf(n, x)}), 0.5));
  n.output(n.with(Multiply, n(Multiply, {x, relu6_of_shifted(n, x)}), 1.0 / 6));
  EXPECT_TRUE(computes_the_same(optimize(n.graph), n, 2e-3));
  const Graph graph = optimize(widen_to_f32(n.graph));
  EXPECT_EQ(ops_of(graph), "Convert Gelu HSwish Convert Convert");
  EXPECT_TRUE(computes_the_same(graph, n, 2e-3));
}

TEST(Activations, LookalikesStay) {
  check_cases({
      {"another constant", "Multiply Erf Add Multiply",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {x, one_plus_erf(n, x, 1.42)});
       }},
      {"another input", "Sigmoid Multiply", [](Net& n) { return n(Multiply, {rows(n), n(Sigmoid, {rows(n)})}); }},
      {"a gate that is an output", "Sigmoid Multiply",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {x, n.output(n(Sigmoid, {x}))});
       }},
      {"a shifted gate", "Sigmoid Add Multiply",
       [](Net& n) {
         const Value x = rows(n);
         return n(Multiply, {x, n.with(Add, n(Sigmoid, {x}), 1)});
       }},
      {"another slope", "Multiply Add Clamp",
       [](Net& n) { return n.clamp(n.with(Add, n.with(Multiply, rows(n), 0.2), 0.5), 0, 1); }},
  });
}

Value centered(Net& n, Value x) { return n(Subtract, {x, n.mean(x, {-1})}); }
Value variance(Net& n, Value d, std::int64_t axis = 2) { return n.mean(n.with(Power, d, 2), {axis}); }
Value deviation(Net& n, Value d, std::int64_t axis = 2) { return n(Sqrt, {n.with(Add, variance(n, d, axis), 0.1)}); }

TEST(LayerNorm, IsRecognised) {
  check_cases({
      {"with gain and bias", "MVN Multiply Add",
       [](Net& n) {
         const Value d = centered(n, rows(n));
         return n(Add, {n(Multiply, {n(Divide, {d, deviation(n, d)}), n.weights({8})}), n.weights({8})});
       }},
      {"epsilon outside", "MVN",
       [](Net& n) {
         const Value d = centered(n, rows(n));
         return n(Divide, {d, n.with(Add, n(Sqrt, {n.mean(n(Multiply, {d, d}), {2})}), 0.1)});
       }},
      {"centred twice, gain first", "MVN Multiply",
       [](Net& n) {
         const Value x = rows(n);
         return n(Divide, {n(Multiply, {n.weights({8}), centered(n, x)}), deviation(n, centered(n, x))});
       }},
      {"reciprocal", "MVN",
       [](Net& n) {
         const Value d = centered(n, rows(n));
         return n(Multiply, {n(Divide, {n.scalar(1), deviation(n, d)}), d});
       }},
      {"inverse root", "MVN",
       [](Net& n) {
         const Value d = centered(n, rows(n));
         return n(Multiply, {d, n.with(Power, n.with(Add, variance(n, d), 0.1), -0.5)});
       }},
      {"as a scale and a shift", "MVN Multiply Add",
       [](Net& n) {
         const Value x = rows(n);
         const Value factor = n(Multiply, {n.with(Power, deviation(n, centered(n, x)), -1), n.weights({8})});
         return n(Add,
                  {n(Multiply, {x, factor}), n(Subtract, {n.weights({8}), n(Multiply, {n.mean(x, {-1}), factor})})});
       }},
      {"other axes", "ReduceMean Subtract Multiply ReduceMean Add Sqrt Divide",
       [](Net& n) {
         const Value d = centered(n, rows(n));
         return n(Divide, {d, deviation(n, d, 1)});
       }},
      {"second reader", "ReduceMean Subtract Multiply ReduceMean Add Sqrt Divide",
       [](Net& n) {
         const Value d = centered(n, rows(n));
         return n(Divide, {d, n.output(deviation(n, d))});
       }},
  });
}

Value heads(Net& n, const Ints& unknown = {}) { return n.random_input({2, 3, 5, 4}, unknown); }
Value keys(Net& n) { return n.transpose(heads(n), {0, 1, 3, 2}); }
Value scores(Net& n) { return n.with(Divide, n(MatMul, {heads(n), keys(n)}), 2); }
Value softmax(Net& n, Value x, std::int64_t axis = -1) { return n(Softmax, {x}, {{"axis", axis}}); }
Value attend(Net& n, Value x) { return n(MatMul, {softmax(n, x), heads(n)}); }

/// Hides one key from the first sample, and all of them from the second.
Value visible(Net& n) {
  return n.input(tensor<bool>({2, 1, 1, 5}, {true, true, false, true, true, false, false, false, false, false}));
}

Value guarded_attention(Net& n) {
  const Value p = softmax(n, n(Add, {scores(n), n(Select, {visible(n), n.scalar(0), n.scalar(-infinity)})}));
  return n(MatMul, {n(Select, {n(IsNaN, {p}), n.scalar(0), p}), heads(n)});
}

/// The keys are transposed between reshapes, and both sides get the root of a scale that comes from a shape.
Value exported_attention(Net& n, const Ints& unknown) {
  const Value query = heads(n, unknown);
  const Value key = heads(n, unknown);
  const Value stack = n.transpose(n.reshape_to(key, {n.integers({-1}), n.sizes(key, {2, 3})}), {0, 2, 1});
  const Value turned = n.reshape_to(stack, {n.sizes(key, {0, 1}), n.sizes(key, {3}), n.sizes(key, {2})});
  const Value scale = n.with(Power, n.builder().convert(n.sizes(query, {3}), f32), -0.25);
  return attend(n, n(MatMul, {n(Multiply, {query, scale}), n(Multiply, {scale, turned})}));
}

Value windowed_attention(Net& n) {
  const Shape shape{6, 2, 4, 4};
  const Value product =
      n(MatMul, {n.with(Multiply, n.random_input(shape), 0.5), n.random_input(shape)}, {{"transpose_b", true}});
  const Value windows = n.reshape(n(Add, {product, n.weights({1, 2, 4, 4})}), {2, 3, 2, 4, 4});
  return n(MatMul,
           {softmax(n, n.reshape(n(Add, {windows, n.weights({1, 3, 1, 4, 4})}), shape)), n.random_input(shape)});
}

TEST(Attention, IsRecognised) {
  check_cases({
      {"plain", "ScaledDotProductAttention", [](Net& n) { return attend(n, scores(n)); }},
      {"rank 3", "Transpose ScaledDotProductAttention",
       [](Net& n) {
         const Shape shape{2, 4, 4};
         return n(MatMul,
                  {softmax(n, n(MatMul, {n.random_input(shape), n.random_input(shape)})), n.random_input(shape)});
       }},
      {"two masks", "Add ScaledDotProductAttention",
       [](Net& n) { return attend(n, n(Add, {n.random_input({5, 5}), n(Add, {scores(n), n.weights({3, 5, 5})})})); }},
      {"selected mask", "Select Select ScaledDotProductAttention",
       [](Net& n) {
         return attend(n, n(Select, {visible(n), n(Add, {scores(n), n.weights({5, 5})}), n.scalar(-3e38)}));
       }},
      {"a mild fill", "Select ScaledDotProductAttention",
       [](Net& n) { return attend(n, n(Select, {visible(n), scores(n), n.scalar(-1e4)})); }},
      {"a fill of zero", "Select ScaledDotProductAttention",
       [](Net& n) { return attend(n, n(Select, {visible(n), n.scalar(0), scores(n)})); }},
      {"guard against NaN", "Select ScaledDotProductAttention", guarded_attention},
      {"exported", "ScaledDotProductAttention", [](Net& n) { return exported_attention(n, {}); }},
      {"unknown sizes", "ScaledDotProductAttention", [](Net& n) { return exported_attention(n, {0, 1, 2}); }},
      {"unknown scale", "ShapeOf Gather Convert Power Squeeze Multiply ScaledDotProductAttention",
       [](Net& n) { return exported_attention(n, {0, 3}); }},
      {"windows", "ScaledDotProductAttention", windowed_attention},
  });
}

TEST(Attention, LookalikesStay) {
  check_cases({
      {"another axis", "MatMul Multiply SoftMax MatMul",
       [](Net& n) { return n(MatMul, {softmax(n, scores(n), 2), heads(n)}); }},
      {"weights as an output", "MatMul Multiply SoftMax MatMul",
       [](Net& n) { return n(MatMul, {n.output(softmax(n, scores(n))), heads(n)}); }},
      {"a mask that broadcasts the scores", "MatMul Add SoftMax MatMul",
       [](Net& n) {
         return attend(n, n(Add, {n(MatMul, {n.random_input({2, 3, 1, 4}), keys(n)}), n.weights({5, 5})}));
       }},
  });
}

TEST(Lowering, GivesPiecesThatAreRecognisedAgain) {
  Net n;
  n.output(n.with(Minimum, guarded_attention(n), 1));
  const Graph lowered = lower_for_ir(optimize(n.graph));
  EXPECT_EQ(ops_of(lowered), "Select MatMul Multiply Add SoftMax IsNaN Select MatMul Minimum");
  EXPECT_TRUE(computes_the_same(lowered, n));
  const Graph again = optimize(lowered);
  EXPECT_EQ(ops_of(again), "Select ScaledDotProductAttention Clamp");
  EXPECT_TRUE(computes_the_same(again, n));
}

TEST(Lowering, KeepsAttentionCausal) {
  Net n;
  n.output(n(ScaledDotProductAttention,
             {heads(n, {2}), heads(n, {2}), heads(n, {2}), n.random_input({5, 5}, {0, 1}), n.scalar(0.5)},
             {{"causal", true}, {"nan_as_zero", true}}));
  const Graph lowered = lower_for_ir(n.graph);
  EXPECT_EQ(count_of(lowered, ScaledDotProductAttention), 0);
  EXPECT_TRUE(computes_the_same(lowered, n));
  EXPECT_EQ(count_of(optimize(lowered), ScaledDotProductAttention), 1);
  EXPECT_TRUE(computes_the_same(optimize(lowered), n));
}

}  // namespace
}  // namespace tercet::test
