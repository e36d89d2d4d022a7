"""Runs or times one model on a peer engine, in f32, with that engine's best settings for latency."""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Protocol

import numpy as np

# Both engines report their use to their makers unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO does so from its converter, which it loads unless that cannot be imported.
sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))  # type: ignore[arg-type]

WARM_UP_RUNS = 2

Arrays = dict[str, Any]


class Peer(Protocol):
    def infer(self) -> float:
        """Runs once, and returns the milliseconds taken."""

    def outputs(self) -> Arrays:
        """The latest results, by tensor name."""


class OpenVino:
    def __init__(self, model: Path, inputs: Arrays) -> None:
        import openvino

        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32"}
        self.request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
        for name, array in inputs.items():
            self.request.get_tensor(name).shape = array.shape
            self.request.get_tensor(name).data[...] = array

    def infer(self) -> float:
        self.request.infer(share_outputs=True)
        return float(self.request.latency)  # Measured in C++, so Python's overhead is left out.

    def outputs(self) -> Arrays:
        ports = self.request.model_outputs
        return {name: self.request.get_tensor(port).data for port in ports for name in port.get_names()}


class OnnxRuntime:
    def __init__(self, model: Path, inputs: Arrays) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        allowed_cores = len(os.sched_getaffinity(0))
        if allowed_cores != os.cpu_count():  # Its default counts the machine's cores, allowed or not.
            options.intra_op_num_threads = allowed_cores
        self.session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [output.name for output in self.session.get_outputs()]
        self.results = dict(zip(names, self.session.run(names, inputs), strict=True))
        # Bound once, so that a run converts and allocates no arrays.
        self.binding = self.session.io_binding()
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        for name, array in self.results.items():
            self.binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def infer(self) -> float:
        start = time.perf_counter()
        self.session.run_with_iobinding(self.binding)
        return (time.perf_counter() - start) * 1000

    def outputs(self) -> Arrays:
        return self.results


# By the name of each one's Python package.
PEERS: dict[str, type[OpenVino | OnnxRuntime]] = {"openvino": OpenVino, "onnxruntime": OnnxRuntime}


def median_latency(peer: Peer, seconds: float) -> float:
    for _ in range(WARM_UP_RUNS):
        peer.infer()
    end = time.perf_counter() + seconds
    times = [peer.infer()]
    while time.perf_counter() < end:
        times.append(peer.infer())
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=PEERS)
    parser.add_argument("model", type=Path)
    parser.add_argument("-i", dest="inputs", type=Path, required=True, help="an .npz file, keyed by tensor name")
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("-o", dest="outputs", type=Path, help="write the results to this .npz file")
    job.add_argument("-t", dest="seconds", type=float, help="time it for this long")
    args = parser.parse_args()

    inputs = dict(np.load(args.inputs))
    peer = PEERS[args.peer](args.model, inputs)
    if args.outputs:
        peer.infer()
        np.savez(args.outputs, **peer.outputs())
    else:
        print(f"Median: {median_latency(peer, args.seconds):.4f} ms")


if __name__ == "__main__":
    main()
