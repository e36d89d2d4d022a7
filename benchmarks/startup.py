"""Times the start, the memory and the cost of a call, beside OpenVINO and ONNX Runtime, each through C or C++."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from engines import EngineError
from export import add_network_arguments, export_missing
from native import Case, alternate, build_driver
from onnx_graphs import Graph, floats, save
from peers import OnnxRuntime
from results import describe_processor, print_headings, print_row
from rounds import add_turn_arguments

TIMED_SECONDS = 0.3


def network_case(folder: Path) -> Case:
    expected = dict(np.load(folder / "outputs.npz"))
    return Case(folder / "model.onnx", dict(np.load(folder / "inputs.npz")), next(iter(expected)), expected)


def print_table(headings: list[str], rows: list[list[str]]) -> None:
    print_headings(headings)
    for row in rows:
        print_row(row)
    print()


def time_starts(folders: list[Path], rounds: int) -> None:
    ours, openvino = build_driver("tercet"), build_driver("openvino")
    runs = [(ours, False), (ours, True), (openvino, False), (openvino, True)]
    rows, ratios = [], []
    for folder in folders:
        cold, warm, peer, cached_peer = alternate(network_case(folder), runs, rounds)
        speedups = [peer.first_ms / cold.first_ms, peer.first_ms / warm.first_ms, cached_peer.first_ms / warm.first_ms]
        ratios.append([*speedups, cold.peak_mb / peer.peak_mb])
        times = [f"{figures.first_ms:.1f}" for figures in (cold, warm, peer, cached_peer)]
        memory = [f"{figures.peak_mb:.0f}" for figures in (cold, warm, peer)]
        rows.append([folder.name, *times, *memory, *(f"{ratio:.2f}x" for ratio in ratios[-1])])
    means = [f"{statistics.geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True)]
    headings = ["network", "ms", "cached", "OpenVINO, ms", "cached", "MB", "cached", "OpenVINO, MB"]
    headings += ["start", "cached start", "both cached", "memory"]
    print_table(headings, [*rows, ["geometric mean", *[""] * 7, *means]])


def save_small_layer(path: Path) -> Case:
    """784 x 10, with a bias and a softmax."""
    random = np.random.default_rng(0)
    x, weights, bias = (random.standard_normal(shape, np.float32) for shape in [(1, 784), (784, 10), (10,)])
    weights /= 28
    graph = Graph()
    y = graph.add("Softmax", graph.add("Gemm", "x", graph.constant(weights), graph.constant(bias)))
    save(graph.finish([floats("x", [1, 784])], y), path)
    powers = np.exp(x @ weights + bias)
    return Case(path, {"x": x}, y, {y: powers / powers.sum()})


def time_calls(rounds: int) -> None:
    runs = [(build_driver(engine), False) for engine in ("tercet", "openvino", "onnxruntime")]
    with tempfile.TemporaryDirectory() as scratch:
        figures = alternate(save_small_layer(Path(scratch, "layer.onnx")), runs, rounds, TIMED_SECONDS)
    ours, *theirs = (1000 * each.steady_ms for each in figures)
    cells = [*(f"{microseconds:.2f}" for microseconds in (ours, *theirs)), f"{min(theirs) / ours:.1f}x"]
    print_table(["microseconds a call", "Tercet", "OpenVINO", "ONNX Runtime", "ratio"], [["784 x 10, softmax", *cells]])


def resized(frame: np.ndarray, size: int, axis: int) -> np.ndarray:
    """Bilinear, for an axis that shrinks."""
    places = (np.arange(size) + 0.5) * frame.shape[axis] / size - 0.5
    first = places.astype(int)
    shares = np.expand_dims(places - first, tuple(other for other in range(frame.ndim) if other != axis))
    return frame.take(first, axis) * (1 - shares) + frame.take(first + 1, axis) * shares


def time_frames(folders: list[Path], rounds: int) -> None:
    runs = [(build_driver(engine), False) for engine in ("tercet", "openvino")]
    frame = np.random.default_rng(0).integers(0, 256, (1, 1080, 1920, 3), np.uint8)
    rows = []
    for folder in folders:
        plain = network_case(folder)
        ((name, sample),) = plain.inputs.items()
        rgb = resized(resized(frame, sample.shape[2], 1), sample.shape[3], 2)[..., ::-1]
        x = ((rgb - [123.7, 116.3, 103.5]) / [58.4, 57.1, 57.4]).transpose(0, 3, 1, 2).astype(np.float32, order="C")
        # OpenVINO rounds the resized frame to bytes, and random weights magnify that.
        case = Case(plain.model, {name: frame}, plain.output, OnnxRuntime(plain.model, {name: x}).outputs(), 0.2)
        ours, theirs = (each.steady_ms for each in alternate(case, runs, rounds, TIMED_SECONDS))
        rows.append([folder.name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x"])
    print_table(["ms from a 1080p frame", "Tercet", "OpenVINO", "ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["start", "call", "frame"], help="the table to measure")
    add_network_arguments(parser)
    add_turn_arguments(parser, rounds=5)
    args = parser.parse_args()
    try:
        if args.what == "call":
            time_calls(args.rounds)
        elif args.what == "start":
            time_starts(export_missing(parser, args), args.rounds)
        else:
            args.names = args.names or ["resnet50"]
            time_frames(export_missing(parser, args), args.rounds)
    except EngineError as failure:
        sys.exit(str(failure))
    print(f"Medians of {args.rounds} alternating rounds. {describe_processor()}")


if __name__ == "__main__":
    main()
