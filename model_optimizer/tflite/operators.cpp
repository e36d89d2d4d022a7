#include "model_optimizer/tflite/operators.hpp"

#include <algorithm>

#include "model_optimizer/common/channels_last.hpp"
#include "model_optimizer/common/elementwise.hpp"
#include "model_optimizer/tensorflow_ops/recurrence.hpp"

namespace tercet::tflite {
namespace {

using tensorflow::call;
using tensorflow::Recurrence;

Sliding sliding_of(const Operation& op) {
  Sliding sliding{.pads_to_same = op.integer("padding") == 0};
  for (const std::string axis : {"d", "h", "w"}) {
    if (!op.has("stride_" + axis)) continue;
    sliding.strides.push_back(op.integer("stride_" + axis));
    sliding.dilations.push_back(op.integer("dilation_" + axis, 1));
  }
  return sliding;
}

Values with_bias(const Operation& op, Value y, std::size_t bias) {
  return {op.has_input(bias) ? op.build.add(y, op.input(bias)) : y};
}

Values convolution(const LayerSite& build, const Operation& op) {
  return with_bias(op, convolve(build, op.input(0), build.transpose(op.input(1), {0, 3, 1, 2}), sliding_of(op)), 2);
}

/// The kernel is [1, height, width, results], so each group has one channel.
Values depthwise_convolution(const LayerSite& build, const Operation& op) {
  return with_bias(op, convolve(build, op.input(0), build.transpose(op.input(1), {3, 0, 1, 2}), sliding_of(op)), 2);
}

Values convolution_3d(const LayerSite& build, const Operation& op) {
  return with_bias(op, convolve(build, op.input(0), filters_first(build, op.input(1)), sliding_of(op)), 2);
}

Values transposed_convolution(const LayerSite& build, const Operation& op) {
  const Value x = op.input(2);
  const Value kernel = x.rank() == 4 ? build.transpose(op.input(1), {3, 0, 1, 2}) : filters_first(build, op.input(1));
  const Value sizes = build.slice(op.list(0), 0, 1, -1);
  return with_bias(op, convolve_transposed(build, x, kernel, sizes, sliding_of(op)), 3);
}

/// MediaPipe's, whose options count "same" as 1.
Values transposed_convolution_with_bias(const LayerSite& build, const Operation& op) {
  Sliding sliding = sliding_of(op);
  sliding.pads_to_same = op.integer("padding") == 1;
  const Value x = op.input(0);
  const Value sizes =
      sliding.pads_to_same ? build.multiply(build.sizes(x, {1, 2}), build.integers(sliding.strides)) : Value{};
  return with_bias(op, convolve_transposed(build, x, build.transpose(op.input(1), {3, 0, 1, 2}), sizes, sliding), 2);
}

Value pooled(const Op& kind, Value x, const Operation& op) {
  return pool(op.build, kind, x, {op.integer("window_h"), op.integer("window_w")}, sliding_of(op));
}

Values max_pool(const LayerSite&, const Operation& op) { return {pooled(ops::MaxPool, op.input(0), op)}; }
Values average_pool(const LayerSite&, const Operation& op) { return {pooled(ops::AvgPool, op.input(0), op)}; }
Values l2_pool(const LayerSite& build, const Operation& op) {
  return {build(ops::Sqrt, {pooled(ops::AvgPool, build.multiply(op.input(0), op.input(0)), op)})};
}

Values fully_connected(const LayerSite& build, const Operation& op) {
  if (op.flag("shuffled")) fail("shuffled weights are not supported");
  Value x = op.input(0);
  const Value weights = op.input(1);
  if (weights.rank() != 2) fail("its weights of shape {} are no matrix", to_string(weights.shape()));
  if (!op.flag("keep_dims") && (x.rank() != 2 || x.shape()[1] != weights.shape()[1])) {
    x = build.reshape_to(x, build.concat({build.integers({-1}), build.sizes(weights, {1})}, 0));
  }
  return with_bias(op, build(ops::MatMul, {x, weights}, {{"transpose_b", true}}), 2);
}

Values concatenation(const LayerSite& build, const Operation& op) {
  return {build.concat(op.inputs, op.integer("axis"))};
}

/// Old files have the target as an option, where [0] is a scalar's.
Values reshape(const LayerSite& build, const Operation& op) {
  if (op.has_input(1) && op.input(1).rank() == 1) return {build.reshape_to(op.input(0), op.list(1))};
  const Ints target = op.integers("target");
  return {build.reshape_to(op.input(0), build.integers(target == Ints{0} ? Ints{} : target))};
}

Values mirror_pad(const LayerSite& build, const Operation& op) {
  return {call(build, "MirrorPad", op.inputs, {{"mode", op.flag("repeats_edge") ? "SYMMETRIC" : "REFLECT"}})};
}

Values parametric_relu(const LayerSite& build, const Operation& op) {
  return {tercet::parametric_relu(build, op.input(0), op.input(1))};
}

template <int lowest>
Values clamp_to_one(const LayerSite& build, const Operation& op) {
  return {build.clamp(op.input(0), double{lowest}, 1.0)};
}

Values l2_normalization(const LayerSite& build, const Operation& op) {
  return {call(build, "L2Normalize", {op.input(0), build.integer(-1)})};
}

Values embedding(const LayerSite& build, const Operation& op) { return {build.gather(op.input(1), op.input(0), 0)}; }

/// TFLite's versions always pad their results.
template <int version>
Values suppression(const LayerSite& build, const Operation& op) {
  const tensorflow::Translate translate = tensorflow::find_translation("NonMaxSuppressionV" + std::to_string(version));
  return translate({build, op.inputs, {{"pad_to_max_output_size", true}}});
}

/// Writes a block into a tensor. A start that would push it out is moved back.
Values update_slice(const LayerSite& build, const Operation& op) {
  const Value x = op.input(0);
  const Value block = op.input(1);
  const Value starts = build.clamp(op.list(2), 0.0, build.subtract(build.shape_of(x), build.shape_of(block)));
  // The last axes that the block fills need no index.
  std::int64_t indexed = std::min(x.rank(), block.rank());
  while (indexed > 1 && block.shape()[indexed - 1] == x.shape()[indexed - 1]) --indexed;
  const Value grid = build.concat({build.sizes(block, axis_range(0, indexed)), build.integers({1})}, 0);
  Values indices;
  for (std::int64_t axis = 0; axis < indexed; ++axis) {
    const Value places = build.unsqueeze(build.count_to(build.size(block, axis)), axis_range(1, indexed + 1 - axis));
    indices.push_back(build(ops::Broadcast, {build.add(places, build.slice(starts, 0, axis, axis + 1)), grid}));
  }
  return {build(ops::ScatterNDUpdate, {x, build.concat(indices, indexed), block})};
}

Values run_sequence(const LayerSite& build, const Operation& op, Recurrence layer) {
  const std::int64_t kind = op.integer("cell_activation");
  layer.activation = {kind == 4   ? "tanh"
                      : kind == 1 ? "relu"
                                  : "other",
                      [kind](const LayerBuilder& steps, Value x) { return fused_activation(steps, x, kind); }};
  const auto by_batch = [&](Value x) { return op.flag("time_major") ? build.transpose(x, {1, 0, 2}) : x; };
  return {by_batch(run_recurrence(build, by_batch(op.input(0)), layer).sequence)};
}

Values sequence_rnn(const LayerSite& build, const Operation& op) {
  return run_sequence(build, op,
                      {Recurrence::Cell::simple, build.transpose(op.input(1), {1, 0}),
                       build.transpose(op.input(2), {1, 0}), op.input(3)});
}

Values sequence_lstm(const LayerSite& build, const Operation& op) {
  const auto has_input = [&](std::size_t index) { return op.has_input(index); };
  if (!op.has_input(1) || op.flag("is_diagonal") ||
      std::ranges::any_of(Ints{9, 10, 11, 16, 17, 20, 21, 22, 23}, has_input)) {
    fail("coupled gates, peepholes, projections, layer norms and diagonal weights are not supported");
  }
  const auto gates = [&](std::size_t first) {
    return build.concat({op.input(first), op.input(first + 1), op.input(first + 2), op.input(first + 3)}, 0);
  };
  Recurrence layer{Recurrence::Cell::lstm, build.transpose(gates(1), {1, 0}), build.transpose(gates(5), {1, 0}),
                   gates(12)};
  if (op.has_input(18)) layer.initial_states = {op.input(18), op.input(19)};
  layer.cell_clip = op.real("cell_clip");
  return run_sequence(build, op, layer);
}

constexpr std::string_view activated = "activation:b";
constexpr std::string_view reducing = "keep_dims:b";
constexpr std::string_view pooling = "padding:b stride_w:i stride_h:i window_w:i window_h:i activation:b";
constexpr std::string_view sliding_3d =
    "padding:b stride_d:i stride_w:i stride_h:i activation:b dilation_d:d dilation_w:d dilation_h:d";

// Results are converted to their tensors' types, and quantised as those say. That is all that CAST and its like do.
constexpr OperatorEntry entries[] = {
    {0, "ADD", "Add", activated},
    {1, "AVERAGE_POOL_2D", "", pooling, average_pool},
    {2, "CONCATENATION", "", "axis:i activation:b", concatenation},
    {3, "CONV_2D", "", "padding:b stride_w:i stride_h:i activation:b dilation_w:d dilation_h:d", convolution},
    {4, "DEPTHWISE_CONV_2D", "", "padding:b stride_w:i stride_h:i _ activation:b dilation_w:d dilation_h:d",
     depthwise_convolution},
    {5, "DEPTH_TO_SPACE", "DepthToSpace", "block_size:i"},
    {6, "DEQUANTIZE", "Identity"},
    {7, "EMBEDDING_LOOKUP", "", "", embedding},
    {8, "FLOOR", "Floor"},
    {9, "FULLY_CONNECTED", "", "activation:b shuffled:b keep_dims:b", fully_connected},
    {11, "L2_NORMALIZATION", "", activated, l2_normalization},
    {12, "L2_POOL_2D", "", pooling, l2_pool},
    {13, "LOCAL_RESPONSE_NORMALIZATION", "LRN", "depth_radius:i bias:f alpha:f beta:f"},
    {14, "LOGISTIC", "Sigmoid"},
    {16, "LSTM"},
    {17, "MAX_POOL_2D", "", pooling, max_pool},
    {18, "MUL", "Mul", activated},
    {19, "RELU", "Relu"},
    {20, "RELU_N1_TO_1", "", "", clamp_to_one<-1>},
    {21, "RELU6", "Relu6"},
    {22, "RESHAPE", "", "target:l", reshape},
    {23, "RESIZE_BILINEAR", "ResizeBilinear", "_ _ align_corners:b half_pixel_centers:b"},
    {24, "RNN"},
    {25, "SOFTMAX", "Softmax", "beta:f"},
    {26, "SPACE_TO_DEPTH", "SpaceToDepth", "block_size:i"},
    {27, "SVDF"},
    {28, "TANH", "Tanh"},
    {34, "PAD", "Pad"},
    {35, "UNIDIRECTIONAL_SEQUENCE_RNN", "", "time_major:b cell_activation:b", sequence_rnn},
    {36, "GATHER", "Gather", "axis:i batch_dims:i"},
    {37, "BATCH_TO_SPACE_ND", "BatchToSpaceND"},
    {38, "SPACE_TO_BATCH_ND", "SpaceToBatchND"},
    {39, "TRANSPOSE", "Transpose"},
    {40, "MEAN", "Mean", reducing},
    {41, "SUB", "Sub", activated},
    {42, "DIV", "Div", activated},
    {43, "SQUEEZE", "Squeeze", "squeeze_dims:l"},
    {44, "UNIDIRECTIONAL_SEQUENCE_LSTM", "", "cell_activation:b cell_clip:f _ time_major:b _ is_diagonal:b",
     sequence_lstm},
    {45, "STRIDED_SLICE", "StridedSlice",
     "begin_mask:i end_mask:i ellipsis_mask:i new_axis_mask:i shrink_axis_mask:i offset:b"},
    {46, "BIDIRECTIONAL_SEQUENCE_RNN"},
    {47, "EXP", "Exp"},
    {48, "TOPK_V2", "TopKV2"},
    {49, "SPLIT", "Split", "num_split:i"},
    {50, "LOG_SOFTMAX", "LogSoftmax"},
    {52, "BIDIRECTIONAL_SEQUENCE_LSTM"},
    {53, "CAST", "Identity"},
    {54, "PRELU", "", "", parametric_relu},
    {55, "MAXIMUM", "Maximum"},
    {56, "ARG_MAX", "ArgMax"},
    {57, "MINIMUM", "Minimum"},
    {58, "LESS", "Less"},
    {59, "NEG", "Neg"},
    {60, "PADV2", "Pad"},
    {61, "GREATER", "Greater"},
    {62, "GREATER_EQUAL", "GreaterEqual"},
    {63, "LESS_EQUAL", "LessEqual"},
    {64, "SELECT", "Select"},
    {65, "SLICE", "Slice"},
    {66, "SIN", "Sin"},
    {67, "TRANSPOSE_CONV", "", "padding:b stride_w:i stride_h:i activation:b", transposed_convolution},
    {68, "SPARSE_TO_DENSE", "SparseToDense"},
    {69, "TILE", "Tile"},
    {70, "EXPAND_DIMS", "ExpandDims"},
    {71, "EQUAL", "Equal"},
    {72, "NOT_EQUAL", "NotEqual"},
    {73, "LOG", "Log"},
    {74, "SUM", "Sum", reducing},
    {75, "SQRT", "Sqrt"},
    {76, "RSQRT", "Rsqrt"},
    {77, "SHAPE", "Shape"},
    {78, "POW", "Pow"},
    {79, "ARG_MIN", "ArgMin"},
    {80, "FAKE_QUANT", "FakeQuantWithMinMaxArgs", "min:f max:f num_bits:i narrow_range:b"},
    {81, "REDUCE_PROD", "Prod", reducing},
    {82, "REDUCE_MAX", "Max", reducing},
    {83, "PACK", "Pack", "_ axis:i"},
    {84, "LOGICAL_OR", "LogicalOr"},
    {85, "ONE_HOT", "OneHot", "axis:i"},
    {86, "LOGICAL_AND", "LogicalAnd"},
    {87, "LOGICAL_NOT", "LogicalNot"},
    {88, "UNPACK", "Unpack", "num:i axis:i"},
    {89, "REDUCE_MIN", "Min", reducing},
    {90, "FLOOR_DIV", "FloorDiv"},
    {91, "REDUCE_ANY", "Any", reducing},
    {92, "SQUARE", "Square"},
    {93, "ZEROS_LIKE", "ZerosLike"},
    {94, "FILL", "Fill"},
    {95, "FLOOR_MOD", "FloorMod"},
    {96, "RANGE", "Range"},
    {97, "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", "align_corners:b half_pixel_centers:b"},
    {98, "LEAKY_RELU", "LeakyRelu", "alpha:f"},
    {99, "SQUARED_DIFFERENCE", "SquaredDifference"},
    {100, "MIRROR_PAD", "", "repeats_edge:b", mirror_pad},
    {101, "ABS", "Abs"},
    {102, "SPLIT_V", "SplitV"},
    {103, "UNIQUE"},
    {104, "CEIL", "Ceil"},
    {105, "REVERSE_V2", "ReverseV2"},
    {106, "ADD_N", "AddN"},
    {107, "GATHER_ND", "GatherNd"},
    {108, "COS", "Cos"},
    {109, "WHERE", "Where"},
    {110, "RANK", "Rank"},
    {111, "ELU", "Elu"},
    {112, "REVERSE_SEQUENCE", "ReverseSequence", "seq_dim:i batch_dim:i"},
    {114, "QUANTIZE", "Identity"},
    {116, "ROUND", "Round"},
    {117, "HARD_SWISH", "HardSwish"},
    {118, "IF", "", "then:i else:i"},
    {119, "WHILE", "", "condition:i body:i"},
    {120, "NON_MAX_SUPPRESSION_V4", "", "", suppression<4>},
    {121, "NON_MAX_SUPPRESSION_V5", "", "", suppression<5>},
    {122, "SCATTER_ND", "ScatterNd"},
    {123, "SELECT_V2", "SelectV2"},
    {124, "DENSIFY", "Identity"},
    {126, "BATCH_MATMUL", "BatchMatMul", "adj_x:b adj_y:b"},
    {128, "CUMSUM", "Cumsum", "exclusive:b reverse:b"},
    {130, "BROADCAST_TO", "BroadcastTo"},
    {131, "RFFT2D"},
    {132, "CONV_3D", "", sliding_3d, convolution_3d},
    {135, "COMPLEX_ABS"},
    {140, "REDUCE_ALL", "All", reducing},
    {141, "CONV_3D_TRANSPOSE", "", sliding_3d, transposed_convolution},
    {142, "VAR_HANDLE"},
    {143, "READ_VARIABLE"},
    {145, "BROADCAST_ARGS", "BroadcastArgs"},
    {146, "RANDOM_STANDARD_NORMAL"},
    {148, "RANDOM_UNIFORM"},
    {150, "GELU", "Gelu", "approximate:b"},
    {151, "DYNAMIC_UPDATE_SLICE", "", "", update_slice},
    {152, "RELU_0_TO_1", "", "", clamp_to_one<0>},
    {155, "UNSORTED_SEGMENT_SUM", "UnsortedSegmentSum"},
    {156, "ATAN2", "Atan2"},
    {158, "SIGN", "Sign"},
    {160, "BITWISE_XOR", "BitwiseXor"},
    {206, "STABLEHLO_COMPOSITE"},
    {custom_code, "Convolution2DTransposeBias", "", "padding:i stride_w:i stride_h:i",
     transposed_convolution_with_bias},
    {custom_code, "TFLite_Detection_PostProcess", "", "*", detection_post_process},
};

}  // namespace

const OperatorEntry* find_operator(const SourceOperator& source) {
  const auto* const entry = std::ranges::find_if(entries, [&](const OperatorEntry& candidate) {
    return candidate.code == source.code && (source.code != custom_code || candidate.name == source.custom_name);
  });
  return entry == std::end(entries) ? nullptr : entry;
}

Value fused_activation(const LayerBuilder& build, Value x, std::int64_t kind) {
  switch (kind) {
    case 0: return x;
    case 1: return build(ops::Relu, {x});
    case 2: return build.clamp(x, -1.0, 1.0);
    case 3: return call(build, "Relu6", {x});
    case 4: return build(ops::Tanh, {x});
    default: fail("activation number {} is not supported", kind);
  }
}

}  // namespace tercet::tflite
