"""Cases for the operators that work on images and sequences."""

from itertools import product

import numpy as np
from onnx_models import by_onnx_reference, case, fixed, floats, ints, normal, uniform

IMAGE = normal(2, 4, 7, 8)
FIVE = normal(1, 2, 5, 5)
SAME = ["SAME_UPPER", "SAME_LOWER"]


def weights(*shape):
    return fixed(normal(*shape) / 3)


CONVOLUTIONS = [
    case("Conv", IMAGE, weights(5, 4, 3, 3), weights(5), pads=[1, 0, 2, 1], strides=[2, 1], opset=7),
    case("Conv", IMAGE, weights(6, 2, 2, 3), group=2, dilations=[2, 1], auto_pad="VALID"),
    case("Conv", IMAGE, normal(4, 1, 3, 3), normal(4), group=4, kernel_shape=[3, 3]),
    case("Conv", normal(1, 2, 9), weights(3, 2, 4)),
    case("Conv", normal(1, 2, 4, 4, 4), weights(3, 2, 2, 3, 1), weights(3)),
    *(case("Conv", IMAGE, weights(3, 4, 2, 3), auto_pad=side, strides=[1, 2]) for side in SAME),
    *(
        case("Conv", IMAGE, weights(3, 4, 2, 3), auto_pad=side, dilations=[3, 2], expect=by_onnx_reference)
        for side in SAME
    ),
    case(
        "ConvTranspose",
        IMAGE,
        weights(4, 3, 3, 3),
        weights(3),
        strides=[2, 3],
        pads=[1, 0, 0, 2],
        output_padding=[1, 2],
    ),
    case("ConvTranspose", IMAGE, weights(4, 3, 2, 2), weights(6), group=2, dilations=[2, 1], opset=7),
    case("ConvTranspose", normal(1, 2, 5), weights(2, 3, 3), strides=[2]),
    *(case("ConvTranspose", IMAGE, weights(4, 2, 3, 2), strides=[2, 2], dilations=[1, 2], auto_pad=s) for s in SAME),
    *(
        case("ConvTranspose", FIVE, weights(2, 2, 3, 3), weights(2), strides=[2, 2], output_shape=size, auto_pad=side)
        for size, side in product([[10, 8], [12, 11]], ["NOTSET", *SAME])
    ),
    case("DeformConv", FIVE, weights(3, 2, 2, 2), normal(1, 8, 4, 4)),
    case(
        "DeformConv",
        *(IMAGE, weights(6, 2, 3, 2), normal(2, 24, 4, 7) * 2, weights(6), uniform(0, 1, 2, 12, 4, 7)),
        **{"group": 2, "offset_group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1], "dilations": [1, 2]},
    ),
    case("Col2Im", normal(2, 12, 9), fixed([5, 6]), fixed([2, 3]), pads=[1, 0, 1, 1], strides=[2, 1], dilations=[1, 2]),
]

WINDOWS = [
    {"kernel_shape": [3, 2]},
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 0, 1, 2]},
    {"kernel_shape": [2, 3], "strides": [2, 2], "ceil_mode": 1},
    {"kernel_shape": [3, 3], "strides": [3, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1},
    {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "VALID", "ceil_mode": 1},
    {"kernel_shape": [2, 2], "strides": [2, 3], "dilations": [2, 3], "pads": [1, 1, 0, 1]},
    {"kernel_shape": [2, 2], "strides": [3, 2], "dilations": [2, 2], "pads": [1, 0, 1, 0], "ceil_mode": 1},
    *({"kernel_shape": [2, 3], "strides": [1, 2], "auto_pad": side} for side in SAME),
]
NO_WINDOW_IN_PADDING = {"kernel_shape": [2, 2], "strides": [2, 2], "pads": [1, 1, 1, 1], "ceil_mode": 1, "opset": 22}

POOLS = [
    *(case(op, IMAGE, **window) for op in ["MaxPool", "AveragePool", "LpPool"] for window in WINDOWS),
    *(case("AveragePool", IMAGE, count_include_pad=1, **window) for window in WINDOWS),
    *(case(op, FIVE, **NO_WINDOW_IN_PADDING) for op in ["MaxPool", "AveragePool", "LpPool"]),
    *(case(op, IMAGE) for op in ["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"]),
    case("GlobalLpPool", normal(2, 3, 4), p=3),
    case("MaxPool", IMAGE, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 1, 0, 0], outputs=2),
    case("MaxPool", normal(1, 2, 9), kernel_shape=[3], opset=7),
    case("AveragePool", normal(1, 2, 4, 5, 3), kernel_shape=[2, 2, 2], opset=7),
    case("MaxUnpool", normal(1, 2, 1, 2), ints([[[[5, 2]], [[8, 15]]]]), kernel_shape=[2, 2], strides=[2, 2]),
]

