"""An ONNX graph with the inputs to run it on, and ONNX Runtime as the judge of what is valid."""

import os
from dataclasses import dataclass, field, replace

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from known_differences import breaks_the_specification
from onnx import helper, numpy_helper


class Invalid(Exception):
    """The graph cannot be built, or ONNX Runtime does not run it."""


def reads(node):
    """The names that a node reads, with those that its bodies take from outside."""
    names = [name for name in node.input if name]
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {value.name for value in (*body.input, *body.initializer)}
        own.update(name for inner in body.node for name in inner.output)
        names += [name for inner in body.node for name in reads(inner) if name not in own]
    return list(dict.fromkeys(names))


def describe(name, array, shape):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


@dataclass
class Sample:
    nodes: list
    inputs: dict
    constants: dict
    outputs: list
    opset: int = 21
    # The inputs' axes of these sizes are unknown to the model. In the second request they have the sizes mapped to.
    unknown: dict = field(default_factory=dict)
    # For the choices that comparisons make.
    seed: int = 0
    # The layers that HETERO's first device is to run where it can; None leaves that to chance.
    on_first_device: list | None = None

    def _declared(self, array):
        # The length of a list of integers may decide a rank.
        hidden = self.unknown if array.dtype != np.int64 else {}
        return [f"size_{size}" if size in hidden else size for size in array.shape]

    def model(self):
        graph = helper.make_graph(
            self.nodes,
            "sample",
            [describe(name, array, self._declared(array)) for name, array in self.inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in self.outputs],
            [numpy_helper.from_array(array, name) for name, array in self.constants.items()],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def other_inputs(self):
        """Those of the second request; None if they would be no different."""
        others = {}
        for name, array in self.inputs.items():
            sizes = zip(array.shape, self._declared(array), strict=True)
            others[name] = np.resize(array, [size if size == known else self.unknown[size] for size, known in sizes])
        return None if all(others[name].shape == self.inputs[name].shape for name in others) else others

    def pruned(self):
        """Without what no output needs. An input stands in for the node that has an output of its name."""
        needed, nodes = set(self.outputs), []
        for node in reversed(self.nodes):
            if any(name in needed and name not in self.inputs for name in node.output):
                nodes.insert(0, node)
                needed.update(reads(node))
        made = {name for node in nodes for name in node.output}
        inputs = {name: array for name, array in self.inputs.items() if name in needed - made}
        constants = {name: array for name, array in self.constants.items() if name in needed}
        return replace(self, nodes=nodes, inputs=inputs, constants=constants)

    def alone(self, node, values):
        """One node, on operands from `values`."""
        names = reads(node)
        constants = {name: self.constants[name] for name in names if name in self.constants}
        inputs = {name: values[name] for name in names if name not in constants}
        return Sample([node], inputs, constants, list(node.output), self.opset)

    def by_onnxruntime(self, inputs):
        """Every value of the graph by name."""
        made = [name for node in self.nodes for name in node.output]
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        model = replace(self, outputs=made).model().SerializeToString()
        try:
            session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)
            arrays = session.run(None, inputs)
        except Exception as error:  # ONNX Runtime's errors have no base of their own.
            raise Invalid(str(error)) from error
        for port, array in zip(session.get_outputs(), arrays, strict=True):
            if any(isinstance(a, int) and a != b for a, b in zip(port.shape, array.shape, strict=False)):
                raise Invalid(f"ONNX infers {port.shape} for {port.name}, and ONNX Runtime gives {array.shape}")
        values = self.constants | inputs | dict(zip(made, arrays, strict=True))
        if any(breaks_the_specification(node, values) for node in self.nodes):
            raise Invalid("ONNX Runtime departs from the specification")
        return values

    def __str__(self):
        lines = [f"opset {self.opset}, unknown sizes {self.unknown}"]
        for kind, arrays in (("input", self.inputs), ("constant", self.constants)):
            for name, array in arrays.items():
                elements = array.ravel().tolist() if array.size <= 8 else ""
                lines.append(f"{kind} {name}: {array.dtype}{list(array.shape)} {elements}")
        lines += [onnx.printer.to_text(node).strip() for node in self.nodes]
        return "\n".join([*lines, "outputs " + ", ".join(self.outputs)])
