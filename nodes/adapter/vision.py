"""ComfyUI's CLIP_VISION as an encoder for the face layer."""

from typing import Any

import torch

from ...myopia_core.backbone.stored import WeightPlacer
from ...myopia_core.errors import MyopiaError
from ...myopia_core.faces.model import FaceModel
from ...myopia_core.faces.vision import NEEDS_A_FACE_MODEL, VisionEncoder
from .modes import unload
from .twins import guard_inputs, twin_of


def with_clip_vision(face_model: FaceModel | None, clip_vision: Any) -> FaceModel:
    """Adds the encoder to a face model. Call it where gradients work: inside `borrowed_together`."""
    if not face_model:
        raise MyopiaError(NEEDS_A_FACE_MODEL)
    if clip_vision.model_type == "siglip2_vision_model":
        raise MyopiaError("This SigLIP 2 takes pictures of any shape and is not supported. Use CLIP or DINOv2.")
    device = clip_vision.load_device
    unload(clip_vision.patcher)  # A twin is made of an unloaded network.
    network = twin_of(
        clip_vision.patcher,
        lambda name: device,
        lambda name, tensor: tensor.dtype,
        WeightPlacer(device, clip_vision.image_size),
    )
    guard_inputs(network)

    def pooled(pixels: torch.Tensor) -> torch.Tensor:
        """SigLIP gives a vector for each patch where the others give one for the picture."""
        embeddings = network(pixel_values=pixels, intermediate_output=-2)[2]
        return embeddings.mean(1) if embeddings.ndim == 3 else embeddings

    encoder = VisionEncoder(
        "CLIP Vision",
        network,
        pooled,
        side=clip_vision.image_size,
        mean=clip_vision.image_mean,
        std=clip_vision.image_std,
        device=device,
        detector=face_model.detector,
    )
    return face_model.with_encoders([encoder])
