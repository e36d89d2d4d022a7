#include "tercet/plugin/movement.hpp"

#include <algorithm>
#include <random>

#include "tercet/plugin/axes.hpp"
#include "tests/support/op_table.hpp"
#include "tests/support/tensors.hpp"

namespace tercet::test {
namespace {

using namespace ops;

const Attributes zero_copies{{"special_zero", true}};
const Attributes zero_is_zero{{"special_zero", false}};
const Attributes as_i64{{"output_type", i64}};
const Attributes as_f32{{"output_type", f32}};

Attributes on_axis(std::int64_t axis) { return {{"axis", axis}}; }
Attributes padding(const char* mode) { return {{"pad_mode", mode}}; }
Attributes blocks(const char* mode, std::int64_t size = 2) { return {{"block_size", size}, {"mode", mode}}; }
Tensor list(const Ints& values) { return Tensor::copy_of(i64, {std::ssize(values)}, values.data()); }

TEST(Shapes, AreReadAndCounted) {
  check_rows({
      {ShapeOf, "[2,3] iota", "(2,3)"},
      {ShapeOf, "[2,3]", "i32[2] 2 3", {{"output_type", i32}}},
      {ShapeOf, "[?,3]", "(?,3)"},
      {ShapeOf, "[]", "()"},
      {ShapeOf, "[4294967296]", "error: does not fit in i32", {{"output_type", i32}}},
      {Range, "#2; #23; #3", "(2,5,8,11,14,17,20)", as_i64},
      {Range, "i32[] 10; i32[] 4; i32[] -3", "i32[2] 10 7", {{"output_type", i32}}},
      {Range, "[] 1; [] 2.5; [] 0.5", "[3] 1 1.5 2", as_f32},
      {Range, "[] -1.5; [] 2.5; [] 1.5", "(-1,0,1)", as_i64},
      {Range, "#3; #3; #1", "()", as_i64},
      {Range, "[] 3; [] 1; [] 1", "[0]", as_f32},
      {Range, "#9007199254740993; #9007199254740995; #1", "(9007199254740993,9007199254740994)", as_i64},
      {Range, "#9223372036854775807; #-9223372036854775808; #-9223372036854775808", "(9223372036854775807,-1)", as_i64},
      {Range, "#0; i64[]; #1", "i64[?]", as_i64},
      {Range, "#0; #1; #0", "error: the step must not be zero", as_i64},
      {Range, "[] 0; [] inf; [] 1", "error: must be finite", as_f32},
      {Range, "[] 0; [] 1e30; [] 1", "error: past the limit", as_f32},
      {Range, "(); #1; #1", "error: the start must have one element", as_i64},
  });
}

TEST(Reshape, ResolvesItsTarget) {
  check_rows({
      {Reshape, "[2,3] iota; (3,-1)", "[3,2] iota", zero_is_zero},
      {Reshape, "[2,3,2] iota; (0,-1)", "[2,6] iota", zero_copies},
      {Reshape, "[2,5,0]; (0,4)", "[0,4]", zero_is_zero},
      {Reshape, "[0,2,3]; (0,-1)", "[0,6]", zero_copies},
      {Reshape, "[1,1] 7; ()", "[] 7", zero_copies},
      {Reshape, "[1,1] 7; #1", "[] 7", zero_copies},
      {Reshape, "[?,?,384]; (0,0,-1,64)", "[?,?,6,64]", zero_copies},
      {Reshape, "[?,?,384]; (?,?,12,32)", "[?,?,12,32]", zero_copies},
      {Reshape, "[?,8]; (-1,4)", "[?,4]", zero_copies},
      {Reshape, "[2,8]; i64[3]", "[?,?,?]", zero_copies},
      {Reshape, "(?,3); (-1)", "(?,3)", zero_copies},
      {Reshape, "[8,10]; (1,10)", "error: cannot reshape [8,10] to [1,10]", zero_copies},
      {Reshape, "[?,10]; (0,-1,3)", "error: cannot reshape [?,10] to [0,-1,3]", zero_copies},
      {Reshape, "[4]; (0,-1)", "error: cannot reshape", zero_is_zero},
      {Reshape, "[2,2]; #4", "error: must be a list, or the scalar 1", zero_copies},
      {Reshape, "[4]; (-1,-1)", "error: more than one -1", zero_copies},
      {Reshape, "[4]; (-2,-2)", "error: a size below -1", zero_copies},
      {Reshape, "[4]; (4,0)", "error: has no size to copy", zero_copies},
      {Reshape, "[4]; (4294967296,4294967296,-1)", "error: does not fit in 64 bits", zero_copies},
      {Squeeze, "[1,2,1] 1 2; (-1)", "[1,2] 1 2"},
      {Squeeze, "[1,2,1]; ()", "[2]"},
      {Squeeze, "[?,?]; #0", "[?]"},
      {Squeeze, "[?,1]; ()", "error: the axes must be given"},
      {Squeeze, "[1,2]; (1)", "error: axis 1 of shape [1,2] does not have size 1"},
      {Squeeze, "[1,2]; i64[1]", "error: the axes must be constant"},
      {Unsqueeze, "[2,3] iota; (-1,0,2)", "[1,2,1,3,1] iota"},
      {Unsqueeze, "[2]; (2)", "error: axis 2 is out of range"},
  });
}

TEST(Reshape, SharesAKnownValueOfAnySize) {
  const TensorInfo weights = TensorInfo::of(Tensor::zeros(f32, {100, 100}));
  const TensorInfo target = TensorInfo::of(list({-1}));
  const std::vector operands{&weights, &target};
  const void* const memory = weights.value.bytes().data();
  EXPECT_EQ(Reshape.infer({zero_copies, operands}, 0)[0].value.bytes().data(), memory);
  EXPECT_EQ(Convert.infer({{{"destination_type", f32}}, {operands.data(), 1}}, 0)[0].value.bytes().data(), memory);
}

TEST(Movement, ReordersRepeatsAndJoins) {
  check_rows({
      {Transpose, "u8[2,3,2] iota; (1,2,0)", "u8[3,2,2] 0 6 1 7 2 8 3 9 4 10 5 11"},
      {Transpose, "[] 1; ()", "[] 1"},
      {Transpose, "[2,3]; (0,0)", "error: must list each axis of shape [2,3] once"},
      {Transpose, "[2,3]; (-1,0)", "error: must list each axis"},
      {Transpose, "[2,3]; i64[2]", "error: the order must be constant"},
      {Broadcast, "f16[2,1] 1 2; (2,1,2)", "f16[2,2,2] 1 1 2 2 1 1 2 2"},
      {Broadcast, "[2] 1 2; (2,2)", "[2,2] 1 2 1 2", {{"mode", "numpy"}}},
      {Broadcast, "[] 1; (0,2)", "[0,2]"},
      {Broadcast, "[1,?,5]; (?,4,?)", "[?,4,5]"},
      {Broadcast, "[?,5]; (1,?)", "[1,5]", {{"mode", "numpy"}}},
      {Broadcast, "[2]; (1)", "error: shape [2] does not broadcast to [1]", {{"mode", "numpy"}}},
      {Broadcast, "[1]; (-1)", "error: must have no negative element"},
      {Concat, "[2,1] 1 2; [2,0]; [2,2] 3 4 5 6", "[2,3] 1 3 4 2 5 6", on_axis(-1)},
      {Concat, "[?,3,?]; [2,4,?]", "[2,7,?]", on_axis(1)},
      {Concat, "i64[1]; (?,2); (-1)", "(?,?,2,-1)", on_axis(0)},
      {Concat, "[?,1]; [2,1]; [3,1]", "error: must agree on every axis but 1", on_axis(1)},
      {Concat, "[2]; [2,1]", "error: must agree", on_axis(0)},
      {Concat, "[2]; i32[2]", "error: one type", on_axis(0)},
      {Tile, "[2,2] iota; (2,2)", "[4,4] 0 1 0 1 2 3 2 3 0 1 0 1 2 3 2 3"},
      {Tile, "[2,1] 1 2; (2)", "[2,2] 1 1 2 2"},
      {Tile, "[2] 1 2; (2,1)", "[2,2] 1 2 1 2"},
      {Tile, "[2] 1 2; (1)", "[2] 1 2"},
      {Tile, "[2] 1 2; (0)", "[0]"},
      {Tile, "[2,3]; (?,2)", "[?,6]"},
      {Tile, "[2]; (-1)", "error: must have no negative element"},
  });
}

TEST(Movement, ShufflesBlocks) {
  check_rows({
      {DepthToSpace, "[1,8,1,2] iota", "[1,2,2,4] 0 4 1 5 8 12 9 13 2 6 3 7 10 14 11 15", blocks("blocks_first")},
      {DepthToSpace, "[1,8,1,2] iota", "[1,2,2,4] 0 2 1 3 4 6 5 7 8 10 9 11 12 14 13 15", blocks("depth_first")},
      {SpaceToDepth, "[1,2,2,4] iota", "[1,8,1,2] 0 2 8 10 1 3 9 11 4 6 12 14 5 7 13 15", blocks("blocks_first")},
      {SpaceToDepth, "[1,2,2,4] iota", "[1,8,1,2] 0 2 1 3 4 6 5 7 8 10 9 11 12 14 13 15", blocks("depth_first")},
      {DepthToSpace, "[1,3,2] iota", "[1,1,6] 0 2 4 1 3 5", blocks("depth_first", 3)},
      {DepthToSpace, "[1,6,2,2]", "error: the channels of shape [1,6,2,2] cannot be divided", blocks("depth_first")},
      {SpaceToDepth, "[1,1,2,3]", "error: the spatial sizes", blocks("depth_first")},
      {SpaceToDepth, "[1,1,2,2]", "error: block_size must be at least 1", blocks("depth_first", 0)},
      {SpaceToDepth, "[2,2]", "error: must have rank 3 to", blocks("depth_first")},
  });
}

TEST(Slice, ClampsItsBounds) {
  check_rows({
      {Slice, "[10] iota; (1); (8); (2); (0)", "[4] 1 3 5 7"},
      {Slice, "[3] iota; (-100); (100); (1); (0)", "[3] 0 1 2"},
      {Slice, "[5] iota; (9); (-11); (-2); (0)", "[3] 4 2 0"},
      {Slice, "[3] iota; (-1); (-9223372036854775808); (-1); (0)", "[3] 2 1 0"},
      {Slice, "[3] iota; (-9); (-9); (-1); (0)", "[1] 0"},
      {Slice, "[3,2] iota; (2); (-9); (-9223372036854775808); (0)", "[1,2] 4 5"},
      {Slice, "[3,2] iota; (1); (9223372036854775807); (9223372036854775807); (0)", "[1,2] 2 3"},
      {Slice, "[3,4] iota; (3,1); (0,3); (-2,1); (-1,0)", "[2,2] 7 5 11 9"},
      {Slice, "[3] iota; (2); (1); (1); (0)", "[0]"},
      {Slice, "[0]; (-1); (-9); (-1); (0)", "[0]"},
      {Slice, "[4,5,6]; (0,1); (?,3); (1,1); (0,1)", "[?,2,6]"},
      {Slice, "[4,5]; (0); (1); (1); i64[1]", "[?,?]"},
      {Slice, "(?,3,?,5); (1); (4); (1); (0)", "(3,?,5)"},
      {Slice, "(?,3,?,5); (1); (4); (2); (0)", "(3,5)"},
      {Slice, "[3]; (0); (1); (0); (0)", "error: a step must not be zero"},
      {Slice, "[3]; (0); (1,1); (1); (0)", "error: as many starts, stops, steps and axes, not 1, 2, 1 and 1"},
      {Slice, "[3]; (0,0); (1,1); (1,1); (0,-1)", "error: given twice"},
  });
}

TEST(Slice, ResolvesEveryAxisForDevices) {
  const TensorInfo x{f32, {4, 9}};
  const TensorInfo last = TensorInfo::of(list({-1}));
  const TensorInfo two = TensorInfo::of(list({2}));
  const std::vector operands{&x, &last, &two, &last, &last};
  Ints found;
  for (const auto [start, step, count] : resolve_slice({{}, operands})) found.insert(found.end(), {start, step, count});
  EXPECT_EQ(found, (Ints{0, 1, 4, 8, -1, 6}));
}

TEST(Pad, FillsMirrorsAndCrops) {
  check_rows({
      {Pad, "[2,2] 1 2 3 4; (1,0); (0,1)", "[3,3] 0 0 0 1 2 0 3 4 0"},
      {Pad, "i8[3] 1 2 3; (-1); (2); i8[] -9", "i8[4] 2 3 -9 -9"},
      {Pad, "[2,2] 1 2 3 4; (1,0); (0,1)", "[3,3] 1 2 2 1 2 2 3 4 4", padding("edge")},
      {Pad, "[4] 1 2 3 4; (2); (3)", "[9] 3 2 1 2 3 4 3 2 1", padding("reflect")},
      {Pad, "[4] 1 2 3 4; (2); (3)", "[9] 2 1 1 2 3 4 4 3 2", padding("symmetric")},
      {Pad, "[3] 1 2 3; (5); (0)", "[8] 2 1 2 3 2 1 2 3", padding("reflect")},
      {Pad, "[1] 7; (1); (1)", "[3] 7 7 7", padding("reflect")},
      {Pad, "[0,2]; (1,0); (0,0); [] 5", "[1,2] 5 5"},
      {Pad, "[] 1; (); ()", "[] 1"},
      {Pad, "[2,3]; (?,1); (0,1)", "[?,5]"},
      {Pad, "[2,3]; (1); (1)", "error: pads_begin must have one element for each of 2 axes"},
      {Pad, "[2]; (-2); (-1)", "error: the pads crop more than axis 0"},
      {Pad, "[0]; (1); (0)", "error: no element for 'edge' padding", padding("edge")},
      {Pad, "[2]; (-9223372036854775807); (9223372036854775807)", "error: past the limit"},
      {Pad, "[2]; (1); (1); [0]", "error: the pad value must have one element"},
      {Pad, "[2]; (1); (1); #0", "error: one type"},
  });
  EXPECT_EQ(pad_sources("constant", 3, 1, -1), (Ints{-1, 0, 1}));
}

TEST(Gather, CountsNegativeIndicesFromTheEnd) {
  check_rows({
      {Gather, "[3] 1 2 3; #-1; #0", "[] 3"},
      {Gather, "[3,2] iota; i32[2,2] 0 1 1 -1; #0", "[2,2,2] 0 1 2 3 2 3 4 5"},
      {Gather, "u8[2,3] iota; u8[2] 2 0; (-1)", "u8[2,2] 2 0 5 3"},
      {Gather, "[2,2,3] iota; i64[2,1] 2 0; #2", "[2,2,1] 2 5 6 9", {{"batch_dims", 1}}},
      {Gather, "[2,3] iota; i64[2,2] 0 0 2 1; #1", "[2,2] 0 0 5 4", {{"batch_dims", -1}}},
      {Gather, "[3] 1 2 3; (); #0", "[0]"},
      {Gather, "[100,8]; i64[?,?]; #0", "[?,?,8]"},
      {Gather, "(?,3,5); (-1,0); #0", "(5,?)"},
      {Gather, "(?,0,1); #1; #0", "#0"},
      {GatherElements, "[2,2] 1 2 3 4; i64[2,2] 0 0 -1 0", "[2,2] 1 1 4 3", on_axis(1)},
      {GatherElements, "[3,3] iota; i32[2,2] 1 2 2 0", "[2,2] 3 7 6 1", on_axis(0)},
      {GatherND, "[2,2] iota; i64[2,2] 0 0 -1 1", "[2] 0 3"},
      {GatherND, "[2,2,2] iota; i64[2,1,1] 1 0", "[2,1,2,2] 4 5 6 7 0 1 2 3"},
      {GatherND, "[2,2,2] iota; i64[2,1] 1 0", "[2,2] 2 3 4 5", {{"batch_dims", 1}}},
      {GatherND, "[2] 1 2; i64[2,0]", "[2,2] 1 2 1 2"},
      {NonZero, "[2,3]", "i64[2,?]"},
  });
}

TEST(NonZero, ListsCoordinatesByAxis) {
  const auto found = [](const Tensor& x) { return NonZero.evaluate({{"output_type", i32}}, {&x, 1})[0]; };
  EXPECT_TRUE(close(found(tensor({2, 3}, {0, 0.5, -0.0, 1, 0, 2})), tensor<int>({2, 3}, {0, 1, 1, 1, 0, 2})));
  EXPECT_TRUE(
      close(found(tensor({2, 2, 2}, {0, 1, 0, 0, 1, 1, 0, 0})), tensor<int>({3, 3}, {0, 1, 1, 0, 0, 0, 1, 0, 1})));
  EXPECT_TRUE(close(found(tensor({2, 1}, {0, 0})), tensor<int>({2, 0}, {})));
  EXPECT_TRUE(close(found(tensor<bool>({}, {true})), tensor<int>({1, 1}, {0})));
}

TEST(Scatter, AppliesUpdatesInOrder) {
  const auto by = [](const char* reduction) { return Attributes{{"reduction", reduction}}; };
  check_rows({
      {ScatterNDUpdate, "[3,2] iota; i64[2,1] -1 0; [2,2] 6 7 8 9", "[3,2] 8 9 2 3 6 7"},
      {ScatterNDUpdate, "[2,2] iota; (1,0); [] 9", "[2,2] 0 1 9 3"},
      {ScatterNDUpdate, "[2] 1 2; i64[0,1]; [0]", "[2] 1 2"},
      {ScatterNDUpdate, "[2] 1 2; i64[2,1] 1 1; [2] 5 3", "[2] 1 3"},
      {ScatterNDUpdate, "f16[2,2] iota; i64[2,1] 1 1; f16[2,2] 1 2 3 4", "f16[2,2] 0 1 6 9", by("sum")},
      {ScatterNDUpdate, "i8[2] 1 2; i64[2,1] 1 1; i8[2] 5 3", "i8[2] 1 -6", by("sub")},
      {ScatterNDUpdate, "f64[2] 1 2; i64[2,1] 1 1; f64[2] 5 3", "f64[2] 1 30", by("prod")},
      {ScatterElementsUpdate, "[2,3] iota; i64[2,1] -1 0; [2,1] 8 9; #1", "[2,3] 0 1 8 9 4 5"},
      {ScatterElementsUpdate, "(4,4); (0,0,1); (1,2,9); #0", "(1,4)", by("min")},
      {ScatterElementsUpdate, "(4,4); (0,0,1); (1,2,9); #0", "(4,9)", by("max")},
      {ScatterElementsUpdate, "(4,4); (0,0); (1,2); #0", "(7,4)", by("sum")},
  });
}

TEST(Indexing, RefusesWhatWouldReachOutside) {
  check_rows({
      {Gather, "[3] 1 2 3; (3); #0", "error: index 3 is out of range for an axis of size 3"},
      {Gather, "[3] 1 2 3; (-4); #0", "error: index -4 is out of range"},
      {Gather, "[0]; (0); #0", "error: out of range for an axis of size 0"},
      {Gather, "[3]; [1]; #0", "error: the indices must hold integers"},
      {Gather, "[3]; (0); i64[]", "error: the axis must be constant"},
      {Gather, "[2,3]; i64[2,1]; #0", "error: batch_dims 1 does not suit axis 0", {{"batch_dims", 1}}},
      {Gather, "[2,3]; i64[3,1]; #1", "error: must be equal, not 2 and 3", {{"batch_dims", 1}}},
      {GatherElements, "[2] 1 2; (2)", "error: index 2 is out of range", on_axis(0)},
      {GatherElements, "[2,2]; i64[3,1]", "error: reach past the data's [2,2] on axis 0", on_axis(1)},
      {GatherElements, "[2,2]; i64[2]", "error: the indices must have rank 2", on_axis(0)},
      {GatherND, "[2,2] iota; (0,2)", "error: index 2 is out of range"},
      {GatherND, "[2,2]; i64[3]", "error: 3 coordinates, too many"},
      {GatherND, "[2,2]; i64[?]", "error: the last size of the indices must be known"},
      {GatherND, "[2,2]; i64[2]", "error: batch_dims 1 does not suit", {{"batch_dims", 1}}},
      {ScatterNDUpdate, "[2] 1 2; i64[1,1] 2; [1] 0", "error: index 2 is out of range"},
      {ScatterNDUpdate, "[2,3]; i64[1,1]; [1,2]", "error: the updates must have shape [1,3], not [1,2]"},
      {ScatterElementsUpdate, "[2] 1 2; (-3); [1] 0; #0", "error: index -3 is out of range"},
      {ScatterElementsUpdate, "[2]; i64[2]; [1]; #0", "error: the updates must have shape [2]"},
      {ScatterElementsUpdate, "[2]; i64[2]; i32[2]; #0", "error: one type"},
  });
}

/// Computes each element on its own from its coordinates.
Tensor tabulate(const Shape& shape, const std::function<std::int64_t(const Ints&)>& element) {
  Tensor result(i64, shape);
  Ints index(shape.size());
  for (std::int64_t& target : result.data<std::int64_t>()) {
    target = element(index);
    next_index(index, shape);
  }
  return result;
}

/// Reads `x` as broadcast along its axes of size 1.
std::int64_t element_at(const Tensor& x, const Ints& index) {
  std::int64_t place = 0;
  for (std::size_t axis = 0; axis < index.size(); ++axis)
    place = place * x.shape()[axis] + index[axis] % x.shape()[axis];
  return x.data<std::int64_t>()[place];
}

TEST(StridedWalk, AgreesWithCoordinatesOnRandomShapes) {
  std::mt19937 random(1);
  for (unsigned trial = 0; trial < 100; ++trial) {
    Shape shape(random() % 5);
    for (std::int64_t& size : shape) size = random() % 3 + 1;
    // Long axes reach the tiles of a transposition, and their edges.
    for (int i = 0; i < 2 && !shape.empty(); ++i) shape[random() % shape.size()] = random() % 70;
    Shape collapsed = shape;
    for (std::int64_t& size : collapsed) size = random() % 2 == 0 ? 1 : size;
    Ints order = axis_range(0, std::ssize(shape));
    std::shuffle(order.begin(), order.end(), random);
    const Tensor x = random_tensor(shape, trial, -1e6, 1e6, i64);
    const Tensor y = random_tensor(collapsed, trial + 1, -1e6, 1e6, i64);
    SCOPED_TRACE(to_string(shape) + to_string(collapsed) + to_string(order));

    const Ints inverse = inverse_permutation(order);
    ASSERT_TRUE(
        close(Transpose.evaluate({}, std::vector{x, list(order)})[0],
              tabulate(permuted(shape, order), [&](const Ints& at) { return element_at(x, permuted(at, inverse)); })));
    ASSERT_TRUE(close(Subtract.evaluate({}, std::vector{y, x})[0],
                      tabulate(shape, [&](const Ints& at) { return element_at(y, at) - element_at(x, at); })));
  }
}

}  // namespace
}  // namespace tercet::test
