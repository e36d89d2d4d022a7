"""Every other op that is read or written, in each of its versions, means what it does to OpenVINO."""

from itertools import product

import numpy as np
import pytest
from openvino_models import Cases, assert_agrees, op

case = Cases()


@case
def unary_ops(net):
    x = net.input(2, 3, 5, low=0.1, high=0.9)
    by_opset = {
        1: "Abs Acos Asin Atan Ceiling Cos Cosh Erf Exp Floor Log Negative Relu Sigmoid Sign Sin Sinh Sqrt Tan Tanh",
        2: "Gelu",
        4: "Asinh Atanh HSwish Mish SoftPlus Swish",
        5: "HSigmoid",
        9: "SoftSign",
    }
    for opset, names in by_opset.items():
        yield from (op(name, opset, x) for name in names.split())
    wide = net.input(4, 5, low=-4, high=4)
    yield op("Identity", 16, op("Abs", 1, wide))
    yield op("Acosh", 4, net.input(5, low=1, high=3))
    yield op("Gelu", 7, wide, approximation_mode="TANH")
    yield op("Elu", 1, wide, alpha=0.3)
    yield op("Clamp", 1, wide, min=-1e-5, max=2.5)
    yield op("Round", 5, wide, mode="half_away_from_zero")
    yield op("Convert", 1, wide, destination_type="i32")
    yield op("ConvertLike", 1, wide, np.int8(0))
    yield op("HardSigmoid", 1, wide, 0.2, 0.4)
    yield op("Selu", 1, wide, [1.6], [1.1])
    yield op("Swish", 4, wide, 1.7)
    special = net.given(np.float32([1, np.inf, -np.inf, np.nan]))
    yield from (op(name, 10, special) for name in ["IsFinite", "IsNaN"])
    yield op("IsInf", 10, special, detect_negative=False, detect_positive=True)


