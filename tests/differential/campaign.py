"""Compares the graphs of a range of seeds in every way, and prints each fault with its smallest graph."""

import argparse
import importlib
import multiprocessing
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
from sample import Invalid
from shrinking import shrink

MOST_FAULTS = 30
QUICK_WAYS = ("ONNX Runtime", "REFERENCE", "IR", "CPU", "HETERO", "FPGA in turn")


def _call(name, *arguments):
    return getattr(importlib.import_module("generator" if name == "generate" else "comparisons"), name)(*arguments)


class Worker:
    """Runs Tercet in a process of its own, so that a crash is one more fault."""

    def __init__(self):
        self.pool = None

    def call(self, name, *arguments):
        """Calls `generate`, or that function of `comparisons`, which only the worker loads."""
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.pool.submit(_call, name, *arguments).result()
        except BrokenProcessPool:
            self.pool = None
            raise

    def compare(self, sample, ways):
        try:
            return self.call("compare", sample, ways)
        except BrokenProcessPool:
            pass
        try:
            self.call("requests_of", sample)
        except BrokenProcessPool as error:
            raise Invalid("it crashes") from error
        return {"crash": "the process died"}, Counter()


def report(worker, sample, ways, faults, folder):
    way = next(iter(faults))
    ways = ways if way == "crash" else (way,)
    kind = faults[way].startswith("error")

    def fails(candidate):
        fault = worker.compare(candidate, ways)[0].get(way)
        return fault is not None and fault.startswith("error") == kind

    small = shrink(sample, fails)
    fault = worker.compare(small, ways)[0].get(way, faults[way])
    print(f"seed {sample.seed} fails on: {'; '.join(faults)}\n{way}: {fault}\n{small}\n", flush=True)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{sample.seed}.onnx").write_bytes(small.model().SerializeToString())
        np.savez(folder / f"{sample.seed}.npz", **small.inputs)


def run(seeds, ways=QUICK_WAYS, folder=None, worker=None):
    """Gives the seeds that fail, and counts of what was checked."""
    worker, failed, totals = worker or Worker(), [], Counter()
    for seed in seeds:
        try:
            sample = worker.call("generate", seed)
            faults, counts = worker.compare(sample, ways)
        except (Invalid, BrokenProcessPool) as error:
            print(f"seed {seed} is left out, as ONNX Runtime fails on it: {error}\n", flush=True)
            continue
        totals.update(counts, graphs=1, nodes=len(sample.nodes))
        if faults:
            failed.append(seed)
            report(worker, sample, ways, faults, folder)
        if len(failed) == MOST_FAULTS:
            break
    return failed, totals


def main():
    parser = argparse.ArgumentParser(prog="./run differential", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="how many graphs")
    parser.add_argument(
        "--ways",
        nargs="+",
        default=QUICK_WAYS,
        help="the starts of their names; by default all but GPU, with one overlay image for each graph",
    )
    parser.add_argument("--keep", type=Path, help="a folder for the smallest graphs that fail, and their inputs")
    arguments = parser.parse_args()
    seeds = range(arguments.first, arguments.first + arguments.count)
    failed, totals = run(seeds, tuple(arguments.ways), arguments.keep)
    for name, count in sorted(totals.items()):
        print(f"{round(count):8} {name}")
    print(f"{len(failed)} of {totals['graphs']} graphs fail", *failed)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
