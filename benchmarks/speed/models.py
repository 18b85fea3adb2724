"""Full-size architectures with random weights, which cost what trained ones do."""

from pathlib import Path

import diffusers
import numpy as np
import onnx
import torch
from insightface.model_zoo.arcface_onnx import ArcFaceONNX
from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

from myopia_core.backbone.devices import Placement
from myopia_core.faces.arcface import ArcFace
from myopia_core.faces.face import Face
from myopia_core.progress import Callback, silent
from support.pipelines import SCHEDULE, tokenizer
from support.recognisers import ANTELOPE, BUFFALO_L, iresnet

UNETS = {
    "sd15": {"sample_size": 64, "cross_attention_dim": 768},
    "sd21": {
        "sample_size": 64,
        "cross_attention_dim": 1024,
        "attention_head_dim": (5, 10, 20, 20),
        "use_linear_projection": True,
    },
    "sdxl": {
        "sample_size": 128,
        "cross_attention_dim": 2048,
        "attention_head_dim": (5, 10, 20),
        "use_linear_projection": True,
        "block_out_channels": (320, 640, 1280),
        "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
        "transformer_layers_per_block": (1, 2, 10),
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 256,
        "projection_class_embeddings_input_dim": 2816,
    },
}
VAE = {
    "block_out_channels": (128, 256, 512, 512),
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "layers_per_block": 2,
}
NOISE = torch.randn(2**22 - 3, generator=torch.Generator().manual_seed(0))


def fill(tensor: Tensor, spread: float) -> Tensor:
    """Repeats one block of noise, which is far quicker than drawing billions of values."""
    flat = tensor.as_strided([tensor.numel()], [1])
    block = (NOISE[: len(flat)] * spread).to(tensor)
    for piece in flat.split(len(NOISE)):
        piece.copy_(block[: len(piece)])
    return tensor


@torch.no_grad()
def _random(network: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    network = nn.Module.to(network, dtype).to_empty(device=device).eval().requires_grad_(False)
    for name, weight in network.named_parameters():
        if weight.ndim > 1:
            fill(weight, 0.6 * weight[0].numel() ** -0.5)
        else:
            weight.fill_(name.endswith("weight"))
    for positions in network.buffers():
        positions.copy_(torch.arange(positions.shape[-1]))
    return network


def _clip(width: int, layers: int, kind: type = CLIPTextModel) -> nn.Module:
    sizes = {"hidden_size": width, "projection_dim": width, "intermediate_size": 4 * width}
    return kind(CLIPTextConfig(num_hidden_layers=layers, num_attention_heads=width // 64, eos_token_id=53, **sizes))


def pipeline(name: str, placement: Placement) -> diffusers.DiffusionPipeline:
    with torch.device("meta"):
        vae, parts = diffusers.AutoencoderKL(**VAE), {"unet": diffusers.UNet2DConditionModel(**UNETS[name])}
        parts["text_encoder"] = _clip(1024, 23) if name == "sd21" else _clip(768, 12)
        if name == "sdxl":
            parts["text_encoder_2"] = _clip(1280, 32, CLIPTextModelWithProjection)
    parts = {key: _random(each, placement.device, placement.dtype) for key, each in parts.items()}
    parts |= {"vae": _random(vae, placement.device, placement.vae_dtype), "tokenizer": tokenizer()}
    parts["scheduler"] = diffusers.DDIMScheduler(**SCHEDULE, clip_sample=False)
    if name == "sdxl":
        return diffusers.StableDiffusionXLPipeline(**parts, tokenizer_2=tokenizer())
    unused = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    return diffusers.StableDiffusionPipeline(**parts, **unused)


def weights_of(pipeline: diffusers.DiffusionPipeline) -> list[Tensor]:
    return [each for part in pipeline.components.values() if isinstance(part, nn.Module) for each in part.parameters()]


class FaceStandIn:
    """Recognisers of the default set's sizes. It has no detector: a photo is a row of squares, each with a face."""

    def __init__(self, folder: Path) -> None:
        self.encoders = []
        for name, depths in {"ResNet-50": BUFFALO_L, "ResNet-100": ANTELOPE}.items():
            file = str(folder / f"{name}.onnx")
            onnx.save(iresnet(depths), file)
            self.encoders.append(ArcFace(name, ArcFaceONNX(file)))
        self.encoder = self.encoders[0]
        self.detector = self

    def all_faces(self, rgb: np.ndarray, callback: Callback = silent) -> list[Face]:
        landmarks = np.array([[0.4, 0.42], [0.6, 0.42], [0.5, 0.54], [0.42, 0.65], [0.58, 0.65]])
        box, count = np.array([[0.27, 0.22], [0.73, 0.78]]), rgb.shape[1] // rgb.shape[0]

        def placed(points: np.ndarray, index: int) -> np.ndarray:
            return (points + np.array([index, 0])) / [count, 1]

        return [Face(tuple(placed(box, each).flat), placed(landmarks, each), rgb.shape[:2]) for each in range(count)]

    def found_again(self, rgb: np.ndarray, face: Face) -> Face:
        return face
