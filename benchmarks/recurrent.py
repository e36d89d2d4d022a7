"""Times recurrent layers and loops beside the peers, after checking their outputs against ONNX Runtime's."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from model_table import Case, time_models
from onnx import numpy_helper
from onnx_graphs import Graph, floats, save

RANDOM = np.random.default_rng(0)

# The op, then its steps, batch, features, units and directions.
LAYERS = [
    ("LSTM", 100, 1, 40, 64, 1),
    ("LSTM", 100, 1, 128, 128, 2),
    ("LSTM", 100, 1, 256, 256, 1),
    ("LSTM", 50, 1, 512, 512, 1),
    ("LSTM", 30, 1, 1024, 1024, 1),
    ("LSTM", 50, 16, 256, 256, 2),
    ("GRU", 100, 1, 80, 96, 1),
    ("GRU", 100, 1, 256, 256, 2),
    ("GRU", 50, 32, 300, 500, 1),
]

LOOP = """<ir_version: 9, opset_import: ["": 18]> loop (float[1000,1,64] x, float[1,64] h) => (float[?,1,64] y) {
  last, y = Scan(h, x) <num_scan_inputs = 1,
      body = step (float[1,64] s, float[1,64] e) => (float[1,64] n, float[1,64] o) {
    product = MatMul(s, w)
    sum = Add(product, e)
    n = Tanh(sum)
    o = Identity(n)
  }>
}"""


def normal(*shape: int, scale: float = 1) -> np.ndarray:
    return (RANDOM.standard_normal(shape) * scale).astype(np.float32)


def layer_graph(op: str, steps: int, batch: int, features: int, units: int, directions: int) -> onnx.GraphProto:
    """As PyTorch exports it."""
    graph = Graph()
    rows = (4 if op == "LSTM" else 3) * units
    shapes = [(directions, rows, features), (directions, rows, units), (directions, 2 * rows)]
    weights = [graph.constant(normal(*shape, scale=shape[-1] ** -0.5)) for shape in shapes]
    direction = "forward" if directions == 1 else "bidirectional"
    of_gru = {"linear_before_reset": 1} if op == "GRU" else {}
    y = graph.add(op, "x", *weights, hidden_size=units, direction=direction, **of_gru)
    return graph.finish([floats("x", [steps, batch, features])], y)


def models(folder: Path) -> Iterator[Case]:
    for name in ("silero-vad", "bidi-lstm"):
        case = Path(os.environ.get("TERCET_CORPUS", ""), "onnx", name)
        for model in case.glob("*.onnx"):
            yield name, model, case / "inputs.npz"
    files = folder / "model.onnx", folder / "inputs.npz"
    for op, steps, batch, features, units, directions in LAYERS:
        save(layer_graph(op, steps, batch, features, units, directions), files[0])
        np.savez(files[1], x=normal(steps, batch, features))
        both = ", both directions" if directions == 2 else ""
        yield f"{op} {features} to {units}, {steps} steps, batch {batch}{both}", *files
    loop = onnx.parser.parse_model(LOOP)
    loop.graph.initializer.append(numpy_helper.from_array(normal(64, 64, scale=1 / 8), "w"))
    onnx.save(loop, files[0])
    np.savez(files[1], x=normal(1000, 1, 64), h=normal(1, 64))
    yield "Scan, 1,000 steps of tanh(h W + x), 64 units", *files


if __name__ == "__main__":
    time_models(__doc__, models)
