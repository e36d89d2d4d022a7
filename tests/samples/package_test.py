"""An application outside the tree, built by the system's own compiler through `find_package(Tercet)`."""

import os
import shutil

import numpy as np
import pytest
from programs import BIN, BUILD, ROOT, execute, relative_error, tercet
from small_models import dense_case, dense_model

TOOLS = ROOT / ".envs/build/bin"


def check_sample(program, model, environment):
    x, y = dense_case()
    result = execute(program, model, input=" ".join(map(str, x.ravel())), env=environment, cwd=model.parent)
    assert relative_error(np.array(result.stdout.split(), float), y[0]) < 1e-5
    return result


@pytest.mark.parametrize("installed", [True, False], ids=["installation", "build tree"])
def test_sample_builds_alone(tmp_path, installed):
    compiler = shutil.which("g++", path=os.defpath)
    if not compiler:
        pytest.skip("the system has no g++")
    prefix = BUILD
    if installed:
        execute(TOOLS / "cmake", "--install", BUILD, "--prefix", tmp_path / "first")
        prefix = (tmp_path / "first").rename(tmp_path / "moved")
    source = shutil.copytree(ROOT / "samples/hello_infer", tmp_path / "sample")
    settings = {"PREFIX_PATH": prefix, "CXX_COMPILER": compiler, "MAKE_PROGRAM": TOOLS / "ninja"}
    definitions = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    plain = {"PATH": os.defpath}
    execute(TOOLS / "cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *definitions, env=plain)
    execute(TOOLS / "cmake", "--build", source / "build", env=plain)

    model = dense_model(tmp_path)
    execute(prefix / "bin/tercet", "convert", model, "-o", tmp_path / "m.xml", env={})
    for form in model, tmp_path / "m.xml":
        check_sample(source / "build/hello_infer", form, {})


def test_only_onnx_loads_protobuf(tmp_path):
    model = dense_model(tmp_path)
    tercet("convert", model, "-o", tmp_path / "m.xml")
    tracing = {"LD_DEBUG": "files"}
    assert "libprotobuf" in check_sample(BIN / "hello_infer", model, tracing).stderr
    loaded = check_sample(BIN / "hello_infer", tmp_path / "m.xml", tracing).stderr
    assert "device_cpu" in loaded and "libprotobuf" not in loaded and "importer_" not in loaded
