#include <hwy/targets.h>

#include <cmath>

#include "tests/support/op_table.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::test {
namespace {

using namespace ops;

TEST(Convert, GivesEveryF16ItsValueAndRoundsBackToEven) {
  constexpr int finite = 0x7C00;
  const Tensor halves(f16, {2, finite + 2});
  const Tensor values(f32, halves.shape());
  const Tensor ties(f32, {finite});
  const Tensor evens(f16, {finite});
  for (int bits = 0; bits < finite + 2; ++bits) {
    const int exponent = std::max(bits >> 10, 1) - 25;
    const auto steps = static_cast<float>(bits % 1024 + (bits < 1024 ? 0 : 1024));
    const float value = bits < finite ? std::ldexp(steps, exponent) : bits == finite ? INFINITY : NAN;
    for (const int sign : {0, 1}) {
      halves.data<Float16>()[sign * (finite + 2) + bits].bits = sign << 15 | bits;
      values.data<float>()[sign * (finite + 2) + bits] = sign == 0 ? value : -value;
    }
    if (bits >= finite) continue;
    ties.data<float>()[bits] = std::ldexp(steps + 0.5F, exponent);
    evens.data<Float16>()[bits].bits = bits + bits % 2;
  }
  for (const std::int64_t targets : {HWY_STATIC_TARGET, 0LL}) {
    hwy::SetSupportedTargetsForTest(targets);
    EXPECT_TRUE(close(halves.converted(f32), values, 0));
    EXPECT_TRUE(close(values.converted(f16), halves, 0));
    EXPECT_TRUE(close(ties.converted(f16), evens, 0));
  }
}

TEST(Unary, MatchesTabulatedValues) {
  check_rows({
      {Abs, "[3] -1.5 0 2", "[3] 1.5 0 2"},
      {Acos, "[3] 0.5 1 2", "[3] 1.0471976 0 nan"},
      {Acosh, "[2] 1 2", "[2] 0 1.3169579"},
      {Asin, "[1] 0.5", "[1] 0.5235988"},
      {Asinh, "[1] -1", "[1] -0.8813736"},
      {Atan, "[1] 1", "[1] 0.7853982"},
      {Atanh, "[2] 0.5 1", "[2] 0.5493061 inf"},
      {Ceiling, "[2] -1.5 1.2", "[2] -1 2"},
      {Cos, "[1] 1", "[1] 0.5403023"},
      {Cosh, "[1] 1", "[1] 1.5430806"},
      {Erf, "[2] -1 0.5", "[2] -0.8427008 0.5204999"},
      {Exp, "[] 1", "[] 2.7182818"},
      {Floor, "[2] -1.5 1.8", "[2] -2 1"},
      {Log, "[3] 2 0 -1", "[3] 0.6931472 -inf nan"},
      {Negative, "f16[2] 1 -2", "f16[2] -1 2"},
      {Sign, "[4] -3 0 0.1 nan", "[4] -1 0 1 nan"},
      {Sin, "[1] 1", "[1] 0.8414710"},
      {Sinh, "[1] 1", "[1] 1.1752012"},
      {Sqrt, "f64[2] 2 -1", "f64[2] 1.41421356 nan"},
      {Tan, "[1] 1", "[1] 1.5574077"},
      {Tanh, "[2] 1 1e30", "[2] 0.7615942 1"},
      {Round, "[5] -2.5 -1.5 0.5 1.5 2.6", "[5] -2 -2 0 2 3"},
      {Round, "[3] -2.5 0.5 0.49999997", "[3] -3 1 0", {{"mode", "half_away_from_zero"}}},
      {IsNaN, "f16[3] nan inf 1", "boolean[3] 1 0 0"},
      {IsInf, "[4] -inf inf nan 3e38", "boolean[4] 1 1 0 0"},
      {IsInf, "[2] -inf inf", "boolean[2] 0 1", {{"detect_negative", false}}},
      {IsInf, "[2] -inf inf", "boolean[2] 1 0", {{"detect_positive", false}}},
      {LogicalNot, "boolean[2] 0 1", "boolean[2] 1 0"},
      {Exp, "[0,3]", "[0,3]"},
  });
}

TEST(Unary, ActivationsPassNaNAndTakeLargeArguments) {
  check_rows({
      {Relu, "[4] -1 2 nan -inf", "[4] 0 2 nan 0"},
      {Clamp, "[4] -1 2 7 nan", "[4] 0 2 6 nan", {{"min", 0.0}, {"max", 6.0}}},
      {Sigmoid, "[5] 1 -1e4 1e4 -50 nan", "[5] 0.7310586 0 1 1.9287498e-22 nan"},
      {Swish, "[4] 1 -1e4 1e4 nan", "[4] 0.7310586 0 1e4 nan"},
      {HSigmoid, "[4] -4 1.5 4 nan", "[4] 0 0.75 1 nan"},
      {HSwish, "[4] -4 1.5 3e38 nan", "[4] 0 1.125 3e38 nan"},
      {SoftPlus, "[5] 0 -1e4 1e4 -50 nan", "[5] 0.6931472 0 1e4 1.9287498e-22 nan"},
      {SoftSign, "[3] -3 3e38 nan", "[3] -0.75 1 nan"},
      {Mish, "[4] 1 -1e4 1e4 nan", "[4] 0.8650984 0 1e4 nan"},
      {Mish, "f16[1] 20", "f16[1] 20"},
      {Gelu, "[5] 1 -1 -3e38 3e38 nan", "[5] 0.8413447 -0.15865525 0 3e38 nan"},
      {Gelu, "[5] 1 -1 -3e38 3e38 nan", "[5] 0.8411920 -0.1588080 0 3e38 nan", {{"approximation_mode", "tanh"}}},
      {Elu, "[4] -1 1e4 -1e4 nan", "[4] -1.2642411 1e4 -2 nan", {{"alpha", 2.0}}},
  });
}

TEST(Unary, KeepsIntegersExact) {
  check_rows({
      {Abs, "(-9007199254740993,-9223372036854775808)", "(9007199254740993,-9223372036854775808)"},
      {Abs, "u64[1] 18446744073709551615", "u64[1] 18446744073709551615"},
      {Negative, "i8[2] -128 5", "i8[2] -128 -5"},
      {Sign, "i32[3] -7 0 7", "i32[3] -1 0 1"},
      {Sign, "u8[2] 0 200", "u8[2] 0 1"},
      {Relu, "(-1,9007199254740993)", "(0,9007199254740993)"},
      {Floor, "(9007199254740993)", "(9007199254740993)"},
      {Clamp, "(-5,9007199254740993)", "(-1,9007199254740993)", {{"min", -1.5}, {"max", 1e30}}},
      {Clamp, "u8[2] 0 200", "u8[2] 0 2", {{"min", -4.0}, {"max", 2.5}}},
      {BitwiseNot, "u8[2] 0 5", "u8[2] 255 250"},
      {BitwiseNot, "boolean[2] 0 1", "boolean[2] 1 0"},
      {Convert, "[4] -1.9 1.9 1e20 nan", "i32[4] -1 1 2147483647 0", {{"destination_type", i32}}},
      {Convert, "(0,256)", "boolean[2] 0 1", {{"destination_type", boolean}}},
  });
}

TEST(Unary, CoversEveryPieceOfALongTensor) {
  const Tensor x = random_tensor({3, 7001}, 1, 1, 2, f16);
  EXPECT_TRUE(close(Abs.evaluate({}, {&x, 1})[0], x, 0));
  EXPECT_TRUE(close(Convert.evaluate({{"destination_type", f64}}, {&x, 1})[0], x.converted(f64), 0));
}

TEST(Binary, Broadcasts) {
  check_rows({
      {Add, "[2,1] 10 20; [3] 1 2 3", "[2,3] 11 12 13 21 22 23"},
      {Subtract, "[] 10; [2,1,2] iota", "[2,1,2] 10 9 8 7"},
      {Multiply, "f16[2,2,2] iota; f16[2,1] 1 10", "f16[2,2,2] 0 1 20 30 4 5 60 70"},
      {Add, "[0,1]; [3] 1 2 3", "[0,3]"},
      {PRelu, "[1,2,2] -1 2 -3 nan; [1,2,1] 0.5 2", "[1,2,2] -0.5 2 -6 nan"},
      {PRelu, "[] -2; [1] 0.5", "[] -1"},
      {Select, "boolean[2,1] 1 0; (1,2); #7", "i64[2,2] 1 2 7 7"},
      {Select, "boolean[2,1] 1 0; [] 1; [] nan", "[2,1] 1 nan"},
      {Add, "[?,1,?,?]; [4,1,5]", "[?,4,?,5]"},
      {Less, "[?,3]; []", "boolean[?,3]"},
  });
}

TEST(Binary, FollowsTheRulesForFloats) {
  check_rows({
      {Divide, "[3] -7 1 0; [3] 2 0 0", "[3] -3.5 inf nan"},
      {Power, "[4] 2 -2 -2 0; [4] 0.5 3 0.5 0", "[4] 1.4142136 -8 nan 1"},
      {Mod, "[4] -4.5 4.5 1 1; [4] 2 -2 0 inf", "[4] -0.5 0.5 nan 1"},
      {FloorMod, "[3] -4.5 4.5 -4; [3] 2 -2 2", "[3] 1.5 -1.5 0"},
      {Maximum, "[3] nan 1 1; [3] 1 nan 2", "[3] nan nan 2"},
      {Minimum, "[3] nan 1 1; [3] 1 nan 2", "[3] nan nan 1"},
      {Equal, "[3] nan 0 1; [3] nan -0 2", "boolean[3] 0 1 0"},
      {NotEqual, "[3] nan 0 1; [3] nan -0 2", "boolean[3] 1 0 1"},
      {Less, "[4] 1 2 3 nan; [] 2", "boolean[4] 1 0 0 0"},
      {LessEqual, "[4] 1 2 3 nan; [] 2", "boolean[4] 1 1 0 0"},
      {Greater, "bf16[4] 1 2 3 nan; bf16[] 2", "boolean[4] 0 0 1 0"},
      {GreaterEqual, "[4] 1 2 3 nan; [] 2", "boolean[4] 0 1 1 0"},
  });
}

TEST(Binary, FollowsTheRulesForIntegers) {
  check_rows({
      {Add, "(9007199254740992,9223372036854775807); #1", "(9007199254740993,-9223372036854775808)"},
      {Subtract, "u8[] 1; u8[] 2", "u8[] 255"},
      {Multiply, "i32[] 65536; i32[] 65537", "i32[] 65536"},
      {Divide, "(-7,7,-6,7); (2,-2,2,2)", "(-4,-4,-3,3)"},
      {Divide, "(-7,7); (2,-2)", "(-3,-3)", {{"m_pythondiv", false}}},
      {Divide, "#-9223372036854775808; #-1", "#-9223372036854775808"},
      {Divide, "u64[] 18446744073709551615; u64[] 2", "u64[] 9223372036854775807"},
      {Mod, "(-7,7,-9223372036854775808); (2,-2,-1)", "(-1,1,0)"},
      {FloorMod, "(-7,7,-9223372036854775808); (2,-2,-1)", "(1,-1,0)"},
      {Power, "(3,-1,-1,2,1); (39,-3,-2,-1,-5)", "(4052555153018976267,-1,1,0,1)"},
      {Maximum, "u64[] 18446744073709551615; u64[] 1", "u64[] 18446744073709551615"},
      {Equal, "#9007199254740993; #9007199254740992", "boolean[] 0"},
      {Less, "i8[] -1; i8[] 1", "boolean[] 1"},
      {Equal, "boolean[2] 0 1; boolean[] 0", "boolean[2] 1 0"},
      {LogicalAnd, "boolean[2,1] 0 1; boolean[2] 0 1", "boolean[2,2] 0 0 0 1"},
      {LogicalOr, "boolean[2,1] 0 1; boolean[2] 0 1", "boolean[2,2] 0 1 1 1"},
      {LogicalXor, "boolean[2,1] 0 1; boolean[2] 0 1", "boolean[2,2] 0 1 1 0"},
      {BitwiseAnd, "i16[] -4; i16[] 6", "i16[] 4"},
      {BitwiseOr, "u8[] 12; u8[] 6", "u8[] 14"},
      {BitwiseXor, "i32[] -1; i32[] 6", "i32[] -7"},
  });
}

TEST(Elementwise, CarriesShapeArithmetic) {
  check_rows({
      {Add, "(?,3); #1", "(?,4)"},
      {Subtract, "(?,3,5); (1,1,?)", "(?,2,?)"},
      {Multiply, "i32[2] ? 3; i32[1] -2", "i32[2] ? -6"},
      {Divide, "(8,-7); (?,2)", "(?,-4)"},
      {Divide, "(8,-7); (?,2)", "(?,-3)", {{"m_pythondiv", false}}},
      {Convert, "(?,3)", "i32[2] ? 3", {{"destination_type", i32}}},
      {Convert, "(?,3)", "[2]", {{"destination_type", f32}}},
      // How exporters turn the -1 of an expansion into 1.
      {Equal, "(?,-1,4); #-1", "boolean[3] ? 1 0"},
      {Select, "boolean[3] ? 1 0; #1; (?,-1,4)", "(?,1,4)"},
  });
}

TEST(Elementwise, RefusesWhatHasNoMeaning) {
  check_rows({
      {Sqrt, "i32[2]", "error: the input must hold floats, not i32"},
      {Abs, "boolean[2]", "error: must hold numbers"},
      {LogicalNot, "u8[2]", "error: must hold booleans"},
      {BitwiseNot, "[2]", "error: must hold integers or booleans"},
      {Clamp, "[2]", "error: min must not be above max", {{"min", 1.0}, {"max", 0.0}}},
      {Add, "[2]; i64[2]", "error: one type, not f32 and i64"},
      {Add, "[2,3]; [?,2]", "error: shapes [2,3] and [?,2] do not broadcast"},
      {Add, "[1048576,1,2]; [1048576,1]", "error: past the limit"},
      {LogicalOr, "i32[2]; i32[2]", "error: must hold booleans"},
      {BitwiseAnd, "[2]; [2]", "error: must hold integers or booleans"},
      {Divide, "(1,2); (1,0)", "error: divided by zero"},
      {Mod, "u8[] 1; u8[] 0", "error: divided by zero"},
      {Power, "#0; #-1", "error: divided by zero"},
      {PRelu, "[1,3,3]; [3]", "error: [3] does not fit [1,3,3]"},
      {PRelu, "[1,3]; [2,3]", "error: [2,3] does not fit [1,3]"},
      {Select, "[2]; [2]; [2]", "error: the condition must hold booleans"},
  });
}

}  // namespace
}  // namespace tercet::test
