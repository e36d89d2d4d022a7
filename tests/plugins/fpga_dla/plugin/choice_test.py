"""Which image a model gets, and `tercet overlay rank`. Expected values are ONNX Runtime's, and those of real runs."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
from onnx import helper
from programs import BUILD, ROOT, benchmark_app, error_of, execute, load_arrays, relative_error, save_arrays, tercet
from small_models import dense_case, dense_model, port, save_model

HETERO = "HETERO:FPGA,CPU"
LARGE = ROOT / "bitstreams/large_fp16"
SHAPE = [1, 64, 24, 24]


def random_array(shape, seed):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


class Case:
    """A model with one input `x` in a folder, and a sample for it."""

    def __init__(self, model, x, program=tercet):
        self.model, self.x, self.program = model, x, program
        self.sample = save_arrays(model.with_name("x.npz"), {"x": x})

    def report(self, *arguments, **options):
        path = self.model.with_name("report.json")
        self.printed = self.program(*arguments, "--report", path, **options).stdout
        return json.loads(path.read_text())

    def rank(self, *flags, **options):
        return {row["image"]: row for row in self.report("overlay", "rank", self.model, *flags, **options)["images"]}

    def run(self, *flags, device=HETERO, model=None):
        output = self.model.with_name("y.npz")
        report = self.report("run", model or self.model, "-i", self.sample, "-o", output, "-d", device, *flags)
        expected = onnxruntime.InferenceSession(self.model).run(["y"], {"x": self.x})[0]
        return report | {"error": relative_error(load_arrays(output)["y"], expected)}


def convolutions(folder, shape=SHAPE, between="Relu", program=tercet, **attributes):
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["a"], "first", pads=[1] * 4),
        helper.make_node(between, ["a"], ["b"], "between", **attributes),
        helper.make_node("Conv", ["b", "w"], ["y"], "second", pads=[1] * 4),
    ]
    weights = {"w": random_array([64, 64, 3, 3], 1) / 24}
    model = save_model(folder / "m.onnx", nodes, [port("x", shape)], [port("y", shape)], weights)
    return Case(model, random_array(SHAPE, 0), program)


def chosen(ranks):
    (image,) = (image for image, row in ranks.items() if row["chosen"])
    return image


def test_rank_tells_what_a_run_on_each_image_gives(tmp_path):
    case = convolutions(tmp_path)
    ranks = case.rank("-i", case.sample)
    assert set(ranks) == {path.name for path in (ROOT / "bitstreams").iterdir()}
    assert list(ranks)[-1] == "binary" and ranks.pop("binary")["share"] == 0
    assert [row["latency_ms"] for row in ranks.values()] == sorted(row["latency_ms"] for row in ranks.values())
    for image, row in ranks.items():
        report = case.run("--image", image)
        assert (row["cycles"], row["weight_bytes"]) == (report["fpga"]["cycles"], report["fpga"]["weight_bytes"])
        assert (row["share"], row["error"]) == (1, pytest.approx(report["error"], rel=0.01))
    # One load of each layer's filters in FP16, with six numbers for each row of three.
    assert ranks["large_fp16"]["weight_bytes"] == 2 * 64 * 64 * 3 * 6 * 2
    assert ranks["small_fp16"]["bound"] == "array"


def test_a_large_matrix_at_batch_1_waits_for_memory(tmp_path):
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    ports = [port("x", [1, 1024])], [port("y", [1, 1024])]
    model = save_model(tmp_path / "m.onnx", [node], *ports, {"w": random_array([1024, 1024], 1)})
    row = Case(model, random_array([1, 1024], 0)).rank()["large_fp16"]
    assert (row["bound"], row["weight_bytes"]) == ("memory", 2 << 20) and "error" not in row


def test_the_fastest_fp16_image_is_taken_though_narrow_ones_are_faster(tmp_path):
    case = convolutions(tmp_path)
    ranks = case.rank()
    fastest = next(image for image, row in ranks.items() if row["format"] == "fp16")
    assert case.run()["fpga"]["image"] == chosen(ranks) == fastest != next(iter(ranks))


def test_an_error_bound_admits_narrow_images_and_is_never_passed(tmp_path):
    case = convolutions(tmp_path)
    ranks = case.rank("-i", case.sample)
    for bound in sorted({1.05 * row["error"] for row in ranks.values() if row["share"] == 1}):
        report = case.run("--max-error", bound)
        assert report["fpga"]["image"] == next(image for image, row in ranks.items() if row["error"] <= bound)
        assert report["error"] <= bound
    fastest = next(iter(ranks))
    assert chosen(case.rank("--samples", case.sample, "--max-error", 1)) == fastest
    flags = ["-m", case.model, "-d", HETERO, "-niter", 1, "--max-error", 1]
    assert f"Overlay {fastest}:" in benchmark_app(*flags, "--samples", case.sample).stdout
    assert "needs sample inputs" in error_of(benchmark_app(*flags, check=False))
    for flags in ["--max-error", 1e-9], ["--max-error", 1e-3, "--image", fastest]:
        result = tercet("run", case.model, "-i", case.sample, "-d", HETERO, *flags, check=False)
        assert "no image keeps the samples' error within" in error_of(result) and fastest in result.stderr


def test_no_output_replaces_a_sample(tmp_path):
    case = convolutions(tmp_path)
    other = shutil.copy(case.sample, tmp_path / "other.npz")
    for command in ["run", "-i", other, "-o"], ["compile", "-o"], ["overlay", "rank", "--report"]:
        error_of(tercet(*command, case.sample, case.model, "-d", HETERO, "--samples", case.sample, check=False))
    assert case.sample.read_bytes() == other.read_bytes()


def test_open_sizes_follow_the_samples_or_the_rule(tmp_path):
    case = convolutions(tmp_path, ["n", 64, "h", "w"])
    cycles = [case.rank(*flags)["large_fp16"]["cycles"] for flags in ([], ["--shape", "x[1,64,224,224]"])]
    assert cycles[0] == cycles[1]
    ran = case.run("--image", "large_fp16")["fpga"]["cycles"]
    assert case.rank("-i", case.sample)["large_fp16"]["cycles"] == ran < cycles[0]


def test_exported_and_cached_models_keep_their_image(tmp_path):
    case, exported = convolutions(tmp_path), tmp_path / "m.tercet"
    narrow, wide = next(iter(case.rank())), case.run()["fpga"]["image"]
    tercet("compile", case.model, "-o", exported, "-d", HETERO, "--max-error", 1, "--samples", case.sample)
    report = case.run(model=exported)
    assert (report["fpga"]["image"], report["precompiled"]) == (narrow, True)
    assert case.run(model=exported, device="FPGA.1")["fpga"]["image"] == narrow
    for is_warm in False, True:
        for flags, image in ([], wide), (["--max-error", 1], narrow):
            report = case.run("--cache-dir", tmp_path / "cache", *flags)
            assert (report["fpga"]["image"], report["precompiled"]) == (image, is_warm)


def test_an_added_image_takes_part_and_pays_for_what_it_leaves_to_the_cpu(tmp_path):
    shutil.copytree(BUILD / "lib", tmp_path / "lib", symlinks=True)
    (tmp_path / "bin").mkdir()
    program = shutil.copy(BUILD / "bin/tercet", tmp_path / "bin")
    images = tmp_path / "share/tercet/bitstreams"
    large = json.loads((shutil.copytree(LARGE, images / "large_fp16") / "architecture.json").read_text())
    for name in "broken", "mine":
        (images / name).mkdir()
    (images / "mine/architecture.json").write_text(json.dumps(large | {"clock_mhz": 320, "blocks": ["activation"]}))

    def run(*arguments):
        return execute(program, *arguments)

    assert convolutions(tmp_path, program=run).run()["fpga"]["image"] == "mine"
    case = convolutions(tmp_path, between="LRN", program=run, size=5)
    assert case.run()["fpga"]["image"] == case.run(device="FPGA")["fpga"]["image"] == "large_fp16"
    ranks = case.rank()
    assert ranks["mine"]["host_ms"] > 2 * ranks["large_fp16"]["host_ms"]
    assert "'between'" in case.rank("-d", "FPGA")["mine"]["fault"] and "mine does not run it" in case.printed


def test_a_board_has_only_its_bitstreams(tmp_path):
    case = Case(dense_model(tmp_path), dense_case()[0])
    ranks = case.rank(env={"TERCET_FPGA_BOARDS": "127.0.0.1:9"})
    assert set(ranks) == {path.parent.name for path in ROOT.glob("bitstreams/*/manifest.json")}
    assert chosen(ranks) == "small_fp16"
    assert "no images to rank" in error_of(tercet("overlay", "rank", case.model, "-d", "CPU", check=False))
