"""The benchmark networks: published architectures with seeded random weights, so nothing is downloaded."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import timm
import torch
import torchvision
import transformers
from classic_networks import lenet, original_alexnet, tiny_yolo
from picture_networks import fsrcnn, small_style_transfer
from small_networks import SmallUNet, SmallYolo
from torch import nn

Tensors = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Network:
    build: Callable[[], nn.Module]
    make_inputs: Callable[[int], Tensors]  # From a batch size; in the order of the module's arguments.
    outputs: tuple[str, ...]
    batch: int = 1
    unknown_axes: dict[int, str] = field(default_factory=dict)  # The same for every input.


class Adapter(nn.Module):
    """Gives a module what exporters want: tensors as positional arguments, and a tuple of tensors back."""

    def __init__(self, model: nn.Module, call: Callable[..., tuple[torch.Tensor, ...]]) -> None:
        super().__init__()
        self.model = model
        self.call = call

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.call(self.model, *inputs)


def images(height: int, width: int, channels: int = 3, deviation: float = 1) -> Callable[[int], Tensors]:
    return lambda batch: {"image": deviation * torch.randn(batch, channels, height, width)}


def tokens(batch: int, length: int = 128) -> Tensors:
    """Pairs of sentences. Every row ends in padding, each in more than the row before."""
    positions = torch.arange(length)
    used = length - 9 * torch.arange(1, batch + 1)[:, None]
    mask = (positions < used).long()
    return {
        "input_ids": torch.randint(1000, 30000, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": (positions >= used // 2) * mask,
    }


def classifier(name: str, side: int = 224, **options: Any) -> Network:
    return Network(partial(torchvision.models.get_model, name, **options), images(side, side), ("logits",))


def from_config(auto_class: Any, model_type: str, **options: Any) -> Any:
    return auto_class.from_config(transformers.AutoConfig.for_model(model_type, **options))


def text_encoder(model_type: str, *, pooled: bool = True, token_types: bool = True, **options: Any) -> Network:
    inputs = ("input_ids", "attention_mask", *(["token_type_ids"] if token_types else []))
    outputs = ("last_hidden_state", *(["pooler_output"] if pooled else []))

    def call(model: nn.Module, *values: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = model(**dict(zip(inputs, values, strict=True)))
        return tuple(result[name] for name in outputs)

    def build() -> nn.Module:
        return Adapter(from_config(transformers.AutoModel, model_type, **options), call)

    return Network(
        build, lambda batch: {name: value for name, value in tokens(batch).items() if name in inputs}, outputs
    )


def build_segmenter(name: str) -> nn.Module:
    model = torchvision.models.get_model(name, weights_backbone=None)
    return Adapter(model, lambda model, image: (model(image)["out"],))


def segmenter(name: str, height: int, width: int) -> Network:
    return Network(partial(build_segmenter, name), images(height, width), ("scores",))


def build_mobilevit() -> nn.Module:
    model = from_config(transformers.AutoModelForImageClassification, "mobilevit", num_labels=1000)
    return Adapter(model, lambda model, image: (model(pixel_values=image).logits,))


def build_ssd(name: str) -> nn.Module:
    """The body and heads, without resizing or non-maximum suppression."""

    def call(model: Any, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        heads = model.head(list(model.backbone(image).values()))
        return heads["bbox_regression"], heads["cls_logits"]

    return Adapter(torchvision.models.get_model(name, weights_backbone=None), call)


def detector(name: str, side: int) -> Network:
    return Network(partial(build_ssd, name), images(side, side), ("boxes", "logits"))


def build_small_detr() -> nn.Module:
    def call(model: nn.Module, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = model(pixel_values=image)
        return result.logits, result.pred_boxes

    backbone = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
    model = from_config(
        transformers.AutoModelForObjectDetection,
        "detr",
        backbone_config=transformers.AutoConfig.for_model("resnet", out_features=["stage4"], **backbone),
        encoder_layers=2,
        decoder_layers=2,
        num_labels=20,
        init_std=0.08,  # At the default, the results hardly depend on the picture.
    )
    return Adapter(model, call)


SMALL_ENCODER: dict[str, Any] = {"hidden_size": 384, "num_attention_heads": 12, "intermediate_size": 1536}
MINILM = text_encoder("bert", num_hidden_layers=6, **SMALL_ENCODER)

# The networks that the speed targets are stated for.
TWELVE = {
    "resnet18": classifier("resnet18"),
    "resnet50": classifier("resnet50"),
    "mobilenet_v2": classifier("mobilenet_v2"),
    "mobilenet_v3_large": classifier("mobilenet_v3_large"),
    "efficientnet_b0": classifier("efficientnet_b0"),
    "squeezenet1_1": classifier("squeezenet1_1"),
    "googlenet": classifier("googlenet", aux_logits=False, init_weights=False),
    "vgg16": classifier("vgg16"),
    "alexnet": classifier("alexnet"),
    "minilm_l6": MINILM,
    "bert_base": text_encoder("bert"),
    "vit_b_16": classifier("vit_b_16"),
}

# Chosen for their range of ops and shapes.
OTHERS = {
    "minilm_l6_dynamic": replace(MINILM, unknown_axes={0: "batch", 1: "length"}),
    "convnext_tiny": classifier("convnext_tiny"),
    "shufflenet_v2_x1_0": classifier("shufflenet_v2_x1_0"),
    "densenet121": classifier("densenet121"),
    "regnet_y_400mf": classifier("regnet_y_400mf"),
    "resnext50_32x4d": classifier("resnext50_32x4d"),
    "inception_v3": classifier("inception_v3", 299, aux_logits=False, init_weights=False, transform_input=True),
    "swin_t": classifier("swin_t"),
    "lraspp_mobilenet_v3_large": segmenter("lraspp_mobilenet_v3_large", 270, 480),
    "ssdlite320_mobilenet_v3_large": detector("ssdlite320_mobilenet_v3_large", 320),
    "small_yolo": Network(SmallYolo, images(384, 640), ("boxes", "scores")),
    "small_unet": Network(SmallUNet, images(160, 192), ("scores",)),
    "distilbert_batch4": replace(text_encoder("distilbert", pooled=False, token_types=False), batch=4),
    "small_roberta": text_encoder("roberta", num_hidden_layers=2, **SMALL_ENCODER),
    "small_deberta_v2": text_encoder(
        "deberta-v2",
        pooled=False,
        num_hidden_layers=2,
        vocab_size=30000,
        type_vocab_size=2,
        relative_attention=True,
        position_buckets=64,
        pos_att_type=["p2c", "c2p"],
        norm_rel_ebd="layer_norm",
        conv_kernel_size=3,
        **SMALL_ENCODER,
    ),
    "small_detr": Network(build_small_detr, images(320, 416), ("logits", "boxes")),
}

# Timed apart, as networks that the kernels are not designed on.
SIX = {
    "mnasnet1_0_batch4": replace(classifier("mnasnet1_0"), batch=4),
    "regnet_x_1_6gf": classifier("regnet_x_1_6gf"),
    "efficientnet_v2_s": classifier("efficientnet_v2_s", 288),
    "mobilevit_small": Network(build_mobilevit, images(256, 256), ("logits",)),
    "electra_small": text_encoder("electra", pooled=False),
    "deeplabv3_mobilenet_v3_large": segmenter("deeplabv3_mobilenet_v3_large", 288, 512),
}


def video_classifier(name: str) -> Network:
    """On 8 frames of 112 x 112."""
    return replace(classifier(name), make_inputs=lambda batch: {"clip": torch.randn(batch, 3, 8, 112, 112)})


# Convolutions on volumes, with few outputs, and with wide or multiplied depthwise windows.
UNUSUAL = {
    "r3d_18": video_classifier("r3d_18"),
    "r2plus1d_18": video_classifier("r2plus1d_18"),
    "fsrcnn": Network(fsrcnn, images(180, 320, channels=1), ("enlarged",)),
    "small_style_transfer": Network(small_style_transfer, images(224, 224), ("styled",)),
    **{
        name: Network(partial(timm.create_model, name), images(224, 224), ("logits",))
        for name in ("fastvit_t8", "mixnet_s")
    },
}

# LRN has next to no effect unless the pixels have their usual range of 0 to 255, less the mean.
ALEXNET_LRN = Network(original_alexnet, images(227, 227, deviation=60), ("logits",))

# The networks that the FPGA overlay's targets are stated for.
OVERLAY = {
    "lenet": Network(lenet, images(28, 28, channels=1), ("logits",)),
    "alexnet_lrn": ALEXNET_LRN,
    "alexnet_lrn_batch96": replace(ALEXNET_LRN, batch=96),
    **{name: TWELVE[name] for name in ("googlenet", "squeezenet1_1", "vgg16")},
    "vgg16_features": Network(lambda: torchvision.models.vgg16().features, images(224, 224), ("features",)),
    **{name: TWELVE[name] for name in ("resnet18", "resnet50")},
    "resnet101": classifier("resnet101"),
    "mobilenet_v2": TWELVE["mobilenet_v2"],
    "tiny_yolo": Network(tiny_yolo, images(416, 416), ("grid",)),
    "ssd300_vgg16": detector("ssd300_vgg16", 300),
}

GROUPS = {"twelve": TWELVE, "six": SIX, "others": OTHERS, "unusual": UNUSUAL, "overlay": OVERLAY}
NETWORKS = TWELVE | SIX | OTHERS | UNUSUAL | OVERLAY


def randomise(model: nn.Module) -> None:
    """Replaces initial values that would hide a wrong result: constants, and weights under which the input fades."""
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight)
    for values in model.state_dict().values():
        if not values.is_floating_point() or values.min() != values.max():
            continue
        if values.any():
            values.uniform_(0.8, 1.2)
        else:
            values.normal_(std=0.05)


def calibrate(model: nn.Module, inputs: Tensors) -> None:
    """Batch norm takes its statistics from these inputs; with its initial ones, activations fade to nothing."""
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    if norms:
        with torch.no_grad():
            model(*inputs.values())
    model.eval()


def instantiate(network: Network) -> tuple[nn.Module, Tensors]:
    """The module, ready to export, and its inputs. Every call gives the same values."""
    torch.manual_seed(0)
    model = network.build().eval()
    randomise(model)
    calibrate(model, network.make_inputs(4))
    return model, network.make_inputs(network.batch)
