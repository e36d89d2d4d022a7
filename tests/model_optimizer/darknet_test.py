"""The sections of YOLO v2 to v4, against OpenCV or their formulas."""

import cv2
import numpy as np
import pytest
from programs import error_of, relative_error, run_model, tercet

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1, 4, 8, 12)).astype(np.float32)
ANCHORS = "anchors=2,3,5,4,7,9 classes=3 num=3"


def save(folder, sections, numbers=(), revision=0):
    text = f"[net] batch=1 width=12 height=8 channels=4 {sections}"
    (folder / "m.cfg").write_text("\n".join(text.split()) + "\n")
    (folder / "m.weights").write_bytes(np.int32([0, 2, revision, 0, 0]).tobytes() + np.float32(numbers).tobytes())
    return folder / "m.cfg"


def conv(filters, rest="activation=linear"):
    return f"[convolutional] filters={filters} size=1 stride=1 {rest} "


def run(model, x=X, *flags):
    (result,) = run_model(model, {"input": x}, "CPU", *flags).values()
    return result


def numbers(count):
    return RANDOM.uniform(-0.5, 0.5, count)


# Each has its sections, and how many weights they take.
LIKE_OPENCV = {
    "yolo": (conv(16) + f"[yolo] mask=0,2 {ANCHORS} thresh=-1 nms_threshold=0", 80),
    "scale_x_y": (conv(16) + f"[yolo] mask=1,2 {ANCHORS} scale_x_y=1.2 thresh=-1 nms_threshold=0", 80),
    "new_coords": (
        conv(16, "activation=logistic")
        + f"[yolo] mask=1,2 {ANCHORS} scale_x_y=2 new_coords=1 thresh=-1 nms_threshold=0",
        80,
    ),
    "region": (conv(24) + f"[region] {ANCHORS} coords=4 softmax=1 thresh=0 nms_threshold=0", 120),
    "groups": (conv(6, "activation=mish") + "[route] layers=-1 groups=2 group_id=1 " + conv(2, "activation=swish"), 38),
    "spp": (
        conv(2) + "[maxpool] size=5 stride=1 [route] layers=-2 [maxpool] size=3 stride=1 [route] layers=-1,-3,0",
        10,
    ),
    "sam": (conv(4) + conv(4, "activation=logistic") + "[sam] from=-2", 40),
    "scale_channels": (conv(4) + "[avgpool] " + conv(4, "activation=logistic") + "[scale_channels] from=-3", 40),
}


@pytest.mark.parametrize("name", LIKE_OPENCV)
def test_agrees_with_opencv(name, tmp_path):
    sections, count = LIKE_OPENCV[name]
    model = save(tmp_path, sections, numbers(count))
    net = cv2.dnn.readNetFromDarknet(str(model), str(model.with_suffix(".weights")))
    net.setInput(X)
    expected = net.forward()
    # In a region layer, OpenCV zeroes the scores of boxes that overlap better ones.
    assert relative_error(run(model) * (expected != 0), expected) < 1e-5


def test_a_head_follows_a_new_batch_and_size(tmp_path):
    model = save(tmp_path, LIKE_OPENCV["yolo"][0], numbers(80))
    x = RANDOM.standard_normal((2, 4, 5, 7)).astype(np.float32)
    net = cv2.dnn.readNetFromDarknet(str(model), str(model.with_suffix(".weights")))
    net.setInput(x)
    expected = net.forward().reshape(-1, 8)
    for shape in ("input[2,4,5,7]", "input[?,4,?,?]"):
        assert relative_error(run(model, x, "--shape", shape), expected) < 1e-5


def test_a_gaussian_head_lowers_its_scores(tmp_path):
    weights = numbers(55)
    got = run(save(tmp_path, conv(11) + "[Gaussian_yolo] mask=1 anchors=2,3,5,4 classes=2 num=2", weights))
    raw = weights[11:].reshape(11, 4) @ X[0, :, 2, 5] + weights[:11]
    shares = 1 / (1 + np.exp(-raw))
    box = [(5 + shares[0]) / 12, (2 + shares[2]) / 8, np.exp(raw[4]) * 5 / 12, np.exp(raw[6]) * 4 / 8]
    assert relative_error(got[29], [*box, shares[8], *(shares[9:] * shares[8] * (1 - shares[1:8:2].mean()))]) < 1e-5


