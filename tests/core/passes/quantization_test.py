"""Quantised models keep their 8 bits and their values through IR, in OpenVINO, and on every device."""

import json
import re

import numpy as np
import onnx
import onnx.reference
import pytest
from onnx import numpy_helper
from openvino_models import Network, op, run_openvino
from programs import relative_error, run_model, tercet

RANDOM = np.random.default_rng(3)


def kernels_and_output(path, inputs, device="CPU"):
    report = path.with_name("report.json")
    (output,) = run_model(path, inputs, device, "--report", report).values()
    return [counter["kernel"] for counter in json.loads(report.read_text())["counters"] if counter["macs"]], output


def save_onnx(path, text, constants):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}')
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()
    )
    onnx.save(model, path)
    return path


@pytest.fixture(scope="module")
def qdq(tmp_path_factory):
    """Two convolutions, of which the second has float weights that are quantised. The first codes clip as a ReLU."""
    text = """net (float[1,16,9,9] x) => (float[1,16,9,9] y) {
        xq = QuantizeLinear(x, s0, z0)  xd = DequantizeLinear(xq, s0, z0)
        wd = DequantizeLinear<axis=0>(w, ws)  bd = DequantizeLinear(b, bs)
        c = Conv<pads=[1,1,1,1]>(xd, wd, bd)
        cq = QuantizeLinear(c, s1, z1)  cd = DequantizeLinear(cq, s1, z1)
        vq = QuantizeLinear(v, vs, vz)  vd = DequantizeLinear(vq, vs, vz)
        y = Conv<group=16>(cd, vd)
    }"""
    # OpenVINO's products of 8-bit weights saturate on processors without VNNI.
    constants = {
        **{"s0": np.float32(0.0313), "z0": np.uint8(117), "s1": np.float32(0.0171), "z1": np.int8(-128)},
        **{"w": RANDOM.integers(-63, 64, (16, 16, 3, 3), np.int8), "ws": RANDOM.uniform(2e-3, 4e-3, 16).astype("f")},
        **{"b": RANDOM.integers(-9999, 9999, 16, np.int32), "bs": np.float32(5e-5)},
        **{"v": RANDOM.uniform(-1, 1, (16, 1, 1, 1)).astype("f"), "vs": np.float32(0.008), "vz": np.int8(0)},
    }
    path = save_onnx(tmp_path_factory.mktemp("qdq") / "model.onnx", text, constants)
    inputs = {"x": RANDOM.standard_normal((1, 16, 9, 9), np.float32)}
    return path, inputs, onnx.reference.ReferenceEvaluator(str(path)).run(None, inputs)[0]


def test_ir_keeps_the_codes_and_loads_as_the_same_layers(qdq):
    path, inputs, expected = qdq
    ir = path.with_suffix(".xml")
    tercet("convert", path, "-o", ir)
    assert len(re.findall(r'element_type="i8" shape="16,', ir.read_text())) == 2
    kernels, output = kernels_and_output(path, inputs)
    assert kernels == ["int8_convolution", "int8_depthwise"]
    assert relative_error(output, expected) < 1e-3
    kernels_again, output_again = kernels_and_output(ir, inputs)
    assert kernels_again == kernels
    np.testing.assert_array_equal(output_again, output)
    assert relative_error(run_openvino(ir, inputs)["y"], expected) < 1e-2


@pytest.mark.parametrize(("device", "tolerance"), [("REFERENCE", 1e-3), ("GPU", 1e-3), ("FPGA.emulator", 3e-2)])
def test_other_devices_run_it(qdq, device, tolerance):
    path, inputs, expected = qdq
    assert relative_error(run_model(path, inputs, device)["y"], expected) < tolerance


