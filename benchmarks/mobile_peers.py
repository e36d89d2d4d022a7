"""ncnn and MNN in f32, on networks with one input and one output. Their converted files are kept beside the model."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from peers import Arrays, milliseconds


def output_of(model: Path) -> tuple[str, list[int]]:
    (output,) = onnx.load(model, load_external_data=False).graph.output
    return output.name, [dim.dim_value for dim in output.type.tensor_type.shape.dim]


class Ncnn:
    def __init__(self, model: Path, inputs: Arrays, threads: int) -> None:
        import ncnn

        definition, weights = model.with_suffix(".ncnn.param"), model.with_suffix(".ncnn.bin")
        if not definition.exists():
            # The converter writes several more files beside its input.
            with tempfile.TemporaryDirectory() as scratch:
                onnx.save(onnx.load(model), Path(scratch, "m.onnx"))
                flags = ["fp16=0", f"ncnnparam={definition.resolve()}", f"ncnnbin={weights.resolve()}"]
                converter = Path(sys.executable).with_name("pnnx")
                subprocess.run([converter, "m.onnx", *flags], cwd=scratch, check=True, capture_output=True)
        self.net = ncnn.Net()
        self.net.opt.num_threads = threads
        for option in ("vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
            setattr(self.net.opt, f"use_{option}", False)
        # Without pools it would allocate every tensor anew.
        self.pools = ncnn.UnlockedPoolAllocator(), ncnn.PoolAllocator()
        self.net.opt.blob_allocator, self.net.opt.workspace_allocator = self.pools
        self.net.load_param(str(definition))
        self.net.load_model(str(weights))
        (image,) = inputs.values()
        self.image = ncnn.Mat(image[0]).clone()
        self.name, self.shape = output_of(model)

    def run(self) -> None:
        with self.net.create_extractor() as extractor:
            extractor.input("in0", self.image)
            self.result = np.array(extractor.extract("out0")[1])

    def infer(self) -> float:
        return milliseconds(self.run)

    def outputs(self) -> Arrays:
        return {self.name: self.result.reshape(self.shape)}


class Mnn:
    def __init__(self, model: Path, inputs: Arrays, threads: int) -> None:
        import MNN

        converted = model.with_suffix(".mnn")
        if not converted.exists():
            # The converter itself: its command, mnnconvert, also reports each use to its makers.
            script = "import sys, _tools; _tools.mnnconvert(sys.argv)"
            flags = ["-f", "ONNX", "--modelFile", str(model), "--MNNModel", str(converted)]
            subprocess.run([sys.executable, "-c", script, *flags], check=True, capture_output=True)
        self.name, self.shape = output_of(model)
        self.interpreter = MNN.Interpreter(str(converted))
        self.session = self.interpreter.createSession({"numThread": threads, "precision": "high"})
        (image,) = inputs.values()
        self.image, self.result = (
            MNN.Tensor(array.shape, MNN.Halide_Type_Float, array, MNN.Tensor_DimensionType_Caffe)
            for array in (image, np.zeros(self.shape, np.float32))
        )

    def run(self) -> None:
        self.interpreter.getSessionInput(self.session).copyFrom(self.image)
        self.interpreter.runSession(self.session)
        self.interpreter.getSessionOutput(self.session).copyToHostTensor(self.result)

    def infer(self) -> float:
        return milliseconds(self.run)

    def outputs(self) -> Arrays:
        return {self.name: np.array(self.result.getData(), np.float32).reshape(self.shape)}
