"""Random windows, products, norms, branches and loops. Each takes a drawing and a value of f32, and gives a value."""

import math

import numpy as np
from drawing import require
from onnx import TensorProto, helper
from sample import describe
from value_layers import quantized

MOST_MULTIPLIES = 1_500_000


def spatial_axes(d, x):
    require(3 <= d[x].ndim <= 5 and d[x].size > 0)
    return d[x].ndim - 2


def window(d, x, dilated=True):
    """The attributes of one that fits x."""
    axes = spatial_axes(d, x)
    if d.chance():
        size = d.pick(1, 3, 3, 3, 5, 7 if axes < 3 else 1)
        return {"kernel_shape": [size] * axes, "strides": [d.pick(1, 1, 2)] * axes, "pads": [size // 2] * 2 * axes}
    kernel, strides = d.several(axes, 1, 4), d.several(axes, 1, 3)
    if d.chance(4):
        return {"kernel_shape": kernel, "strides": strides, "auto_pad": d.pick("SAME_UPPER", "SAME_LOWER")}
    dilations = d.several(axes, 1, 2 if dilated else 1)
    pads = [d.between(0, size - 1) for size in kernel * 2]
    for axis, size in enumerate(d[x].shape[2:]):
        require(size + pads[axis] + pads[axes + axis] > (kernel[axis] - 1) * dilations[axis])
    return {"kernel_shape": kernel, "strides": strides, "pads": pads, "dilations": dilations if dilated else None}


def weights(d, shape, terms):
    array = d.normal(*shape, scale=1 / math.sqrt(max(terms, 1)))
    if d.chance(12):
        return d.add("DequantizeLinear", np.clip(array * 100, -127, 127).astype(np.int8), 0.01, np.int8(0))
    if d.chance(8):  # For the binary overlay.
        array = np.copysign(np.float32(0.25), array)
    return d.input(array) if d.chance(10) else d.constant(array)


def convolution(d, x):
    attributes = window(d, x)
    channels, kernel = d[x].shape[1], attributes["kernel_shape"]
    groups = d.pick(1, 1, 1, channels, *(count for count in (2, 3, 4) if channels % count == 0))
    outputs = groups * (d.pick(1, 1, 2) if groups == channels > 1 else max(d.width() // groups, 1))
    require(d[x].size * outputs // groups * math.prod(kernel) <= MOST_MULTIPLIES)
    terms = channels // groups * math.prod(kernel)
    bias = d.normal(outputs) if d.chance() else None
    if d.chance(7):
        attributes["output_padding"] = [d.between(0, stride - 1) for stride in attributes["strides"]]
        filters = weights(d, [channels, outputs // groups, *kernel], terms)
        return d.add("ConvTranspose", x, filters, bias, group=groups, **attributes)
    filters = weights(d, [outputs, channels // groups, *kernel], terms)
    if filters in d.sample.constants or filters in d.sample.inputs:
        return d.add("Conv", x, filters, bias, group=groups, **attributes)
    return quantized(d, d.add("Conv", quantized(d, x), filters, bias, group=groups, **attributes))


def pool(d, x):
    if d.chance(4):
        return d.add(d.pick("GlobalAveragePool", "GlobalMaxPool"), x) if spatial_axes(d, x) else x
    op = d.pick("MaxPool", "AveragePool")
    attributes = window(d, x, dilated=op == "MaxPool")
    if "pads" in attributes:
        attributes["ceil_mode"] = d.between(0, 1)
    return d.add(op, x, count_include_pad=d.between(0, 1) if op == "AveragePool" else None, **attributes)


def padded_window(d, x):
    pads = [size for _ in range(2) for size in (0, 0, *d.several(spatial_axes(d, x), 0, 2))]
    padded = d.add("Pad", x, pads, d.pick(None, None, 0.0, 1.0))
    if d.chance(6):
        d.results.append(padded)
    return d.pick(pool, convolution)(d, padded)


def resize(d, x):
    require(spatial_axes(d, x) == 2)
    mode = d.pick("nearest", "nearest", "linear", "cubic")
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": d.pick("half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"),
        "nearest_mode": d.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
    }
    none = np.zeros(0, np.float32)
    if d.chance():
        return d.add("Resize", x, none, none, [*d[x].shape[:2], *d.several(2, 1, 16)], **attributes)
    return d.add("Resize", x, none, [1.0, 1.0, d.pick(1, 2, 2, 3, 0.5), d.pick(1, 2, 2, 1.5)], **attributes)


def channel_norm(d, x):
    require(d[x].ndim >= 2 and d[x].size > 0)
    channels = d[x].shape[1]
    op = d.pick("BatchNormalization", "BatchNormalization", "InstanceNormalization", "GroupNormalization", "LRN")
    if op == "LRN":
        return d.add(
            op, x, size=d.pick(1, 3, 5), alpha=d.pick(1e-4, 0.5), beta=d.pick(0.75, 0.6), bias=d.pick(1.0, 2.5)
        )
    operands = [x, d.normal(channels), d.normal(channels)]
    if op == "BatchNormalization":
        return d.add(op, *operands, d.normal(channels), d.positive(channels))
    require(d[x].ndim > 2 and (op != "GroupNormalization" or d.sample.opset >= 21))
    groups = d.pick(*(count for count in (1, 2, 4, channels) if channels % count == 0))
    return d.add(op, *operands, epsilon=d.pick(1e-5, 1e-2), num_groups=groups if op == "GroupNormalization" else None)


def layer_norm(d, x):
    require(d[x].size > 0)
    if d.chance():
        axis = d.pick(-1, -1, d.axis(x))
        shape = d[x].shape[axis:]
        if d.chance(4):
            return d.add("RMSNormalization", x, d.normal(*shape), axis=axis)
        return d.add("LayerNormalization", x, d.normal(*shape), d.pick(None, d.normal(*shape)), axis=axis)
    axes = d.pick([-1], d.axes(x))
    centred = d.add("Sub", x, d.add("ReduceMean", x, axes=axes))
    squares = d.add("Pow", centred, 2.0) if d.chance() else d.add("Mul", centred, centred)
    variance = d.add("ReduceMean", squares, axes=d.axes(x) if d.chance(8) else axes)
    if d.chance(6):
        d.results.append(d.pick(centred, variance))
    return d.add("Div", centred, d.add("Sqrt", d.add("Add", variance, d.pick(1e-5, 1e-2))))


def softmax(d, x):
    return d.add(d.pick("Softmax", "Softmax", "LogSoftmax"), x, axis=d.pick(-1, d.axis(x)))


def product(d, x):
    shape = d[x].shape
    require(shape)
    depth, columns = shape[-1], d.width()
    require(d[x].size * columns <= MOST_MULTIPLIES)
    if len(shape) == 2 and d.chance():
        turned = d.between(0, 1)
        matrix = weights(d, [columns, depth] if turned else [depth, columns], depth)
        bias = d.pick(None, d.normal(columns), d.normal(shape[0], 1), d.normal())
        return d.add("Gemm", x, matrix, bias, transB=turned, alpha=d.pick(1.0, 0.5), beta=d.pick(1.0, -2.0))
    if len(shape) > 1 and d.chance(5):
        return d.add("MatMul", weights(d, d.pick([shape[-2]], [columns, shape[-2]]), shape[-2]), x)
    other = d.earlier(lambda array: array.dtype == np.float32 and array.shape[-2:-1] == (depth,))
    batch = [size if d.chance() else 1 for size in shape[:-2]] if d.chance(4) else []
    other = other or weights(d, [depth] if d.chance(10) else [*batch, depth, columns], depth)
    return d.add("MatMul", x, other)


def attention(d, x):
    shape = d[x].shape
    require(len(shape) >= 2 and d[x].size > 0)
    length = d.pick(shape[-2], d.width())
    key = x if length == shape[-2] and d.chance() else d.input(d.data([*shape[:-2], length, shape[-1]]))
    value = key if d.chance() else d.input(d.data([*shape[:-2], length, d.width()]))
    visible = d.numbers.random(d.pick((shape[-2], length), (1, length))) < 0.7
    visible[:, 0] = True
    if len(shape) == 4 and d.sample.opset >= 23:
        mask = d.leaf(np.broadcast_to(visible, (shape[-2], length)).copy()) if d.chance() else None
        causal = int(mask is None and d.chance())
        return d.add("Attention", x, key, value, mask, is_causal=causal, softcap=d.pick(0.0, 0.0, 2.0))
    turned = d.add("Transpose", key, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
    scores = d.add(*d.pick(("Div", d.add("MatMul", x, turned), shape[-1] ** 0.5), ("MatMul", x, turned)))
    fill = d.pick(-np.inf, -1e4, -1e30)
    if d.chance(3):
        scores = d.add("Add", scores, d.leaf(np.where(visible, 0, fill).astype(np.float32)))
    elif d.chance():
        scores = d.add("Where", d.leaf(visible), scores, fill)
    shares = d.add("Softmax", scores, axis=-2 if d.chance(10) else -1)
    if d.chance(8):
        d.results.append(shares)
    return d.add("MatMul", shares, value)


def recurrent(d, x):
    require(d[x].ndim == 3 and 0 < d[x].size < 1000)
    op, gates = d.pick(("LSTM", 4), ("GRU", 3), ("RNN", 1))
    direction, hidden, depth = d.pick("forward", "reverse", "bidirectional"), d.pick(1, 5, 16, 17), d[x].shape[2]
    count = 2 if direction == "bidirectional" else 1
    matrices = [d.normal(count, gates * hidden, size, scale=0.5 / math.sqrt(size)) for size in (depth, hidden)]
    bias = d.pick(None, d.normal(count, 2 * gates * hidden))
    reset = d.between(0, 1) if op == "GRU" else None
    attributes = {"hidden_size": hidden, "direction": direction, "linear_before_reset": reset}
    return d.pick(*d.add(op, x, *matrices, bias, outputs=2, **attributes))


def body(d, name, source, outer, inputs=(), passed=()):
    """A smooth function of `source` and a value from outside. `passed` are inputs that it hands on first."""
    nodes = [helper.make_node("Identity", [item], [f"{item}_on"]) for item in passed] + [
        helper.make_node(d.pick("Add", "Mul", "Sub", "Max"), [source, outer], [f"{name}_joined"]),
        helper.make_node(d.pick("Tanh", "Sigmoid", "Relu", "Neg"), [f"{name}_joined"], [f"{name}_out"]),
    ]
    outputs = [helper.make_empty_tensor_value_info(f"{item}_on") for item in passed]
    outputs.append(helper.make_tensor_value_info(f"{name}_out", TensorProto.FLOAT, None))
    return helper.make_graph(nodes, name, list(inputs), outputs)


def branch(d, x):
    name = f"if{len(d.values)}"
    if d[x].ndim > 0 and d.chance():
        condition = d.add("Greater", d.add("Gather", d.add("Shape", x), d.axis(x)), d.between(1, 8))
    else:
        condition = d.leaf(np.array(d.chance()))
    bodies = {f"{side}_branch": body(d, f"{name}_{side}", x, d.leaf(d.data(d[x].shape))) for side in ("then", "else")}
    return d.add("If", condition, **bodies)


def loop(d, x):
    name = f"loop{len(d.values)}"
    count, going = np.array(d.between(0, 3)), np.array(True)
    inputs = [describe(f"{name}_step", count, []), describe(f"{name}_going", going, [])]
    inputs.append(describe(f"{name}_carried", d[x], [None] * d[x].ndim))
    outer = d.pick(x, d.constant(d.normal(*d[x].shape[-1:])))
    return d.add(
        "Loop", d.leaf(count), going, x, body=body(d, name, f"{name}_carried", outer, inputs, [f"{name}_going"])
    )