def test_dynamic_quantization_multiplies_integers(tmp_path):
    text = """net (float[N,40] x) => (float[N,24] y) {
        q, s, z = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, w, z, wz)  real = Cast<to=1>(sums)
        both = Mul(s, ws)  scaled = Mul(real, both)  y = Add(b, scaled)
    }"""
    constants = {"w": RANDOM.integers(0, 256, (40, 24), np.uint8), "wz": np.uint8(121), "ws": np.float32(0.01)}
    path = save_onnx(tmp_path / "model.onnx", text, constants | {"b": RANDOM.standard_normal(24, np.float32)})
    inputs = {"x": RANDOM.standard_normal((5, 40), np.float32)}
    (expected,) = onnx.reference.ReferenceEvaluator(str(path)).run(None, inputs)
    tercet("convert", path, "-o", path.with_suffix(".xml"))
    for model in (path, path.with_suffix(".xml")):
        kernels, output = kernels_and_output(model, inputs)
        assert kernels == ["int8_gemm"]
        assert '"quantize"' in model.with_name("report.json").read_text()
        assert relative_error(output, expected) < 1e-6


def fake_quantized(x, levels, low, high, out_low, out_high):
    """The op's definition."""
    with np.errstate(all="ignore"):
        inside = np.round((x - low) / (high - low) * (levels - 1)) / (levels - 1) * (out_high - out_low) + out_low
    return np.where(x <= np.minimum(low, high), out_low, np.where(x > np.maximum(low, high), out_high, inside))


BY_CHANNEL = np.float32([1, 2, 0.5, 3]).reshape(4, 1, 1)
LIMITS = {
    "unsigned": (256, 0, 1.7, 0, 1.7),
    "symmetric": (256, -1.28, 1.27, -2.56, 2.54),
    "by channel": (256, 0 * BY_CHANNEL, BY_CHANNEL, 0 * BY_CHANNEL, BY_CHANNEL),
    "zero between codes": (256, -0.333, 1.0, -0.333, 1.0),
    "few levels": (16, -1, 1, 0, 5),
    "binary": (2, 0.1, 0.1, -1, 1),
    "inverted": (256, 1, -1, 0, 1),
}


@pytest.mark.parametrize("device", ["CPU", "REFERENCE"])
def test_fake_quantize_has_its_meaning(device, tmp_path):
    net = Network()
    x = net.input(1, 4, 5, 5, low=-2, high=2)
    results = [op("FakeQuantize", 1, x, *map(np.float32, limits), levels=levels) for levels, *limits in LIMITS.values()]
    path = net.save(results, tmp_path / "model.xml")
    tercet("convert", path, "-o", tmp_path / "again.xml")
    for model in (path, tmp_path / "again.xml"):
        outputs = run_model(model, net.data, device)
        for index, (name, case) in enumerate(LIMITS.items()):
            expected = fake_quantized(net.data["x0"], *case)
            np.testing.assert_allclose(outputs[f"y{index}"], expected, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("weights", ["fake", "compressed"])
def test_fake_quantized_layers_run_on_integers(weights, tmp_path):
    net = Network()
    x = op("FakeQuantize", 1, net.input(1, 4, 6, 6, low=0), *LIMITS["by channel"][1:], levels=256)
    limit = net.values(4, 1, 1, 1, 1, low=0.5)
    if weights == "fake":
        stored = net.values(4, 1, 1, 3, 3)
        real = fake_quantized(stored, 255, -limit, limit, -limit, limit)
        filters = op("FakeQuantize", 1, stored, -limit, limit, -limit, limit, levels=255)
    else:
        stored = RANDOM.integers(0, 256, (4, 1, 1, 3, 3), np.uint8)
        real = (stored - 100.0) * limit
        filters = op("Multiply", 1, op("Subtract", 1, op("Convert", 1, stored, destination_type="f32"), 100.0), limit)
    window = {"strides": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0], "dilations": [1, 1]}
    path = net.save([op("GroupConvolution", 1, x, filters, **window)], tmp_path / "model.xml")
    kernels, output = kernels_and_output(path, net.data)
    windows = np.lib.stride_tricks.sliding_window_view(
        fake_quantized(net.data["x0"], *LIMITS["by channel"]), (3, 3), (2, 3)
    )
    assert kernels == ["int8_depthwise"]
    assert relative_error(output, np.einsum("nchwij,cij->nchw", windows, real[:, 0, 0])) < 1e-5
