"""Benchmark networks after ONNX Runtime's quantiser."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import peers  # noqa: F401  (it turns ONNX Runtime's telemetry off)

CALIBRATION_INPUTS = 4


@dataclass(frozen=True)
class Recipe:
    network: str
    # The activations' type in a QDQ model. None quantises them at run time, from each tensor's range.
    activations: str | None = "QUInt8"


RECIPES = {
    "resnet50-u8": Recipe("resnet50"),
    "resnet50-i8": Recipe("resnet50", "QInt8"),
    "mobilenet_v2-u8": Recipe("mobilenet_v2"),
    "mobilenet_v2-i8": Recipe("mobilenet_v2", "QInt8"),
    "resnet18-u8": Recipe("resnet18"),
    "squeezenet1_1-u8": Recipe("squeezenet1_1"),
    "mobilenet_v3_large-u8": Recipe("mobilenet_v3_large"),
    "minilm_l6-dynamic": Recipe("minilm_l6", None),
}


class Calibration:
    """Shuffles of the network's own input."""

    def __init__(self, inputs: Path) -> None:
        random = np.random.default_rng(0)
        with np.load(inputs) as arrays:
            self.remaining = [
                {name: random.permutation(array.ravel()).reshape(array.shape) for name, array in arrays.items()}
                for _ in range(CALIBRATION_INPUTS)
            ]

    def get_next(self) -> dict[str, Any] | None:
        return self.remaining.pop() if self.remaining else None


def quantize(recipe: Recipe, source: Path, folder: Path) -> None:
    """Writes model.onnx, with i8 weights that have a scale for each channel. The inputs and f32 outputs are copied."""
    import onnx
    from onnxruntime import quantization

    model = onnx.load(source / "model.onnx")
    del model.graph.value_info[:]  # The quantiser transposes weights, and then trips over their recorded shapes.
    if recipe.activations is None:
        quantization.quantize_dynamic(model, folder / "model.onnx", per_channel=True)
    else:
        options = {"per_channel": True, "activation_type": quantization.QuantType[recipe.activations]}
        quantization.quantize_static(model, folder / "model.onnx", Calibration(source / "inputs.npz"), **options)
    for name in ("inputs.npz", "outputs.npz"):
        (folder / name).write_bytes((source / name).read_bytes())
