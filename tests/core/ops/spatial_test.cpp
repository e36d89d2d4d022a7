// Windows, products, resampling and detection. spatial_ops_test.py compares their values with OpenVINO's.
#include "tercet/plugin/window.hpp"
#include "tests/support/op_table.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::test {
namespace {

using namespace ops;

Attributes pool(std::int64_t kernel, std::int64_t stride, std::int64_t pad, const char* rounding = "floor") {
  return {{"kernel", Ints{kernel}},
          {"strides", Ints{stride}},
          {"pads_begin", Ints{pad}},
          {"pads_end", Ints{pad}},
          {"rounding_type", rounding}};
}

Attributes with(Attributes attributes, std::string_view name, AttributeValue value) {
  attributes.set(name, std::move(value));
  return attributes;
}

TEST(Windows, Convolutions) {
  const Attributes dilated{{"dilations", Ints{3}}, {"pads_begin", Ints{9}}};
  check_rows({
      {Convolution, "[1,1,4] 1 2 3 4; [1,1,2] 1 10", "[1,1,3] 21 32 43"},
      // The pads total 3, and the stored ones do not count.
      {Convolution, "[1,1,4] 1 2 3 4; [1,1,2] 1 10", "[1,1,4] 30 41 2 3", with(dilated, "auto_pad", "same_upper")},
      {Convolution, "[1,1,4] 1 2 3 4; [1,1,2] 1 10", "[1,1,4] 20 30 41 2", with(dilated, "auto_pad", "same_lower")},
      {Convolution, "[1,3,1] 1e8 1 -1e8; [1,3,1] 1 1 1", "[1,1,1] 1"},
      {Convolution, "[1,0,2]; [1,0,1]", "[1,1,2] 0 0"},
      {Convolution, "[0,3,5]; [2,3,2]", "[0,2,4]"},
      {Convolution, "[?,3,?,9]; [8,3,3,3]", "[?,8,?,7]"},
      {GroupConvolution, "[1,2,2] 1 2 3 4; [2,1,1,1] 10 100", "[1,2,2] 10 20 300 400"},
      {Convolution, "[1,4,5]; [2,3,2]", "error: has 4 channels"},
      {Convolution, "[1,3,2]; [2,3,3]", "error: does not fit"},
      {Convolution, "[1,3,2]; [2,3,0]", "error: empty kernel"},
      {Convolution, "[1,3]; [2,3]", "error: rank"},
      {GroupConvolution, "[1,3,5]; [2,3,2]", "error: rank"},
      {Convolution, "[1,3,5]; [2,3,2]", "error: strides holds 0", {{"strides", Ints{0}}}},
      {Convolution, "[1,3,5]; [2,3,2]", "error: strides has 2 entries", {{"strides", Ints{1, 1}}}},
      {Convolution, "[1,3,5]; [2,3,2]", "error: dilations holds", {{"dilations", Ints{INT64_MAX}}}},
      {Convolution, "[1,3,5]; [2,3,2]", "error: pads_end holds -1", {{"pads_end", Ints{-1}}}},
  });
}

TEST(Windows, TransposedConvolutions) {
  const Attributes stride{{"strides", Ints{2}}};
  check_rows({
      {ConvolutionBackpropData, "[1,1,2] 1 10; [1,1,3] 1 2 3", "[1,1,5] 1 2 13 20 30", stride},
      {ConvolutionBackpropData, "[1,1,2] 1 10; [1,1,3] 1 2 3", "[1,1,6] 1 2 13 20 30 0",
       with(stride, "output_padding", Ints{1})},
      {ConvolutionBackpropData, "[1,1,2] 1 10; [1,1,3] 1 2 3; (4)", "[1,1,4] 2 13 20 30",
       with(stride, "auto_pad", "same_upper")},
      {ConvolutionBackpropData, "[1,1,2] 1 10; [1,1,3] 1 2 3; (4)", "[1,1,4] 1 2 13 20",
       with(stride, "auto_pad", "same_lower")},
      {GroupConvolutionBackpropData, "[1,4,5]; [2,2,3,3]; i64[1]", "[1,6,?]"},
      {ConvolutionBackpropData, "[1,1,2]; [1,1,3]; (4,4)", "error: has 2 entries"},
      {ConvolutionBackpropData, "[1,1,2]; [1,1,3]", "error: would have size -5", {{"pads_end", Ints{9}}}},
  });
}

TEST(Windows, ResolvesPadsAndCountsWork) {
  const TensorInfo input{f32, {2, 6, 7, 8}};
  const TensorInfo weights{f32, {2, 5, 3, 2, 3}};
  const std::vector inputs{&input, &weights};
  const Attributes attributes = GroupConvolution.complete({{"auto_pad", "same_upper"}, {"strides", Ints{1, 2}}});
  const Window window = resolve_window(GroupConvolution, {attributes, inputs});
  EXPECT_EQ(window.pads_begin, (Ints{0, 0}));
  EXPECT_EQ(window.pads_end, (Ints{1, 1}));
  EXPECT_EQ(window.dilations, (Ints{1, 1}));
  EXPECT_EQ(window.output, (Shape{7, 4}));
  EXPECT_EQ(GroupConvolution.macs({attributes, inputs}, {2, 10, 7, 4}).value(), 2 * 10 * 7 * 4 * 3 * 2 * 3);
}

TEST(Windows, Pools) {
  const Attributes square{{"kernel", Ints{2, 2}},
                          {"strides", Ints{2, 2}},
                          {"pads_begin", Ints{1, 1}},
                          {"pads_end", Ints{1, 1}},
                          {"rounding_type", "ceil_torch"}};
  check_rows({
      // No window starts in the padding, unless the IR's own rounding asks for it.
      {MaxPool, "[1,1,5,5] iota", "[1,1,3,3] 0 2 4 10 12 14 20 22 24; i64[1,1,3,3] 0 2 4 10 12 14 20 22 24", square},
      {AvgPool, "[1,1,5,5]", "[1,1,4,4]", with(square, "rounding_type", "ceil")},
      {MaxPool, "[1,2,2] 1 nan -inf -inf", "[1,2,1] nan -inf; i64[1,2,1] 1 2", pool(2, 1, 0)},
      {MaxPool, "i8[1,2,2] -5 -7 3 3", "i8[1,2,1] -5 3; i64[1,2,1] 0 0", with(pool(2, 1, 0), "axis", 2)},
      {MaxPool, "[1,1,2] 1 2", "[1,1,1] 2; i64[1,1,1] 1", pool(3, 2, 0, "ceil_torch")},
      {AvgPool, "[1,1,4] 3 6 9 12", "[1,1,3] 4.5 9 12", pool(3, 2, 1, "ceil_torch")},
      {AvgPool, "[1,1,4] 3 6 9 12", "[1,1,3] 3 9 6", with(pool(3, 2, 1, "ceil_torch"), "exclude-pad", false)},
      // The time does not depend on the size of the window.
      {AvgPool, "[1,1,2] 1 3", "[1,1,1] 2", pool(2'000'000'001, 9, 1'000'000'000)},
      {AvgPool, "[1,1,4]", "error: kernel holds 0", {{"kernel", Ints{}}}},
      {AvgPool, "[1,1,2]", "error: does not fit", pool(3, 2, 0)},
      {MaxPool, "[1,1,4]", "error: axis 3", with(pool(2, 1, 0), "axis", 3)},
  });
}

TEST(Products, MatMul) {
  check_rows({
      {MatMul, "[2] 1 2; [2] 3 4", "[] 11"},
      {MatMul, "[2,1,2] 1 2 3 4; [1,2] 1 10", "[2,1,1] 21 43", {{"transpose_b", true}}},
      {MatMul, "[2,1] 1 2; [2,2] 1 2 3 4", "[1,2] 7 10", {{"transpose_a", true}}},
      {MatMul, "i64[2] 5000000001 -1; i64[2] 1000003 7", "i64[] 5000015000999996"},
      {MatMul, "f16[3] 2048 1 1; f16[3] 1 1 1", "f16[] 2050"},
      {MatMul, "[2,0]; [0,1]", "[2,1] 0 0"},
      {MatMul, "[?,1,3,?]; [5,4,2]", "[?,5,3,2]"},
      {MatMul, "[2,3]; [4,2]", "error: cannot be multiplied"},
      {MatMul, "[2,2,3]; [3,3,2]", "error: do not broadcast"},
      {MatMul, "[]; [1]", "error: rank"},
  });
}

TEST(Products, Attention) {
  const Op& attention = ScaledDotProductAttention;
  check_rows({
      {attention, "[2,1] 1000 1000; [2,1] 1 1; [2,1] 2 4; [] 0; [] 1", "[2,1] 3 3"},
      {attention, "[2,1] 1 1; [2,1] 1 1; [2,1] 2 4; [] 0; [] 1", "[2,1] 2 3", {{"causal", true}}},
      {attention, "[2,1] 1 1; [2,1] 1 1; [2,1] 2 4; [2,2] -inf -inf -inf 0; [] 1", "[2,1] nan 4"},
      {attention,
       "[2,1] 1 1; [2,1] 1 1; [2,1] 2 4; [2,2] -inf -inf -inf 0; [] 1",
       "[2,1] 0 4",
       {{"nan_as_zero", true}}},
      {attention, "[1,2,4]; [1,3,5]; [1,3,4]; []; []", "error: widths"},
      {attention, "[1,1,4]; [1,3,4]; [1,3,4]; [2,3]; []", "error: mask"},
  });
}

TEST(Resampling, Interpolate) {
  const Attributes by_scales{{"shape_calculation_mode", "scales"}};
  check_rows({
      {Interpolate, "[20] iota; (6); (0)", "[6] 1 5 8 11 15 18", {{"nearest_mode", "round_prefer_ceil"}}},
      {Interpolate, "[20] iota; [1] 0.3; (0)", "[6] 1 5 8 11 15 18",
       with(by_scales, "nearest_mode", "round_prefer_ceil")},
      {Interpolate, "i64[1] 9007199254740993; (2); (0)", "i64[2] 9007199254740993 9007199254740993"},
      {Interpolate, "[2] 0 4; (4); (-1)", "[4] 0 1 3 4", {{"mode", "linear_onnx"}}},
      {Interpolate, "[2] 1 inf; (3); (0)", "[3] 1 inf inf", {{"mode", "linear_onnx"}}},
      {Interpolate, "[0,2]; (5); (1)", "[0,5]"},
      {Interpolate, "[?,10]; [2] 2 0.7; (0,1)", "[?,7]", by_scales},
      {Interpolate, "[4]; [1] -1; (0)", "error: must be positive", by_scales},
      {Interpolate, "[4]; [1] 1e30; (0)", "error: limit", by_scales},
      {Interpolate, "[0]; (2); (0)", "error: is empty"},
      {Interpolate, "[4]; (-2); (0)", "error: negative"},
      {Interpolate, "[4,4]; (2); (0,1)", "error: of axes"},
  });
}

TEST(Resampling, CoordinatesFromData) {
  const Attributes bins{{"pooled_h", 1}, {"pooled_w", 1}};
  check_rows({
      {GridSample, "[1,1,1,2] 2 4; [1,1,3,2] 0 0 1e30 0 nan 0", "[1,1,1,3] 3 0 0"},
      {GridSample, "[1,1,1,2] 2 4; [1,1,2,2] 1e30 0 -inf 0", "[1,1,1,2] 4 2", {{"padding_mode", "border"}}},
      {GridSample, "[1,1,2,2]; [1,1,1,3]", "error: 3 coordinates"},
      {ROIAlign, "[1,1,2,2] iota; [1,4] 0 0 1 1; (0)", "[1,1,1,1] 1.5", bins},
      {ROIAlign, "[1,1,2,2] iota; [1,4] 0 0 1 1; (1)", "error: batch index 1", bins},
      {ROIAlign, "[1,1,2,2] iota; [1,4] 0 0 1e30 1; (0)", "error: limit", bins},
  });
}

TEST(Detection, NonMaxSuppression) {
  check_rows({
      // An overlap that equals the threshold is kept, and a score that equals its threshold or is NaN is not.
      {NonMaxSuppression, "[1,5,4] 0 0 1 1 1 2 0 0 0 0 1 1 5 5 6 6 8 8 9 9; [1,1,5] 3 2 2 nan 1; #9; [] 0.5; [] 1",
       "i64[2,3] 0 0 0 0 0 1; [2,3] 0 0 3 0 0 2; i64[1] 2"},
      {NonMaxSuppression, "[1,0,4]; [1,2,0]; #9; [] 0.5; [] 0", "i64[0,3]; [0,3]; i64[1] 0"},
      {NonMaxSuppression, "[1,5,4]; [1,2,6]; #9; []; []", "error: numbers of boxes"},
  });
}

TEST(Detection, PriorsAndOutput) {
  const Attributes ssd{{"keep_top_k", Ints{3}}, {"nms_threshold", 0.5}, {"normalized", true}};
  check_rows({
      {PriorBox, "(1,1); (8,8)", "[2,4] 0.25 0.25 0.75 0.75 0.1 0.1 0.1 0.1", {{"min_size", Reals{4}}}},
      {PriorBox, "(-1,-1); (8,8)", "error: negative", {{"min_size", Reals{4}}}},
      {PriorBox, "(1,1); (8,8)", "error: limit", {{"fixed_size", Reals{4}}, {"density", Reals{1e9}}}},
      {PriorBoxClustered, "(1,1); (8,8)", "error: differ in length", {{"width", Reals{4}}}},
      {DetectionOutput, "[1,4] 1 0 0 0; [1,2] 0.9 0.25; [1,2,4] 0 0 1 1 0.5 1 1 1",
       "[1,1,3,7] 0 1 0.25 0.5 0 1 1 -1 0 0 0 0 0 0 0 0 0 0 0 0 0", ssd},
      {DetectionOutput, "[1,8]; [1,3]; [1,2,8]", "error: no multiple of 2", ssd},
      {DetectionOutput, "[1,4]; [1,4]; [1,2,8]", "error: box offsets", ssd},
      {DetectionOutput, "[1,8]; [1,4]; [1,1,8]", "error: variances", ssd},
  });
}

}  // namespace
}  // namespace tercet::test
