"""General image encoders, such as CLIP's and DINOv2, for the adapters that read a face with no recogniser."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ..backbone.fingerprint import weight_sample
from ..digests import digest
from ..errors import MyopiaError
from ..imaging.tensors import from_array
from .alignment import alignment, crop
from .detector import Detector
from .encoder import Network
from .face import Face

NEEDS_A_FACE_MODEL = "An image encoder serves the face layer, which needs a face model to find the faces."


class VisionEncoder:
    """`pooled` embeds normalised pixels with `network`, which is on `device`.

    To such a network all faces are much alike. So the mean of a few strangers is taken off each embedding.
    """

    family = "vision transformer"
    threshold = 0.7  # About halfway from a stranger to the face itself. Such a network has no true match threshold.

    def __init__(
        self,
        name: str,
        network: nn.Module,
        pooled: Network,
        *,
        side: int,
        mean: Sequence[float],
        std: Sequence[float],
        device: torch.device,
        detector: Detector,
    ) -> None:
        self.name, self.side = name, side
        self.fingerprint = digest(weight_sample([network]))[:16]
        self._pooled, self._device, self._detector = pooled, device, detector
        self._mean, self._std = (torch.tensor(each, device=device).view(3, 1, 1) for each in (mean, std))

    def _direction(self, crops: Tensor) -> Tensor:
        return functional.normalize(self._pooled((crops.to(self._device) - self._mean) / self._std).float())

    def _crop(self, rgb: NDArray, face: Face) -> Tensor:
        return crop(from_array(rgb)[None], alignment(face.points, rgb.shape[:2]), self.side)

    @cached_property
    @torch.no_grad()
    def _stranger(self) -> Tensor:
        """The strangers are those in the sample picture that comes with InsightFace."""
        from insightface.data import get_image

        rgb = np.ascontiguousarray(get_image("t1")[..., ::-1])
        faces = self._detector.prominent_faces(rgb)
        return torch.cat([self._direction(self._crop(rgb, each)) for each in faces]).mean(0)

    def _centred(self, crops: Tensor) -> Tensor:
        return (self._direction(crops) - self._stranger).to(crops.device)

    @torch.no_grad()
    def embed(self, rgb: NDArray, face: Face) -> NDArray:
        [embedding] = functional.normalize(self._centred(self._crop(rgb, face))).numpy()
        if not np.isfinite(embedding).all():
            raise MyopiaError(f"The image encoder {self.name} gave an embedding that is not finite.")
        return embedding

    def differentiable(self, device: torch.device) -> Network:
        return self._centred


def load_vision_encoder(name: str, device: torch.device, detector: Detector) -> VisionEncoder:
    """Loads a hub name or a folder in the format of transformers."""
    from transformers import AutoImageProcessor, AutoModel

    try:
        model, processor = AutoModel.from_pretrained(name), AutoImageProcessor.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise MyopiaError(f"Cannot load the image encoder {name}: {str(error).splitlines()[0]}") from error
    network = getattr(model, "vision_model", model).float().eval().requires_grad_(False).to(device)
    side = (getattr(processor, "crop_size", None) or processor.size)["height"]
    return VisionEncoder(
        name,
        network,
        lambda pixels: network(pixel_values=pixels).pooler_output,
        side=side,
        mean=processor.image_mean,
        std=processor.image_std,
        device=device,
        detector=detector,
    )
