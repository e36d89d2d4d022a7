"""The wheel."""

import gc
import importlib
import os
import shutil
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from onnx import helper
from packages import PYTHON
from programs import ROOT, execute, relative_error
from small_models import DEMO_MODEL, dense_case, dense_model, difference_model, identity_model, port, save_model


@pytest.fixture(scope="module")
def tercet(site):
    sys.path.insert(0, str(site))
    yield importlib.import_module("tercet")
    sys.path.remove(str(site))


@pytest.fixture
def dense(tercet, tmp_path):
    return tercet.Core().compile_model(dense_model(tmp_path, batch="n"))


def test_results_are_never_overwritten(dense):
    request = dense.create_infer_request()
    x, y = dense_case(3)
    (first,) = request.infer(x)
    (second,) = request.infer({"x": 2 * x})
    (third,) = request.infer([x[:1]])
    del request
    assert relative_error(np.concatenate([first, second, third]), np.concatenate([y, 2 * y, y[:1]])) < 1e-5


def test_an_error_bound_chooses_among_the_overlays_images(tercet, tmp_path):
    core, (x, y) = tercet.Core(), dense_case(64)
    model = core.read_model(dense_model(tmp_path, batch="n"))
    options = tercet.CompileOptions(max_error=0.5, samples=[{"x": x}])
    fastest = core.rank_images(model, "FPGA", options)[0]
    compiled = core.compile_model(model, "FPGA", options)
    assert fastest.is_chosen and compiled.options.image == fastest.image
    assert relative_error(compiled.create_infer_request().infer(x)[0], y) == pytest.approx(fastest.error, rel=0.01)
    for samples, cause in ([], "needs sample inputs"), ([{"z": x}], "sample 1: it lacks the input 'x'"):
        with pytest.raises(tercet.Error, match=cause):
            core.compile_model(model, "FPGA", tercet.CompileOptions(max_error=0.5, samples=samples))


def test_binarize(tercet, tmp_path):
    core, (x, y) = tercet.Core(), dense_case(4)
    model = core.read_model(dense_model(tmp_path, batch="n"))
    result = tercet.binarize(model, samples=[{"x": x}])
    (got,) = core.compile_model(result.model).create_infer_request().infer(x)
    assert result.output_errors == pytest.approx([relative_error(got, y)], rel=1e-4)
    # The signs of a normal distribution keep 2 / pi of its power.
    assert [layer.weight_error for layer in result.layers] == pytest.approx([(1 - 2 / np.pi) ** 0.5], abs=0.03)
    with pytest.raises(tercet.Error, match="left to binarise"):
        tercet.binarize(model, keep_float=["product"])


def test_arrays_are_shared_and_kept_alive(dense):
    request = dense.create_infer_request()
    x, y = dense_case(3)
    given, taken = np.zeros_like(x), np.zeros_like(y)
    request.set_input("x", given)
    request.set_output(0, taken)
    given[:] = x
    watched = weakref.ref(given)
    del given
    assert np.shares_memory(request.infer()[0], taken) and relative_error(taken, y) < 1e-5
    assert relative_error(request.infer(np.asfortranarray(x))[0], y) < 1e-5
    gc.collect()
    assert watched() is None
    with pytest.raises(TypeError):
        request.set_output(0, np.asfortranarray(y))


