"""The layers of Caffe's forks, which OpenCV reads too, and the forms that its files have had."""

import cv2
import numpy as np
import pytest
from programs import error_of, relative_error, run_model, tercet

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def blob(array):
    return field(7, field(1, b"".join(map(varint, array.shape)))) + field(5, array.tobytes())


def stored_layer(name, arrays):
    return field(100, field(1, name.encode()) + b"".join(field(7, blob(array)) for array in arrays))


def layer(kind, bottoms, rest="", name="y"):
    links = " ".join(f'bottom: "{bottom}"' for bottom in bottoms.split())
    return f'layer {{ name: "{name}" type: "{kind}" {links} top: "{name}" {rest} }}\n'


def save(folder, layers, inputs, blobs=(), weights=None):
    """`blobs` are those of the layer "y"."""
    shapes = {name: " ".join(f"dim: {size}" for size in array.shape) for name, array in inputs.items()}
    text = "".join(f'input: "{name}" input_shape {{ {shape} }}\n' for name, shape in shapes.items())
    (folder / "m.prototxt").write_text(text + layers)
    (folder / "m.caffemodel").write_bytes(weights or stored_layer("y", blobs))
    return folder / "m.prototxt"


def run_opencv(model, inputs):
    net = cv2.dnn.readNetFromCaffe(str(model), str(model.with_suffix(".caffemodel")))
    for name, array in inputs.items():
        net.setInput(array, name)
    return net.forward()


def refusal(model, *options):
    return error_of(tercet("inspect", model, *options, check=False))


X = normal(1, 8, 4, 6)
PICTURE = {"x": X, "image": normal(1, 3, 32, 48)}
REGIONS = {"x": X, "regions": np.float32([[0, 1, 2, 9, 7], [0, 4, 0, 11, 3]])}
PRIORS = "min_size: 8 max_size: 14 aspect_ratio: 2 variance: 0.1 variance: 0.1 variance: 0.2 variance: 0.2"
LIKE_OPENCV = {
    "permute": (layer("Permute", "x", "permute_param { order: 0 order: 2 order: 3 order: 1 }"), {"x": X}),
    "normalize": (
        layer("Normalize", "x", "norm_param { across_spatial: false channel_shared: false }"),
        {"x": X},
        normal(8),
    ),
    "normalize all": (layer("Normalize", "x", "norm_param { across_spatial: true }"), {"x": X}, normal(1)),
    "priors": (layer("PriorBox", "x image", f"prior_box_param {{ {PRIORS} flip: true clip: true }}"), PICTURE),
    "priors, one step": (
        layer("PriorBox", "x image", f"prior_box_param {{ {PRIORS} flip: false clip: false step: 7 offset: 0.2 }}"),
        PICTURE,
    ),
    "priors, two steps": (
        layer("PriorBox", "x image", f"prior_box_param {{ {PRIORS} flip: true clip: true step_h: 7 step_w: 9 }}"),
        PICTURE,
    ),
    "priors, offset": (
        layer("PriorBox", "x image", f"prior_box_param {{ {PRIORS} flip: true clip: false offset: 0.1 }}"),
        PICTURE,
    ),
    "roi pooling": (
        layer("ROIPooling", "x regions", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }"),
        REGIONS,
    ),
    "psroi pooling": (
        layer("PSROIPooling", "x regions", "psroi_pooling_param { output_dim: 2 group_size: 2 spatial_scale: 0.5 }"),
        REGIONS,
    ),
    "interp": (layer("Interp", "x", "interp_param { height: 7 width: 5 }"), {"x": X}),
    "shuffle": (layer("ShuffleChannel", "x", "shuffle_channel_param { group: 2 }"), {"x": X}),
    "relu6": (layer("ReLU6", "x"), {"x": X * 9}),
    "axpy": (layer("Axpy", "a x x"), {"a": normal(1, 8, 1, 1), "x": X}),
    "floor pooling": (
        layer("Pooling", "x", "pooling_param { pool: MAX kernel_size: 3 stride: 2 ceil_mode: false }"),
        {"x": X},
    ),
    "depthwise": (
        layer(
            "ConvolutionDepthwise", "x", "convolution_param { num_output: 8 group: 8 kernel_size: 3 bias_term: false }"
        ),
        {"x": X},
        normal(8, 1, 3, 3),
    ),
    "dropout": (layer("Dropout", "x", "dropout_param { dropout_ratio: 0.3 scale_train: false }"), {"x": X}),
}


@pytest.mark.parametrize("name", LIKE_OPENCV)
def test_a_layer_agrees_with_opencv(name, tmp_path):
    text, inputs, *blobs = LIKE_OPENCV[name]
    model = save(tmp_path, text, inputs, blobs)
    assert relative_error(run_model(model, inputs)["y"], run_opencv(model, inputs)) < 1e-5