@case
def binary_ops(net):
    a, b = net.input(2, 1, 5, low=0.5, high=3), net.input(3, 1, low=0.5, high=3)
    arithmetic = "Add Subtract Multiply Divide Power Maximum Minimum Mod FloorMod SquaredDifference"
    for name in [*arithmetic.split(), "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"]:
        yield op(name, 1, a, b)
    p, q = net.given([[True], [False]]), net.given([True, False])
    yield from (op(name, 2, p, q) for name in ["LogicalAnd", "LogicalOr", "LogicalXor"])
    yield op("LogicalNot", 1, p)
    yield op("Select", 1, [True, False, True, True, False], a, b)
    i, j = net.given(np.int32([[7], [-9]])), net.given(np.int32([2, 5]))
    yield from (op(name, 13, i, j) for name in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"])
    yield op("BitwiseNot", 13, i)
    yield op("Add", 1, j, j, auto_broadcast="none")
    x = net.input(2, 3, 4, 3)
    yield from (op("PRelu", 1, x, net.values(*shape)) for shape in [[3], [1], [3, 1, 1], [1, 3, 1, 1]])
    yield op("PRelu", 1, net.input(2, 3, 4), net.values(4))


@case
def along_axes(net):
    x = net.input(2, 6, 4, 5, declared=[-1, 6, -1, 5])
    for name, keeps in product(["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2"], [False, True]):
        yield op(f"Reduce{name}", 4, x, [0, -1] if keeps else 2, keep_dims=keeps)
    flags = net.given(net.values(3, 2) > 0)
    yield from (op(name, 1, flags, [1], keep_dims=False) for name in ["ReduceLogicalAnd", "ReduceLogicalOr"])
    yield op("CumSum", 3, x, 0)
    yield op("CumSum", 3, x, -1, exclusive=True, reverse=True)
    yield op("Softmax", 1, x, axis=2)
    yield op("Softmax", 8, x, axis=-3)
    yield op("LogSoftmax", 5, x, axis=-1)
    for opset in [1, 3, 11]:
        yield op("TopK", opset, x, 3, axis=1, mode="min", sort="value")
    yield op("TopK", 11, x, 2, axis=-1, mode="max", sort="index", index_element_type="i64")


@case
def norms(net):
    x = net.input(2, 6, 4, 5)
    scale, bias, mean, variance = (net.values(6, low=0.5, high=2) for _ in range(4))
    yield op("BatchNormInference", 1, scale, bias, x, mean, variance, epsilon=0.01)
    yield op("BatchNormInference", 5, x, scale, bias, mean, variance, epsilon=0.01)
    yield op("GroupNormalization", 12, x, scale, bias, num_groups=3, epsilon=0.01)
    yield op("MVN", 6, x, [-1], eps=0.1, normalize_variance=True, eps_mode="outside_sqrt")
    for across in [False, True]:
        yield op("MVN", 2, x, eps=0.1, normalize_variance=True, across_channels=across)
    for mode in ["add", "max"]:
        yield op("NormalizeL2", 1, x, [1], eps=1.5, eps_mode=mode)
    yield op("GRN", 1, x, bias=0.5)
    for axes in [[1], [2, 3]]:
        yield op("LRN", 1, x, axes, alpha=0.3, beta=0.75, bias=2.0, size=3)


@case
def shapes(net):
    x = net.input(2, 1, 4, 6, declared=[-1, 1, -1, 6])
    yield op("ShapeOf", 1, x)
    yield op("ShapeOf", 3, x, output_type="i32")
    yield op("Reshape", 1, x, [0, -1, 3], special_zero=True)
    yield op("Squeeze", 1, x, [-3])
    yield op("Squeeze", 1, net.input(1, 3, 1))
    yield op("Squeeze", 15, net.values(2, 1, 3), [1, 2], allow_axis_skip=True)
    yield op("Unsqueeze", 1, x, [0, -1])
    yield op("Transpose", 1, x, [0, 2, 3, 1])
    yield op("Transpose", 1, x, np.int64([]))
    yield op("Concat", 1, x, x, axis=-2)
    yield op("Tile", 1, x, [2, 1, 3])
    yield op("Range", 1, net.given(np.float32(1)), 4.0, 0.5)
    yield op("Range", 4, net.given(9), 2, -2, output_type="i32")
    yield op("Broadcast", 1, x, [3, 2, 5, 4, 6], np.uint8(0), mode="numpy")
    yield op("Broadcast", 3, x, [5, 1, 1], mode="bidirectional")
    yield op("Broadcast", 3, net.input(3, 2), [4, 3, 5, 2], [1, 3], mode="explicit")


@case
def rearrangements(net):
    x = net.input(2, 8, 4, 6, declared=[-1, 8, -1, -1])
    for name, mode in product(["DepthToSpace", "SpaceToDepth"], ["blocks_first", "depth_first"]):
        yield op(name, 1, x, block_size=2, mode=mode)
    yield op("ShuffleChannels", 3, x, axis=1, group=4)
    yield op("ShuffleChannels", 3, x, axis=-1, group=2)
    yield op("Roll", 7, x, [-9, 2], [3, 2])
    yield op("Roll", 7, x, net.given([3, 3]), [1, -1])
    fixed = net.input(2, 8, 4, 6)
    yield op("Reverse", 1, fixed, [1, 3], mode="index")
    yield op("Reverse", 1, fixed, [True, False, True, False], mode="mask")
    for mode in ["constant", "edge", "reflect", "symmetric"]:
        yield op("Pad", 1, x, [0, 1, 2, 0], [0, 0, 1, 3], pad_mode=mode)
    yield op("Pad", 12, x, [0, -1, 2, 0], [0, 0, 1, -3], 2.5, pad_mode="constant")


@case
def slices(net):
    x = net.input(4, 6, 5, 8, declared=[4, -1, 5, -1])
    yield op("Slice", 8, x, [1, -1], [3, -9], [1, -2])
    yield op("Slice", 8, x, [1], [2**62], [3], [-1])
    yield op("Split", 1, x, -1, num_splits=4)
    yield op("VariadicSplit", 1, x, 1, [1, -1, 0, 2])
    yield op("VariadicSplit", 1, x, [2], [2, 3])
    yield op("VariadicSplit", 1, x, 3, net.given(np.int32([3, -1, 1])))
    plain = {f"{name}_mask": [0, 0, 0] for name in ["begin", "end", "new_axis", "shrink_axis", "ellipsis"]}
    for masks in [
        {},
        {"begin_mask": [1, 0, 1], "end_mask": [0, 1, 1]},
        {"new_axis_mask": [0, 1, 0]},
        {"shrink_axis_mask": [1, 1, 0]},
        {"ellipsis_mask": [0, 1, 0]},
        {"ellipsis_mask": [1, 0, 0], "shrink_axis_mask": [0, 1, 0], "new_axis_mask": [0, 0, 1]},
    ]:
        yield op("StridedSlice", 1, x, [1, -2, 4], [3, 9, 0], [1, 1, -2], **plain | masks)
    # OpenVINO's CPU kernel gets this one wrong; a constant takes its reference code.
    masks = {"shrink_axis_mask": [1, 0, 0], "new_axis_mask": [0, 1, 0]}
    yield op("StridedSlice", 1, net.values(4, 6, 5), [1, -2, 4], [3, 9, 0], [1, 1, -2], **plain | masks)
    yield op("StridedSlice", 1, x, net.given(np.int32([1, 2, 0])), np.int32([3, -1, 2]), np.int32([1, 1, 1]), **plain)


@case
def indexing(net):
    x = net.input(3, 4, 5)
    yield op("Gather", 1, x, net.given([[0, 3], [1, 1]]), 1)
    yield op("Gather", 7, x, net.given([[0, 3], [1, 1], [2, 0]]), [2], batch_dims=1)
    yield op("Gather", 8, x, net.given(-1), -1)
    places = net.given(net.random.integers(0, 4, (3, 4, 1)))
    yield op("GatherElements", 6, x, places, axis=2)
    for opset, batch_axes in product([5, 8], [1, 2]):
        yield op("GatherND", opset, x, places, batch_dims=batch_axes)
    yield op("ScatterUpdate", 3, x, net.given([[3], [0]]), net.input(3, 2, 1, 5), 1)
    yield op("ScatterNDUpdate", 4, x, [[2, 1], [0, 3]], net.input(2, 5))
    yield op("ScatterNDUpdate", 15, x, [[2, 1], [2, 1]], net.input(2, 5), reduction="sum")
    yield op("ScatterElementsUpdate", 3, x, places, net.input(3, 4, 1), 2)
    yield op("ScatterElementsUpdate", 12, x, places, net.input(3, 4, 1), -1, reduction="max")
    yield op("NonZero", 3, op("Relu", 1, x), output_type="i32")
    labels = net.given([[0, 2], [-1, 7]])
    yield from (op("OneHot", 1, labels, 3, 5.0, -1.0, axis=axis) for axis in [0, 1, -1])
    yield op("OneHot", 16, labels, 3, 1.0, 0.0, axis=-1, negative_indices_mode="normalize")


@case
def einsum(net):
    a = net.input(2, 3, 4, declared=[-1, 3, -1])
    yield op("Einsum", 7, a, net.input(2, 5, 4), equation="bqd,bkd->bqk")
    yield op("Einsum", 7, a, net.values(4, 3), net.input(3, 6), equation="...aA,Ab,bc->...ca")
    yield op("Einsum", 7, net.input(4, 4), equation="ii->i")


@case
def heads_of_classifiers_and_detectors(net):
    x = net.input(2, 16, 6, 10)
    for sizes in [[1, 1], [3, 5], [4, 7], [9, 1]]:
        yield op("AdaptiveAvgPool", 8, x, np.int32(sizes))
    yield op("AdaptiveAvgPool", 8, net.input(1, 2, 7, declared=[1, 2, -1]), np.int32([3]))
    yield op("ReorgYolo", 2, x, stride=[2, 2])
    regions = {"coords": 4, "classes": 3, "axis": 1, "end_axis": 3, "anchors": [1.0, 2.0]}
    yield op("RegionYolo", 1, x, num=2, do_softmax=True, mask=[], **regions)
    yield op("RegionYolo", 1, x, num=6, do_softmax=False, mask=[0, 1], **regions)


@pytest.mark.parametrize("build", case)
def test_agrees_with_openvino(build, tmp_path):
    assert_agrees(build, tmp_path)
