"""Checks the GPU plugin's results, and times it beside PyTorch with cuDNN, from host inputs to host outputs."""

import argparse
import csv
import json
import math
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from engines import BUILD_DIR, EngineError, add_programs_argument, execute, require_programs
from export import export
from gpu_peer import Peer, describe_peer, median_ms
from networks import NETWORKS, Network, Tensors, instantiate
from results import ERROR_LIMIT, print_headings, print_row, relative_error
from rounds import add_turn_arguments, count, median_turns

BASELINE = ["resnet50", "mobilenet_v2", "vgg16", "bert_base"]
OTHERS = ["efficientnet_b0", "convnext_tiny", "vit_b_16"]
# PyTorch's time over Tercet's, as geometric means over BASELINE.
TARGETS = {("f32", 1): 1.5, ("f32", 32): 1.1, ("f16", 1): 1.2, ("f16", 32): 0.9}
MOST_COMPILE_SECONDS = {"resnet50": (10, 0.5)}
COLUMNS = ["Tercet, ms", "PyTorch, ms", "PyTorch / Tercet", "error", "PyTorch's error", "compile, s", "cached, s"]


def with_batch(network: Network, batch: int) -> Network:
    """Repeats a few different inputs, since a longer batch of sentences would end in empty ones."""

    def make_inputs(size: int) -> Tensors:
        few = network.make_inputs(min(size, 4))
        return {name: value[torch.arange(size) % len(value)] for name, value in few.items()}

    return replace(network, batch=batch, make_inputs=make_inputs)


class Case:
    """One network at one batch and precision."""

    def __init__(self, args: argparse.Namespace, folder: Path, precision: str, scratch: Path) -> None:
        self.args = args
        self.folder = folder
        self.precision = precision
        self.scratch = scratch
        self.common: list[str | Path] = ["-d", args.device, "-i", folder / "inputs.npz", "--cache-dir", args.cache_dir]

    def run(self, *flags: str) -> float:
        """Writes the outputs, and gives the seconds that compiling took."""
        files: list[str | Path] = ["-o", self.scratch / "got.npz", "--report", self.scratch / "run.json"]
        command = [self.args.bin_dir / "tercet", "run", self.folder / "model.onnx", "--precision", self.precision]
        execute(*command, *self.common, *files, *flags)
        return json.loads((self.scratch / "run.json").read_text())["compile_ms"] / 1000

    def benchmark(self, report_type: str) -> dict[str, Any]:
        command = [self.args.bin_dir / "benchmark_app", "-m", self.folder / "model.onnx", "-hint", "latency"]
        reporting: list[str | Path] = ["-report_type", report_type, "-json_stats", "-report_folder", self.scratch]
        execute(*command, "-infer_precision", self.precision, "-t", str(self.args.seconds), *self.common, *reporting)
        name = "benchmark_report.json" if report_type == "no_counters" else f"benchmark_{report_type}_report.json"
        return json.loads((self.scratch / name).read_text())

    def median_ms(self) -> float:
        return self.benchmark("no_counters")["execution_results"]["latency (ms)"]

    def error_of(self, peer: Peer, names: tuple[str, ...]) -> float:
        np.savez(self.scratch / "peer.npz", **dict(zip(names, peer.outputs(), strict=True)))
        return relative_error(self.scratch / "peer.npz", self.folder / "outputs.npz")

    def floor_us(self, kernel: str, macs: int, moved_bytes: int) -> float:
        """Its multiplies at peak or its tensors at memory speed, whichever is slower."""
        if kernel in ("upload", "download"):
            return moved_bytes / self.args.bus_gb / 1e3
        tflops = self.args.f16_tflops if self.precision == "f16" else self.args.f32_tflops
        multiplies = macs / 4 if kernel.startswith("winograd+") else macs
        return max(2 * multiplies / tflops / 1e6, moved_bytes / self.args.memory_gb / 1e3)

    def kernel_rows(self) -> list[list[str]]:
        """Each launch beside its floor, then the totals by kernel."""
        os.environ["TERCET_GPU_DUMP"] = str(self.scratch)
        try:
            counters = self.benchmark("detailed_counters")["detailed_performance"]
        finally:
            del os.environ["TERCET_GPU_DUMP"]
        launches = list(csv.DictReader((self.scratch / "launches.tsv").read_text().splitlines(), delimiter="\t"))
        if len(launches) != len(counters):
            raise EngineError("some of its layers did not run on the GPU")
        rows = []
        totals: dict[str, Any] = defaultdict(lambda: np.zeros(3))
        for counter, launch in zip(counters, launches, strict=True):
            kernel, spent = counter["kernel"], 1000 * counter["time_ms"]
            if kernel != "view":
                floor = self.floor_us(kernel, counter["macs"], int(launch["bytes"]))
                rows.append([counter["layers"][0], kernel, launch["groups"], f"{spent:.1f}", f"{floor:.1f}"])
                totals[kernel] += (1, spent, floor)
        totals["every kernel"] = sum(totals.values())
        for kernel, (calls, spent, floor) in sorted(totals.items(), key=lambda total: total[1][1]):
            rows.append([f"**all {calls:.0f}**", kernel, "", f"{spent:.1f}", f"{floor:.1f}"])
        return rows


