"""The short samples, and the C++ in the docs."""

import re

import numpy as np
from onnx import helper
from packages import TOOLS
from PIL import Image
from programs import BIN, ROOT, execute
from small_models import DEMO, DEMO_MODEL, port, save_model


def test_classify_prints_the_best_classes(tmp_path):
    """The model's classes are the means of red, green and blue."""
    node = helper.make_node("ReduceMean", ["x"], ["y"], axes=[2, 3], keepdims=0)
    model = save_model(tmp_path / "m.onnx", [node], [port("x", [1, 3, 8, 8])], [port("y", [1, 3])])
    Image.new("RGB", (30, 20), (124, 250, 10)).save(tmp_path / "p.png")
    (tmp_path / "labels.txt").write_bytes(b"\xef\xbb\xbfred\r\ngreen\r\n\r\nblue\r\n")
    words = execute(BIN / "classify", model, tmp_path / "p.png", tmp_path / "labels.txt").stdout.split()
    assert words[1::2] == ["green", "red", "blue"] and abs(float(words[0]) - (250 - 116.3) / 57.1) < 1e-3


def test_detect_draws_the_boxes_that_score(tmp_path):
    rows = np.float32([[[[0, 1, 0.75, 0.25, 0.5, 0.75, 1], [0, 0, 0.25, 0, 0, 1, 1], [-1, 0, 0, 0, 0, 0, 0]]]])
    node = helper.make_node("Identity", ["rows"], ["y"])
    model = save_model(tmp_path / "m.onnx", [node], [port("x", [1, 3, 8, 8])], [port("y", rows.shape)], {"rows": rows})
    Image.new("RGB", (200, 100), "blue").save(tmp_path / "p.png")
    (tmp_path / "labels.txt").write_bytes(b"background\rcat \r")
    result = execute(BIN / "detect", model, tmp_path / "p.png", tmp_path / "labels.txt", tmp_path / "boxes.png")
    assert result.stdout == "cat 75%\n"
    ys, xs = np.nonzero(np.asarray(Image.open(tmp_path / "boxes.png"))[..., 2] == 0)
    assert (xs.min(), xs.max(), ys.min(), ys.max()) == (50, 149, 36, 99)


def test_the_pipeline_keeps_the_order():
    pictures = sorted((DEMO / "pictures").iterdir())
    labels = (DEMO / "labels.txt").read_text().lower().replace(" ", "-").split()
    for given in pictures, pictures[:1]:
        lines = execute(BIN / "async_pipeline", DEMO_MODEL, "CPU", *given).stdout.splitlines()
        for picture, line in zip(given, lines, strict=True):
            assert line.startswith(str(picture)) and labels[int(line.split()[-1])].startswith(picture.stem)


def test_a_custom_op_is_saved_loaded_and_run(tmp_path):
    assert execute(BIN / "custom_op", tmp_path / "m.xml").stdout.split() == ["0", "0", "9", "16"]
    assert 'type="Gate"' in (tmp_path / "m.xml").read_text()


def test_the_code_in_the_docs_compiles(tmp_path):
    """Each block is the body of a function that is given the usual objects."""
    given = """tercet::Core& core, tercet::Model& model, tercet::CompiledModel& compiled, tercet::InferRequest& request,
        tercet::Store& store, float* pixels, void* frame"""
    source = """#include <tbb/task_arena.h>
#include <tercet/plugin/device.hpp>
#include <tercet/tercet.hpp>
#include "core/passes/matching.hpp"
"""
    blocks = [
        (page, block)
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
        # Its blocks are parts of a patch, and another test holds them to that.
        if page.name != "overlay_blocks.md"
        for block in re.findall(r"^```cpp\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    ]
    assert len(blocks) > 5
    for number, (page, block) in enumerate(blocks):
        code = f'\n#line 1 "{page.name}"\n' + re.sub(r"^#include.*", "", block, flags=re.MULTILINE)
        if page.name == "passes.md":
            source += f"namespace tercet::passes {{{code}}}\n"
        else:
            source += f"void block{number}({given}) {{{{{code}}}}}\n"
    (tmp_path / "docs.cpp").write_text(source)
    folders = [f"-I{folder}" for folder in (ROOT, ROOT / "include", TOOLS.parent / "include")]
    execute(TOOLS / "x86_64-conda-linux-gnu-clang++", "-std=c++20", "-fsyntax-only", *folders, tmp_path / "docs.cpp")
