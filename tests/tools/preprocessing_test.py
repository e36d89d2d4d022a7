"""Preprocessing in the model, against OpenCV, Pillow and ONNX Runtime."""

import cv2
import numpy as np
import onnxruntime
import pytest
from onnx import helper
from PIL import Image
from programs import benchmark_app, error_of, relative_error, run_model, tercet
from small_models import difference_model, identity_model, port, save_model

RANDOM = np.random.default_rng(3)
MEAN, SCALE = np.float32([123, 117, 104]), np.float32([58, 57, 60])
CAMERA = ["--input-type", "u8", "--input-layout", "nhwc", "--input-color", "bgr"]
NORMALIZED = ["--mean", "123,117,104", "--scale", "58,57,60"]


def frame(height, width, channels=3):
    return RANDOM.integers(0, 256, (height, width, channels), np.uint8)


def fed(folder, shape, pixels, *flags, dtype=np.float32):
    """What a model with this input gets of the frame."""
    return run_model(identity_model(folder, shape, dtype), {"x": pixels[None]}, "CPU", *flags)["y"][0]


@pytest.mark.parametrize("size", [(45, 80), (7, 5), (12, 16)])
def test_a_camera_frame_is_resized_as_by_opencv(tmp_path, size):
    bgr = frame(*size)
    rgb = cv2.resize(bgr.astype(np.float32), (16, 12))[..., ::-1]
    got = fed(tmp_path, [1, 3, 12, 16], bgr, *CAMERA, "--resize", "stretch", *NORMALIZED)
    assert relative_error(got, ((rgb - MEAN) / SCALE).transpose(2, 0, 1)) < 1e-5


def test_antialiasing_is_pillows(tmp_path):
    gray = frame(50, 70, 1).astype(np.float32)
    got = fed(tmp_path, [1, 12, 16, 1], gray, "--resize", "stretch", "--antialias", "--input-size", "70x50")
    assert relative_error(got[..., 0], Image.fromarray(gray[..., 0]).resize((16, 12), Image.BILINEAR)) < 1e-5


@pytest.mark.parametrize(("size", "inner"), [((45, 80), (9, 16)), ((90, 31), (12, 4)), ((1, 99), (1, 16))])
def test_a_letterbox_keeps_the_proportions(tmp_path, size, inner):
    bgr = frame(*size)
    expected = np.full((12, 16, 3), 114, np.float32)
    top, left = (12 - inner[0]) // 2, (16 - inner[1]) // 2
    expected[top : top + inner[0], left : left + inner[1]] = cv2.resize(bgr.astype(np.float32), inner[::-1])
    got = fed(tmp_path, [1, 3, 12, 16], bgr, *CAMERA, "--reverse-channels", "--resize", "letterbox")
    assert relative_error(got, expected.transpose(2, 0, 1)) < 1e-5


def test_gray_and_colour_convert_both_ways(tmp_path):
    bgr, gray = frame(6, 8), frame(6, 8, 1)
    got = fed(tmp_path, [1, 1, 6, 8], bgr, *CAMERA, dtype=np.uint8)
    assert np.abs(got[0].astype(int) - cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)).max() <= 1
    got = fed(tmp_path, [1, 6, 8, 3], gray, "--input-type", "u8", "--input-color", "gray")
    assert np.array_equal(got, gray.repeat(3, 2))


def test_nv12_is_opencvs(tmp_path):
    flags = ["--input-type", "u8", "--input-color", "nv12"]
    nv12 = np.maximum(frame(18, 16, 1), 16)
    got = fed(tmp_path, [1, 12, 16, 3], nv12, *flags)
    assert np.abs(got - cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12)).max() < 1

    smooth = cv2.resize(RANDOM.integers(60, 200, (3, 4, 3), np.uint8), (96, 48))
    luma, chroma = np.split(cv2.cvtColor(smooth, cv2.COLOR_RGB2YUV_I420), [48])
    nv12 = np.concatenate([luma, chroma.reshape(2, -1).T.reshape(24, 96)])[..., None]
    got = fed(tmp_path, [1, 12, 16, 3], nv12, *flags, "--resize", "letterbox")
    assert (
        np.abs(got[2:10] - cv2.resize(cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12), (16, 8))).max() < 4
        and (got[:2] == 114).all()
    )


@pytest.mark.parametrize(("pad", "left"), [(0, set()), (1, {"Add"})])
def test_steps_fold_into_the_first_convolution_where_that_is_exact(tmp_path, pad, left):
    node = helper.make_node("Conv", ["x", "w"], ["y"], pads=[pad] * 4)
    weights = {"w": RANDOM.standard_normal((8, 3, 3, 3)).astype(np.float32)}
    model = save_model(tmp_path / "m.onnx", [node], [port("x", [1, 3, 9, 9])], [port("y", None)], weights)
    tercet("convert", model, "-o", tmp_path / "m.xml", *CAMERA, *NORMALIZED)
    types = [part.split('"')[0] for part in (tmp_path / "m.xml").read_text().split(' type="')[1:]]
    assert set(types[: types.index("Convolution")]) - {"Parameter", "Const", "Convert", "Transpose"} == left

    bgr = frame(9, 9)
    x = ((bgr[..., ::-1] - MEAN) / SCALE).transpose(2, 0, 1)[None]
    expected = onnxruntime.InferenceSession(model).run(None, {"x": x})[0]
    assert relative_error(run_model(tmp_path / "m.xml", {"x": bgr[None]})["y"], expected) < 1e-5


def test_pictures_are_fed_as_the_flags_describe_them(tmp_path):
    rgb = frame(20, 30)
    Image.fromarray(rgb).save(tmp_path / "p.png")
    model = identity_model(tmp_path, [1, 3, 12, 16])
    flags = ["-i", tmp_path / "p.png", *CAMERA, "--resize", "stretch", *NORMALIZED]
    tercet("run", model, *flags, "-o", tmp_path / "y.npy")
    expected = (cv2.resize(rgb.astype(np.float32), (16, 12)) - MEAN) / SCALE
    assert relative_error(np.load(tmp_path / "y.npy")[0], expected.transpose(2, 0, 1)) < 1e-5
    assert "x[1,20,30,3]" in benchmark_app("-m", model, *flags, "-niter", 1).stdout
    assert "NV12" in error_of(tercet("run", model, *flags[:2], "--input-color", "nv12", check=False))


@pytest.mark.parametrize(
    ("shape", "flags", "cause"),
    [
        ([1, 3, "h", "w"], ["--resize", "stretch"], "reshape it first"),
        ([1, 5, 8, 8], ["--input-layout", "nhwc"], "where the channels are"),
        ([1, 8], ["--input-color", "bgr"], "rank 4"),
        ([1, 3, 8, 8], ["--mean", "1,2"], "2 values"),
        ([1, 3, 7, 8], ["--input-color", "nv12"], "even"),
        ([1, 3, 8, 8], ["--input-size", "9x9"], "need a resize"),
        ([1, 3, 8, 8], ["--input-size", "9"], "WIDTHxHEIGHT"),
        ([1, 3, 8, 8], ["--input-type", "u8", "--preprocess", "z"], "no input 'z'"),
        (None, ["--input-type", "u8"], "must be named"),
    ],
)
def test_steps_that_cannot_apply_are_refused(tmp_path, shape, flags, cause):
    model = identity_model(tmp_path, shape) if shape else difference_model(tmp_path)
    assert cause in error_of(tercet("convert", model, "-o", tmp_path / "m.xml", *flags, check=False))
