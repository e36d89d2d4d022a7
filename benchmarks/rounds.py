"""Times jobs in turns, so that a machine whose speed drifts favours none of them."""

import argparse
import math
import statistics
from collections.abc import Callable, Sequence
from typing import TypeVar

Result = TypeVar("Result")


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def duration(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("it must be above zero")
    return float(text)


def add_turn_arguments(parser: argparse.ArgumentParser, rounds: int, seconds: float | None = None) -> None:
    """`--rounds` and, if it has a default, `--seconds`."""
    parser.add_argument("--rounds", type=count, default=rounds, help="turns for each (default: %(default)s)")
    if seconds:
        parser.add_argument("--seconds", type=duration, default=seconds, help="length of a turn (default: %(default)s)")


def take_turns(jobs: Sequence[Callable[[], Result]], rounds: int) -> list[list[Result]]:
    """Each job's results. Another job goes first in each round."""
    results: list[list[Result]] = [[] for _ in jobs]
    for first in range(rounds):
        for place in range(first, first + len(jobs)):
            results[place % len(jobs)].append(jobs[place % len(jobs)]())
    return results


def median_turns(jobs: Sequence[Callable[[], float]], rounds: int) -> list[float]:
    return [statistics.median(times) for times in take_turns(jobs, rounds)]
