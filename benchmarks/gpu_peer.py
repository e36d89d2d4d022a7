"""PyTorch at its fastest on a card: cuDNN, batch norm folded, TF32 off, and replayed as a CUDA graph."""

import copy
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
from networks import Tensors
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

# Without a card the same steps run on the processor, which only tries the script.
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ON_CARD = DEVICE == "cuda"

torch.backends.cudnn.benchmark = True
torch.backends.cudnn.allow_tf32 = False
torch.backends.cuda.matmul.allow_tf32 = False


def describe_peer() -> str:
    if not ON_CARD:
        return f"PyTorch {torch.__version__} found no card and ran on the processor, so the ratios mean nothing."
    return f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}, on {torch.cuda.get_device_name()}."


def fold_batch_norms(model: nn.Module) -> None:
    """Folds each one that its module declares right after a convolution. A wrong fold shows in the error."""
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (name, first), (next_name, second) in zip(children, children[1:], strict=False):
            pair = isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d)
            if pair and first.out_channels == second.num_features:
                setattr(parent, name, fuse_conv_bn_eval(first, second))
                setattr(parent, next_name, nn.Identity())


def median_ms(infer: Callable[[], None], seconds: float) -> float:
    times: list[float] = []
    while sum(times) < seconds:
        start = time.perf_counter()
        infer()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


class Variant:
    """One layout of a network, from f32 inputs in pinned memory to f32 outputs there."""

    def __init__(self, model: nn.Module, inputs: Tensors, dtype: torch.dtype, channels_last: bool) -> None:
        self.dtype = dtype
        self.layout = torch.channels_last if channels_last else torch.contiguous_format
        self.model = copy.deepcopy(model).to(DEVICE, dtype).to(memory_format=self.layout)
        self.inputs = [value.pin_memory() if ON_CARD else value for value in inputs.values()]
        self.outputs = [torch.empty(value.shape, pin_memory=ON_CARD) for value in self.forward()]
        self.ways = [self.eager]
        if ON_CARD:
            self.capture()

    def forward(self) -> tuple[torch.Tensor, ...]:
        values = [value.to(DEVICE, non_blocking=True) for value in self.inputs]
        with torch.no_grad():
            results = self.model(*(x.to(self.dtype, memory_format=self.layout) if x.dim() == 4 else x for x in values))
        return results if isinstance(results, tuple) else (results,)

    def enqueue(self) -> None:
        for output, result in zip(self.outputs, self.forward(), strict=True):
            output.copy_(result.float(), non_blocking=True)

    def eager(self) -> None:
        self.enqueue()
        if ON_CARD:
            torch.cuda.synchronize()

    def capture(self) -> None:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(3):
                self.eager()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.enqueue()

        def replay() -> None:
            graph.replay()
            torch.cuda.synchronize()

        self.ways.append(replay)


class Peer:
    """The fastest of the layouts, as a graph or eager."""

    def __init__(self, model: nn.Module, inputs: Tensors, precision: str, seconds: float) -> None:
        fold_batch_norms(model)
        dtype = torch.float16 if precision == "f16" else torch.float32
        layouts = [False, True] if any(value.dim() == 4 for value in inputs.values()) else [False]
        variants = [Variant(model, inputs, dtype, channels_last) for channels_last in layouts]
        ways = [(variant, way) for variant in variants for way in variant.ways]
        self.variant, self.infer = min(ways, key=lambda entry: median_ms(entry[1], seconds / 4))

    def outputs(self) -> list[Any]:
        self.infer()
        return [output.numpy() for output in self.variant.outputs]