STATISTICS = (weights(4), weights(4), weights(4), fixed(uniform(0.5, 2, 4)))
HALVES = np.float16(IMAGE * 300)

NORMALIZATIONS = [
    case("BatchNormalization", IMAGE, *STATISTICS, spatial=1, opset=7),
    case("BatchNormalization", fixed(normal(2, 4, 9)), *STATISTICS, training_mode=1, momentum=0.7, outputs=3),
    case("BatchNormalization", normal(3, 4), *STATISTICS, epsilon=0.1, momentum=0.5),
    case("InstanceNormalization", IMAGE, weights(4), weights(4), epsilon=0.01),
    case("GroupNormalization", IMAGE, weights(4), weights(4), num_groups=2, opset=22),
    case(
        "GroupNormalization",
        *(floats([[1, 3, 10, 30]]), fixed([2.0, 3.0]), fixed([0.0, 1.0])),
        **{"num_groups": 2, "epsilon": 1e-12, "expect": [floats([[-2, 2, -2, 4]])]},
    ),
    case("LayerNormalization", IMAGE, weights(8), weights(8)),
    case("LayerNormalization", IMAGE, weights(7, 8), axis=-2, epsilon=0.1, outputs=3),
    case("LayerNormalization", HALVES, fixed(normal(8, dtype=np.float16))),
    case("RMSNormalization", IMAGE, weights(7, 8), axis=2, opset=23),
    case("RMSNormalization", HALVES, fixed(normal(8, dtype=np.float16)), opset=23),
    *(case("LpNormalization", IMAGE * floats([0, 1, 1, 1, 1, 1, 1, 1]), axis=1, p=p) for p in [1, 2]),
    case("MeanVarianceNormalization", IMAGE),
    case("MeanVarianceNormalization", IMAGE, axes=[1, 2, 3]),
    case("LRN", IMAGE, size=3),
    case("LRN", IMAGE, size=5, alpha=0.5, beta=0.6, bias=2.0),
]

NOTHING = fixed(floats([]))
COORDINATES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
SCALES = fixed([1, 1, 0.63, 1.7])
SIZES = fixed([2, 4, 3, 13])
COLUMNS = np.arange(20, dtype=np.float32).reshape(1, 1, 1, 20)

