"""Runs fuzzers, one on each core. Each goes on from the corpus that it has in build/fuzz/work."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WORK = ROOT / "build/fuzz/work"
IMPORTERS = ["onnx", "tensorflow", "keras", "tflite", "caffe", "darknet", "mxnet", "kaldi"]
# The source of each target's reader, whose texts are the words that the fuzzer tries.
SOURCES = {
    "ir": ["core/ir", "core/ops"],
    **{name: [f"model_optimizer/{name}"] for name in IMPORTERS},
    "tensorflow": ["model_optimizer/tensorflow", "model_optimizer/tensorflow_ops"],
    "npy": ["tools/common/npy.cpp"],
    "npz": [],
    "exported": ["core/ops"],
    "architecture": ["plugins/fpga_dla/isa"],
    "instructions": [],
}
WRITERS = [
    "tests/model_optimizer",
    "tests/core/ir",
    "tests/core/ops",
    "tests/core/passes",
    "tests/tools/arrays_test.py",
]


def make_seeds():
    from seeds import write_seeds

    print("Running the tests whose files become the seeds", flush=True)
    with tempfile.TemporaryDirectory() as written:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TERCET_")}
        subprocess.run(
            [sys.executable, "-m", "pytest", f"--basetemp={written}", *WRITERS], cwd=ROOT, env=environment, check=True
        )
        write_seeds(Path(written), WORK / "seeds.part")
    (WORK / "seeds.part").rename(WORK / "seeds")


def words_of(target):
    files = [file for source in SOURCES[target] for file in [ROOT / source, *(ROOT / source).rglob("*.?pp")]]
    texts = re.findall(r'"([\w.<>:? ]+)"', "".join(file.read_text() for file in files if file.is_file()))
    return sorted({word for text in texts for word in re.findall(r"[\w.]+", text)})


def fuzz(target, seconds, flags):
    """Adds to the target's counts, and gives whether it found nothing."""
    folder, seeds = WORK / target, WORK / "seeds" / target
    for needed in (folder / "corpus", folder / "found", seeds):
        needed.mkdir(parents=True, exist_ok=True)
    (folder / "words").write_text("\n".join(words_of(target)))
    program = (
        ROOT / "build/fuzz/bin" / ("fuzz_overlay" if target in ("architecture", "instructions") else "fuzz_readers")
    )
    kept = [path for path in [ROOT / "tests/fuzz/found" / target] if path.is_dir()]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch, (folder / "log").open("w") as log:
        command = [program, f"--target={target}", f"--folder={scratch}", f"--words={folder / 'words'}"]
        subprocess.run([*command, f"--seeds={seeds}"], check=True)
        command += [
            f"--seconds={seconds}",
            f"-artifact_prefix={folder / 'found'}/",
            "-max_len=200000",
            "-len_control=0",
        ]
        command += ["-rss_limit_mb=2048", "-malloc_limit_mb=512", "-entropic_scale_per_exec_time=1", "-mutate_depth=3"]
        command += ["-print_final_stats=1", "-report_slow_units=1000", *flags, folder / "corpus", seeds, *kept]
        _, status, usage = os.wait4(subprocess.Popen(command, stderr=log).pid, 0)
    report = (folder / "log").read_text(errors="replace")
    counts = json.loads((folder / "counts").read_text()) if (folder / "counts").exists() else {"seconds": 0, "runs": 0}
    counts["seconds"] += round(usage.ru_utime + usage.ru_stime)
    counts["runs"] += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", report)))
    counts["edges"] = max(map(int, re.findall(r" cov: (\d+)", report)), default=0)
    (folder / "counts").write_text(json.dumps(counts))
    outcome = "nothing found" if status == 0 else f"FAULT, see {folder / 'log'}"
    print(
        f"{target}: {outcome}; so far {counts['seconds']} s, {counts['runs']:,} inputs, {counts['edges']:,} edges",
        flush=True,
    )
    return status == 0


def main():
    parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__, allow_abbrev=False)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(SOURCES)}; all by default")
    parser.add_argument("--seconds", type=int, default=600, help="of the processor's time for each; 600 by default")
    parser.add_argument("--flag", action="append", default=[], help="one for libFuzzer, as in --flag=-seed=1")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(SOURCES):
        parser.error(f"there is no target {', '.join(unknown)}")
    os.environ.setdefault("ASAN_OPTIONS", "quarantine_size_mb=32:malloc_context_size=8:handle_abort=1")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    if not (WORK / "seeds").exists():
        make_seeds()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        targets = dict.fromkeys(arguments.targets or SOURCES)
        results = list(pool.map(lambda target: fuzz(target, arguments.seconds, arguments.flag), targets))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