def test_an_ssd_head_agrees_with_opencv(tmp_path):
    settings = "num_classes: 3 share_location: true background_label_id: 0 code_type: CENTER_SIZE keep_top_k: 20"
    settings += " confidence_threshold: 0.4 nms_param { nms_threshold: 0.45 top_k: 30 }"
    text = layer("PriorBox", "x image", f"prior_box_param {{ {PRIORS} flip: true clip: false }}", "priors")
    text += layer("DetectionOutput", "offsets scores priors", f"detection_output_param {{ {settings} }}")
    inputs = PICTURE | {"offsets": normal(1, 96 * 4), "scores": RANDOM.random((1, 96 * 3), np.float32)}
    model = save(tmp_path, text, inputs)
    # Caffe sorts by class first, and OpenCV by score alone.
    expected = sorted(run_opencv(model, inputs)[0, 0], key=lambda row: (row[1], -row[2]))
    assert relative_error(run_model(model, inputs)["y"][0, 0], expected) < 1e-5


@pytest.mark.parametrize(
    "text",
    [
        "'feat_stride': 8\\n'scales': !!python/tuple [1, 3]",
        "{feat_stride: 8, scales: [1,3]}",
        "feat_stride: 8\\nscales:\\n- 1\\n- 3",
    ],
)
def test_the_proposal_layer_agrees_with_opencv(text, tmp_path):
    inputs = {"scores": RANDOM.random((1, 12, 9, 11), np.float32), "offsets": normal(1, 24, 9, 11) / 8}
    inputs["info"] = np.float32([[72, 88, 0]])
    settings = "feat_stride: 8 ratio: 0.5 ratio: 1 ratio: 2 scale: 1 scale: 3"
    model = save(tmp_path, layer("Proposal", "scores offsets info", f"proposal_param {{ {settings} }}"), inputs)
    expected = run_opencv(model, inputs)[:100]
    assert relative_error(run_model(model, inputs)["y"][:100], expected) < 1e-5
    python = f'python_param {{ module: "rpn.proposal_layer" layer: "ProposalLayer" param_str: "{text}" }}'
    model = save(tmp_path, layer("Python", "scores offsets info", python), inputs)
    assert relative_error(run_model(model, inputs)["y"][:100], expected) < 1e-5


def test_a_local_layer_has_weights_for_each_place(tmp_path):
    weights, bias = normal(5, 1, 8 * 9, 6), normal(1, 1, 5, 6)
    text = layer("Local", "x", "local_param { num_output: 5 kernel_size: 3 stride: 2 pad: 1 }")
    padded = np.pad(X[0], [(0, 0), (1, 1), (1, 1)])
    patches = [padded[:, row : row + 3, column : column + 3].ravel() for row in (0, 2) for column in (0, 2, 4)]
    expected = np.einsum("okp,pk->op", weights[:, 0], patches) + bias
    got = run_model(save(tmp_path, text, {"x": X}, [weights, bias]), {"x": X})["y"]
    assert relative_error(got, expected.reshape(1, 5, 2, 3)) < 1e-5


def test_segnet_puts_each_maximum_back(tmp_path):
    text = layer("Pooling", "x", 'top: "mask" pooling_param { pool: MAX kernel_size: 2 stride: 2 }', "pool")
    text += layer("Upsample", "pool mask", "upsample_param { scale: 2 }")
    largest = X.reshape(1, 8, 2, 2, 3, 2).max(axis=(3, 5)).repeat(2, 2).repeat(2, 3)
    assert np.array_equal(run_model(save(tmp_path, text, {"x": X}), {"x": X})["y"], np.where(largest == X, X, 0))


def test_the_forks_batch_norms(tmp_path):
    scale, bias, mean, variance = blobs = [np.abs(normal(1, 8, 1, 1)) for _ in range(4)]
    normalized = (X - mean) / np.sqrt(variance + 1e-5) * scale + bias
    for text, stored, expected in [
        (layer("BN", "x", "bn_param { bn_mode: INFERENCE }"), blobs[:2], X * scale + bias),
        (layer("BN", "x", "bn_param { frozen: true }"), blobs, normalized),
        (
            layer("BatchNorm", "x", "batch_norm_param { scale_bias: true }"),
            [mean, variance, normal(1), scale, bias],
            normalized,
        ),
    ]:
        assert relative_error(run_model(save(tmp_path, text, {"x": X}, stored), {"x": X})["y"], expected) < 1e-5


def test_a_bilinear_filler_stands_in_for_weights(tmp_path):
    settings = (
        'num_output: 8 group: 8 kernel_size: 4 stride: 2 pad: 1 bias_term: false weight_filler { type: "bilinear" }'
    )
    model = save(tmp_path, layer("Deconvolution", "x", f"convolution_param {{ {settings} }}"), {"x": X})
    expected = cv2.resize(X[0, 3], None, fx=2, fy=2)
    assert relative_error(run_model(model, {"x": X})["y"][0, 3, 1:-1, 1:-1], expected[1:-1, 1:-1]) < 1e-5


