"""Writes caffe.zip. Needs BVLC Caffe 1.0 (conda-forge: caffe)."""

import caffe
import numpy as np
from recording import RANDOM, finish_case, new_case, normal, recording


def record(name, layers, **inputs):
    """Each layer is its type, its bottoms and the rest of its text. Its name and top are its type and its number."""
    text = "".join(f'input: "{key}" input_shape {{ dim: {list(array.shape)} }}\n' for key, array in inputs.items())
    for index, (kind, bottoms, rest) in enumerate(layers):
        links = " ".join(f'bottom: "{bottom}"' for bottom in bottoms.split())
        text += f'layer {{ name: "{kind}{index}" type: "{kind}" {links} top: "{kind}{index}" {rest} }}\n'
    model = new_case(name) / "deploy.prototxt"
    model.write_text(text)
    net = caffe.Net(str(model), caffe.TEST)
    for key, blobs in net.params.items():
        for blob in blobs:
            blob.data[...] = RANDOM.uniform(0.5, 2, blob.data.shape) if "Norm" in key else normal(*blob.data.shape) / 2
    net.save(str(model.with_name("trained.caffemodel")))
    finish_case(model, inputs, {key: np.array(value) for key, value in net.forward(**inputs).items()})


def on_x(kind, group, *settings):
    return [(kind, "x", f"{group}_param {{ {text} }}") for text in settings]


POOLS = ["kernel_size: 3 stride: 2", "kernel_size: 2 stride: 2 pad: 1", "kernel_size: 3 stride: 2 pad: 1"]
POOLS += ["kernel_h: 3 kernel_w: 2 stride_h: 2 stride_w: 3 pad_h: 1 pad_w: 0", "global_pooling: true"]
WINDOWS = [
    *on_x("Convolution", "convolution", "num_output: 2 kernel_size: 3 pad: 2 dilation: 2 group: 2 bias_term: false"),
    *on_x("Convolution", "convolution", "num_output: 3 kernel_size: [1, 3] stride_h: 2 stride_w: 1 pad_w: 1"),
    *on_x("Deconvolution", "convolution", "num_output: 2 kernel_size: 4 stride: 2 pad: 1 group: 2"),
    *on_x("Pooling", "pooling", *(f"pool: {kind} {rest}" for kind in ("MAX", "AVE") for rest in POOLS)),
    ("Pooling", "x", 'top: "mask" pooling_param { kernel_size: 2 stride: 2 }'),
    *on_x("InnerProduct", "inner_product", "num_output: 2", "num_output: 3 axis: 2 transpose: true bias_term: false"),
    *on_x("LRN", "lrn", "local_size: 3 alpha: 0.5 k: 2", "local_size: 3 alpha: 0.5 k: 2 norm_region: WITHIN_CHANNEL"),
    *on_x("SPP", "spp", "pyramid_height: 2", "pyramid_height: 1 pool: AVE"),
    ("Crop", "Deconvolution2 x", "crop_param { offset: [1, 3] }"),
]
ARITHMETIC = [
    *((kind, "x", "") for kind in ("AbsVal", "BNLL", "Dropout", "PReLU", "ReLU", "Sigmoid", "Softmax", "TanH", "MVN")),
    *on_x("ReLU", "relu", "negative_slope: 0.2"),
    *on_x("PReLU", "prelu", "channel_shared: true"),
    *on_x("ELU", "elu", "alpha: 0.5"),
    *on_x("Power", "power", "power: 2 scale: 0.5 shift: 1", "scale: -1"),
    *on_x("Exp", "exp", "", "base: 2 scale: 0.5 shift: 1"),
    *on_x("Log", "log", "shift: 9", "base: 2 scale: 0.5 shift: 9"),
    *on_x("Threshold", "threshold", "threshold: 0.3"),
    *on_x("Softmax", "softmax", "axis: -1"),
    *on_x("BatchNorm", "batch_norm", "", "eps: 0.1", "use_global_stats: false"),
    *on_x("MVN", "mvn", "across_channels: true eps: 0.1", "normalize_variance: false"),
    *on_x("Scale", "scale", "bias_term: true", "axis: 2 num_axes: -1", "num_axes: 0"),
    *on_x("Bias", "bias", "", "axis: 0 num_axes: 2"),
    ("Scale", "x y", "scale_param { axis: 0 bias_term: true }"),
    ("Bias", "x y", "bias_param { axis: 0 }"),
    ("Power", "x", "power_param { power: 3 }"),
    *(
        ("Eltwise", "x Power32", f"eltwise_param {{ {text} }}")
        for text in ("coeff: [2, -1]", "operation: MAX", "operation: PROD")
    ),
    *on_x(
        "Reduction",
        "reduction",
        "",
        "operation: ASUM axis: 1",
        "operation: SUMSQ axis: 2",
        "operation: MEAN axis: -1 coeff: 2",
    ),
    *on_x("ArgMax", "argmax", "axis: 1", "axis: 1 top_k: 2 out_max_val: true", "top_k: 2 out_max_val: true", ""),
]
SHAPES = [
    *on_x("Flatten", "flatten", "", "axis: 0 end_axis: 1", "axis: 1 end_axis: 2"),
    *on_x("Reshape", "reshape", "shape { dim: [0, -1, 2] }", "axis: 1 num_axes: 1 shape { dim: [2, -1] }"),
    *on_x("Reshape", "reshape", "axis: -1 num_axes: 0 shape { dim: 1 }"),
    *on_x("Tile", "tile", "tiles: 2"),
    ("Concat", "x x", "concat_param { axis: -1 }"),
    ("Slice", "x", 'top: "half"'),
    ("Slice", "x", 'top: "second" top: "third" slice_param { axis: 3 slice_point: [1, 3] }'),
    ("Split", "x", 'top: "copy"'),
    ("BatchReindex", "x y", ""),
    ("Embed", "y", "embed_param { input_dim: 2 num_output: 3 }"),
]
RECURRENT = [
    ("LSTM", "x flags", "recurrent_param { num_output: 3 }"),
    ("LSTM", "x flags fixed h h", 'top: "last_h" top: "last_c" recurrent_param { num_output: 2 expose_hidden: true }'),
    ("RNN", "x flags", "recurrent_param { num_output: 3 }"),
]

if __name__ == "__main__":
    with recording("caffe"):
        record("windows", WINDOWS, x=normal(1, 4, 5, 6))
        record("arithmetic", ARITHMETIC, x=normal(2, 3, 2, 3), y=normal(2, 3))
        record("shapes", SHAPES, x=normal(2, 4, 1, 5), y=np.float32([1, 0, 1]))
        flags = np.float32([[0, 1], [1, 1], [1, 0], [1, 1]])
        record("recurrent", RECURRENT, x=normal(4, 2, 3), flags=flags, fixed=normal(2, 2), h=normal(1, 2, 2))
