"""Random layers that move, pick or reduce elements. Each takes a drawing and a value of any type, and gives a value."""

import math

import numpy as np
from drawing import require
from onnx import TensorProto


def transpose(d, x):
    rank = d[x].ndim
    require(rank > 1)
    if rank == 4 and d.chance():
        return d.add("Transpose", x, perm=d.pick([0, 2, 3, 1], [0, 3, 1, 2]))
    return d.add("Transpose", x, perm=d.random.sample(range(rank), rank))


def reshape(d, x):
    shape = list(d[x].shape)
    kind = d.between(0, 5)
    if kind == 0:
        return d.add("Flatten", x, axis=d.between(-len(shape), len(shape)))
    if kind == 1:
        if 1 in shape and d.chance():
            return d.add("Squeeze", x, axes=[shape.index(1) - len(shape) * d.chance()])
        return d.add("Unsqueeze", x, axes=[d.between(-len(shape) - 1, len(shape))])
    require(d[x].size > 0)
    axis = d.between(0, len(shape) - 1)
    if kind == 2:
        sizes = d.add("Shape", x)
        lead = d.add("Gather", sizes, d.pick(list(range(axis + 1)), [axis]))
        return d.add("Reshape", x, d.add("Concat", *d.pick((lead, [-1]), ([-1], lead)), axis=0))
    factor = d.pick(*(count for count in (1, 2, 3, 4) if shape[axis] % count == 0))
    target = d.pick(
        [*shape[:axis], factor, shape[axis] // factor, *shape[axis + 1 :]],
        [*shape[:axis], math.prod(shape[axis : axis + 2]), *shape[axis + 2 :]],
        d.random.sample(shape, len(shape)),
    )
    target = [0 if shape[place : place + 1] == [size] and d.chance() else size for place, size in enumerate(target)]
    if d.chance():
        target[d.between(0, len(target) - 1)] = -1
    return d.add("Reshape", x, d.input(target) if d.chance(8) else target)


def slice_of(d, x):
    axes = d.axes(x)[:2]
    starts, ends, steps = [], [], []
    for size in (d[x].shape[axis] for axis in axes):
        low = d.between(0, size // 2)
        high = low if d.chance(15) else d.between(min(low + 1, size), size)
        step = d.pick(1, 1, 1, 2, 3, -1, -2)
        start, end = (low, high) if step > 0 else (high - 1, low - 1)
        starts.append(start - size if 0 <= start < size and d.chance(4) else start)
        ends.append(2**62 if end == size and d.chance() else -(2**62) if end < 0 else end)
        steps.append(step)
    return d.add("Slice", x, d.input(starts) if d.chance(10) else starts, ends, axes, steps)


def split(d, x):
    axis = d.axis(x)
    first = d.between(1, d[x].shape[axis] - 1)
    sizes = [first, d[x].shape[axis] - first]
    operands, attribute = ([sizes], None) if d.sample.opset >= 13 else ([], sizes)
    parts = d.add("Split", x, *operands, split=attribute, axis=axis, outputs=2)
    d.random.shuffle(parts)
    d.results.append(parts[0])
    return parts[1]


def concat(d, x):
    axis = d.pick(d.axis(x), min(1, d[x].ndim - 1))

    def fits(other):
        alike = (other.dtype, other.ndim) == (d[x].dtype, d[x].ndim)
        return alike and np.array_equal(np.delete(other.shape, axis), np.delete(d[x].shape, axis))

    parts = [x]
    for _ in range(d.between(1, 2)):
        shape = list(d[x].shape)
        shape[axis] = d.between(0, 5)
        parts.append(d.earlier(fits) or d.leaf(d.data(shape, d[x].dtype)))
    d.random.shuffle(parts)
    return d.add("Concat", *parts, axis=axis)


def pad(d, x):
    require(d[x].ndim > 0 and d[x].size > 0)
    mode = d.pick("constant", "constant", "edge", "reflect", "wrap" if d.sample.opset >= 19 else "edge")
    low = -1 if mode == "constant" else 0
    pads = [d.between(low if size > 2 else 0, min(size - 1, 2)) if d.chance() else 0 for size in d[x].shape * 2]
    return d.add("Pad", x, pads, d.leaf(d.data([], d[x].dtype)) if mode == "constant" else None, mode=mode)


def repeat(d, x):
    if d.chance():
        return d.add("Expand", x, [d.between(1, 3) if size == 1 else d.pick(1, size) for size in (1, *d[x].shape)])
    require(d[x].ndim > 0)
    return d.add("Tile", x, d.several(d[x].ndim, 1, 2))


def blocks(d, x):
    if d.chance(3):
        return d.add("Trilu", x, np.int64(d.between(-2, 2)), upper=d.between(0, 1))
    require(d[x].ndim == 4)
    if d.chance():
        return d.add("SpaceToDepth", x, blocksize=2)
    return d.add("DepthToSpace", x, blocksize=2, mode=d.pick("DCR", "CRD"))


def indexing(d, x):
    require(d[x].size > 0)
    axis = d.axis(x)
    shape, size = list(d[x].shape), d[x].shape[axis]

    def indices(places):
        return d.leaf(np.asarray(d.numbers.integers(-size, size, places), d.pick(np.int64, np.int32)))

    kind = d.between(0, 4)
    if kind < 2:
        return d.add("Gather", x, indices(d.several(d.between(0, 2), 1, 4)), axis=axis)
    if kind == 2:
        shape[axis] = d.between(1, 4)
        return d.add("GatherElements", x, indices(shape), axis=axis)
    # No place is written twice.
    rows = np.array(d.random.sample(range(-shape[0], 0), d.between(1, min(shape[0], 3))))[:, None]
    if kind == 3:
        return d.add("GatherND", x, d.leaf(rows))
    return d.add("ScatterND", x, d.leaf(rows), d.leaf(d.data([len(rows), *shape[1:]], d[x].dtype)))


def reduction(d, x):
    require(d[x].dtype != np.bool_)
    if d.chance(8):
        return d.add("CumSum", x, d.axis(x), exclusive=d.between(0, 1), reverse=d.between(0, 1))
    kinds = ["Sum", "Max", "Min"]
    if d[x].dtype == np.float32 and d[x].size > 0:
        kinds += ["Mean", "Mean", "L1", "L2", "SumSquare", "LogSumExp"]
    axes = d.pick(d.axes(x), d.axes(x), None, [2, 3] if d[x].ndim == 4 else [-1])
    return d.add("Reduce" + d.pick(*kinds), x, axes=axes, keepdims=d.between(0, 1))


def ranking(d, x):
    require(d[x].size > 0)
    axis = d.axis(x)
    if d.chance():
        last = d.between(0, 1) if d.sample.opset >= 12 else None
        return d.add(d.pick("ArgMax", "ArgMin"), x, axis=axis, keepdims=d.between(0, 1), select_last_index=last)
    count = [d.between(1, min(d[x].shape[axis], 6))]
    values, places = d.add("TopK", x, d.leaf(count), axis=axis, largest=d.between(0, 1), outputs=2)
    d.results.append(places)
    return values


def sized_by_data(d, x):
    axis = d.axis(x)
    mask = d.input(d.data([d[x].shape[axis]], np.bool_))
    if d.chance():
        return d.add("Compress", x, mask, axis=axis)
    return d.add("Gather", x, d.add("Reshape", d.add("NonZero", mask), [-1]), axis=axis)


def by_its_size(d, x):
    require(d[x].dtype == np.float32)
    size = d.add("Gather", d.add("Shape", x), np.int64(-1))
    if d.chance():
        return d.add("Mul", x, d.add("Cast", size, to=TensorProto.FLOAT))
    return d.add("Add", x, d.add("Cast", d.add("Range", 0, size, 1), to=TensorProto.FLOAT))
