"""Cases for the operators, and the forms of operators, that few networks have."""

import numpy as np
from onnx import TensorProto
from onnx_models import RANDOM, by_onnx_reference, case, fixed, floats, ints, normal, uniform

REFERENCE = {"expect": by_onnx_reference}
LABELS = RANDOM.integers(0, 4, (3, 5))
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}

SIGNALS = [
    case("DFT", normal(2, 16, 1), **REFERENCE),
    case("DFT", normal(2, 7, 3, 2), fixed(13), fixed(1), inverse=1, **REFERENCE),
    case("DFT", normal(12, 3, 1), fixed(9), ints(-3), onesided=1, **REFERENCE),
    case("DFT", normal(2, 5, 2), inverse=1, onesided=1, **REFERENCE),
    case("DFT", normal(2, 5, 2), fixed(7), inverse=1, onesided=1, **REFERENCE),
    case("DFT", normal(2, 1, 3, 1), opset=17, **REFERENCE),
    case("STFT", normal(2, 40, 1), fixed(6), fixed(uniform(0, 1, 10))),
    case("STFT", normal(1, 30, 1), fixed(7), None, fixed(8), onesided=0),
    case("HannWindow", ints(10)),
    case("HammingWindow", fixed(9), periodic=0),
    case("BlackmanWindow", fixed(12), output_datatype=TensorProto.DOUBLE),
    case("MelWeightMatrix", fixed(20), fixed(128), fixed(16000), fixed(20.0), fixed(7600.0)),
]

LOSSES = [
    case("NegativeLogLikelihoodLoss", normal(3, 4, 5), LABELS),
    case("NegativeLogLikelihoodLoss", normal(3, 4, 5), LABELS - 1, uniform(1, 2, 4), ignore_index=-1),
    case("SoftmaxCrossEntropyLoss", normal(3, 4), LABELS[:, 0].copy(), reduction="sum", outputs=2),
    case("SoftmaxCrossEntropyLoss", normal(3, 4, 5), LABELS, uniform(1, 2, 4), ignore_index=2, reduction="none"),
]

OTHERS = [
    case("BitCast", floats([1, -2]), to=TensorProto.UINT32, opset=26, expect=[np.uint32([0x3F800000, 0xC0000000])]),
    case("BitCast", np.float16([1, -2]), to=TensorProto.UINT16, opset=26, expect=[np.uint16([0x3C00, 0xC000])]),
    case("BitCast", np.uint16([0x3C00]), to=TensorProto.FLOAT16, opset=26, expect=[np.float16([1])]),
    case("CumProd", normal(3, 4), fixed(0), opset=26, **REFERENCE),
    case("CumProd", LABELS + 1, ints(-1), exclusive=1, reverse=1, opset=26, **REFERENCE),
    case("LogCumSumExp", normal(3, 4) * 100, axis=1, opset=29, **REFERENCE),
    case("LogCumSumExp", floats([-np.inf, -np.inf, 0, np.inf, np.inf, np.nan, 1]), opset=29, **REFERENCE),
    case("CausalConvWithState", normal(2, 3, 5), fixed(normal(3, 1, 4)), outputs=2, opset=29, **REFERENCE),
    case(
        "CausalConvWithState",
        *(normal(2, 3, 1), fixed(normal(3, 1, 3)), fixed(normal(3)), normal(2, 3, 4)),
        **{"activation": "silu", "dilation": 2, "outputs": 2, "opset": 29, **REFERENCE},
    ),
    case("Det", normal(2, 3, 4, 4)),
    case("Det", floats([[0, 2, 0], [1, 0, 0], [1, 0, 0]])),
    case("Unique", LABELS, outputs=4),
    case("Unique", floats([2, -1, 2, 0.5, -1]), sorted=0, outputs=4),
    case("Unique", RANDOM.integers(0, 2, (2, 9, 1)), axis=-2, outputs=4),
    case("OptionalGetElement", normal(2)),
    case("OptionalHasElement", normal(2)),
    case("OptionalHasElement", None, expect=[np.array(False)]),
    case("Squeeze", normal(1, 3, 1, 1), ints([-1, 0])),
    case("Unsqueeze", normal(3, 4), ints([3, -4])),
    case("Pad", normal(2, 3, 4), fixed([1, 2, 0, 3]), None, ints([-1, 0])),
    case("MaxPool", normal(2, 2, 5, 4), kernel_shape=[2, 2], storage_order=1, outputs=2),
    case("GridSample", normal(2, 2, 3, 4, 5), uniform(-1.3, 1.3, 2, 2, 3, 2, 3)),
    case("GridSample", normal(1, 2, 3, 4, 5), uniform(-4, 4, 1, 2, 3, 2, 3), padding_mode="reflection"),
    case("GridSample", normal(1, 2, 3, 4, 5), uniform(-2, 2, 1, 2, 3, 2, 3), mode="nearest", padding_mode="border"),
    case(
        "GridSample", normal(2, 2, 6), uniform(-3, 3, 2, 9, 1), align_corners=1, padding_mode="reflection", **REFERENCE
    ),
    case(
        "Resize",
        *(normal(1, 2, 5, 6), floats([0.1, -0.2, 0.8, 0.9]), None, fixed([5, 4])),
        **{"axes": [2, 3], "mode": "linear", "extrapolation_value": 7.0, **CROP, **REFERENCE},
    ),
    case("Resize", normal(5, 6), floats([0.1, 0.2, 0.8, 0.9]), None, fixed([1, 7]), **CROP, **REFERENCE),
]
