"""Where ONNX Runtime is no judge."""

import numpy as np
from onnx import helper

# ONNX does not say what these make of a NaN.
UNDEFINED_FOR_NAN = {"Cast", "MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "ArgMax", "ArgMin", "TopK"}


def attributes_of(node):
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def breaks_the_specification(node, values):
    """Whether ONNX Runtime has run what ONNX forbids, or given another shape than ONNX does."""
    if node.op_type in ("MaxPool", "AveragePool") and "pads" in (window := attributes_of(node)):
        # A window that fits nowhere.
        spans = (np.array(window["kernel_shape"]) - 1) * window.get("dilations", 1) + 1
        return (spans > np.reshape(window["pads"], (2, -1)).sum(axis=0) + values[node.input[0]].shape[2:]).any()
    if node.op_type == "PRelu":  # The slope may not widen the input.
        return values[node.output[0]].shape != values[node.input[0]].shape
    if node.op_type not in ("Compress", "Concat", "ConvTranspose"):
        return False
    x, attributes = values[node.input[0]], attributes_of(node)
    if node.op_type == "Concat":
        return len({tuple(np.delete(values[name].shape, attributes["axis"])) for name in node.input}) > 1
    if node.op_type == "Compress":
        return values[node.input[1]].size > x.shape[attributes["axis"]]
    sizes = values[node.output[0]].shape[2:]
    return "auto_pad" in attributes and not np.array_equal(sizes, np.multiply(x.shape[2:], attributes["strides"]))


def differs_in_onnxruntime(node, values):
    """Tercet's devices must still agree with each other there."""
    op, x, attributes = node.op_type, values[node.input[0]], attributes_of(node)
    if op.endswith("Pool") and "auto_pad" in attributes:
        # Where the windows do not reach the end, it shifts them by a negative pad. TensorFlow's SAME has none.
        last = (np.array(values[node.output[0]].shape[2:]) - 1) * attributes["strides"]
        if (last + attributes["kernel_shape"] < x.shape[2:]).any():
            return True
    if x.dtype != np.float32:  # It reduces integers in f64.
        return op.startswith("Reduce") and np.abs(x.astype(np.float64)).sum() >= 2**53
    if op == "LRN":  # Its running sum subtracts squares again, which leaves the rounding error of a large one behind.
        return not (np.abs(x) < 8).all()
    if op in ("InstanceNormalization", "GroupNormalization") and x.size > 0:
        # It squares or scales the elements and their mean apart, which costs the digits of a small variance.
        groups = x.reshape(len(x) * attributes.get("num_groups", x.shape[1]), -1)
        return (groups.std(axis=1) * 8 < np.abs(groups.mean(axis=1))).any()
    if op.endswith("MaxPool") and np.isneginf(x).any():  # Its maximum starts from f32's lowest number.
        return True
    if op in ("LSTM", "GRU", "RNN"):  # Its gates turn a NaN into a number.
        return not np.isfinite(x).all()
    if op == "Clip":  # It takes f32's limit for a bound that is left out. ONNX's function and PyTorch take none.
        return not all(node.input) and np.isinf(x).any()
    if op == "Resize":  # Which taps of weight zero meet an infinity is each engine's own choice.
        return attributes["mode"] != b"nearest" and not np.isfinite(x).all()
    return op in UNDEFINED_FOR_NAN and np.isnan(x).any()
