"""Cases for the operators that compute on elements, along axes, or move and pick elements."""

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx_models import by_onnx_reference, case, fixed, floats, ints, normal, uniform

X = normal(2, 3, 4, 5)
MATRIX = normal(4, 5)
POSITIVE = uniform(0.1, 0.9, 3, 7)
EXTREMES = floats([np.nan, -np.inf, np.inf, -1000, -90, -20, -0.0, 20, 90, 1000])
LARGE = floats([-1000, -90, -20, 0, 20, 90, 1000])
BIG = ints([2**40 + 1, -(2**53) - 1, 7, -7, 2**62 + 3])
SIGNED = ints([7, -7, 7, -7, 0])
DIVISORS = ints([2, 2, -2, -2, 3])
TRUTHS = normal(3, 4) > 0
TIES = floats([[1, 3, 3, 0], [2, 2, -1, -1], [5, 5, 5, 5]])
EMPTY = normal(0, 3, 4)
NO_AXES = fixed(ints([]))

ANY_NUMBER = "Abs Asinh Atan Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity LeakyRelu Mish"
ANY_NUMBER += " Neg Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Tanh ThresholdedRelu"
SMALL_POSITIVE = "Acos Asin Atanh Log Reciprocal Sqrt Tan"
ARITHMETIC = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Sub Sum"
SATURATING = "Elu Erf Gelu HardSwish Mish Selu Sigmoid Softplus Tanh Softmax LogSoftmax"

ELEMENTWISE = [
    *(case(op, X * 3) for op in ANY_NUMBER.split()),
    *(case(op, POSITIVE) for op in SMALL_POSITIVE.split()),
    *(case(op, X, normal(3, 1, 5)) for op in ARITHMETIC.split()),
    *(case(op, LARGE) for op in SATURATING.split()),
    *(case(op, EXTREMES) for op in ["Relu", "IsNaN", "IsInf", "LeakyRelu", "Exp"]),
    *(case(op, TRUTHS, TRUTHS[0]) for op in ["And", "Or", "Xor"]),
    *(case(op, BIG, DIVISORS) for op in ["Add", "Sub", "Div", "Mod", "Max", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]),
    *(case(op, X, MATRIX, normal(5)) for op in ["Sum", "Mean", "Min", "Max"]),
    case("Sum", X),
    case("Acosh", POSITIVE + 1),
    case("Not", TRUTHS),
    case("BitwiseNot", BIG),
    case("Equal", BIG, BIG + ints([0, 1, 0, 1, 1])),
    case("Round", floats([0.5, 1.5, 2.5, -0.5, -1.5])),
    case("IsInf", EXTREMES, detect_negative=0),
    case("Where", TRUTHS, normal(4), normal(2, 1, 1)),
    case("Add", EMPTY, normal(4)),
    case("Div", SIGNED, DIVISORS),
    case("Mod", SIGNED, DIVISORS),
    case("Mod", SIGNED, DIVISORS, fmod=1),
    case("Mod", X, fixed(0.7), fmod=1),
    case("Pow", POSITIVE, normal(7)),
    case("Pow", X, fixed(3)),
    case("Pow", ints([4, 9, 10]), floats([0.5, 2, 1.5])),
    *(case("BitShift", np.uint8([1, 200, 255, 9]), np.uint8([7, 1, 3, 0]), direction=way) for way in ["LEFT", "RIGHT"]),
    case(
        "BitShift",
        np.int8([-7, -7, 7]),
        np.int8([1, 9, -1]),
        direction="RIGHT",
        opset=28,
        expect=[np.int8([-4, -1, 0])],
    ),
    *(case("Cast", X * 9, to=to) for to in [TensorProto.INT32, TensorProto.BOOL, TensorProto.FLOAT16]),
    case("Cast", BIG, to=TensorProto.DOUBLE),
    case("CastLike", X * 9, BIG),
    case("Clip", X, min=-0.5, max=0.25, opset=7),
    case("Clip", X, max=0.25, opset=7),
    case("Clip", X, fixed(0.0), fixed(0.5)),
    case("Clip", X, fixed(0.0)),
    case("Clip", X, None, floats(0.5)),
    case("Clip", X, fixed(1.0), fixed(-1.0)),
    case("Clip", X, fixed(-np.inf), fixed(np.inf)),
    case("Clip", BIG, fixed(-(2**53)), fixed(2**62 + 1)),
    case("PRelu", X, fixed(normal(3, 1, 1))),
    case("PRelu", normal(2, 3, 3, 3), fixed(normal(3))),
    case("LeakyRelu", X, alpha=1.5),
    case("Elu", X, alpha=0.3),
    case("Celu", X, alpha=2.0),
    case("Celu", X, alpha=-2.0),
    case("Selu", X, alpha=2.0, gamma=3.0),
    case("HardSigmoid", X * 4, alpha=1 / 6),
    case("Gelu", X, approximate="tanh"),
    case("Shrink", X, bias=0.2, lambd=0.7),
    case("Shrink", SIGNED, bias=1.5, lambd=1.5),
    *(case("Swish", X, alpha=alpha, opset=29, expect=by_onnx_reference) for alpha in [1.0, 1.7]),
    *(case(op, X, -X, opset=29, expect=by_onnx_reference) for op in ["SwiGLU", "GeGLU"]),
    *(case(op, POSITIVE * 3 - 1, opset=29, expect=by_onnx_reference) for op in ["Expm1", "Log1p"]),
    case("Dropout", X, ratio=0.3, opset=7),
    case("Dropout", X, fixed(0.3), fixed(False), outputs=2),
]

REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare LogSum LogSumExp"
EQUATIONS = {
    "ij,jk": [(3, 4), (4, 5)],
    "bhqd, bhkd -> bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
    "bqc,bchw->bqhw": [(2, 3, 4), (2, 4, 5, 6)],
    "...ii->...i": [(2, 4, 4)],
    "...ij,...jk->...ki": [(2, 1, 3, 4), (1, 5, 4, 2)],
    "i,j->ij": [(3,), (4,)],
    "i,i": [(5,), (5,)],
    "ij->": [(3, 4)],
    "ja": [(3, 4)],
    "abc,cbd,de->ea": [(2, 3, 4), (4, 3, 5), (5, 6)],
    "ab,ab->ab": [(2, 3), (2, 3)],
}

AXES = [
    *(case(f"Reduce{op}", abs(X), axes=[1, -1], keepdims=0, opset=11) for op in REDUCTIONS.split()),
    *(case(f"Reduce{op}", abs(X), fixed([-2])) for op in REDUCTIONS.split()),
    *(case(f"Reduce{op}", POSITIVE, NO_AXES, keepdims=0) for op in REDUCTIONS.split()),
    *(case(f"Reduce{op}", EMPTY, fixed([0])) for op in ["Sum", "Prod", "Max", "LogSumExp"]),
    case("ReduceSum", X, NO_AXES, noop_with_empty_axes=1, opset=13),
    case("ReduceL1", X, noop_with_empty_axes=1, expect=[abs(X)]),
    case("ReduceSum", X, ints([0, 2]), opset=13),
    case("ReduceSum", BIG[[0, 2]]),
    case("ReduceMean", X, opset=13),
    case("ReduceLogSumExp", LARGE),
    *(case(op, TRUTHS, fixed([1])) for op in ["ReduceMax", "ReduceMin"]),
    *(case(op, TIES, axis=-1, select_last_index=last) for op in ["ArgMax", "ArgMin"] for last in [0, 1]),
    case("ArgMax", X, keepdims=0, opset=7),
    case("TopK", X, k=2, axis=1, outputs=2, opset=7),
    case("TopK", TIES, fixed([3]), outputs=2),
    case("TopK", TIES, ints([2]), largest=0, outputs=2),
    *(case("CumSum", X, fixed(-2), exclusive=flag, reverse=flag) for flag in [0, 1]),
    *(case(op, X, opset=opset) for op in ["Softmax", "LogSoftmax", "Hardmax"] for opset in [11, 13]),
    *(case("Softmax", X, axis=axis, opset=opset) for axis in [0, 2, -1] for opset in [11, 13]),
    case("Hardmax", TIES, axis=0),
    case("MatMul", X, normal(5, 2)),
    case("MatMul", normal(4), X),
    case("Gemm", MATRIX, fixed(normal(3, 5)), fixed(normal(3)), transB=1),
    case("Gemm", MATRIX, normal(4, 3), normal(5, 1), transA=1, alpha=0.5, beta=-2.0, opset=7),
    case("Gemm", MATRIX, fixed(normal(5, 3))),
    *(case("Einsum", *(normal(*shape) for shape in shapes), equation=text) for text, shapes in EQUATIONS.items()),
    case("Einsum", MATRIX[:1], MATRIX[:, :1], equation="ij,ij", expect=[(MATRIX[:1] * MATRIX[:, :1]).sum()]),
]

