"""Times recurrent layers and loops beside the peers, after checking their outputs against ONNX Runtime's."""

import argparse
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from engines import ONNX_RUNTIME, OPENVINO, Engine, EngineError, add_programs_argument, require_programs, tercet_engine
from onnx import numpy_helper
from onnx_graphs import Graph, floats, save
from results import ERROR_LIMIT, describe_processor, print_headings, print_row, relative_error
from rounds import add_turn_arguments, median_turns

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


def models(folder: Path) -> Iterator[tuple[str, Path, Path]]:
    """Each one's name, file and inputs."""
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


def agrees(engine: Engine, model: Path, inputs: Path, expected: Path) -> bool:
    got = expected.with_name("got.npz")
    try:
        engine.run(model, inputs, got)
        return relative_error(got, expected) <= ERROR_LIMIT
    except EngineError:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_programs_argument(parser)
    add_turn_arguments(parser, rounds=3, seconds=0.5)
    parser.add_argument("--only", default="", help="the models whose names hold this text")
    args = parser.parse_args()
    require_programs(parser, args, "tercet", "benchmark_app")
    tercet = tercet_engine(args.bin_dir)
    engines = [tercet, ONNX_RUNTIME, OPENVINO]

    print(describe_processor(), "Median ms.\n")
    print_headings(["model", *(engine.name for engine in engines), "speed-up over the best peer"])
    with tempfile.TemporaryDirectory() as folder:
        expected = Path(folder, "expected.npz")
        for name, model, inputs in models(Path(folder)):
            if args.only not in name:
                continue
            ONNX_RUNTIME.run(model, inputs, expected)
            if not agrees(tercet, model, inputs, expected):
                raise EngineError(f"Tercet fails on {name}, or differs from ONNX Runtime")
            timed = engines if agrees(OPENVINO, model, inputs, expected) else engines[:-1]
            times = median_turns([partial(each.median_ms, model, inputs, args.seconds) for each in timed], args.rounds)
            cells = [f"{time:.3g}" for time in times] + ["fails"] * (len(engines) - len(timed))
            print_row([name, *cells, f"{min(times[1:]) / times[0]:.2f}"])


if __name__ == "__main__":
    main()
