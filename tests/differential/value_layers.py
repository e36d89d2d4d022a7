"""Random elementwise layers. Each takes a drawing and a value of f32, and gives a value."""

import numpy as np
from onnx import TensorProto


def function(d, x):
    plain = "Abs Neg Relu Relu Relu Sigmoid Tanh Erf Exp Sin Cos Atan Asinh Softplus Softsign HardSwish Mish Identity"
    steps = "Floor Ceil Round Sign"
    return d.add(d.pick(*plain.split(), *steps.split()), x)


def function_with_settings(d, x):
    op = d.pick("LeakyRelu", "Elu", "Selu", "Celu", "HardSigmoid", "ThresholdedRelu", "Gelu", "Clip", "Clip", "PRelu")
    if op == "Gelu":
        return d.add(op, x, approximate=d.pick("none", "tanh"))
    if op == "Clip":
        return d.add(op, x, d.pick(None, 0.0, -1.5, 2.0), d.pick(None, 6.0, 0.5))
    if op == "PRelu":
        return d.add(op, x, d.leaf(d.normal(*d.shape_under(x)[-d[x].ndim :])))
    return d.add(op, x, alpha=d.pick(None, 0.1, 1.5))


def off_the_pole(d, x):
    """An input stays as it is. No tolerance holds for a computed value, which rounding may carry across a pole."""
    return x if x in d.sample.inputs else d.add("Add", d.add("Abs", x), 0.5)


def function_with_a_pole(d, x):
    op = d.pick("Log", "Sqrt", "Reciprocal", "Pow", "Div")
    if op == "Pow":
        return d.add(op, off_the_pole(d, x), d.pick(0.5, -0.5, -1.0, 1.7, 0.0, d.positive(*d.shape_under(x))))
    return d.add(op, *([d.partner(x)] if op == "Div" else []), off_the_pole(d, x))


def arithmetic(d, x):
    op = d.pick("Add", "Add", "Add", "Mul", "Mul", "Sub", "Max", "Min", "Sum", "Mean")
    operands = [x, *(d.partner(x) for _ in range(d.between(0, 2) if op in ("Sum", "Mean") else 1))]
    d.random.shuffle(operands)
    return d.add(op, *operands)


def by_constants(d, x):
    """What the passes merge and fold."""
    for _ in range(d.between(1, 3)):
        op = d.pick("Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "Pow")
        if op == "Pow":
            x = d.add(op, x, d.pick(1.0, 2.0, 2.0, 3.0))
            continue
        constant = d.pick(0.0, 1.0, -1.0, 6.0, 1e-3, 255.0) if d.chance(3) else d.normal(*d.shape_under(x))
        x = d.add(op, *([constant, x] if op != "Div" and d.chance(3) else [x, constant]))
    return x


def spelled_activation(d, x):
    """What the passes recognise, or now and then what only looks like it."""

    def near(number):
        return number * 1.1 if d.chance(10) else number

    def again():
        return d.partner(x) if d.chance(10) else x

    def inner(value):
        if d.chance(6):
            d.results.append(value)
        return value

    kind = d.between(0, 5)
    if kind == 0:
        gate = d.add("Sigmoid", d.add("Mul", x, 1.702) if d.chance(4) else x)
    elif kind == 1:
        gate = d.add("Mul", d.add("Add", inner(d.add("Erf", d.add("Div", x, near(2**0.5)))), near(1.0)), 0.5)
    elif kind == 2:
        gate = d.add("Div", inner(d.add("Clip", d.add("Add", x, near(3.0)), 0.0, near(6.0))), 6.0)
    elif kind == 3:
        gate = d.add("Tanh", inner(d.add("Softplus", x)))
    elif kind == 4:
        cubic = d.add("Add", again(), d.add("Mul", d.add("Pow", x, 3.0), near(0.044715)))
        gate = d.add("Mul", d.add("Add", d.add("Tanh", d.add("Mul", cubic, 0.7978845608)), 1.0), near(0.5))
    else:
        slope = d.pick(0.2, 0.2, 1.5, -0.3, 0.0)
        if d.chance(3):
            return d.add("Where", d.add(d.pick("Greater", "GreaterOrEqual"), x, 0.0), again(), d.add("Mul", x, slope))
        if d.chance():
            return d.add("Max", again(), inner(d.add("Mul", x, slope)))
        return d.add("Add", d.add("Relu", x), d.add("Mul", inner(d.add("Min", again(), 0.0)), slope))
    return d.add("Mul", again(), inner(gate))


def selection(d, x):
    if d.chance(6):
        mask = d.add(d.pick("IsNaN", "IsInf"), x)
    else:
        mask = d.add(d.pick("Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"), x, d.partner(x))
    if d.chance(3):
        mask = d.add("Not", mask) if d.chance() else d.add(d.pick("And", "Or", "Xor"), mask, d.partner(mask))
    d.results.append(mask)
    return d.add("Where", mask, *d.pick((x, d.partner(x)), (d.partner(x), x)))


def cast(d, x):
    to = d.pick(TensorProto.INT32, TensorProto.INT64, TensorProto.UINT8, TensorProto.BOOL, TensorProto.FLOAT16)
    y = d.add("Cast", d.add("Clip", d.add("Mul", x, 8.0), 0.0 if to == TensorProto.UINT8 else -99.0, 99.0), to=to)
    return d.add("Cast", y, to=TensorProto.FLOAT) if to == TensorProto.FLOAT16 else y


def quantized(d, x):
    scale, zero = d.pick(0.02, 0.05, 0.125), d.pick(np.uint8(128), np.uint8(0), np.int8(0), np.int8(-9))
    return d.add("DequantizeLinear", d.add("QuantizeLinear", x, scale, zero), scale, zero)


def on_integers(d, x):
    """The one layer here that takes integers and masks."""
    dtype = d[x].dtype
    if dtype == np.bool_ or d.chance(3):
        return d.add("Cast", x, to=d.pick(TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.INT64, TensorProto.INT32))
    op = d.pick(*["Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Less", "Equal", "BitwiseAnd", "BitwiseXor", "Abs"])
    if dtype == np.uint8 and d.chance(3):
        return d.add("BitShift", x, d.leaf(d.data(d.shape_under(x), dtype) % 8), direction=d.pick("LEFT", "RIGHT"))
    if op in ("Div", "Mod"):
        divisor = d.data(d.shape_under(x), dtype)
        return d.add(op, x, d.leaf(divisor + (divisor == 0)), fmod=d.pick(0, 1) if op == "Mod" else None)
    return d.add(op, x) if op == "Abs" else d.add(op, x, d.partner(x))
