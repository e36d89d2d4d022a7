"""Times what a sequence length costs Tercet when it is seen for the first time, over its steady time."""

import argparse
import random
import re
import statistics
from pathlib import Path

from engines import BUILD_DIR, execute
from export import add_network_arguments, export_missing

LENGTHS = range(8, 257)
LENGTHS_PER_SERIES = 20
SERIES = 6
# A first time is a single sample, so each series runs in several processes and the median counts.
REPEATS = 3
RUNS_PER_LENGTH = 4


def extra_times(model: Path, lengths: list[int]) -> list[float]:
    """Each length's first time less its median, in ms, in one new process."""
    shapes = "".join(f"[1,{length}]" for length in lengths)
    flags = ["-hint", "latency", "-data_shape", shapes, "-niter", str(len(lengths) * RUNS_PER_LENGTH)]
    report = execute(BUILD_DIR / "bin/benchmark_app", "-m", model, *flags)
    return [float(extra) for extra in re.findall(r"\[1,\d+\] +\d+ +\S+ +\S+ +(\S+)$", report, re.MULTILINE)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_network_arguments(parser)
    parser.set_defaults(names=["minilm_l6_dynamic"])
    for folder in export_missing(parser, parser.parse_args()):
        extras: list[float] = []
        for seed in range(SERIES):
            lengths = random.Random(seed).sample(LENGTHS, LENGTHS_PER_SERIES)
            repeats = [extra_times(folder / "model.onnx", lengths) for _ in range(REPEATS)]
            extras += map(statistics.median, zip(*repeats, strict=True))
        print(
            f"{folder.name}: a new length costs {statistics.median(extras):.2f} ms more in the median, "
            f"and {max(extras):.2f} ms at most, over {len(extras)} lengths."
        )


if __name__ == "__main__":
    main()
