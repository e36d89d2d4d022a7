"""How far a right result may lie from REFERENCE's, by the graph's own conditioning.

The graph is run node by node on REFERENCE, and the operands and results of each node that rounds are disturbed at
random, by as much as an arithmetic's rounding may. An element may then be off by as much as any such trial moved it.
So cancellation, a near tie and a steep function each widen the tolerance of just the elements that they reach, and
what only moves, compares or counts must be exact.
"""

import math
import random
from dataclasses import dataclass, replace

import numpy as np
from engine import read, request_for
from sample import reads

PRODUCTS = {"Conv", "ConvTranspose", "MatMul", "Gemm", "Attention", "LSTM", "GRU", "RNN"}
NORMS = {"LayerNormalization", "RMSNormalization", "InstanceNormalization", "GroupNormalization"}
# Their constants are rounded too, or may cancel among themselves.
WEIGHTED = {"Conv", "ConvTranspose", "MatMul", "Gemm", "BatchNormalization", *NORMS}
# Their error goes with 1, not with the result: the usual formulas subtract from 1 in the tails.
BOUNDED = {"Sigmoid", "Tanh", "Erf", "Sin", "Cos", "Softplus", "Mish", "Gelu", "Elu", "Selu", "Celu", "HardSigmoid"}
BOUNDED |= {"HardSwish", "Log", "LogSoftmax", "ReduceLogSumExp", "LSTM", "GRU", "RNN", "If", "Loop"}
# They sum squares or products, which leave f32's range where their operands do not.
SQUARING = PRODUCTS | NORMS | {"ReduceL2", "ReduceSumSquare", "LRN"}
ROUNDING = BOUNDED | SQUARING | {"Add", "Sub", "Mul", "Div", "Sum", "Mean", "Pow", "Sqrt", "Reciprocal", "Exp", "Atan"}
ROUNDING |= {"Asinh", "Softsign", "LeakyRelu", "PRelu", "BatchNormalization", "Softmax", "AveragePool", "Resize"}
ROUNDING |= {"GlobalAveragePool", "ReduceSum", "ReduceMean", "ReduceL1", "CumSum", "QuantizeLinear", "DequantizeLinear"}
# A rounding error may tip these over, and then moves the result as far as a trial does.
STEPPING = {"Floor", "Ceil", "Round", "Sign", "Cast", "QuantizeLinear", "ThresholdedRelu", "TopK", "ArgMax", "ArgMin"}
STEPPING |= {"Sin", "Cos", "Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"}

MOST_TRIALS = 200
_NOISE = np.random.default_rng(0).uniform(-1, 1, 1 << 20).astype(np.float32)


@dataclass(frozen=True)
class Arithmetic:
    """The largest disturbances. Each is a format's unit of rounding, times what a kernel's steps add up to."""

    # Of each element, in every op that rounds: 64 units, for sums of some thousand terms and for approximations.
    relative: float = 2**-18
    # The same in products.
    in_products: float = 2**-18
    # In products, of the tensor's largest element: for kernels that mix or scale neighbouring elements together.
    of_largest: float = 0
    # What is smaller may become zero.
    tiny: float = 2**-120
    # Whether every op may round like a product, even one that only moves elements.
    stored: bool = False
    # Whether a product's operand is stored rounded, so that its other readers get it so too.
    shares_operands: bool = False
    # Whether a product may give a NaN for an infinity.
    loses_infinities: bool = False
    # Whether a quantised activation is only held to its range, and not rounded to a code.
    between_codes: bool = False


def _largest(array):
    return np.abs(array, where=np.isfinite(array), out=np.zeros_like(array)).max(initial=0)


def depending_on(sample, is_source):
    """The names of all values that follow from a node for which `is_source` holds."""
    names = set()
    for node in sample.nodes:
        if not names.isdisjoint(reads(node)) or is_source(node):
            names.update(node.output)
    return names


def feeding_products(sample):
    """The values that reach a product through moves, or through scales that a pass may fold away."""
    names = set()
    for node in reversed(sample.nodes):
        op = node.op_type
        if op in PRODUCTS or (not names.isdisjoint(node.output) and (op not in ROUNDING or op in ("Mul", "Div"))):
            names.update(node.input)
    return names


