"""Times the Python package against benchmark_app: the cost of a call, and tercet.batch on two Ray nodes."""

import argparse
import re
import statistics
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np
import tercet
from engines import BUILD_DIR, execute
from PIL import Image

ROOT = BUILD_DIR.parent


def figure(text: str, pattern: str) -> float:
    found = re.search(pattern, text)
    if not found:
        sys.exit(f"there is no figure in:\n{text}")
    return float(found[1])


def benchmark_app(model: Path, hint: str, seconds: float) -> str:
    return execute(BUILD_DIR / "bin/benchmark_app", "-m", model, "-hint", hint, "-t", str(seconds))


def time_call(model: Path) -> None:
    compiled = tercet.Core().compile_model(model)
    request = compiled.create_infer_request()
    x = np.random.default_rng(0).random(compiled.inputs[0].shape, np.float32)
    calls = 1000
    python = 1e6 * statistics.median(timeit.repeat(lambda: request.infer(x), number=calls, repeat=50)) / calls
    native = 1e3 * figure(benchmark_app(model, "latency", 0.3), r"Median: +([\d.]+)")
    print(f"A call takes {python:.2f} microseconds from Python, with its arrays, and {native:.2f} from C++.")


def time_batch(model: Path, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "pictures")
        folder.mkdir()
        # ImageNet's usual size, with about as many bytes.
        blobs = Image.fromarray(np.random.default_rng(0).integers(0, 256, (94, 125, 3), np.uint8))
        blobs.resize((500, 375), Image.Resampling.BICUBIC).save(folder / "0.jpg", quality=85)
        for number in range(1, count):
            (folder / f"{number}.jpg").hardlink_to(folder / "0.jpg")
        native = figure(benchmark_app(model, "throughput", 2), r"Throughput: +([\d.]+)")
        report = execute(sys.executable, ROOT / "tests/package/ray_cluster.py", model, folder, Path(scratch, "rows"))
    ours = count / figure(report, r" in ([\d.]+) s")
    print(f"Two Ray nodes take {ours:.1f} pictures a second, and benchmark_app {native:.1f}: {ours / native:.0%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["call", "batch"])
    parser.add_argument("model", type=Path, help="with one f32 input of fixed shape")
    parser.add_argument("--pictures", type=int, default=2000, help="for batch (default: %(default)s)")
    args = parser.parse_args()
    if args.what == "call":
        time_call(args.model)
    else:
        time_batch(args.model, args.pictures)


if __name__ == "__main__":
    main()
