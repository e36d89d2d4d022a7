"""Runs a sample in every way, and holds each result to that of REFERENCE, node by node and with no pass."""

import contextlib
import locale
import os
import random
import re
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from engine import IMAGES, INSTRUCTION_SETS, core, instruction_set, read, request_for, tercet
from envelope import Arithmetic, Envelope, depending_on
from known_differences import differs_in_onnxruntime
from sample import Invalid

F32 = Arithmetic()
# Kernels, by a part of their names, whose error goes with the largest element of a tile or a row.
MIXING = {"winograd": 2**-18, "_paired": 2**-18, "_int16": 2**-12}
BFP16 = Arithmetic(loses_infinities=True)
BF16 = Arithmetic(in_products=2**-7)
F16 = Arithmetic(in_products=2**-9, tiny=2**-24, shares_operands=True)
LARGEST_HALF = 65504
RANGE_ERROR = re.compile(r"\bFP\d+|\bf16")


@dataclass(frozen=True)
class Way:
    device: str
    options: dict = field(default_factory=dict)
    arithmetic: Arithmetic = F32
    instructions: str | None = None
    through_ir: bool = False
    # Whether each layer goes to any of HETERO's devices that can run it.
    split: bool = False


def on_overlay(image):
    """Four units of rounding of its features; and of its mantissas in the array, 32, which Winograd takes."""
    widths = IMAGES[image]
    bits = widths.get("mantissa_bits", 10)
    in_array = min(width for width in (widths["feature_bits"], widths["weight_bits"]) if width > 1)
    relative = 2.0 ** (1 - bits)
    arithmetic = Arithmetic(
        relative, relative, 2.0 ** (5 - in_array), 2.0 ** (-14 - bits), stored=True, between_codes=True
    )
    return Way("HETERO:FPGA.emulator,CPU", {"image": image}, arithmetic, split=True)


def all_ways():
    precision = tercet.Precision
    ways = {
        "REFERENCE, passes off": Way("REFERENCE", {"optimize": False}),
        "REFERENCE, passes on": Way("REFERENCE"),
        "IR round trip": Way("REFERENCE", through_ir=True),
        "CPU, passes off": Way("CPU", {"optimize": False}),
        **{f"CPU, {name}": Way("CPU", instructions=name) for name in INSTRUCTION_SETS},
        "CPU, bfp16": Way("CPU", {"precision": precision.bfp16}, BFP16),
        "HETERO split": Way("HETERO:CPU,REFERENCE", split=True),
        **{f"FPGA, {name}": on_overlay(name) for name in IMAGES},
        "GPU, f32": Way("GPU"),
        "GPU, f16": Way("GPU", {"precision": precision.f16}, F16),
        "GPU, HETERO split": Way("HETERO:GPU,CPU", split=True),
    }
    if precision.bf16 in next(device for device in core.devices() if device.name == "CPU").precisions:
        ways["CPU, bf16"] = Way("CPU", {"precision": precision.bf16}, BF16)
    return ways


WAYS = all_ways()
PEER = "ONNX Runtime"


def random_affinity(model, way, sample):
    """Gives the first device two in three of the layers that it can run, or with every fourth seed all of them."""
    first, second = way.device.removeprefix("HETERO:").split(",")
    placements = core.query_model(model, first, tercet.CompileOptions(**way.options))
    refused = {layer for placement in placements if placement.reason for layer in placement.layers}
    layers = sorted({layer for placement in placements for layer in placement.layers})
    choices = random.Random(sample.seed)
    chosen = sample.on_first_device or [layer for layer in layers if sample.seed % 4 == 0 or choices.randrange(3)]
    return {layer: first if layer in chosen and layer not in refused else second for layer in layers}


def prepare(model, way, sample):
    options = dict(way.options)
    if way.split:
        options["affinity"] = random_affinity(model, way, sample)
    if way.device == "CPU" and sample.seed % 8 == 0:
        options["threads"] = 2
    # On PoCL, no layer this small would choose Winograd.
    os.environ["TERCET_GPU_TILE"] = "winograd+gemm_64x32x2" if sample.seed % 2 == 0 else ""
    if not way.through_ir:
        return request_for(model, way.device, **options)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.xml"))
        return request_for(core.read_model(Path(folder, "model.xml")), way.device, **options)


def mismatch(envelope, outputs, arithmetic):
    """What is wrong with these outputs, or None."""
    for name, got in outputs.items():
        expected = envelope.values[name]
        if (got.dtype, got.shape) != (expected.dtype, expected.shape):
            return f"{name} is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
        if name in envelope.undecided or got.tobytes() == expected.tobytes():
            continue
        if (place := envelope.excess(name, got, arithmetic)) is not None:
            return f"{name}{list(place)} is {got[place]}, not {expected[place]}"
    return None


