"""Times each model of a corpus on the CPU, beside OpenVINO in f32, at the sizes of the model's own inputs.

A corpus holds FORMAT/CASE/case.json. OpenVINO gets Tercet's IR and, where it reads that too, the source file; the
faster of the two counts. Exits with 1 if a model is under 0.9x.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from engines import add_programs_argument, execute, require_programs, tercet_engine
from peers import OpenVino, median_latency
from results import describe_processor, print_headings, print_row
from rounds import add_turn_arguments, median_turns

READ_BY_OPENVINO = {"onnx", "openvino-ir", "tensorflow", "tflite"}
LEAST_RATIO = 0.9


def convert(case: Path, bin_dir: Path, ir: Path) -> list[Path]:
    """Fixes the inputs' sizes, which suits OpenVINO best. Returns the files that OpenVINO may read."""
    settings = json.loads((case / "case.json").read_text())
    options = settings.get("options", [])
    model = case / settings["model"]
    weights = ["--weights", case / settings["weights"]] if "weights" in settings else []
    with np.load(case / "inputs.npz") as inputs:
        shapes = [f"--input={name}{list(array.shape)}" for name, array in inputs.items() if "--input" not in options]
    execute(bin_dir / "tercet", "convert", model, *weights, *options, *shapes, "-o", ir)
    return [ir, model] if case.parent.name in READ_BY_OPENVINO and not options else [ir]


def load_peers(files: list[Path], inputs: Path) -> list[OpenVino]:
    peers = []
    for file in files:
        try:
            peer = OpenVino(file, dict(np.load(inputs)))
            peer.infer()
            peers.append(peer)
        except RuntimeError as error:
            print(
                f"OpenVINO does not run {shlex.quote(file.name)}: {str(error).strip().splitlines()[-1]}",
                file=sys.stderr,
            )
    return peers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*/*"], help="cases, such as 'caffe/*' (default: all)")
    parser.add_argument("--corpus", type=Path, default=os.environ.get("TERCET_CORPUS"), help="default: $TERCET_CORPUS")
    add_turn_arguments(parser, rounds=3, seconds=0.5)
    add_programs_argument(parser)
    args = parser.parse_args()
    require_programs(parser, args, "tercet", "benchmark_app")
    if args.corpus is None:
        parser.error("give --corpus, or set TERCET_CORPUS")
    cases = sorted(path.parent for pattern in args.patterns for path in args.corpus.glob(f"{pattern}/case.json"))
    if not cases:
        parser.error(f"{args.corpus} has no such cases")

    tercet = tercet_engine(args.bin_dir)
    print_headings(["model", "Tercet, ms", "OpenVINO, ms", "ratio"])
    ratios = []
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            ir, inputs = Path(scratch, "m.xml"), case / "inputs.npz"
            peers = load_peers(convert(case, args.bin_dir, ir), inputs)
            if not peers:
                continue
            jobs = [partial(tercet.median_ms, ir, inputs, args.seconds)]
            jobs += [partial(median_latency, peer, args.seconds) for peer in peers]
            ours, *times = median_turns(jobs, args.rounds)
        theirs = min(times)
        ratios.append(theirs / ours)
        print_row([str(case.relative_to(args.corpus)), f"{ours:.3g}", f"{theirs:.3g}", f"{ratios[-1]:.2f}"])
    if not ratios:
        sys.exit("OpenVINO runs none of these models")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}. {describe_processor()}")
    return int(min(ratios) < LEAST_RATIO)


if __name__ == "__main__":
    sys.exit(main())
