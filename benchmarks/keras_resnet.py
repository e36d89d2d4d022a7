"""Times Keras's ResNet-50 on the CPU, beside the same network from ONNX. Exits with 1 if it is over 10% slower.

Keras strides in a block's first convolution, and torchvision in its second, so the ONNX model is written here.
`./run benchmark-keras` makes the environment that has Keras.
"""

import argparse
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from engines import add_programs_argument, execute, require_programs, tercet_engine
from onnx_graphs import Graph, floats, save
from results import describe_processor
from rounds import add_turn_arguments, take_turns

KERAS_PYTHON = Path(__file__).resolve().parents[1] / ".envs/tensorflow/bin/python"
SAVE_KERAS = """
import sys, keras
keras.applications.ResNet50(weights=None, input_tensor=keras.Input((224, 224, 3), name="x")).save(sys.argv[1])
"""
MOST_RATIO = 1.1
RANDOM = np.random.default_rng(0)


class OnnxResNet(Graph):
    """With its batch norms folded, as exporters write it."""

    def weight(self, *shape: int) -> str:
        return self.constant(RANDOM.standard_normal(shape, np.float32) / np.sqrt(np.prod(shape[1:]), dtype=np.float32))

    def convolve(self, x: str, inputs: int, outputs: int, size: int, stride: int = 1) -> str:
        kernel, bias = self.weight(outputs, inputs, size, size), self.weight(outputs)
        return self.add("Conv", x, kernel, bias, strides=[stride] * 2, pads=[size // 2] * 4)

    def write(self, path: Path) -> None:
        x = self.add("Relu", self.convolve("x", 3, 64, 7, 2))
        x, channels = self.add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64
        for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
            for block in range(blocks):
                stride = 2 if block == 0 and width > 64 else 1
                shortcut = x if block else self.convolve(x, channels, 4 * width, 1, stride)
                x = self.add("Relu", self.convolve(x, channels, width, 1, stride))
                x = self.add("Relu", self.convolve(x, width, width, 3))
                x = self.add("Relu", self.add("Add", shortcut, self.convolve(x, width, 4 * width, 1)))
                channels = 4 * width
        x = self.add("Flatten", self.add("GlobalAveragePool", x))
        x = self.add("Softmax", self.add("Gemm", x, self.weight(1000, channels), self.weight(1000), transB=1))
        save(self.finish([floats("x", [1, 3, 224, 224])], x), path)


def prepare(folder: Path, bin_dir: Path) -> None:
    execute(KERAS_PYTHON, "-c", SAVE_KERAS, folder / "model.keras")
    OnnxResNet().write(folder / "model.onnx")
    for kind, shape in (("keras", [1, 224, 224, 3]), ("onnx", [1, 3, 224, 224])):
        np.savez(folder / f"{kind}.npz", x=RANDOM.standard_normal(shape, np.float32))
        execute(
            bin_dir / "tercet", "convert", folder / f"model.{kind}", f"--input=x{shape}", "-o", folder / f"{kind}.xml"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keeps the models for the next run (default: a temporary one)")
    add_turn_arguments(parser, rounds=5, seconds=0.5)
    add_programs_argument(parser)
    args = parser.parse_args()
    require_programs(parser, args, "tercet", "benchmark_app")
    tercet = tercet_engine(args.bin_dir)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.folder or Path(scratch)
        if not (folder / "onnx.xml").exists():
            folder.mkdir(parents=True, exist_ok=True)
            prepare(folder, args.bin_dir)
        files = [(folder / f"{kind}.xml", folder / f"{kind}.npz") for kind in ("keras", "onnx")]
        turns = take_turns([partial(tercet.median_ms, *own, args.seconds) for own in files], args.rounds)
    from_keras, from_onnx = map(statistics.median, turns)
    ratio = statistics.median(ours / theirs for ours, theirs in zip(*turns, strict=True))
    print(f"Keras {from_keras:.2f} ms, ONNX {from_onnx:.2f} ms, ratio {ratio:.2f}. {describe_processor()}")
    return int(ratio > MOST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
