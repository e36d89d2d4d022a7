"""What `tercet run` prints and writes."""

import json
import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
from programs import BIN, error_of, execute, load_arrays, relative_error, tercet
from small_models import contents, dense_case, dense_model, identity_model


@pytest.fixture
def run(tmp_path):
    """Runs the dense model in the test's folder."""
    dense_model(tmp_path)
    np.save(tmp_path / "x.npy", dense_case()[0])
    return lambda *flags, **options: tercet("run", "dense.onnx", "-i", "x.npy", *flags, cwd=tmp_path, **options)


def test_summary(tmp_path):
    np.save(tmp_path / "x.npy", np.array([[2**60 + 1, -3, 5, 0, 1, 2, 3, 4]]))
    model = identity_model(tmp_path, [1, 8], np.int64)
    _, row, closing = tercet("run", model, "-i", tmp_path / "x.npy", "-d", "reference").stdout.splitlines()
    assert row.split() == f"y i64 [1,8] -3 {2**60 + 1} 1.44115e+17 {2**60 + 1} -3 5 0 1 2 ...".split()
    assert closing.startswith("Ran once on REFERENCE (f32) in ")


def top_classes(folder, labels, scores, *flags):
    scores = np.array(scores, np.float32)
    np.save(folder / "x.npy", scores)
    (folder / "labels.txt").write_bytes(labels)
    model = identity_model(folder, scores.shape)
    return tercet("run", model, "-i", "x.npy", "--labels", "labels.txt", *flags, cwd=folder, check=False)


def rows_of(result):
    return [line.split() for line in result.stdout.splitlines()[1:-1]]


@pytest.mark.parametrize(
    "labels",
    [
        "cat\ndog\n鸟\n",
        "cat\ndog\n鸟",
        "\ufeffcat\r\ndog\r\n鸟\r\n\r\n",
        "cat\rdog\r鸟\r",
        "\n cat \n\ndog\t\n\n鸟\n",
    ],
)
def test_labels_as_users_save_them(tmp_path, labels):
    result = top_classes(tmp_path, labels.encode(), [[0.25, 0.125, 0.5]])
    assert rows_of(result) == [["x.npy", "2", "鸟", "0.5000"], ["0", "cat", "0.2500"], ["1", "dog", "0.1250"]]


def test_top_class_of_each_batch_row_where_a_class_has_no_name(tmp_path):
    result = top_classes(tmp_path, b"a\n\nc\n", np.reshape([np.nan, 1, 2, 7, 7, 0], (2, 3, 1, 1)), "--top", "1")
    assert rows_of(result) == [["x.npy[0]", "2", "c", "2.0000"], ["x.npy[1]", "0", "a", "7.0000"]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (b"background\na\nb\nc\n", "4 labels, but no output has as many classes: 'y' is [1,3]"),
        ("a\nb\nc\n".encode("utf-16"), "line 1 is not UTF-8"),
        ("a\ncafé\nc\n".encode("cp1252"), "line 2 is not UTF-8"),
        (b"\n", "no labels"),
    ],
)
def test_labels_that_do_not_fit(tmp_path, labels, message):
    assert message in error_of(top_classes(tmp_path, labels, [[1, 2, 3]]))


def test_report(tmp_path, run):
    run("--report", "report.json", "--threads", "1", "-o", "y.npz")
    report = json.loads((tmp_path / "report.json").read_text())
    assert (report["device"], report["precision"], report["threads"]) == ("CPU", "f32", 1)
    assert min(report["read_ms"], report["compile_ms"], report["infer_ms"]) > 0
    (product,) = [counter for counter in report["counters"] if "product" in counter["layers"] and counter["macs"]]
    assert product["macs"] == 64 * 48 and product["time_ms"] > 0 and product["kernel"] not in ("", "reference")
    assert relative_error(load_arrays(tmp_path / "y.npz")["y"], dense_case()[1]) < 1e-5


def test_one_allowed_core(tmp_path, run):
    core = min(os.sched_getaffinity(0))
    run("--report", "report.json", "-o", "y.npy", "--threads", "8", preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    assert json.loads((tmp_path / "report.json").read_text())["threads"] == 1
    assert relative_error(np.load(tmp_path / "y.npy"), dense_case()[1]) < 1e-5


# A container with one core's worth of time, as either version of cgroups shows it, seen by this process alone.
QUOTA_OF_ONE_CORE = """
    mount -t tmpfs quota /sys/fs/cgroup || exit 77
    for group in $(cut -d: -f3 /proc/self/cgroup); do
        for root in /sys/fs/cgroup /sys/fs/cgroup/unified /sys/fs/cgroup/cpu /sys/fs/cgroup/cpu,cpuacct; do
            mkdir -p "$root$group"
            echo "100000 100000" > "$root$group/cpu.max"
            echo 100000 | tee "$root$group/cpu.cfs_quota_us" > "$root$group/cpu.cfs_period_us"
        done
    done
    exec "$@"
"""


def test_a_containers_quota(tmp_path):
    container = ["unshare", "--map-root-user", "--mount", "sh", "-c", QUOTA_OF_ONE_CORE, "sh"]
    if not shutil.which("unshare") or execute(*container, "true", check=False).returncode != 0:
        pytest.skip("this system allows no mount namespace")
    np.save(tmp_path / "x.npy", dense_case()[0])
    flags = ["-i", "x.npy", "-o", "y.npy", "--report", "report.json"]
    execute(*container, BIN / "tercet", "run", dense_model(tmp_path), *flags, cwd=tmp_path)
    assert json.loads((tmp_path / "report.json").read_text())["threads"] == 1
    assert relative_error(np.load(tmp_path / "y.npy"), dense_case()[1]) < 1e-5


def limit_file_size():
    """Lets the outputs through, and stops the report."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (330, 330))


@pytest.mark.parametrize(
    ("flags", "message", "options"),
    [
        (["-o", "old.npz", "-d", "TPU"], "'TPU'", {}),
        (["-o", "old.npz", "--precision", "int3"], "'int3' is none of f32", {}),
        (["-o", "old.npz", "--threads", "-1"], "'-1' is not a whole number", {}),
        (["-o", "old.npz", "--report", "absent/report.json"], "absent/report.json: cannot write", {}),
        (["-o", "old.npz", "--report", "./old.npz"], "two outputs", {}),
        (["-o", "y.npy", "--report", "old.npz"], "old.npz: cannot write", {"preexec_fn": limit_file_size}),
        (["-o", "."], "cannot write", {}),
        (["-o", "dense.onnx"], "is an input", {}),
        (["-o", "link.npz"], "is an input", {}),
        (["--report", "x.npy"], "is an input", {}),
        (["x.npy", "-o", "y.npy"], "holds one array", {}),
    ],
)
def test_failure_changes_no_file(tmp_path, run, flags, message, options):
    (tmp_path / "old.npz").write_bytes(b"old")
    (tmp_path / "link.npz").symlink_to("x.npy")
    before = contents(tmp_path)
    assert message in error_of(run(*flags, check=False, **options))
    assert contents(tmp_path) == before


def test_full_standard_output_is_an_error(tmp_path, run):
    with Path("/dev/full").open("w") as full:
        assert "cannot write to standard output" in error_of(run("-o", "y.npz", stdout=full, check=False))
        assert "cannot write to standard output" in error_of(tercet("--version", stdout=full, check=False))
    assert not (tmp_path / "y.npz").exists()
