"""Cases for the quantised operators."""

import numpy as np
from onnx_models import RANDOM, Fixed, by_onnx_reference, case, floats, normal, uniform


def codes(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.asarray(RANDOM.integers(limits.min, limits.max, shape, endpoint=True), dtype)


def scale(*shape):
    return Fixed(uniform(0.01, 0.02, *shape))


def zero(dtype, *shape):
    return Fixed(codes(dtype, *shape))


U8, I8 = np.uint8, np.int8
TIES = floats([-1000, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 1000])
WIDE_OUTPUT = Fixed(floats(0.11)), Fixed(U8(120))
# ONNX Runtime's integer products saturate on processors without VNNI.
EXACT = {"expect": by_onnx_reference}

QUANTIZATION = [
    case("QuantizeLinear", TIES, Fixed(floats(1)), Fixed(U8(7))),
    case("QuantizeLinear", TIES, floats(1), np.array(-3, I8)),
    case("QuantizeLinear", normal(2, 3), scale()),
    case("QuantizeLinear", normal(2, 3, 5), scale(3), zero(I8, 3)),
    case("QuantizeLinear", normal(2, 3, 5), uniform(0.01, 0.02, 5), codes(U8, 5), axis=-1),
    case("QuantizeLinear", normal(2, 3) * 400, scale(), zero(np.int16), opset=21),
    case("QuantizeLinear", normal(2, 3), scale(), output_dtype=3, opset=21),
    case("QuantizeLinear", normal(3, 8), scale(3, 2), zero(U8, 3, 2), block_size=4, opset=21),
    case("QuantizeLinear", normal(7, 2), scale(3, 2), zero(I8, 3, 2), block_size=3, axis=0, opset=21),
    case("DequantizeLinear", codes(U8, 2, 3), scale(), zero(U8)),
    case("DequantizeLinear", codes(I8, 2, 3, 4), scale(2), zero(I8, 2), axis=0),
    case("DequantizeLinear", codes(np.int32, 3), scale()),
    case("DequantizeLinear", zero(I8, 40, 30), scale(30), zero(I8, 30)),
    case("DequantizeLinear", codes(np.uint16, 2, 3), scale(), zero(np.uint16), opset=21),
    case("DequantizeLinear", codes(U8, 3, 8), scale(3, 4), zero(U8, 3, 4), block_size=2, opset=21),
    case("DynamicQuantizeLinear", normal(3, 37), outputs=3),
    case("DynamicQuantizeLinear", uniform(1, 2, 5), outputs=3),
    case("DynamicQuantizeLinear", uniform(-2, -1, 5), outputs=3),
    case("DynamicQuantizeLinear", np.zeros(4, np.float32), outputs=3),
    case("MatMulInteger", codes(U8, 2, 3, 5), codes(I8, 5, 4), zero(U8), zero(I8), **EXACT),
    case("MatMulInteger", codes(I8, 3, 5), zero(I8, 5, 4), None, zero(I8, 4), **EXACT),
    # The sum is odd, and past the integers that f32 holds.
    case("MatMulInteger", np.full((1, 601), 255, U8), Fixed(np.full((601, 2), 255, U8)), **EXACT),
    case("ConvInteger", codes(U8, 1, 4, 5, 5), zero(U8, 6, 2, 3, 3), zero(U8), group=2, pads=[1] * 4, **EXACT),
    case("QLinearMatMul", codes(U8, 2, 3, 9), scale(), zero(U8), zero(U8, 9, 4), scale(), zero(U8), *WIDE_OUTPUT),
    case(
        "QLinearConv",
        *(codes(U8, 2, 4, 6, 5), scale(), zero(U8), zero(U8, 6, 4, 3, 3), scale(6), zero(U8), *WIDE_OUTPUT),
        Fixed(codes(np.int16, 6).astype(np.int32)),
        pads=[1, 0, 1, 2],
        strides=[2, 1],
    ),
]
