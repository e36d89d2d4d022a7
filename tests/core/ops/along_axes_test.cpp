#include "tests/support/op_table.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::test {
namespace {

using namespace ops;

const Attributes keep_dims{{"keep_dims", true}};

TEST(Reductions, FoldTheGivenAxes) {
  check_rows({
      {ReduceSum, "[2,3,2] iota; (1)", "[2,2] 6 9 24 27"},
      {ReduceSum, "[2,3,2] iota; (-1,0)", "[1,3,1] 14 22 30", keep_dims},
      {ReduceSum, "[2,2] iota; ()", "[2,2] 0 1 2 3"},
      {ReduceSum, "[3] 1e8 1 -1e8; #0", "[] 1"},
      {ReduceSum, "(9007199254740992,1); (0)", "#9007199254740993"},
      {ReduceMean, "[2,3] iota; (0)", "[3] 1.5 2.5 3.5"},
      {ReduceMean, "f16[2] 60000 60000; (0)", "f16[] 60000"},
      {ReduceMean, "i8[2,2] -100 -101 100 101; (1)", "i8[2] -100 100"},
      {ReduceMax, "[3,2] -1 -2 nan 1 1 nan; (1)", "[3] -1 nan nan"},
      {ReduceMax, "boolean[2,2] 0 0 0 1; (1)", "boolean[2] 0 1"},
      {ReduceMin, "u8[2,2] 200 255 3 2; (1)", "u8[2] 200 2"},
      {ReduceMin, "boolean[2,2] 1 1 0 1; (1)", "boolean[2] 1 0"},
      {ReduceProd, "(4294967296,3,-1); (0)", "#-12884901888"},
      {ReduceL1, "i32[2] -3 4; (0)", "i32[] 7"},
      {ReduceL1, "[2] -3 4; ()", "[2] 3 4"},
      {ReduceL2, "f16[2] 300 -400; (0)", "f16[] 500"},
      {ReduceL2, "[2] 3e30 4e30; (0)", "[] 5e30"},
      {ReduceLogicalAnd, "boolean[2,2] 1 1 0 1; (1)", "boolean[2] 1 0"},
      {ReduceLogicalOr, "boolean[2,2] 0 0 0 1; (1)", "boolean[2] 0 1"},
      {ReduceSum, "[?,3,?]; (2)", "[?,3,1]", keep_dims},
      {ReduceSum, "[2,3,4]; i64[2]", "[?]"},
      {ReduceSum, "[2,3]; i64[1]", "[?,?]", keep_dims},
  });
}

TEST(Reductions, OfNoElementsGiveTheIdentity) {
  check_rows({
      {ReduceSum, "[2,0]; (1)", "[2] 0 0"},
      {ReduceSum, "[2,0]; (0)", "[0]"},
      {ReduceProd, "[0]; (0)", "[] 1"},
      {ReduceMax, "[0]; (0)", "[] -inf"},
      {ReduceMax, "i32[0]; (0)", "i32[] -2147483648"},
      {ReduceMin, "f16[0]; (0)", "f16[] inf"},
      {ReduceMin, "u8[0]; (0)", "u8[] 255"},
      {ReduceL2, "[0]; (0)", "[] 0"},
      {ReduceMean, "[0]; (0)", "[] nan"},
      {ReduceMean, "(); (0)", "#0"},
      {ReduceLogicalAnd, "boolean[0]; (0)", "boolean[] 1"},
      {ReduceLogicalOr, "boolean[0]; (0)", "boolean[] 0"},
  });
}

TEST(CumSum, RunsInEitherDirection) {
  check_rows({
      {CumSum, "[5] 1 2 3 4 5; #0", "[5] 1 3 6 10 15"},
      {CumSum, "[5] 1 2 3 4 5; #0", "[5] 0 1 3 6 10", {{"exclusive", true}}},
      {CumSum, "[5] 1 2 3 4 5; #0", "[5] 15 14 12 9 5", {{"reverse", true}}},
      {CumSum, "[5] 1 2 3 4 5; #0", "[5] 14 12 9 5 0", {{"exclusive", true}, {"reverse", true}}},
      {CumSum, "i32[2,3,2] iota; #-2", "i32[2,3,2] 0 1 2 4 6 9 6 7 14 16 24 27"},
      {CumSum, "i32[2,2,2] iota; #1", "i32[2,2,2] 2 4 2 3 10 12 6 7", {{"reverse", true}}},
      {CumSum, "[2,1] 1 2; #1", "[2,1] 0 0", {{"exclusive", true}}},
      {CumSum, "[?,2]; i64[]", "[?,2]"},
  });
}

TEST(Softmax, TakesLargeArguments) {
  check_rows({
      {Softmax, "[2,3] -1 0 1 10000 10001 10002",
       "[2,3] 0.09003057 0.24472847 0.66524096 0.09003057 0.24472847 0.66524096"},
      {Softmax, "[2,2] 0 -inf 0 3e38", "[2,2] 0.5 0 0.5 1", {{"axis", 0}}},
      {Softmax, "f16[2] -60000 -60000", "f16[2] 0.5 0.5", {{"axis", -1}}},
      {Softmax, "[1,2] -inf -inf", "[1,2] nan nan"},
      {LogSoftmax, "[1,3] 10000 10001 10002", "[1,3] -2.4076060 -1.4076060 -0.4076060"},
      {LogSoftmax, "[1,3] 0 -10000 -inf", "[1,3] 0 -10000 -inf"},
      {Softmax, "[2,0]", "[2,0]"},
  });
}

Attributes lrn(double alpha, std::int64_t size) {
  return {{"alpha", alpha}, {"beta", 1.0}, {"bias", 2.0}, {"size", size}};
}

TEST(Norms, FollowTheirFormulas) {
  check_rows({
      {MVN, "[2,2] 1 7 5 5; (1)", "[2,2] -0.6 0.6 0 0", {{"eps", 16.0}}},
      {MVN, "[2,1] 1 7; (0,-1)", "[2,1] -0.75 0.75", {{"eps", 1.0}, {"eps_mode", "outside_sqrt"}}},
      {MVN, "[2,2] 1 7 5 5; (0)", "[2,2] -2 1 2 -1", {{"eps", 1.0}, {"normalize_variance", false}}},
      {MVN, "f16[2] 300 -300; (0)", "f16[2] 1 -1", {{"eps", 1e-5}}},
      {MVN, "[2] 16777214 16777216; (0)", "[2] -1 1", {{"eps", 0.0}}},
      // The sums of squares are 5, 14 and 13.
      {LRN, "[1,3,1] 1 2 3; (1)", "[1,3,1] 0.14285714 0.125 0.2", lrn(3, 3)},
      // As in OpenVINO, a window of 2 holds one element: they are 1, 4 and 9.
      {LRN, "[3] 1 2 3; (0)", "[3] 0.33333333 0.33333333 0.27272727", lrn(2, 2)},
      // Each is 14, and alpha is divided by 3 * 3.
      {LRN, "[1,2,2] iota; (1,2)", "[1,2,2] 0 0.0625 0.125 0.1875", lrn(9, 3)},
      {LRN, "[1] 4; (0)", "[1] 2", lrn(0, INT64_MAX)},
  });
}

Attributes top(const char* mode, const char* sort = "value", std::int64_t axis = -1) {
  return {{"axis", axis}, {"mode", mode}, {"sort", sort}};
}

TEST(TopK, PutsTheLowerIndexFirstAndNaNAboveAll) {
  check_rows({
      {TopK, "[6] 5 3 1 2 5 5; #4", "[4] 5 5 5 3; i32[4] 0 4 5 1", top("max")},
      {TopK, "[6] 5 3 1 2 5 5; #4", "[4] 5 3 1 2; i32[4] 0 1 2 3", top("min", "index")},
      {TopK, "[5] -1 0 -0 -inf -2; #5", "[5] -inf -2 -1 0 0; i32[5] 3 4 0 1 2", top("min", "none")},
      {TopK, "[4] 1 -nan inf nan; #3", "[3] nan nan inf; i32[3] 1 3 2", top("max")},
      {TopK, "f16[3] nan 2 1; #2", "f16[2] 1 2; i32[2] 2 1", top("min")},
      {TopK, "i8[2,2,2] 1 -2 -3 4 5 6 7 6; #1", "i8[2,1,2] 1 4 7 6; i32[2,1,2] 0 1 1 0", top("max", "value", 1)},
      {TopK,
       "(9007199254740992,9007199254740993); (1)",
       "(9007199254740993); (1)",
       {{"axis", 0}, {"mode", "max"}, {"index_element_type", i64}}},
      {TopK, "u64[2] 1 18446744073709551615; #2", "u64[2] 18446744073709551615 1; i32[2] 1 0", top("max")},
      {TopK, "[2] 1 2; #0", "[0]; i32[0]", top("max")},
      {TopK, "[?,?]; #2", "[?,2]; i32[?,2]", top("max")},
      {TopK, "[3,9]; i64[]", "[3,?]; i32[3,?]", top("max")},
  });
}

TEST(AlongAxes, RefusesWhatHasNoMeaning) {
  check_rows({
      {ReduceSum, "[2,3]; (2)", "error: axis 2 is out of range for rank 2"},
      {ReduceSum, "[2,3]; (1,-1)", "error: axis 1 is given twice"},
      {ReduceSum, "[2,3]; i64[3]", "error: 3 axes are given, but the input has rank 2"},
      {ReduceSum, "[2,3]; i64[?]", "error: the length of the axes must be known"},
      {ReduceSum, "[2,3]; [1] 0", "error: the axes must hold integers"},
      {ReduceLogicalOr, "[2]; (0)", "error: must hold booleans"},
      {CumSum, "[2]; (0,0)", "error: the axis must have one element"},
      {CumSum, "[]; i64[]", "error: out of range for rank 0"},
      {Softmax, "[2]", "error: axis 1 is out of range"},
      {Softmax, "i32[2,2]", "error: must hold floats"},
      {MVN, "[2]; (1)", "error: axis 1 is out of range", {{"eps", 0.0}}},
      {LRN, "[2]; (0)", "error: size must be at least 1", lrn(1, 0)},
      {TopK, "[2]; #3", "error: k is 3, but the axis has only 2 elements", top("max")},
      {TopK, "[2]; #-1", "error: k must not be negative", top("max")},
      {TopK, "[2]; #1", "error: must be i32 or i64", {{"axis", 0}, {"mode", "max"}, {"index_element_type", u8}}},
  });
}

TEST(AlongAxes, RefusesAConstantPastTheLimitOnRank) {
  const std::vector inputs{Tensor::zeros(f32, Shape(max_rank + 1, 1)), tensor<std::int64_t>({}, {0})};
  EXPECT_TRUE(fails_with([&] { ReduceSum.evaluate(ReduceSum.complete({}), inputs); }, {"rank 17 is past the limit"}));
}

}  // namespace
}  // namespace tercet::test
