"""Builds a graph node by node. ONNX Runtime runs each node as it is added, so all shapes and values are known."""

import math
import random
from dataclasses import replace

import numpy as np
from onnx import defs, helper
from sample import Invalid, Sample

EXTREMES = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-20, -1e-20, 20, -20, 100, -100, 1e4, -1e4, 1e30, -1e30]


def require(condition):
    if not condition:
        raise Invalid("the layer does not suit its input")


class Drawing:
    """Values go by their names. An operand may also be None, or the elements of a constant."""

    def __init__(self, seed=0, opset=21, most_elements=math.inf):
        self.most_elements = most_elements
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.sample = Sample([], {}, {}, [], opset, seed=seed)
        self.values = {}
        # The results of whole layers, which later layers may read again.
        self.results = []
        self.has_extremes = False

    def __getitem__(self, name):
        return self.values[name]

    def _leaf(self, kind, array):
        name = f"v{len(self.values)}"
        kind[name] = self.values[name] = array
        return name

    def input(self, array):
        return self._leaf(self.sample.inputs, np.asarray(array))

    def constant(self, elements):
        """Python's floats become f32, and its integers i64."""
        array = np.asarray(elements)
        kind = np.int64 if isinstance(elements, list) and not elements else array.dtype
        return self._leaf(self.sample.constants, array.astype(np.float32 if kind == np.float64 else kind))

    def add(self, op, *operands, outputs=1, **attributes):
        """Gives the output, or a list if there are several. Attributes that are None are left out."""
        if "axes" in attributes and "axes" not in defs.get_schema(op, self.sample.opset).attributes:
            operands += (attributes.pop("axes"),)
        names = ["" if item is None else item if isinstance(item, str) else self.constant(item) for item in operands]
        results = [f"v{len(self.values) + port}" for port in range(outputs)]
        node = helper.make_node(op, names, results, f"{op}_{results[0]}", **attributes)
        alone = self.sample.alone(node, self.values)
        values = alone.by_onnxruntime(alone.inputs)
        require(all(values[name].size <= self.most_elements and values[name].ndim <= 6 for name in results))
        self.values.update((name, values[name]) for name in results)
        self.sample.nodes.append(node)
        return results[0] if outputs == 1 else results

    def finish(self, *outputs, unknown=None):
        return replace(self.sample, outputs=list(dict.fromkeys(outputs)), unknown=unknown or {}).pruned()

    def chance(self, one_in=2):
        return self.random.randrange(one_in) == 0

    def pick(self, *choices):
        return self.random.choice(choices)

    def between(self, low, high):
        require(low <= high)
        return self.random.randint(low, high)

    def several(self, count, low, high):
        return [self.between(low, high) for _ in range(count)]

    def width(self):
        """Around the multiples of each vector's width."""
        return self.pick(1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 16, 17, 24, 31, 32, 33, 48, 65)

    def axis(self, x):
        rank = self[x].ndim
        return self.between(-rank, rank - 1)

    def axes(self, x):
        rank = self[x].ndim
        return [axis - rank * self.chance() for axis in self.random.sample(range(rank), self.between(1, rank))]

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.numbers.standard_normal(shape) * scale, np.float32)

    def positive(self, *shape):
        return np.asarray(self.numbers.uniform(0.5, 2, shape), np.float32)

    def data(self, shape, dtype=np.float32):
        if dtype == np.bool_:
            return np.asarray(self.numbers.random(shape) < 0.5)
        if np.issubdtype(dtype, np.integer):
            limit = 2**40 if dtype == np.int64 and self.has_extremes else 50
            return np.asarray(self.numbers.integers(-limit, limit, shape)).astype(dtype)
        array = self.normal(*shape, scale=self.pick(0.3, 1, 1, 3))
        if self.chance(8):
            np.divide(np.round(array * 2), 2, out=array)  # Ties.
        if self.has_extremes and array.size > 0 and self.chance():
            for _ in range(self.between(1, 4)):
                array.flat[self.random.randrange(array.size)] = self.pick(*EXTREMES)
        return array

    def leaf(self, array):
        return self.input(array) if self.chance(3) else self.constant(array)

    def earlier(self, fits):
        """An earlier result for whose array `fits` holds, if there is one and chance has it."""
        fitting = [name for name in self.results if fits(self[name])]
        return self.pick(*fitting) if fitting and not self.chance(3) else None

    def shape_under(self, x):
        """One that broadcasts to x's, or now and then one that x broadcasts to."""
        shape = list(self[x].shape)
        kept = self.pick([], [1], [1], [len(shape) - 1], range(6), [axis for axis in range(6) if self.chance()])
        shape = [size if axis in kept else 1 for axis, size in enumerate(shape)]
        while shape[:1] == [1] and self.chance():
            del shape[0]
        if self.chance(10):
            return [self.between(1, 3) if size == 1 else size for size in (1, *self[x].shape)]
        return shape

    def partner(self, x, dtype=None):
        """A value that broadcasts with x, and by default has its type."""
        shape, dtype = self[x].shape, dtype or self[x].dtype

        def fits(other):
            sizes = zip(other.shape[::-1], shape[::-1], strict=False)
            return other.dtype == dtype and all(a == b or 1 in (a, b) for a, b in sizes)

        return (self.chance() and self.earlier(fits)) or self.leaf(self.data(self.shape_under(x), dtype))
