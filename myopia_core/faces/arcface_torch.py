"""A recogniser in InsightFace's ONNX format as a torch network, for the cloak to descend on."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from ..backbone.randomness import RandomSource
from ..errors import MyopiaError
from ..imaging.tensors import Size

SHARPNESS = 4.0
CHANNEL_NOISE = 0.1
JITTER = 0.04  # of angle, scale and position: no two detectors put the landmarks in the same place


class _RoundedPReLU(torch.autograd.Function):
    """PReLU, with the gradient that it would have if its corner were round."""

    @staticmethod
    def forward(context: Any, features: Tensor, slope: Tensor) -> Tensor:
        context.save_for_backward(features, slope)
        return functional.prelu(features, slope.flatten())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        features, slope = context.saved_tensors
        others = [axis for axis in range(features.ndim) if axis != 1]
        spread = features.square().mean(others, keepdim=True).sqrt() + 1e-6
        slope = slope.view(-1, *[1] * (features.ndim - 2))
        return torch.addcmul(slope, (features * (SHARPNESS / spread)).sigmoid_(), 1 - slope).mul_(gradient), None


class _Activation(nn.Module):
    """With `rng`, each pass is a slightly different network, so that the cloak cannot lean on this one's quirks."""

    rng: RandomSource | None = None

    def forward(self, features: Tensor, slope: Tensor) -> Tensor:
        features = _RoundedPReLU.apply(features, slope)
        if self.rng is None:
            return features
        return features * (1 + CHANNEL_NOISE * self.rng.normal(*features.shape[:2], *[1] * (features.ndim - 2)))


def _to_unit_square(size: Size) -> NDArray:
    """From pixels to the coordinates of `grid_sample`."""
    height, width = size
    return np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])


class TorchArcFace:
    def __init__(self, name: str, session: Any, device: torch.device) -> None:
        import onnx
        from onnx2torch import convert
        from onnx2torch.node_converters.activations import OnnxPReLU

        self._source = session
        self._activation = _Activation()
        self._side = self._source.input_size[0]
        try:
            network = convert(onnx.load(self._source.model_file))  # given a path, it would write beside the file
        except NotImplementedError as error:
            raise MyopiaError(f"Cannot optimise against the face model {name}: {error}") from error
        for layer_name, layer in list(network.named_children()):
            if isinstance(layer, OnnxPReLU):
                setattr(network, layer_name, self._activation)
        self._network = network.eval().requires_grad_(False).to(device, memory_format=torch.channels_last)

    def alignment(self, landmarks: NDArray, size: Size) -> Tensor:
        """The [2, 3] map from the recogniser's crop into a picture, at any resolution, with these pixel landmarks."""
        from insightface.utils.face_align import estimate_norm

        to_crop = _to_unit_square((self._side,) * 2) @ np.vstack([estimate_norm(landmarks, self._side), [0, 0, 1]])
        return torch.from_numpy(_to_unit_square(size) @ np.linalg.inv(to_crop))[:2].float()

    def __call__(self, image: Tensor, alignment: Tensor, views: int, rng: RandomSource | None = None) -> Tensor:
        """Embeddings, not normalised, of `views` crops of a [1, 3, H, W] image. Every other crop is mirrored."""
        angle, zoom, x, y = JITTER * rng.normal(4, views) if rng else image.new_zeros(4, views)
        cos, sin = zoom.exp() * angle.cos(), zoom.exp() * angle.sin()
        mirror = 1 - 2 * (torch.arange(views, device=image.device) % 2)
        moves = torch.stack([mirror * cos, -sin, x, mirror * sin, cos, y, 0 * x, 0 * x, 0 * x + 1], 1).view(-1, 3, 3)
        grid = functional.affine_grid(alignment @ moves, [views, 3, self._side, self._side], align_corners=False)
        crops = functional.grid_sample(image.expand(views, -1, -1, -1), grid, align_corners=False)
        crops = (255 * crops - self._source.input_mean) / self._source.input_std
        self._activation.rng = rng
        return self._network(crops.contiguous(memory_format=torch.channels_last))