RESIZES = [
    *(case("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7) for mode in ["nearest", "linear"]),
    case("Upsample", IMAGE, fixed([1.0, 1.0, 2.0, 3.0]), opset=9),
    *(case("Resize", IMAGE, SCALES, mode=mode, opset=10) for mode in ["nearest", "linear"]),
    *(
        case("Resize", IMAGE, None, *target, mode=mode, coordinate_transformation_mode=coordinates)
        for target, mode, coordinates in product([[SCALES], [None, SIZES]], ["nearest", "linear", "cubic"], COORDINATES)
    ),
    *(case("Resize", IMAGE, None, None, fixed([2, 4, 14, 4]), nearest_mode=rounding) for rounding in ROUNDINGS),
    case(
        "Resize",
        *(COLUMNS, NOTHING, NOTHING, fixed([1, 1, 1, 6])),
        **{"nearest_mode": "round_prefer_ceil", "opset": 11, "expect": [floats([[[[1, 5, 8, 11, 15, 18]]]])]},
    ),
    case("Resize", IMAGE, NOTHING, SCALES, coordinate_transformation_mode="tf_half_pixel_for_nn", opset=11),
    case("Resize", IMAGE, None, floats([1, 1, 2, 2]), mode="linear", needs_sizes=True),
    case("Resize", IMAGE, None, fixed([1.0, 1.0, 1.0, 1.0])),
    case("Resize", IMAGE, None, None, ints([5, 9]), axes=[3, 2], mode="linear"),
    case("Resize", IMAGE, None, SCALES, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1),
    *(
        case("Resize", IMAGE, None, None, SIZES, mode=mode, antialias=1, exclude_outside=flag, expect=by_onnx_reference)
        for mode, flag in product(["linear", "cubic"], [0, 1])
    ),
    *(
        case("Resize", IMAGE, None, None, fixed([5, 11]), axes=[2, 3], mode=mode, keep_aspect_ratio_policy=policy)
        for mode, policy in product(["nearest", "linear"], ["not_larger", "not_smaller"])
    ),
]

GRID = uniform(-1.4, 1.4, 2, 3, 5, 2)
REGIONS = (floats([[0, 0, 7, 6], [1.5, 2.2, 4, 3], [-1, 3, 12, 9]]), ints([0, 1, 1]))
CORNERS = uniform(0, 4, 2, 30, 2)
BOXES = np.concatenate([CORNERS, CORNERS + uniform(1, 3, 2, 30, 2)], axis=2)
SCORES = normal(2, 3, 30)

SAMPLING = [
    *(
        case("GridSample", IMAGE, GRID, mode=mode, padding_mode=padding, align_corners=corners)
        for mode, padding, corners in product(["linear", "nearest"], ["zeros", "border", "reflection"], [0, 1])
    ),
    case("GridSample", IMAGE, GRID, mode="cubic"),
    case("GridSample", IMAGE, GRID, mode="bicubic", opset=16),
    case("AffineGrid", normal(2, 2, 3), fixed([2, 3, 4, 5])),
    case("AffineGrid", normal(2, 3, 4), ints([2, 1, 3, 4, 5]), align_corners=1),
    *(case("RoiAlign", IMAGE, *REGIONS, output_height=2, output_width=3, opset=opset) for opset in [10, 16]),
    case(
        "RoiAlign",
        IMAGE,
        *REGIONS,
        sampling_ratio=2,
        spatial_scale=0.5,
        coordinate_transformation_mode="output_half_pixel",
    ),
    case("NonMaxSuppression", BOXES, SCORES, fixed([5]), fixed([0.3]), fixed([0.5])),
    case("NonMaxSuppression", BOXES, SCORES, fixed([2**63 - 1]), fixed([0.2]), center_point_box=1),
    case("NonMaxSuppression", BOXES, SCORES, opset=10),
]

HEADS = (normal(2, 4, 3, 8), normal(2, 4, 5, 8), normal(2, 4, 5, 6))
SHARED_HEADS = (HEADS[0], normal(2, 2, 5, 8), normal(2, 2, 5, 6))
PAST = (normal(2, 4, 2, 8), normal(2, 4, 2, 6))
SEES = np.array([[1, 0, 1, 1, 0], [0, 0, 0, 0, 0], [0, 1, 1, 1, 1]], bool)
ANGLES = (fixed(normal(9, 4)), fixed(normal(9, 4)), ints([[0, 1, 2], [8, 4, 5]]))

ATTENTION = [
    case("Attention", *HEADS, opset=23),
    case("Attention", *HEADS, normal(2, 1, 3, 5), scale=0.3, opset=23),
    case("Attention", *SHARED_HEADS, is_causal=1, opset=23),
    case("Attention", *HEADS, SEES, opset=23, expect=by_onnx_reference),
    case("Attention", *HEADS, SEES, softcap=2.0, opset=23, expect=by_onnx_reference),
    case("Attention", normal(2, 3, 32), normal(2, 5, 16), normal(2, 5, 12), q_num_heads=4, kv_num_heads=2, opset=23),
    *(
        case("Attention", *HEADS, normal(3, 7), *PAST, qk_matmul_output_mode=mode, outputs=4, opset=23)
        for mode in [0, 3]
    ),
    case("Attention", *HEADS, None, *PAST, is_causal=1, outputs=3, opset=23),
    case("Attention", *HEADS, normal(3, 4), None, None, ints([4, 3]), is_causal=1, opset=24, expect=by_onnx_reference),
    case("Attention", *HEADS, left_window_size=1, right_window_size=1, opset=29, expect=by_onnx_reference),
    *(case("RotaryEmbedding", HEADS[0], *ANGLES, interleaved=flag, opset=23) for flag in [0, 1]),
    case("RotaryEmbedding", normal(2, 3, 20), *ANGLES, num_heads=2, rotary_embedding_dim=8, opset=23),
    case("RotaryEmbedding", HEADS[0], normal(2, 3, 4), normal(2, 3, 4), opset=23),
]