@pytest.mark.parametrize("dtype", [bool, "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(), (2, 0), (2, 3)])
def test_every_type_goes_in_and_out(tercet, tmp_path, dtype, shape):
    x = np.ones(shape, dtype)
    (y,) = tercet.Core().compile_model(identity_model(tmp_path, shape, dtype)).create_infer_request().infer(x)
    assert y.dtype == x.dtype and np.array_equal(x, y)


def test_errors_name_their_cause(tercet, dense, tmp_path):
    request = dense.create_infer_request()
    x, _ = dense_case()
    for inputs, cause in [(x.astype("f8"), "takes f32"), ({"z": x}, "no input 'z'"), (x.astype("c8"), "dtype")]:
        with pytest.raises(tercet.Error, match=cause):
            request.infer(inputs)
    with pytest.raises((tercet.Error, TypeError)):
        request.infer(x.astype(">f4"))
    with pytest.raises(tercet.Error, match="2 inputs"):
        tercet.Core().compile_model(difference_model(tmp_path)).create_infer_request().infer(x)
    with pytest.raises(tercet.Error, match="missing.onnx"):
        tercet.Core().read_model(tmp_path / "missing.onnx")


def test_callbacks_run_restart_and_raise(dense):
    request = dense.create_infer_request()
    x, y = dense_case()
    results = []

    def collect(error):
        results.append(error or request.output())
        if len(results) == 5:
            raise ValueError("enough")
        request.start_async(x * (len(results) + 1))

    request.set_callback(collect)
    request.start_async(x)
    with pytest.raises(Exception, match="enough"):
        request.wait()
    assert relative_error(np.concatenate(results), y * np.arange(1, 6)[:, None]) < 1e-5
    for _ in range(50):
        dropped = dense.create_infer_request()
        dropped.set_callback(lambda error: None)
        dropped.start_async(x.copy())


def test_the_gil_is_released(tercet, tmp_path):
    """Only another thread can end an endless loop."""
    body = helper.make_graph(
        [helper.make_node("Identity", ["go"], ["again"]), helper.make_node("Neg", ["old"], ["new"])],
        "body",
        [port("count", [], np.int64), port("go", [], bool), port("old", [1])],
        [port("again", [], bool), port("new", [1])],
    )
    loop = helper.make_node("Loop", ["", "true", "x"], ["y"], body=body)
    model = save_model(tmp_path / "m.onnx", [loop], [port("x", [1])], [port("y", [1])], {"true": np.array(True)})
    request = tercet.Core().compile_model(model).create_infer_request()
    ended = threading.Event()

    def cancel():
        while not ended.wait(0.01):
            request.cancel()

    canceller = threading.Thread(target=cancel)
    canceller.start()
    with pytest.raises(tercet.Cancelled):
        request.infer(np.ones(1, np.float32))
    ended.set()
    canceller.join()


def test_models_are_reshaped_saved_exported_and_placed(tercet, tmp_path):
    core = tercet.Core()
    model = core.read_model_from_memory(dense_model(tmp_path).read_bytes())
    model.reshape({"x": [None, 64]})
    assert [(port.name, port.type.name, port.shape) for port in model.outputs] == [("y", "f32", [None, 48])]
    model.save(tmp_path / "m.xml")
    options = tercet.CompileOptions(threads=1, profiling=True, cache_dir=tmp_path / "cache")
    assert [core.compile_model(tmp_path / "m.xml", "AUTO", options).was_precompiled for _ in range(2)] == [False, True]
    core.export_model(model, tmp_path / "m.tercet", "FPGA")
    assert core.import_model(tmp_path / "m.tercet").device == "FPGA.emulator"
    assert core.query_model(model, "REFERENCE")[0].layers == ["product"]


@pytest.mark.parametrize("mode", ["RTLD_GLOBAL", "RTLD_LOCAL"])
@pytest.mark.parametrize("is_first", [True, False])
def test_it_works_beside_the_systems_own_libstdcxx(site, tmp_path, mode, is_first):
    """Both sides read and write numbers through streams, which needs each one's locale to be whole."""
    compiler = shutil.which("g++", path=os.defpath)
    if not compiler:
        pytest.skip("the system has no g++")
    source = '#include <sstream>\nextern "C" long parse() { long n; std::istringstream("42") >> n; return n; }'
    execute(compiler, "-shared", "-fPIC", "-xc++", "-", "-o", tmp_path / "other.so", input=source)
    system = execute(compiler, "-print-file-name=libstdc++.so.6").stdout.strip()
    steps = [
        f"CDLL({system!r}, {mode}); other = CDLL('./other.so', {mode}); assert other.parse() == 42",
        "import tercet",
    ]
    script = f"""from ctypes import *
{"; ".join(steps if is_first else reversed(steps))}
import numpy
core = tercet.Core()
core.export_model(core.read_model({str(DEMO_MODEL)!r}), "m.tercet")
print(core.import_model("m.tercet").create_infer_request().infer(numpy.zeros((1, 1, 28, 28), "f4"))[0].sum())
assert other.parse() == 42
try:
    core.read_model("missing")
except tercet.Error:
    print(open("/proc/self/maps").read())"""
    output = execute(PYTHON, "-c", script, env={"PYTHONPATH": site}, cwd=tmp_path).stdout
    assert float(output.split()[0]) == pytest.approx(1)
    assert str(Path(system).resolve()) in output and ".envs/build" not in output


def test_it_is_typed(site, tmp_path):
    (tmp_path / "use.py").write_text("import tercet\nsize: str = tercet.Core().read_model('m').inputs[0].shape[0]\n")
    result = execute(ROOT / ".envs/test/bin/mypy", "use.py", cwd=tmp_path, env={"PYTHONPATH": site}, check=False)
    assert 'type "int | None"' in result.stdout and "1 error" in result.stdout
