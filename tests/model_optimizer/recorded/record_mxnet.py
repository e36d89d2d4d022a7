"""Writes mxnet.zip. Needs MXNet 1.9 (PyPI: mxnet, with numpy<1.24)."""

import mxnet as mx
import numpy as np
from mxnet import sym
from mxnet.gluon import nn, rnn
from recording import RANDOM, finish_case, new_case, normal, recording

x, y = sym.var("x"), sym.var("y")
contrib = sym.contrib


def shape_options(inputs):
    return [word for name, array in inputs.items() for word in ("--input", f"{name}{list(array.shape)}")]


def record(name, outputs, **inputs):
    symbol = sym.Group([sym.identity(output, name=f"out{index}_{output.name}") for index, output in enumerate(outputs)])
    executor = symbol.simple_bind(mx.cpu(), grad_req="null", **{key: array.shape for key, array in inputs.items()})
    weights = {key: array for key, array in executor.arg_dict.items() if key not in inputs and "label" not in key}
    for key, array in {**weights, **executor.aux_dict}.items():
        array[:] = RANDOM.uniform(0.5, 2, array.shape) if key.endswith("_var") else normal(*array.shape) / 2
    results = [array.asnumpy() for array in executor.forward(is_train=False, **inputs)]
    folder = new_case(name)
    mx.model.save_checkpoint(str(folder / "m"), 7, symbol, weights, executor.aux_dict)
    names = [output[: -len("_output")] for output in symbol.list_outputs()]
    finish_case(
        folder / "m-symbol.json",
        inputs,
        {key: results[index] for index, key in enumerate(names)},
        shape_options(inputs),
    )


def record_gluon(name, block, data, gives_shape):
    block.initialize(mx.init.Normal(0.4))
    block.hybridize()
    result = block(mx.nd.array(data)).asnumpy()
    folder = new_case(name)
    block.export(str(folder / "m"))
    head = sym.load(str(folder / "m-symbol.json")).name
    finish_case(folder / "m-0000.params", {"data": data}, {head: result}, shape_options({"data": data}) * gives_shape)


def sequence(*blocks):
    block = nn.HybridSequential()
    block.add(*blocks)
    return block


def windows():
    yield sym.Convolution(x, kernel=(3, 2), stride=(2, 1), pad=(1, 0), dilate=(1, 2), num_filter=4, num_group=2)
    yield sym.Convolution(x.reshape((0, 0, -1)), kernel=(3,), num_filter=2, no_bias=True)
    yield sym.Deconvolution(x, kernel=(4, 4), stride=(2, 2), pad=(1, 1), num_filter=1, no_bias=False)
    # MXNet's f32 kernel lacks these two forms.
    wide = x.astype("float64")
    yield sym.Deconvolution(
        wide,
        sym.var("w1", dtype="float64"),
        kernel=(3, 3),
        stride=(2, 2),
        pad=(1, 1),
        adj=(1, 1),
        num_filter=2,
        num_group=2,
    )
    yield sym.Deconvolution(
        wide, sym.var("w2", dtype="float64"), kernel=(3, 4), stride=(2, 2), target_shape=(10, 12), num_filter=1
    )
    yield sym.FullyConnected(x, num_hidden=2)
    yield sym.FullyConnected(x, num_hidden=2, flatten=False, no_bias=True)
    for kind in ("max", "avg"):
        yield sym.Pooling(x, pool_type=kind, global_pool=True, kernel=(7, 7))
        for convention in ("valid", "full"):
            yield sym.Pooling(
                x, pool_type=kind, kernel=(3, 3), stride=(2, 2), pad=(1, 1), pooling_convention=convention
            )
    yield sym.Pooling(x, pool_type="avg", kernel=(3, 3), pad=(1, 1), count_include_pad=False)
    yield sym.Pooling(x, pool_type="sum", kernel=(2, 2), stride=(2, 2))
    yield sym.UpSampling(x, scale=3, sample_type="nearest")
    yield sym.UpSampling(x, sym.var("filter"), scale=2, sample_type="bilinear", num_filter=4, num_args=2)
    yield contrib.AdaptiveAvgPooling2D(x, output_size=(3, 4))
    yield contrib.AdaptiveAvgPooling2D(x, output_size=1)
    yield contrib.BilinearResize2D(x, height=7, width=4)
    yield contrib.BilinearResize2D(x, scale_height=1.5, scale_width=2, align_corners=False)
    yield sym.Crop(x, h_w=(2, 3), center_crop=True)
    yield sym.Crop(x, sym.Pooling(x, kernel=(3, 3), pool_type="max"), offset=(1, 2))