def blurred(x):
    line = np.float32([0.25, 0.5, 0.25])
    return np.stack([cv2.sepFilter2D(plane, -1, line, line, borderType=cv2.BORDER_CONSTANT) for plane in x[0]])[None]


BY_FORMULA = {
    "relu6": ("[activation] activation=relu6", [], np.clip(X, 0, 6)),
    "hard_mish": ("[activation] activation=hard_mish", [], np.where(X > 0, X, np.where(X > -2, X * X / 2 + X, 0))),
    "antialiasing": ("[maxpool] size=1 stride=2 antialiasing=1", [], blurred(X)[..., ::2, ::2]),
    "maxpool_depth": ("[maxpool] maxpool_depth=1 out_channels=2", [], np.maximum(X[:, :2], X[:, 2:])),
    "local_avgpool": ("[local_avgpool] size=2 stride=2", [], X.reshape(1, 4, 4, 2, 6, 2).mean(axis=(3, 5))),
    "reorg3d": ("[reorg3d] stride=2", [], np.concatenate([X[..., y::2, x::2] for y in (0, 1) for x in (0, 1)], 1)),
    "batchnorm": ("[batchnorm]", np.repeat([3, 2, 1, 4], 4), (X - 1) / 2 * 2 + 3),
    "share_index": (
        conv(4) + conv(4, "activation=linear share_index=0"),
        [1] * 4 + [*np.eye(4).ravel() * 2],
        X * 4 + 3,
    ),
    "weighted shortcut": (
        "[empty] [activation] activation=relu [shortcut] from=0,1 weights_type=per_feature weights_normalization=relu",
        [1, 3, -2],
        (np.maximum(X, 0) + 3 * X) / 4.0001,
    ),
}


@pytest.mark.parametrize("name", BY_FORMULA)
def test_agrees_with_its_formula(name, tmp_path):
    sections, weights, expected = BY_FORMULA[name]
    assert relative_error(run(save(tmp_path, sections, weights, revision=5)), expected) < 1e-5


def test_a_cut_keeps_each_layer_s_weights(tmp_path):
    weights = numbers(15 + 8 + 3)
    model = save(tmp_path, conv(3) + conv(2) + conv(1), weights)
    tercet("convert", model, "--input", "conv_0[1,3,1,1]", "--output", "conv_1", "-o", tmp_path / "m.xml")
    got = run_model(tmp_path / "m.xml", {"conv_0": np.ones((1, 3, 1, 1), np.float32)})["conv_1"]
    assert relative_error(got.ravel(), weights[15:17] + weights[17:23].reshape(2, 3).sum(axis=1)) < 1e-5


@pytest.mark.parametrize(
    ("sections", "count", "causes"),
    [
        (conv(2) + conv(2), 15, ["layer 'conv_1' (conv)", "m.weights ends within its weights"]),
        (conv(2) + "[maxpool]", 11, ["m.weights has 4 bytes left after layer 'conv_0' (conv)"]),
        (conv(2) + f"[yolo] {ANCHORS}", 10, ["layer 'yolo_1'", "has 2 filters, but 3 anchors with 3 classes need 24"]),
        ("[lstm] [route] layers=5 [softmax] tree=a.tree", 0, ["'lstm_0'", "layers holds 5", "key 'tree'"]),
        ("[maxpool] size=two", 0, ["layer 'maxpool_0' (maxpool): size is 'two'"]),
        ("[maxpool] size", 0, ["line 7: 'size' is neither"]),
    ],
)
def test_is_refused(sections, count, causes, tmp_path):
    message = error_of(tercet("inspect", save(tmp_path, sections, numbers(count)), check=False))
    assert [cause for cause in causes if cause not in message] == []