class Envelope:
    def __init__(self, sample, inputs):
        self.sample, self.inputs = sample, inputs
        self.random = random.Random(sample.seed)
        self.steps, self.spreads = [], {}
        self.values = sample.constants | inputs
        for node in sample.nodes:
            alone = sample.alone(node, self.values)
            if node.op_type in WEIGHTED:
                alone = replace(alone, inputs=alone.inputs | alone.constants, constants={})
            request = request_for(read(alone), "REFERENCE", optimize=False)
            self.values.update(
                zip(node.output, request.infer([self.values[name] for name in alone.inputs]), strict=True)
            )
            self.steps.append((node, list(alone.inputs), request))
        self.largest = {name: _largest(array) for name, array in self.values.items() if array.dtype == np.float32}
        self.undecided = depending_on(sample, self._is_undecided)
        self.stepped = depending_on(sample, lambda node: node.op_type in STEPPING)

    def _is_undecided(self, node):
        """Near f32's limit, the order of the steps decides what overflows. And no code stands for a NaN."""
        if node.op_type == "QuantizeLinear":
            return np.isnan(self.values[node.input[0]]).any()
        if node.op_type == "Mul":
            return math.prod(float(self.largest.get(name, 0)) for name in node.input) > 2.0**120
        limit = 2.0**40 if node.op_type == "Pow" else 2.0**56 if node.op_type in SQUARING else 2.0**120
        return node.op_type in ROUNDING and any(self.largest.get(name, 0) > limit for name in reads(node))

    def _noise(self, array):
        """Now and then the same for all elements: equal numbers round alike, and their errors do not average out."""
        start = self.random.randrange(_NOISE.size - array.size)
        return _NOISE[start] if start % 4 == 0 else _NOISE[start : start + array.size].reshape(array.shape)

    def _disturbed(self, op, array, arithmetic, terms=0):
        """A result comes of so many `terms`, and an operand of none."""
        if array.dtype != np.float32 or not (op in ROUNDING or arithmetic.stored):
            return array
        relative = max(arithmetic.in_products if op in PRODUCTS else arithmetic.relative, terms * 2**-25)
        absolute = arithmetic.relative if terms and op in BOUNDED else 0
        if arithmetic.of_largest and (op in PRODUCTS or arithmetic.stored):
            absolute += arithmetic.of_largest * _largest(array)
        if op == "Resize":  # Its weights come from rounded coordinates.
            absolute += arithmetic.relative * _largest(array)
        if terms and op in PRODUCTS and arithmetic.loses_infinities and self.random.randrange(2):
            array = np.where(np.isinf(array), np.nan, array)
        tiny = max(arithmetic.tiny, 2**-60 if op in SQUARING else 0)
        size = np.minimum(np.abs(array), np.float32(2**127))
        return np.asarray(array + self._noise(array) * (size * relative + np.minimum(size, tiny) * 2 + absolute))

    def _trial(self, arithmetic):
        shared = feeding_products(self.sample) if arithmetic.shares_operands else ()

        def as_stored(name, array):
            return self._disturbed("MatMul", array, arithmetic) if name in shared else array

        values = self.sample.constants | {name: as_stored(name, array) for name, array in self.inputs.items()}
        for node, inputs, request in self.steps:
            op = node.op_type
            results = request.infer([self._disturbed(op, values[name], arithmetic) for name in inputs])
            for name, result in zip(node.output, results, strict=True):
                terms = max(values[node.input[0]].size // max(result.size, 1), 1)
                values[name] = as_stored(name, self._disturbed(op, result, arithmetic, terms))
                if arithmetic.stored and result.dtype == np.float32:  # Also where the operands cancel.
                    values[name] += self._noise(result) * arithmetic.of_largest * self.largest.get(node.input[0], 0)
                if op in NORMS:  # A rounded mean shifts the results, which no change of the operand does.
                    values[name] += self._noise(result) * np.nan_to_num(result - self.values[name])
                if op in ("Equal", "Cast") and result.dtype == np.bool_ and self.random.randrange(2):
                    values[name] = np.where(self._may_meet(node, values), op == "Equal", result)
                if op == "DequantizeLinear" and arithmetic.between_codes and inputs:
                    values[name] += self._noise(result) * values[node.input[1]]
        return values

    def _may_meet(self, node, values):
        """Where rounding may make two operands equal, or a single one zero. No random disturbance would."""
        exact = [self.values[name].astype(np.float64) for name in node.input]
        moved = sum(np.abs(values[name] - array) for name, array in zip(node.input, exact, strict=True))
        return np.abs(exact[0] - sum(exact[1:])) < moved

    def excess(self, name, got, arithmetic):
        """The first place at which `got` is further from the output `name` than any trial, or None."""
        off = distance(got, self.values[name])
        trials, spreads = self.spreads.get(arithmetic) or (0, dict.fromkeys(self.sample.outputs, 2.0**-120))
        while (off > spreads[name]).any() and trials < MOST_TRIALS:
            values, trials = self._trial(arithmetic), trials + 1
            for each, spread in spreads.items():
                spreads[each] = np.maximum(spread, distance(values[each], self.values[each]))
        self.spreads[arithmetic] = trials, spreads
        # Behind a step, a right result is like one more trial, and so the furthest of all in one element of 200.
        outside = off > spreads[name] * (2 if name in self.stepped else 1)
        return tuple(np.argwhere(outside)[0].tolist()) if outside.any() else None


def distance(a, b):
    """Of each element: zero between two NaNs, and infinite between a NaN or an infinity and anything else."""
    if a.dtype.kind != "f":
        return np.where(a == b, 0, np.maximum(np.abs(a.astype(np.float64) - b), 1))
    gap = np.abs(a - b)
    if np.isfinite(gap).all():
        return gap
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.where(np.isnan(gap), np.inf, gap))
