"""Runs or times one model on a peer engine, with that engine's best settings for latency or throughput."""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np

# Both engines report their use to their makers unless told otherwise before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# OpenVINO does so from its converter, which it loads unless that cannot be imported.
sys.modules.update(dict.fromkeys(["openvino.tools.ovc", "openvino_telemetry"]))  # type: ignore[arg-type]

WARM_UP_RUNS = 1

Arrays = dict[str, Any]


class Peer(Protocol):
    def infer(self) -> float:
        """Runs once, and returns the milliseconds taken."""

    def outputs(self) -> Arrays:
        """The latest results, by tensor name."""


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0))


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


class OpenVino:
    def __init__(
        self, model: Path, inputs: Arrays, threads: int = 0, precision: str = "f32", hint: str = "LATENCY"
    ) -> None:
        import openvino

        settings = {"PERFORMANCE_HINT": hint, "INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": threads}
        self.compiled = openvino.Core().compile_model(model, "CPU", settings)
        self.request = self.compiled.create_infer_request()
        self.feed(inputs)

    def feed(self, inputs: Arrays, request: Any = None) -> None:
        for name, array in inputs.items():
            tensor = (request or self.request).get_tensor(name)
            tensor.shape = array.shape
            tensor.data[...] = array

    def infer(self) -> float:
        self.request.infer(share_outputs=True)
        return float(self.request.latency)  # Measured in C++, so Python's overhead is left out.

    def infer_on(self, inputs: Arrays) -> float:
        self.feed(inputs)
        return self.infer()

    def outputs(self) -> Arrays:
        ports = self.request.model_outputs
        return {name: self.request.get_tensor(port).data for port in ports for name in port.get_names()}


class OnnxRuntime:
    def __init__(self, model: Path, inputs: Arrays, threads: int = 0) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        if threads or allowed_cores() != os.cpu_count():  # Its default counts the machine's cores, allowed or not.
            options.intra_op_num_threads = threads or allowed_cores()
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
        return milliseconds(lambda: self.session.run_with_iobinding(self.binding))

    def infer_on(self, inputs: Arrays) -> float:
        return milliseconds(lambda: self.session.run(None, inputs))

    def outputs(self) -> Arrays:
        return self.results


def load(package: str, model: Path, inputs: Arrays, threads: int, precision: str) -> Peer:
    if package == "openvino":
        return OpenVino(model, inputs, threads, precision)
    if package == "onnxruntime":
        return OnnxRuntime(model, inputs, threads)
    from mobile_peers import Mnn, Ncnn

    return (Ncnn if package == "ncnn" else Mnn)(model, inputs, threads or allowed_cores())


def median_latency(peer: Peer, seconds: float) -> float:
    for _ in range(WARM_UP_RUNS):
        peer.infer()
    end = time.perf_counter() + seconds
    times = [peer.infer()]
    while time.perf_counter() < end:
        times.append(peer.infer())
    return statistics.median(times)


def openvino_in_flight(model: Path, inputs: Arrays, precision: str) -> Callable[[float], int]:
    """Gives a function that keeps the engine busy until a time, and counts its inferences."""
    import openvino

    peer = OpenVino(model, inputs, 0, precision, "THROUGHPUT")
    queue = openvino.AsyncInferQueue(peer.compiled)
    for request in queue:
        peer.feed(inputs, request)

    def run_until(end: float) -> int:
        count = 0
        while count % len(queue) or not count or time.perf_counter() < end:
            queue.start_async()
            count += 1
        queue.wait_all()
        return count

    return run_until


def onnxruntime_in_flight(model: Path, inputs: Arrays) -> Callable[[float], int]:
    """Likewise. It has no setting for throughput, so each core runs requests of its own on one session."""
    session = OnnxRuntime(model, inputs, 1).session

    def run_on_one_core(end: float) -> int:
        count = 0
        while not count or time.perf_counter() < end:
            session.run(None, inputs)
            count += 1
        return count

    pool = ThreadPoolExecutor(allowed_cores())
    return lambda end: sum(pool.map(run_on_one_core, [end] * allowed_cores()))


def turn_timer(args: argparse.Namespace, inputs: Arrays) -> Callable[[float], str]:
    """Gives a function that times a turn of so many seconds, and words the result as benchmark_app does."""
    if not args.throughput:
        peer = load(args.peer, args.model, inputs, args.threads, args.precision)
        return lambda seconds: f"Median: {median_latency(peer, seconds):.4f} ms"
    run_until = (
        openvino_in_flight(args.model, inputs, args.precision)
        if args.peer == "openvino"
        else onnxruntime_in_flight(args.model, inputs)
    )

    def turn(seconds: float) -> str:
        run_until(0)
        start = time.perf_counter()
        count = run_until(start + seconds)
        return f"Count: {count} iterations, Duration: {(time.perf_counter() - start) * 1000:.3f} ms"

    return turn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["openvino", "onnxruntime", "ncnn", "mnn"])
    parser.add_argument("model", type=Path)
    parser.add_argument("-i", dest="inputs", type=Path, required=True, help="an .npz file, keyed by tensor name")
    parser.add_argument("--precision", default="f32", help="for OpenVINO; the others compute in f32")
    parser.add_argument("--threads", type=int, default=0, help="default: all cores")
    parser.add_argument("--throughput", action="store_true", help="time many requests at once")
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("-o", dest="outputs", type=Path, help="write the results to this .npz file")
    job.add_argument("-t", dest="seconds", type=float, help="time it for this long")
    job.add_argument("--turns", action="store_true", help="time it for the seconds on each line of standard input")
    args = parser.parse_args()

    inputs = dict(np.load(args.inputs))
    if args.outputs:
        peer = load(args.peer, args.model, inputs, args.threads, args.precision)
        peer.infer()
        np.savez(args.outputs, **peer.outputs())
        return
    turn = turn_timer(args, inputs)
    for seconds in sys.stdin if args.turns else [args.seconds]:
        print(turn(float(seconds)), flush=True)


if __name__ == "__main__":
    main()
