"""Makes a failing sample as small as it can be while it still fails."""

from dataclasses import replace

import numpy as np
from onnx import helper
from sample import Invalid


def fewer_nodes(sample):
    values = sample.by_onnxruntime(sample.inputs)
    made = [name for node in sample.nodes for name in node.output]
    yield from (replace(sample, outputs=[name]) for name in made if [name] != sample.outputs)
    if len(sample.outputs) > 1:
        yield from (replace(sample, outputs=[*filter(name.__ne__, sample.outputs)]) for name in sample.outputs)
    for node in reversed(sample.nodes):
        if set(node.output).isdisjoint(sample.outputs):
            yield replace(sample, inputs=sample.inputs | {name: values[name] for name in node.output})
    for node in sample.nodes:
        if node.op_type != "Identity" and len(node.output) == 1:
            bypass = helper.make_node("Identity", node.input[:1], node.output, node.name)
            yield replace(sample, nodes=[bypass if other is node else other for other in sample.nodes])


def plainer_inputs(sample):
    if sample.unknown:
        if others := sample.other_inputs():
            yield replace(sample, inputs=others, unknown={})
        yield from (
            replace(sample, unknown={k: v for k, v in sample.unknown.items() if k != size}) for size in sample.unknown
        )
    for name, array in sample.inputs.items():
        smaller = [half for axis, size in enumerate(array.shape) if size > 1 for half in np.array_split(array, 2, axis)]
        if array.dtype == np.float32:
            extreme = np.flatnonzero(~(np.abs(array) < 1e3))
            for places in filter(np.size, np.array_split(extreme, 2)):
                smaller.append(array.copy())
                smaller[-1].flat[places] = 1
        yield from (replace(sample, inputs=sample.inputs | {name: item.copy()}) for item in smaller)


def size_of(sample):
    arrays = sample.inputs.values()
    extremes = sum(np.count_nonzero(~(np.abs(array) < 1e3)) for array in arrays if array.dtype == np.float32)
    working = sum(node.op_type != "Identity" for node in sample.nodes)
    return working, len(sample.nodes), len(sample.outputs), len(sample.unknown), sum(map(np.size, arrays)), extremes


def shrink(sample, fails):
    """`fails(sample)` says whether the fault shows, and may raise Invalid."""

    def still_fails(candidate):
        try:
            return size_of(candidate) < size_of(sample) and fails(candidate)
        except Invalid:
            return False

    while True:
        candidates = (candidate.pruned() for step in (fewer_nodes, plainer_inputs) for candidate in step(sample))
        smaller = next(filter(still_fails, candidates), None)
        if smaller is None:
            return sample
        sample = smaller
