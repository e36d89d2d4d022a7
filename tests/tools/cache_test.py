"""`--cache-dir` and `tercet compile`: a quick start that is never a wrong one."""

import json
import os
import resource
import shutil
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from cases import Case
from onnx import helper
from programs import benchmark_app, error_of, load_arrays, relative_error, save_arrays, tercet
from small_models import DEMO, DEMO_MODEL, contents, port, save_model

RANDOM = np.random.default_rng(2)
X = RANDOM.standard_normal((2, 160)).astype(np.float32)
WEIGHTS, OFFSETS = (RANDOM.standard_normal(shape).astype(np.float32) for shape in [(160, 256), (128, 2, 256)])


def save_network(path, weights=WEIGHTS, **saving):
    """One large constant that is packed, and one that is read as it is."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["h"], name="product"),
        helper.make_node("Add", ["h", "offsets"], ["y"], name="shift"),
    ]
    constants = {"w": weights, "offsets": OFFSETS}
    return save_model(path, nodes, [port("x", ["n", 160])], [port("y", [128, 2, 256])], constants, **saving)


def start(model, *flags, weights=WEIGHTS, name="run", **options):
    """Runs the network, checks its result, and gives the report."""
    folder = model.parent / name
    folder.mkdir(exist_ok=True)
    given = save_arrays(folder / "x.npz", {"x": X})
    tercet("run", model, "-i", given, "-o", folder / "y.npz", "--report", folder / "report.json", *flags, **options)
    assert relative_error(load_arrays(folder / "y.npz")["y"], X @ weights + OFFSETS) < 1e-5
    return json.loads((folder / "report.json").read_text())


def is_warm(model, cache, *flags, **options):
    return start(model, "--cache-dir", cache, *flags, **options)["precompiled"]


def entries(cache):
    return sorted(path for path in cache.iterdir() if path.is_file())


def altered(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x40]) + data[offset + 1 :]


@pytest.fixture
def model(tmp_path):
    return save_network(tmp_path / "m.onnx")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "кэш 缓存" / "new"


def test_second_start_is_warm_and_loads_no_importer(model, cache):
    cold = start(model, "--cache-dir", cache)
    warm = start(model, "--cache-dir", cache)
    assert (cold["precompiled"], warm["precompiled"]) == (False, True)
    assert [step["layers"] for step in warm["counters"]] == [step["layers"] for step in cold["counters"]]
    flags = ["-hint", "latency", "-cache_dir", cache, "-niter", 0]
    traced = benchmark_app("-m", model, *flags, env={"LD_DEBUG": "files"})
    assert "precompiled" in traced.stdout and "importer_" not in traced.stderr
    assert len(entries(cache)) == 1


def test_entries_are_keyed_by_content_and_options(model, cache):
    assert not is_warm(model, cache)
    assert is_warm(Path(shutil.copy(model, model.with_name("copy.onnx"))), cache)
    for flags in ["--shape", "x[2,160]"], ["-d", "REFERENCE"], ["-d", "HETERO:REFERENCE,CPU"]:
        assert [is_warm(model, cache, *flags) for _ in range(2)] == [False, True]
    assert is_warm(model, cache) and is_warm(model, cache, "-d", "MULTI:CPU,REFERENCE")
    assert len(entries(cache)) == 4


@pytest.mark.parametrize("external", [False, True])
def test_new_weights_of_the_same_size_and_time_are_noticed(tmp_path, cache, external):
    saving = {"save_as_external_data": True, "location": "m.data"} if external else {}
    model = save_network(tmp_path / "m.onnx", **saving)
    assert [is_warm(model, cache) for _ in range(2)] == [False, True]
    file = tmp_path / "m.data" if external else model
    before = file.stat()
    file.write_bytes(file.read_bytes().replace(WEIGHTS.tobytes(), (-WEIGHTS).tobytes()))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [is_warm(model, cache, weights=-WEIGHTS) for _ in range(2)] == [False, True]


def test_a_link_that_is_pointed_at_other_weights_is_noticed(tmp_path, cache):
    for name, weights in ("a.data", WEIGHTS), ("b.data", -WEIGHTS):
        model = save_network(tmp_path / "m.onnx", weights, save_as_external_data=True, location="m.data")
        (tmp_path / "m.data").rename(tmp_path / name)
    for name, weights in ("a.data", WEIGHTS), ("b.data", -WEIGHTS):
        (tmp_path / "m.data").unlink(missing_ok=True)
        (tmp_path / "m.data").symlink_to(name)
        assert not is_warm(model, cache, weights=weights)


def test_a_damaged_entry_is_rebuilt(model, cache):
    is_warm(model, cache)
    (entry,) = entries(cache)
    whole = entry.read_bytes()
    read_as_it_is = whole.index(OFFSETS.tobytes()) + OFFSETS.nbytes // 2
    places = [0, 8, 100, 100_000, read_as_it_is, len(whole) - 40, len(whole) - 1]
    for damaged in [b"", whole[:20], whole[: len(whole) // 2], whole[:-1], *(altered(whole, at) for at in places)]:
        entry.write_bytes(damaged)
        assert not is_warm(model, cache)
        assert entries(cache) == [entry] and entry.read_bytes() == whole


def test_another_models_entry_is_not_taken(model, cache, tmp_path):
    is_warm(model, cache)
    is_warm(save_network(tmp_path / "other.onnx", -WEIGHTS), tmp_path / "other", weights=-WEIGHTS)
    shutil.copy(entries(tmp_path / "other")[0], entries(cache)[0])
    assert not is_warm(model, cache)


def test_a_full_disk_only_costs_the_entry(model, cache):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    assert not is_warm(model, cache, preexec_fn=limit_file_size)
    assert entries(cache) == []
    assert [is_warm(model, cache) for _ in range(2)] == [False, True]


def test_ten_processes_at_once_leave_one_entry(model, cache):
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda number: is_warm(model, cache, name=str(number)), range(10)))
    assert len(entries(cache)) == 1 and is_warm(model, cache)


@pytest.mark.parametrize("folder", ["", "parts", "sources"])
def test_what_a_killed_writer_left_is_removed_in_time(model, cache, folder):
    (cache / folder).mkdir(parents=True)
    old, recent, users = (cache / folder / name for name in [".tercet-0.part", ".tercet-1.part", "notes.txt"])
    for path in old, recent, users:
        path.touch()
    for path in old, users:
        os.utime(path, (0, 0))
    is_warm(model, cache)
    assert (old.exists(), recent.exists(), users.exists()) == (False, True, True)


def test_a_file_is_no_cache(model):
    assert "is not a folder" in error_of(benchmark_app("-m", model, "-cache_dir", model, check=False))


@pytest.mark.parametrize("device", ["CPU", "REFERENCE", "HETERO:FPGA,CPU", "AUTO", "GPU"])
def test_an_exported_model_gives_the_same_bits_on_its_own_device(tmp_path, device):
    flags = ["-d", device, *(["--image", "small_fp16"] if "FPGA" in device else [])]
    tercet("compile", DEMO_MODEL, "-o", tmp_path / "m.tercet", *flags)
    picture = ["-i", DEMO / "pictures/bag.png", "--report", tmp_path / "report.json", "-o", tmp_path / "y.npy"]
    results = []
    for arguments in [DEMO_MODEL, *flags], [tmp_path / "m.tercet"]:
        tercet("run", *arguments, *picture)
        report = json.loads((tmp_path / "report.json").read_text())
        results.append((report["device"], report["precision"], (tmp_path / "y.npy").read_bytes()))
    assert results[0] == results[1] and report["precompiled"]


@pytest.fixture
def exported(model):
    tercet("compile", model, "-o", model.with_suffix(".tercet"))
    model.unlink()
    return model.with_suffix(".tercet")


def test_an_exported_model_serves_other_devices_shapes_and_programs(exported, tmp_path):
    assert start(exported)["precompiled"]
    for flags in ["-d", "REFERENCE"], ["--shape", "x[2,160]"]:
        assert not start(exported, *flags)["precompiled"]
    assert [is_warm(exported, tmp_path / "cache", "-d", "REFERENCE") for _ in range(2)] == [False, True]
    assert "precompiled" in benchmark_app("-m", exported, "-niter", 1, "-data_shape", "[2,160]").stdout
    tercet("convert", exported, "-o", tmp_path / "back.xml")
    start(tmp_path / "back.xml")


def test_a_damaged_export_is_recompiled_or_refused(exported, tmp_path):
    whole = exported.read_bytes()
    exported.write_bytes(altered(whole, 1000))
    assert not start(exported)["precompiled"]
    for damaged, cause in [
        (whole[:-1], "cut short"),
        (altered(whole, whole.index(OFFSETS.tobytes()) + 100_000), "damaged"),
        (whole[:8] + struct.pack("<q", 2) + whole[16:], "format version 2"),
    ]:
        exported.write_bytes(damaged)
        message = error_of(tercet("run", exported, "-i", tmp_path / "run/x.npz", check=False))
        assert cause in message and message.count(str(exported)) == 1


def test_a_failed_export_changes_nothing(model, tmp_path):
    before = contents(tmp_path)
    assert "is an input" in error_of(tercet("compile", model, "-o", model, check=False))
    assert "unknown device" in error_of(tercet("compile", model, "-o", tmp_path / "m.tercet", "-d", "TPU", check=False))
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name",
    [
        "onnx/silero-vad",
        "onnx/bidi-lstm",
        "onnx/yunet-n-dynamic",
        "openvino-ir/face-detection-retail-0004-int8",
        "caffe/wechat-qr-ssd",
        "kaldi/lstm_10-4-6_T10_S1_delay1",
    ],
)
def test_branches_state_and_int8_survive_every_way_of_starting(tmp_path, name):
    folder = Path(os.environ.get("TERCET_CORPUS", "/no corpus"), name)
    if not folder.is_dir():
        pytest.skip("TERCET_CORPUS does not name the corpus")
    case = Case(folder, tmp_path)
    tercet("compile", case.ir, "-o", tmp_path / "m.tercet")
    expected = case.run(case.ir)
    cached = [case.ir, "--cache-dir", tmp_path / "cache"]
    case.run(*cached)
    for arguments in cached, [tmp_path / "m.tercet"]:
        got = case.run(*arguments, "--report", tmp_path / "report.json")
        assert json.loads((tmp_path / "report.json").read_text())["precompiled"]
        assert all(np.array_equal(got[output], expected[output]) for output in expected)
    case.check(case.run(tmp_path / "m.tercet", "-d", "HETERO:CPU,REFERENCE"))
