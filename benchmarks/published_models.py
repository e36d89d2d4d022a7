"""Published models with their trained weights, from Hugging Face. Each is exported beside PyTorch's own outputs."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download
from networks import Adapter, Tensors, tokens
from torch import nn

CACHED_TOKENS = 128
GREEDY_STEPS = 8


def save_arrays(path: Path, tensors: Tensors) -> None:
    np.savez(path, **{name: tensor.numpy() for name, tensor in tensors.items()})


def save_example(folder: Path, model: nn.Module, inputs: Tensors, outputs: list[str]) -> None:
    save_arrays(folder / "inputs.npz", inputs)
    save_arrays(folder / "outputs.npz", dict(zip(outputs, model.eval()(*inputs.values()), strict=True)))


def export(folder: Path, model: nn.Module, inputs: Tensors, outputs: list[str], **options: Any) -> None:
    save_example(folder, model, inputs, outputs)
    names = {"input_names": list(inputs), "output_names": outputs}
    torch.onnx.export(model, tuple(inputs.values()), folder / "model.onnx", verbose=False, **names, **options)


def export_fields(folder: Path, model: nn.Module, inputs: Tensors, fields: list[str]) -> None:
    """For a model of `transformers` that takes one tensor."""
    export(folder, Adapter(model, lambda model, x: tuple(map(model(x).get, fields))), inputs, fields)


def resnet50(name: str, folder: Path) -> None:
    model = Adapter(timm.create_model(f"hf_hub:{name}", pretrained=True), lambda model, image: (model(image),))
    export(folder, model, {"image": torch.randn(1, 3, 224, 224)}, ["logits"])


def vit(name: str, folder: Path) -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    export_fields(folder, model, {"image": torch.randn(1, 3, 224, 224)}, ["logits"])


def detr(name: str, folder: Path) -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained(name)
    export_fields(folder, model, {"image": torch.randn(1, 3, 480, 640)}, ["logits", "pred_boxes"])


def whisper_encoder(name: str, folder: Path) -> None:
    model = transformers.AutoModel.from_pretrained(name).encoder
    export_fields(folder, model, {"features": torch.randn(1, 80, 3000) / 2}, ["last_hidden_state"])


def minilm(name: str, folder: Path) -> None:
    """The ONNX file is the publisher's. PyTorch runs the weights that it was made from."""
    shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), folder / "model.onnx")
    source = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    model = Adapter(source, lambda model, *inputs: (model(*inputs).last_hidden_state,))
    save_example(folder, model, tokens(1), ["last_hidden_state"])


def decoder_step(model: nn.Module, token: torch.Tensor, *past: torch.Tensor) -> tuple[torch.Tensor, ...]:
    cache = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        cache.update(past[2 * layer], past[2 * layer + 1], layer)
    logits = model(token, past_key_values=cache, use_cache=True).logits
    return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def decoder(name: str, folder: Path) -> None:
    """One step: a token and the cache in, logits and the longer cache out. `steps.npz` has PyTorch's next logits."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    text = "A convolution slides a small window over a picture, and sums what it sees there. " * 10
    prompt = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    prompt = prompt[:, : CACHED_TOKENS + 1]
    logits, *past = decoder_step(model, prompt[:, :-1])
    inputs = {"token": prompt[:, -1:], **{f"past_{index}": tensor.contiguous() for index, tensor in enumerate(past)}}
    outputs = ["logits", *(f"present_{index}" for index in range(len(past)))]
    length = {2: torch.export.Dim("length", max=1000)}
    export(folder, Adapter(model, decoder_step), inputs, outputs, dynamic_shapes=((None, *[length] * len(past)),))

    steps = []
    for _ in range(GREEDY_STEPS):
        logits = model(prompt, use_cache=False).logits[:, -1:]
        steps.append(logits)
        prompt = torch.cat([prompt, logits.argmax(-1)], 1)
    save_arrays(folder / "steps.npz", {"logits": torch.stack(steps)})


# Each writes model.onnx, inputs.npz and outputs.npz into a folder.
EXPORTERS: dict[str, Callable[[str, Path], None]] = {
    "timm/resnet50.a1_in1k": resnet50,
    "google/vit-base-patch16-224": vit,
    "facebook/detr-resnet-50": detr,
    "Xenova/all-MiniLM-L6-v2": minilm,
    "openai/whisper-tiny": whisper_encoder,
    "distilbert/distilgpt2": decoder,
}


def export_model(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    with torch.no_grad():
        EXPORTERS[name](name, folder)