SHAPES = [
    case("Constant", value=numpy_helper.from_array(MATRIX)),
    case("Constant", value_int=2**40),
    case("Constant", value_ints=[1, 2]),
    case("Constant", value_float=0.1),
    case("Constant", value_floats=[0.1, 2.0]),
    case("ConstantOfShape", ints([2, 0, 3])),
    case("ConstantOfShape", fixed([2, 3]), value=numpy_helper.from_array(BIG[:1])),
    case("Range", ints(10), ints(-3), ints(-4)),
    case("Range", fixed(0.5), fixed(2.0), fixed(0.4)),
    case("Shape", X),
    case("Shape", X, start=-3, end=9),
    case("Size", X),
    case("Size", floats(1)),
    case("Reshape", X, fixed([0, -1, 2])),
    case("Reshape", X, ints([6, 20])),
    case("Reshape", EMPTY, fixed([3, 0, 7]), allowzero=1),
    *(case("Flatten", X, axis=axis) for axis in [0, 1, 2, 4, -1]),
    case("Flatten", EMPTY),
    case("Squeeze", normal(1, 3, 1), axes=[-1], opset=11),
    case("Squeeze", normal(1, 3, 1), fixed([0])),
    case("Squeeze", normal(1, 3, 1), needs_sizes=True),
    case("Unsqueeze", MATRIX, axes=[3, 0], opset=7),
    case("Unsqueeze", MATRIX, fixed([-1, 1])),
    case("Transpose", X),
    case("Transpose", X, perm=[0, 2, 3, 1]),
    case("Expand", normal(3, 1), fixed([2, 1, 4])),
    case("Tile", MATRIX, fixed([2, 3])),
    case("Concat", X, X[:, :, :0], X, axis=-2),
    case("Split", X, axis=2, outputs=2, opset=7),
    case("Split", X, axis=-1, split=[1, 0, 4], outputs=3, opset=11),
    case("Split", X, ints([2, 1]), axis=1, outputs=2, opset=13),
    case("Split", X, axis=3, num_outputs=3, outputs=3),
    case("Slice", X, starts=[1, -3], ends=[1000, -1], axes=[1, 3], opset=7),
    case("Slice", X, fixed([0, 1]), fixed([1, 2**63 - 1])),
    case("Slice", X, fixed([-1]), fixed([-(2**63)]), fixed([-1]), fixed([-2])),
    case("Slice", X, np.int32([3]), np.int32([1]), np.int32([2])),
    case("Pad", MATRIX, pads=[1, 0, 2, 3], value=1.5, opset=7),
    *(case("Pad", MATRIX, fixed([1, 2, 3, 0]), mode=mode) for mode in ["constant", "edge", "reflect", "wrap"]),
    *(case("Pad", MATRIX, ints([0, -1, 0, 2]), mode=mode) for mode in ["constant", "edge", "wrap"]),
    case("Pad", X, ints([1, 2, 0, 1]), floats(7), fixed([-1, 1])),
    case("CenterCropPad", X, fixed([7, 2]), axes=[2, -1]),
    *(case("DepthToSpace", normal(1, 8, 2, 3), blocksize=2, mode=mode) for mode in ["DCR", "CRD"]),
    case("SpaceToDepth", normal(1, 2, 4, 6), blocksize=2),
]

PLACES = ints([[1, -1, 0, 3, 2], [2, 0, 1, 1, 0]])
REPEATED = ints([[1, 1, 0, 3, 2], [1, 0, 0, 3, 0]])
REDUCED = ["add", "mul", "min", "max"]

INDEXING = [
    case("Gather", X, ints(-1), axis=-1),
    case("Gather", BIG, np.int32([[0, 4], [-4, 2]])),
    case("GatherElements", MATRIX, PLACES),
    case("GatherND", X, ints([[0, -1], [1, 2]])),
    case("GatherND", X, ints([[2], [0]]), batch_dims=1),
    case("Scatter", MATRIX, PLACES % 4, normal(2, 5), opset=9),
    case("ScatterElements", MATRIX, PLACES, normal(2, 5)),
    case("ScatterND", MATRIX, ints([[3], [-4]]), normal(2, 5)),
    *(case("ScatterElements", MATRIX, REPEATED, normal(2, 5), reduction=how) for how in REDUCED),
    *(case("ScatterND", MATRIX, ints([[1], [1]]), normal(2, 5), reduction=how) for how in REDUCED),
    case("TensorScatter", X, normal(2, 3, 2, 5), ints([1, 3]), mode="circular", opset=24),
    case("ReverseSequence", MATRIX, ints([4, 3, 1, 2, 1])),
    case("NonZero", TRUTHS),
    case("NonZero", MATRIX * 0),
    case("Compress", MATRIX, np.array([False, True, True]), axis=-1),
    case("Compress", MATRIX, np.array([True, False, False, True])),
    case("OneHot", ints([[0, -1], [5, 2]]), fixed(4), fixed([0.5, 2.0]), axis=1),
    case("OneHot", ints([0, 2]), fixed([3]), ints([-1, 1]), opset=9),
    case("Trilu", X),
    case("Trilu", BIG * ints([[1], [1], [1]]), ints(-1), upper=0),
    case("Trilu", TRUTHS, fixed(1)),
    case("EyeLike", MATRIX, k=-1, dtype=TensorProto.INT64),
]
