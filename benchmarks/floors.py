"""Prints each layer's time on the CPU beside its floor, the largest gaps first."""

import argparse
import json
import math
import tempfile
from pathlib import Path

import numpy as np
import onnx
from engines import OPENVINO, add_programs_argument, execute, require_programs
from export import add_network_arguments, export_missing
from onnx_graphs import Graph, floats, save
from results import describe_processor, print_headings, print_row

LARGEST_TILE = 6


def time_product(rows: int, size: int) -> float:
    """The ms that OpenVINO takes for [rows, size] times constant [size, size]."""
    graph = Graph()
    y = graph.add("MatMul", "x", graph.constant(np.random.default_rng(0).random((size, size), np.float32)))
    with tempfile.TemporaryDirectory() as scratch:
        model, inputs = Path(scratch, "m.onnx"), Path(scratch, "x.npz")
        save(graph.finish([floats("x", [rows, size])], y), model)
        np.savez(inputs, x=np.ones((rows, size), np.float32))
        return OPENVINO.median_ms(model, inputs, 0.3)


def ways_to_compute(path: Path) -> dict[str, list[tuple[float, float]]]:
    """By layer: for the direct way and each Winograd tile, its share of the multiplies and its weights' bytes."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path, load_external_data=False)).graph
    constants = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    sizes = {port.name: [dim.dim_value for dim in port.type.tensor_type.shape.dim] for port in graph.value_info}
    ways = {}
    for node in graph.node:
        if node.op_type not in ("Conv", "Gemm", "MatMul") or node.input[1] not in constants:
            continue
        shape = constants[node.input[1]]
        ways[node.name] = [(1.0, 4.0 * math.prod(shape))]
        steps = [step for field in node.attribute if field.name in ("strides", "dilations") for step in field.ints]
        output = sizes.get(node.output[0], [])[2:]
        if len(shape) != 4 or shape[1] == 1 or any(step != 1 for step in steps) or not output or not all(output):
            continue
        for tile in range(2, LARGEST_TILE + 1):
            growth = math.prod((tile + size - 1) / size for size in shape[2:])
            tiles = math.prod(math.ceil(size / tile) / size for size in output)
            ways[node.name].append((growth * tiles, growth * 4 * math.prod(shape)))
    return ways


def print_layers(folder: Path, args: argparse.Namespace, macs_per_ms: float, bytes_per_ms: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-hint", "latency", "-t", "1", "-report_type", "average_counters", "-json_stats", "-report_folder"]
        execute(
            args.bin_dir / "benchmark_app", "-m", folder / "model.onnx", "-i", folder / "inputs.npz", *flags, scratch
        )
        counters = json.loads(next(Path(scratch).glob("*average_counters*")).read_bytes())["avg_performance"]
    ways = ways_to_compute(folder / "model.onnx")
    rows = []
    for counter in counters:
        own = next((ways[layer] for layer in counter["layers"] if layer in ways and counter["macs"]), [(1.0, 0.0)])
        floor = min(max(share * counter["macs"] / macs_per_ms, size / bytes_per_ms) for share, size in own)
        rows.append((counter["time_ms"] - floor, counter["layers"][0], counter["kernel"], counter["time_ms"], floor))
    rows.sort(reverse=True)
    gaps, _, _, times, floors = zip(*rows, strict=True)
    print(f"\n{folder.name}\n")
    print_headings(["layer", "kernel", "ms", "floor", "gap"], text_columns=2)
    for gap, layer, kernel, time, floor in [*rows[: args.rows], (sum(gaps), "all", "", sum(times), sum(floors))]:
        print_row([layer, kernel, *(f"{ms:.3f}" for ms in (time, floor, gap))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_network_arguments(parser)
    add_programs_argument(parser)
    parser.add_argument("--rows", type=int, help="print only so many layers of each network")
    args = parser.parse_args()
    require_programs(parser, args, "benchmark_app")
    folders = export_missing(parser, args)
    macs_per_ms = 2048 * 1024**2 / time_product(2048, 1024)
    bytes_per_ms = 4 * 8192**2 / time_product(1, 8192)
    print(describe_processor())
    print(f"OpenVINO reaches {2 * macs_per_ms / 1e6:.0f} GFLOP/s and {bytes_per_ms / 1e6:.0f} GB/s on large products.")
    print(
        "A floor is a layer's multiplies or its weights at that speed, with its best Winograd tile and free transforms."
    )
    print("A gap is negative where products are paired, zeros are skipped, or weights stay in cache.")
    for folder in folders:
        print_layers(folder, args, macs_per_ms, bytes_per_ms)


if __name__ == "__main__":
    main()