WEIGHTS = normal(2, 192)
PRODUCT = "inner_product_param { num_output: 2 bias_term: false }"
OLD_SHAPE = field(1, 1) + field(2, 1) + field(3, 2) + field(4, 192)
STORED_FORMS = {
    "V1": field(2, field(4, b"y") + field(6, OLD_SHAPE + field(5, WEIGHTS.tobytes()))),
    "V0": field(2, field(1, field(1, b"y") + field(50, OLD_SHAPE + field(5, WEIGHTS.tobytes())))),
    "unpacked": field(
        100, field(1, b"y") + field(7, OLD_SHAPE + b"".join(b"\x2d" + w.tobytes() for w in WEIGHTS.ravel()))
    ),
    "doubles": field(100, field(1, b"y") + field(7, OLD_SHAPE + field(8, WEIGHTS.astype(np.float64).tobytes()))),
    "NVIDIA": field(100, field(1, b"y") + field(7, OLD_SHAPE + field(10, 1) + field(12, WEIGHTS.tobytes()))),
}


@pytest.mark.parametrize("form", STORED_FORMS)
def test_v1_layers_and_each_form_of_weights(form, tmp_path):
    text = f'layers {{ name: "y" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 1 weight_decay: 0 {PRODUCT} }}'
    text += 'layers { name: "relu" type: RELU bottom: "y" top: "y" }'
    got = run_model(save(tmp_path, text, {"x": X}, weights=STORED_FORMS[form]), {"x": X})
    assert relative_error(got["y"], np.maximum(X.reshape(1, -1) @ WEIGHTS.T, 0)) < 1e-5


def test_a_training_definition_runs_as_in_testing(tmp_path):
    text = """layer { name: "d" type: "Data" top: "x" top: "label" include { phase: TRAIN } }
              layer { name: "d" type: "Data" top: "x" top: "label" include { phase: TEST } }
              layer { name: "noise" type: "Noise" bottom: "x" top: "x" exclude { phase: TEST } }"""
    text += layer("InnerProduct", "x", PRODUCT) + layer("Accuracy", "y label", name="a")
    model = save(tmp_path, text + layer("SoftmaxWithLoss", "y label", name="loss"), {}, [WEIGHTS])
    assert "--input 'x[" in refusal(model)
    powers = np.exp(X.reshape(1, -1) @ WEIGHTS.T)
    got = run_model(model, {"x": X}, "CPU", "--shape", "x[1,8,4,6]")
    assert got.keys() == {"loss"}
    assert relative_error(got["loss"], powers / powers.sum()) < 1e-5


def test_a_tensor_that_is_written_over_can_be_an_output(tmp_path):
    text = layer("InnerProduct", "x", PRODUCT) + 'layer { name: "r" type: "TanH" bottom: "y" top: "y" }'
    tercet("convert", save(tmp_path, text, {"x": X}, [WEIGHTS]), "--output", "y@y", "-o", tmp_path / "m.xml")
    assert relative_error(run_model(tmp_path / "m.xml", {"x": X})["y@y"], X.reshape(1, -1) @ WEIGHTS.T) < 1e-5


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (stored_layer("y", [WEIGHTS.T.copy()]), "needs a blob of shape [2,192], but the weights file has [192,2]"),
        (stored_layer("y", [WEIGHTS, normal(2)]), "it takes 1 blobs, but the weights file has 2"),
        (stored_layer("other", [WEIGHTS]), "the weights file has no weights for a layer of this name"),
    ],
    ids=["shape", "count", "name"],
)
def test_weights_that_do_not_fit_are_refused(weights, cause, tmp_path):
    message = refusal(save(tmp_path, layer("InnerProduct", "x", PRODUCT), {"x": X}, weights=weights))
    assert "layer 'y' (InnerProduct)" in message
    assert cause in message


def test_one_message_lists_all_that_is_unsupported(tmp_path):
    text = layer("ReLU", "x", "relu_param { ceiling: 6 }", "a") + layer("Warp", "a", name="b")
    message = refusal(
        save(tmp_path, text + layer("Python", "b", 'python_param { module: "m" layer: "Mine" }'), {"x": X})
    )
    assert "layer 'a' (ReLU): its parameter 'ceiling' is not supported" in message
    assert "layer 'b' (Warp): this op is not supported" in message
    assert "layer 'y' (Python): the Python layer m.Mine is code, which is never run; cut the model" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('layer { name: "y"\n', "line 3: a field or '}' is expected, not the end of the file"),
        ('layer { name: "y }\n', "line 2: "),
        ("a {" * 40, "nest past the limit"),
        ('layers { layer { name: "y" type: "conv" } }', "upgrade_net_proto_text"),
    ],
)
def test_a_broken_definition_is_refused(text, cause, tmp_path):
    assert cause in refusal(save(tmp_path, text, {"x": X}))
