"""Runs of layers that exporters write and the passes look for. Each takes a drawing and a value of f32."""

import network_layers as network
import value_layers as value
from drawing import require
from onnx import TensorProto

LAST, FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def picture(d, x):
    require(d[x].ndim == 4 and d[x].size > 0)
    return d[x].shape


def some_steps(d, x):
    for _ in range(d.between(1, 3)):
        steps = network.layer_norm, network.product, value.by_constants, value.function, value.arithmetic
        x = d.pick(*steps)(d, x)
        if d.chance(8):
            d.results.append(x)
    return x


def channels_last(d, x):
    picture(d, x)
    y = d.add("Transpose", network.convolution(d, x), perm=LAST)
    images, *pixels, channels = d[y].shape
    kind = d.between(0, 3)
    if kind == 0:
        return network.product(d, d.pick(some_steps, value.function)(d, d.add("Flatten", y)))
    if kind == 1:
        rows = some_steps(d, d.add("Reshape", y, d.pick([-1, channels], [0, -1, channels])))
        y = d.add("Reshape", rows, [d.pick(images, -1), *pixels, d[rows].shape[-1]])
    else:
        y = some_steps(d, y)
    return network.convolution(d, d.add("Transpose", y, perm=FIRST))


def from_bytes(d, x):
    images, _, *pixels = picture(d, x)
    y = d.add("Cast", d.input(d.data([images, *pixels, 3], "uint8")), to=TensorProto.FLOAT)
    y = d.add("Transpose", d.add("Gather", y, [2, 1, 0], axis=3) if d.chance() else y, perm=FIRST)
    return network.convolution(d, d.add("Div", d.add("Sub", y, 128 * d.positive(3, 1, 1)), 58 * d.positive(3, 1, 1)))


def enlargement(d, x):
    picture(d, x)
    for axis in (2, 3):
        shape, repeats = list(d[x].shape), [1] * 5
        repeats[axis + 1 - d.chance(8)] = factor = d.between(2, 3)
        shape[axis] *= factor
        x = d.add("Reshape", d.add("Tile", d.add("Unsqueeze", x, axes=[axis + 1]), repeats), shape)
    return x


def group_norm(d, x):
    groups = d.pick(*(count for count in (1, 2, 4) if picture(d, x)[1] % count == 0))
    grouped = d.add("Reshape", x, [0, groups, -1])
    normed = d.add("InstanceNormalization", grouped, d.positive(groups), d.normal(groups))
    return d.add("Reshape", normed, d.add("Shape", x))


def attention_by_heads(d, x):
    require(d[x].ndim == 3 and d[x].size > 0)
    heads, depth = d.between(1, 3), d.pick(4, 8, 9)

    def projected(order):
        y = d.add("Add", d.add("MatMul", x, d.normal(d[x].shape[2], heads * depth, scale=0.2)), d.normal(heads * depth))
        return d.add("Transpose", d.add("Reshape", y, [0, 0, heads, depth]), perm=order)

    scores = d.add("MatMul", d.add("Mul", projected([0, 2, 1, 3]), depth**-0.5), projected([0, 2, 3, 1]))
    mixed = d.add("MatMul", d.add("Softmax", scores, axis=-1), projected([0, 2, 1, 3]))
    return d.add("Reshape", d.add("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1])
