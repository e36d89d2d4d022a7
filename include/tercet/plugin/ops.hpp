#pragma once

#include "tercet/plugin/op.hpp"

/// The ops. Inputs, attributes and meaning are those of OpenVINO's op of the version in the definition, narrowed as
/// noted here. An axis may be negative. Every rank is known, so inputs that decide one, such as a list of axes,
/// must have a known length. Importers build what is not here from these.
namespace tercet::ops {

/// Made by `Graph::add_input` and `Graph::add_constant`.
extern const Op Parameter, Constant;

// Elementwise, on one input.
extern const Op Abs, Acos, Acosh, Asin, Asinh, Atan, Atanh, Ceiling, Cos, Cosh, Erf, Exp, Floor, Log, Negative, Sign,
    Sin, Sinh, Sqrt, Tan, Tanh;
/// Swish is x * sigmoid(x). HSigmoid is clamp(x + 3, 0, 6) / 6. NaN passes through all of them.
extern const Op Relu, Sigmoid, Swish, HSwish, HSigmoid, Mish, SoftPlus, SoftSign;
extern const Op Gelu;     ///< approximation_mode: "erf" or "tanh"
extern const Op Elu;      ///< alpha
extern const Op Clamp;    ///< min, max
extern const Op Round;    ///< mode: "half_to_even" or "half_away_from_zero"
extern const Op Convert;  ///< destination_type; as `Tensor::converted`
extern const Op IsInf;    ///< detect_negative, detect_positive
extern const Op IsNaN, LogicalNot, BitwiseNot;

// Elementwise, on two inputs of one type, which broadcast as in NumPy.
/// Mod has the dividend's sign, FloorMod the divisor's. Maximum and Minimum give NaN if either input is.
/// Integers wrap around, and dividing one by zero is an error.
extern const Op Add, Subtract, Multiply, Power, Maximum, Minimum, Mod, FloorMod;
extern const Op Divide;  ///< m_pythondiv: integers round down (the default), else toward zero
extern const Op PRelu;   ///< (x, slope); the slope has one element, or x's rank
extern const Op Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual;
extern const Op LogicalAnd, LogicalOr, LogicalXor, BitwiseAnd, BitwiseOr, BitwiseXor;
extern const Op Select;  ///< (condition, then, else); all three broadcast

// Along axes.
/// (x, axes); keep_dims. No axes leaves the shape as it is.
extern const Op ReduceSum, ReduceMean, ReduceMax, ReduceMin, ReduceProd, ReduceL1, ReduceL2, ReduceLogicalAnd,
    ReduceLogicalOr;
extern const Op CumSum;               ///< (x, axis); exclusive, reverse
extern const Op Softmax, LogSoftmax;  ///< axis
/// (x, axes); eps, normalize_variance, eps_mode: "inside_sqrt" or "outside_sqrt". Layer, instance and group norm.
extern const Op MVN;
/// (x, axes); alpha, beta, bias, size
extern const Op LRN;
/// (x, k) -> values, indices; axis, mode: "max" or "min", sort: "value", "index" or "none", stable,
/// index_element_type. Among equal values the lower index always comes first; "none" sorts by value.
extern const Op TopK;

// Shapes and data movement.
extern const Op ShapeOf;             ///< output_type
extern const Op Range;               ///< (start, stop, step); output_type
extern const Op Reshape;             ///< (x, target); special_zero
extern const Op Squeeze, Unsqueeze;  ///< (x, axes); the axes are constant, and Squeeze's have size 1
extern const Op Transpose;           ///< (x, order); the order is a constant permutation with no negative axis
extern const Op Broadcast;           ///< (x, target); mode: "bidirectional" (the default) or "numpy"
extern const Op Concat;              ///< axis
extern const Op Slice;               ///< (x, start, stop, step, axes)
extern const Op Tile;                ///< (x, repeats)
/// (x, pads_begin, pads_end[, value]); pad_mode: "constant", "edge", "reflect" or "symmetric". A negative pad crops.
extern const Op Pad;
extern const Op DepthToSpace, SpaceToDepth;  ///< block_size, mode: "blocks_first" or "depth_first"

// Indexing. A negative index counts from the end, and one out of range is an error.
extern const Op Gather;          ///< (x, indices, axis); batch_dims. The axis is constant
extern const Op GatherElements;  ///< (x, indices); axis
extern const Op GatherND;        ///< (x, indices); batch_dims
/// (x, indices, updates); reduction: "none", "sum", "sub", "prod", "min" or "max"
extern const Op ScatterNDUpdate;
/// (x, indices, updates, axis); reduction: "none", "sum", "prod", "min" or "max"
extern const Op ScatterElementsUpdate;
extern const Op NonZero;  ///< output_type

// Windows over [batch, channels, 1 to 3 spatial axes]. All have strides, pads_begin, pads_end and auto_pad:
// "explicit", "valid", "same_upper" or "same_lower". `resolve_window` gives the pads in force.
extern const Op Convolution;       ///< (x, weights [out, in, kernel...]); dilations
extern const Op GroupConvolution;  ///< (x, weights [groups, out, in, kernel...]); dilations
/// (x, weights [in, out, kernel...][, spatial output shape]); dilations, output_padding
extern const Op ConvolutionBackpropData;
/// (x, weights [groups, in, out, kernel...][, spatial output shape]); dilations, output_padding
extern const Op GroupConvolutionBackpropData;
/// -> values, indices; kernel, dilations, rounding_type: "floor", "ceil" or "ceil_torch", index_element_type, axis
extern const Op MaxPool;
extern const Op AvgPool;  ///< kernel, rounding_type, exclude-pad

// Products.
extern const Op MatMul;  ///< transpose_a, transpose_b
/// (query [..., L, E], key [..., S, E], value [..., S, V], mask, scalar scale); causal. The mask is added to the scaled
/// scores, and broadcasts to [..., L, S]; a scalar 0 stands for none, and `causal` ignores it. Internal: a sixth input,
/// a mask too, zeroes the scores where it is not 0; nan_as_zero zeroes the softmax's NaNs, as of a row all masked.
extern const Op ScaledDotProductAttention;

// Resampling.
/// (x, scales or sizes, axes); mode: "nearest", "linear", "linear_onnx", "cubic", "bilinear_pillow" or
/// "bicubic_pillow", shape_calculation_mode: "sizes" or "scales", coordinate_transformation_mode, nearest_mode,
/// antialias, cube_coeff. The axes are constant.
extern const Op Interpolate;
extern const Op GridSample;  ///< (x, grid); align_corners, mode, padding_mode
/// (x, boxes, batch indices); pooled_h, pooled_w, sampling_ratio, spatial_scale, mode, aligned_mode
extern const Op ROIAlign;

// Detection.
extern const Op PriorBox, PriorBoxClustered, DetectionOutput;
/// (boxes, scores, boxes per class, IoU threshold, score threshold) -> indices, scores, count; box_encoding,
/// sort_result_descending, output_type
extern const Op NonMaxSuppression;

}  // namespace tercet::ops
