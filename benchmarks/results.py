"""Compares the outputs of engines, and prints tables in Markdown."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
from cpuinfo import get_cpu_info
from engines import EngineError

# The largest relative L2 error that is right in f32.
ERROR_LIMIT = 1e-4


def relative_errors(got_file: Path, expected_file: Path) -> list[float]:
    """The relative L2 error of each output; NaN for one that holds a NaN."""
    errors = []
    with np.load(got_file) as got, np.load(expected_file) as expected:
        for name, right in expected.items():
            if name not in got or (got[name].shape, got[name].dtype) != (right.shape, right.dtype):
                raise EngineError(f"{got_file.name} has no output '{name}' of {right.dtype}{list(right.shape)}")
            wide = right.astype(np.float64)
            errors.append(float(np.linalg.norm(got[name] - wide) / np.linalg.norm(wide)))
    return errors


def relative_error(got_file: Path, expected_file: Path) -> float:
    """The largest of any output; NaN if any output holds one."""
    return float(np.max(relative_errors(got_file, expected_file)))


def are_identical(file: Path, other_file: Path) -> bool:
    with np.load(file) as arrays, np.load(other_file) as others:
        return all(array.tobytes() == others[name].tobytes() for name, array in arrays.items())


def print_row(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_headings(titles: Collection[str], text_columns: int = 1) -> None:
    """Starts a table. The columns after those of text hold numbers."""
    print_row(titles)
    print_row([*["---"] * text_columns, *["---:"] * (len(titles) - text_columns)])


def describe_processor() -> str:
    return f"Processor: {get_cpu_info()['brand_raw']}, {len(os.sched_getaffinity(0))} logical cores."
