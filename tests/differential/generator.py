"""The random valid graph of each seed."""

import contextlib
import math

import idioms
import network_layers as network
import numpy as np
import tensor_layers as tensor
import value_layers as value
from drawing import Drawing
from sample import Invalid

MOST_ELEMENTS = 12_000
# Layers by how often they are drawn.
ON_ANY = {
    tensor.transpose: 6,
    tensor.reshape: 6,
    tensor.slice_of: 3,
    tensor.split: 1,
    tensor.concat: 4,
    tensor.pad: 2,
    tensor.repeat: 2,
    tensor.blocks: 1,
    tensor.indexing: 3,
    tensor.reduction: 4,
    tensor.ranking: 1.5,
    tensor.sized_by_data: 0.7,
}
ON_INTEGERS = ON_ANY | {value.on_integers: 50}
ON_FLOATS = ON_ANY | {
    tensor.by_its_size: 0.7,
    value.function: 7,
    value.function_with_settings: 4,
    value.function_with_a_pole: 2,
    value.arithmetic: 8,
    value.by_constants: 6,
    value.spelled_activation: 2.5,
    value.selection: 2,
    value.cast: 1,
    value.quantized: 1,
    network.convolution: 18,
    network.pool: 5,
    network.padded_window: 3,
    network.resize: 3,
    network.channel_norm: 4,
    network.layer_norm: 2.5,
    network.softmax: 2,
    network.product: 7,
    network.attention: 2,
    network.recurrent: 2,
    network.branch: 1,
    network.loop: 0.7,
    idioms.channels_last: 4,
    idioms.from_bytes: 0.5,
    idioms.enlargement: 1,
    idioms.group_norm: 1,
    idioms.attention_by_heads: 2,
}


def first_input(d):
    if d.chance():
        batch = d.pick(1, 1, 2, 3)
        return d.input(d.data([batch, d.width(), *d.several(2, 1, 12 if batch == 1 else 7)]))
    shape = d.several(d.pick(0, 1, 2, 2, 2, 3, 3, 3, 4, 5), 1, 5)
    for _ in range(d.between(1, 2) if shape else 0):
        shape[d.between(0, len(shape) - 1)] = 0 if d.chance(40) else d.width()
    if math.prod(shape) > MOST_ELEMENTS:
        return first_input(d)
    return d.input(d.data(shape, d.pick(*[np.float32] * 12, np.int64, np.int32, np.uint8)))


def generate(seed):
    d = Drawing(seed, most_elements=MOST_ELEMENTS)
    d.sample.opset = d.pick(11, 13, 17, 19, 21, 21, 23)
    d.has_extremes = d.chance(4)
    d.results.append(x := first_input(d))
    for _ in range(d.between(3, 12)):
        source = d.pick(*d.results) if d.chance(5) else x
        layers = ON_FLOATS if d[source].dtype == np.float32 else ON_INTEGERS
        # What a failed layer leaves behind is valid, and is pruned unless a later one reads it.
        with contextlib.suppress(Invalid):
            x = d.random.choices(list(layers), layers.values())[0](d, source)
            d.results.append(x)
    if not d.sample.nodes or x in d.sample.inputs:
        x = d.add("Identity", x)
    sizes = sorted({size for array in d.sample.inputs.values() for size in array.shape})
    unknown = {size: d.between(1, size + 3) for size in sizes if d.chance(3)} if d.chance() else {}
    return d.finish(x, *(name for name in d.results if d.chance(4)), unknown=unknown)