def activations():
    yield from (sym.Activation(x, act_type=kind) for kind in ("relu", "sigmoid", "tanh", "softrelu", "softsign"))
    yield from (sym.LeakyReLU(x, act_type=kind, slope=0.3) for kind in ("leaky", "elu", "selu", "gelu", "prelu"))
    yield from (sym.L2Normalization(x, mode=mode) for mode in ("instance", "channel", "spatial"))
    yield from (sym.BatchNorm(x), sym.BatchNorm(x, fix_gamma=False, eps=2e-5, axis=3), sym.InstanceNorm(x))
    yield from (sym.LayerNorm(x), sym.LayerNorm(x, axis=1), sym.LRN(x, nsize=3, alpha=0.5), sym.Dropout(x))
    yield from (sym.softmax(x), sym.softmax(x, axis=1, temperature=2), sym.log_softmax(x), sym.hard_sigmoid(x))
    yield from (
        sym.SoftmaxOutput(x.flatten()),
        sym.SoftmaxOutput(x, multi_output=True),
        sym.SoftmaxOutput(x, preserve_shape=True),
    )
    yield from (
        sym.SoftmaxActivation(x.flatten()),
        sym.SoftmaxActivation(x, mode="channel"),
        sym.LogisticRegressionOutput(x),
    )


def arithmetic():
    yield from (x + x, x - 2, 2 - x, x * x, 3 / x, x / 3, x**2, 2**x, x % 0.7, -x, x > 0, x <= 0.5, x == x, x != 1)
    yield from (sym.maximum(x, 0.1), sym.minimum(x, -x), sym.clip(x, -0.5, 1), sym.add_n(x, x, x))
    for name in ("add", "sub", "mul", "div", "maximum", "greater", "lesser_equal"):
        yield getattr(sym, f"broadcast_{name}")(x, y)
    yield from (
        getattr(sym, name)(x) for name in ("exp", "erf", "floor", "round", "sign", "sin", "square", "reciprocal")
    )
    yield from (getattr(sym, name)(x.abs()) for name in ("log", "sqrt", "rsqrt"))
    yield from (
        x.sum(),
        x.mean(axis=(0, 2), keepdims=True),
        x.max(axis=1, exclude=True),
        x.min(axis=-1),
        x.prod(axis=1),
    )
    yield from (
        x.norm(axis=1),
        x.argmax(axis=1),
        x.argmin(axis=2, keepdims=True),
        x.topk(k=2),
        x.topk(axis=1, ret_typ="value"),
    )
    yield from (sym.dot(x, y, transpose_b=True), sym.batch_dot(x, x, transpose_a=True), sym.where(x > 0, x, x * 3))
    yield from (x.astype("int32"), (x * 5).astype("int32") / 2, sym.Embedding(x * 3, input_dim=4, output_dim=2))


def shapes():
    yield from (x.reshape(shape) for shape in [(0, -1), (-3, -2), (0, -4, 2, -1, -2), (-1, 0, 2), (0, -3, 0)])
    yield from (
        x.reshape((-1, 0), reverse=True),
        x.flatten(),
        x.transpose(),
        x.transpose((0, 2, 3, 1)),
        x.swapaxes(1, 3),
    )
    yield from (x.expand_dims(-1), x.expand_dims(1).squeeze(), sym.concat(x, x, dim=2), sym.stack(x, x, axis=-1))
    yield from (x.split(2)[1], x.split(2, axis=2, squeeze_axis=True)[0], x.slice_axis(-1, 1, None), x.flip((1, 2)))
    yield from (x.slice((None, 1), (1, -1)), x.slice((None, None), (None, None), (1, -2)), x.slice_like(y, axes=(1,)))
    for mode in ("constant", "edge", "reflect"):
        yield x.pad(mode=mode, pad_width=(0, 0, 0, 0, 1, 0, 2, 1), constant_value=2)
    yield from (x.tile((2, 1)), x.repeat(2, axis=1), y.repeat(2), x.depth_to_space(2), x.space_to_depth(2))
    yield from (
        y.broadcast_to((2, 0)),
        y.broadcast_axes(axis=0, size=3),
        y.broadcast_like(x.flatten().slice_axis(1, 0, 3)),
    )
    yield from (x.flatten().reshape_like(x), x.zeros_like(), x.ones_like(), x.shape_array(), x.take(y * 2, axis=1))
    yield from (sym.arange(1, 4, 0.5), sym.arange(3), sym.zeros((2, 3)), sym.full((2,), 7), x.take(y * 9, mode="wrap"))
    yield sym.gather_nd(x, sym.concat(y > 0, y < 1, dim=0))