class Bench:
    """Prints a row for each case, and keeps the ratios, the kernels' tables and what went wrong."""

    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args = args
        self.scratch = scratch
        self.ratios: dict[tuple[str, int], dict[str, float]] = defaultdict(dict)
        self.kernels: dict[str, list[list[str]]] = {}
        self.failures: list[str] = []

    def measure(self, name: str, batch: int, precision: str) -> list[str]:
        title = f"{name}, batch {batch}, {precision}"
        network = with_batch(NETWORKS[name], batch)
        folder = self.args.networks_dir / (name if batch == NETWORKS[name].batch else f"{name}-batch{batch}")
        if not folder.exists():
            export(network, folder, torchscript=False, opset=None)
        case = Case(self.args, folder, precision, self.scratch)
        cold, cached = case.run(*(["--tune"] if self.args.tune else [])), case.run()
        error = relative_error(self.scratch / "got.npz", folder / "outputs.npz")

        peer = Peer(*instantiate(network), precision, self.args.seconds)
        peer_error = case.error_of(peer, network.outputs)
        if not error <= (ERROR_LIMIT if precision == "f32" else peer_error):
            self.failures.append(f"{title}: the error {error:.2e} is past its limit")
        most_cold, most_cached = MOST_COMPILE_SECONDS.get(name, (math.inf, math.inf))
        if (cold > most_cold and not self.args.tune) or cached > most_cached:
            self.failures.append(f"{title}: compiling may take {most_cold} s, and {most_cached} s from the cache")

        ours, theirs = median_turns(
            [case.median_ms, lambda: median_ms(peer.infer, self.args.seconds)], self.args.rounds
        )
        self.ratios[precision, batch][name] = theirs / ours
        self.kernels[title] = case.kernel_rows()
        times = [f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.2f}x"]
        return [*times, f"{error:.1e}", f"{peer_error:.1e}", f"{cold:.2f}", f"{cached:.2f}"]

    def print_cases(self, names: list[str]) -> None:
        print_headings(["network", "batch", "precision", *COLUMNS])
        for name, batch, precision in ((n, b, p) for n in names for b in self.args.batch for p in self.args.precision):
            try:
                cells = self.measure(name, batch, precision)
            except (EngineError, RuntimeError) as failure:
                self.failures.append(f"{name}, batch {batch}, {precision}: {failure}")
                cells = ["failed"] * len(COLUMNS)
            print_row([name, str(batch), precision, *cells])

    def print_means(self) -> None:
        print()
        for (precision, batch), ratios in self.ratios.items():
            for group, names in ("baseline", set(BASELINE)), ("other", ratios.keys() - set(BASELINE)):
                if not (taken := [ratios[name] for name in names if name in ratios]):
                    continue
                mean = statistics.geometric_mean(taken)
                print(f"{precision}, batch {batch}: {mean:.2f}x over {len(taken)} {group} networks.")
                target = TARGETS.get((precision, batch), 0)
                if group == "baseline" and len(taken) == len(BASELINE) and mean < target:
                    self.failures.append(f"{precision}, batch {batch}: {mean:.2f}x is below the target of {target}x")

    def print_kernels(self) -> None:
        for title, rows in self.kernels.items():
            print(f"\n{title}\n")
            print_headings(["layer", "kernel", "groups", "µs", "floor, µs"], text_columns=2)
            for row in rows:
                print_row(row)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", default=BASELINE + OTHERS, help="networks")
    parser.add_argument("--batch", type=count, nargs="+", default=[1, 32], help="batch sizes")
    parser.add_argument("--precision", nargs="+", choices=["f32", "f16"], default=["f32", "f16"], help="precisions")
    parser.add_argument("--device", default="GPU", help="Tercet's device")
    parser.add_argument("--tune", action="store_true", help="tune the tiles first")
    parser.add_argument("--cache-dir", type=Path, help="keeps programs and tuned tiles; otherwise each run starts cold")
    parser.add_argument("--networks-dir", type=Path, default=BUILD_DIR / "networks", help="where exports are kept")
    add_turn_arguments(parser, rounds=3, seconds=0.2)
    floors = parser.add_argument_group("the card's limits, for the floors; an H100's by default")
    floors.add_argument("--f32-tflops", type=float, default=61, help="peak in f32")
    floors.add_argument("--f16-tflops", type=float, default=645, help="peak of mma.sync")
    floors.add_argument("--memory-gb", type=float, default=3350, help="GB/s of its memory")
    floors.add_argument("--bus-gb", type=float, default=63, help="GB/s to and from the host")
    add_programs_argument(parser)
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in NETWORKS]:
        parser.error(f"no such network: {', '.join(unknown)}")
    require_programs(parser, args, "tercet", "benchmark_app")
    return args


def main() -> None:
    args = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        args.cache_dir = args.cache_dir or Path(scratch) / "cache"
        bench = Bench(args, Path(scratch))
        bench.print_cases(args.names)
    bench.print_means()
    print(*(line for line in execute(args.bin_dir / "tercet", "devices").splitlines() if "GPU" in line), sep="\n")
    print(describe_peer())
    bench.print_kernels()
    if bench.failures:
        sys.exit("\n".join(bench.failures))


if __name__ == "__main__":
    main()