def fair_refusal(way, envelope, message):
    """The kind of limit that an error stands for, if the values do go past it; otherwise None."""
    arrays = envelope.values.values()
    if way.arithmetic.tiny > F32.tiny and RANGE_ERROR.search(message):
        # A scale may have been folded in, and a sum may be larger on the way.
        fits = all((np.abs(array) < LARGEST_HALF / 16).all() for array in arrays if array.dtype == np.float32)
        return None if fits else "out of range"
    return None


def run_way(name, model, envelopes, counts):
    way, sample = WAYS[name], envelopes[0].sample
    with instruction_set(way.instructions):
        request = None
        for envelope in envelopes:
            try:
                request = request or prepare(model, way, sample)
                outputs = request.infer(list(envelope.inputs.values()))
            except tercet.Error as error:
                if kind := fair_refusal(way, envelope, str(error)):
                    counts[f"{name}: refused as {kind}"] += 1
                    return None
                return f"error: {error}"
            counters = request.counters()
            kernels = {counter.kernel for counter in counters}
            mixing = [size for part, size in MIXING.items() if any(part in kernel for kernel in kernels)]
            used_overlay = any(counter.device.startswith("FPGA") for counter in counters)
            arithmetic = replace(way.arithmetic, of_largest=max([way.arithmetic.of_largest, *mixing]))
            if fault := mismatch(envelope, dict(zip(sample.outputs, outputs, strict=True)), arithmetic):
                return f"{fault}; kernels {sorted(kernels)}"
            if envelope is envelopes[0]:
                counts[name] += "FPGA" not in way.device or used_overlay
                counts.update(f"kernel {way.device} {kernel}" for kernel in kernels if way.device in ("CPU", "GPU"))
    return None


def against_peer(envelope, values, counts):
    sample = envelope.sample
    apart = depending_on(sample, lambda node: differs_in_onnxruntime(node, values))
    counts[f"outputs that {PEER} does not decide"] += len(apart.intersection(sample.outputs))
    return mismatch(envelope, {name: values[name] for name in sample.outputs if name not in apart}, F32)


def requests_of(sample, other_inputs=None):
    """Each request's inputs, with ONNX Runtime's values. The second is left out if the graph does not take it."""
    requests = [(sample.inputs, sample.by_onnxruntime(sample.inputs))]
    if others := other_inputs or sample.other_inputs():
        with contextlib.suppress(Invalid):
            requests.append((others, sample.by_onnxruntime(others)))
    return requests


def compare(sample, wanted, other_inputs=None):
    """Gives the faults by way, and counts of what was checked. `wanted` are the starts of the ways' names."""
    faults, counts = {}, Counter()
    if "FPGA in turn" in wanted:
        wanted += (f"FPGA, {list(IMAGES)[sample.seed % len(IMAGES)]}",)
    requests = requests_of(sample, other_inputs)
    with np.errstate(all="ignore"):
        try:
            model = read(sample)
            envelopes = [Envelope(sample, inputs) for inputs, _ in requests]
        except tercet.Error as error:
            return {"REFERENCE": f"error: {error}"}, counts
        counts["requests"] += len(envelopes)
        for envelope, (_, values) in zip(envelopes, requests, strict=True):
            counts["outputs"] += len(sample.outputs)
            counts["outputs that have no one right value"] += len(envelope.undecided.intersection(sample.outputs))
            if PEER.startswith(wanted) and (fault := against_peer(envelope, values, counts)):
                faults[PEER] = fault
        counts.update([PEER] if PEER.startswith(wanted) else [])
        for name in (name for name in WAYS if name.startswith(wanted)):
            start = time.process_time()
            if fault := run_way(name, model, envelopes, counts):
                faults[name] = fault
            counts[f"seconds {name}"] += time.process_time() - start
    return faults, counts


def outcomes(sample, wanted):
    """By way, the error's message, or the outputs by name and the names of the kernels."""
    results = {}
    for name in (name for name in WAYS if name.startswith(wanted)):
        with instruction_set(WAYS[name].instructions):
            try:
                request = prepare(read(sample), WAYS[name], sample)
                results[name] = dict(zip(sample.outputs, request.infer(list(sample.inputs.values())), strict=True))
                results[name]["kernels"] = {counter.kernel for counter in request.counters()}
            except tercet.Error as error:
                results[name] = str(error)
    return results


def judge(sample, outputs):
    """What is wrong with these outputs of an engine that computes in f32, or None."""
    return mismatch(Envelope(sample, sample.inputs), outputs, F32)


def use_locale(variables):
    os.environ.update(variables)
    locale.setlocale(locale.LC_NUMERIC, "")
    assert locale.localeconv()["decimal_point"] == ","