def recurrences():
    for mode in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
        variables = [sym.var(f"{mode}_{name}") for name in ["weights", "h"] + ["c"] * (mode == "lstm")]
        yield from sym.RNN(
            x, *variables, mode=mode, state_size=3, num_layers=2, bidirectional=mode != "rnn_tanh", state_outputs=True
        )


def detectors():
    anchors = contrib.MultiBoxPrior(x, sizes=(0.5, 0.8), ratios=(1, 2), clip=True)
    yield from (anchors, contrib.MultiBoxPrior(x, sizes=(0.3,), ratios=(2, 0.5), steps=(0.2, 0.3), offsets=(0.1, 0.7)))
    scores = sym.Convolution(x, kernel=(1, 1), num_filter=12).reshape((0, 4, -1)).softmax(axis=1)
    offsets = sym.Convolution(x, kernel=(1, 1), num_filter=12).flatten()
    for settings in ({"threshold": 0.3, "nms_threshold": 0.3}, {"force_suppress": True, "nms_topk": 20, "clip": False}):
        rows = contrib.MultiBoxDetection(scores, offsets, anchors, **settings)
        # MXNet leaves stale numbers in the rows that it marks as unused.
        yield sym.broadcast_mul(rows, rows.slice_axis(2, 0, 1) >= 0)
    boxes = sym.broadcast_like(anchors, scores.slice_axis(1, 0, 4).swapaxes(1, 2))
    rows = sym.concat(scores.argmax(axis=1).expand_dims(2), scores.max(axis=1).expand_dims(2), boxes, dim=2)
    yield contrib.box_nms(rows, overlap_thresh=0.33, valid_thresh=0.4, topk=30, id_index=0, background_id=0)
    yield contrib.box_nms(rows, overlap_thresh=0.43)
    yield contrib.box_decode(offsets.reshape((0, -1, 4)), anchors, 0.1, 0.2, 0.3, 0.4, clip=0.2)
    yield contrib.box_decode(offsets.reshape((0, -1, 4)), anchors, format="corner")
    yield sym.ROIPooling(x, y, pooled_size=(2, 3), spatial_scale=0.5)
    yield contrib.ROIAlign(x, y, pooled_size=(2, 2), spatial_scale=0.5)
    yield contrib.ROIAlign(x, y, pooled_size=(2, 2), spatial_scale=0.5, sample_ratio=2, aligned=True)
    yield contrib.PSROIPooling(x, y, output_dim=1, pooled_size=2, spatial_scale=0.5)


if __name__ == "__main__":
    mx.random.seed(1)
    with recording("mxnet"):
        record("windows", windows(), x=normal(1, 4, 5, 6))
        record("activations", activations(), x=normal(2, 3, 2, 3))
        record("arithmetic", arithmetic(), x=normal(2, 3, 4), y=normal(1, 4))
        record("shapes", shapes(), x=normal(2, 4, 2, 4), y=normal(1, 3))
        record("recurrences", recurrences(), x=normal(4, 2, 3))
        record("detectors", detectors(), x=normal(2, 4, 4, 5), y=np.float32([[0, 1, 0, 7, 6], [1, 2.4, 1.5, 9, 5.2]]))
        layers = nn.Conv2D(4, 3), nn.BatchNorm(), nn.PReLU(), nn.MaxPool2D(ceil_mode=True), nn.Swish()
        record_gluon("gluon", sequence(*layers, nn.GlobalAvgPool2D(), nn.Dense(3)), normal(2, 3, 9, 8), False)
        record_gluon(
            "gluon-lstm", sequence(rnn.LSTM(3, 2, layout="NTC", bidirectional=True), nn.Dense(2)), normal(2, 4, 3), True
        )
