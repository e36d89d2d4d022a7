"""Times a text encoder on every length from 8 to 256 in a random order: at first sight, and when seen again."""

import argparse
import random
import re
import statistics
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from engines import BUILD_DIR, PEER_NAMES, execute
from peers import OnnxRuntime, OpenVino
from results import describe_processor, print_headings, print_row

LENGTHS = range(8, 257)
ROUNDS = 3


def tercet_times(model: Path, lengths: list[int]) -> list[float]:
    """The mean ms of the first pass over the lengths, and of the second."""
    shapes = "".join(f"[1,{length}]" for length in lengths)
    flags = ["-hint", "latency", "-data_shape", shapes, "-niter", str(len(lengths))]
    report = execute(BUILD_DIR / "bin/benchmark_app", "-m", model, *flags)
    rows = re.findall(r"\[1,\d+\] +\d+ +(\S+) +(\S+) +\S+$", report, re.MULTILINE)
    return [statistics.fmean(map(float, column)) for column in zip(*rows, strict=True)]


def peer_times(package: str, model: Path, lengths: list[int]) -> list[float]:
    """Likewise, after one inference on a length that is not among them."""

    def tokens(length: int) -> dict[str, np.ndarray]:
        ones = np.ones((1, length), np.int64)
        return {"input_ids": ones, "attention_mask": ones, "token_type_ids": 0 * ones}

    peer = (OpenVino if package == "openvino" else OnnxRuntime)(model, tokens(LENGTHS.start - 1))
    peer.infer()
    return [statistics.fmean(peer.infer_on(tokens(length)) for length in lengths) for _ in range(2)]


def main() -> None:
    from export import add_network_arguments, export_missing  # It loads PyTorch, which the peers' processes need not.

    parser = argparse.ArgumentParser(description=__doc__)
    add_network_arguments(parser)
    parser.set_defaults(names=["minilm_l6_dynamic"])
    for folder in export_missing(parser, parser.parse_args()):
        model = folder / "model.onnx"
        rounds = []
        for seed in range(ROUNDS):
            lengths = random.Random(seed).sample(LENGTHS, len(LENGTHS))
            rounds.append([tercet_times(model, lengths)])
            for package in ("openvino", "onnxruntime"):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    rounds[-1].append(process.submit(peer_times, package, model, lengths).result())
        names = ["Tercet", PEER_NAMES["openvino"], PEER_NAMES["onnxruntime"]]
        print_headings([folder.name, *(f"{name}, ms" for name in names), "faster peer / Tercet"])
        for title, (ours, *theirs) in zip(("first sight", "seen before"), np.median(rounds, axis=0).T, strict=True):
            print_row([title, *(f"{ms:.2f}" for ms in (ours, *theirs)), f"{min(theirs) / ours:.2f}x"])
    print(f"\nEach time is the mean over the lengths, in the median of {ROUNDS} processes.")
    print(describe_processor())


if __name__ == "__main__":
    main()
