"""The paper's image-quality measures. LPIPS, BRISQUE and FID download their weights on first use."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean
from typing import Any
from urllib.error import URLError

import numpy as np
import torch
from torch import Tensor

from ..errors import MyopiaError
from ..imaging.tensors import as_rgb, size_of
from ..progress import Callback, Progress, silent
from .settings import VARIANTS

PAIRED = ("ssim", "psnr", "lpips")
ENOUGH_FOR_FID = 2048  # with fewer images than features, the covariance cannot be estimated
SMALLEST_SIDE = 32


def ssim(image: Tensor, original: Tensor) -> float:
    from skimage.metrics import structural_similarity

    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 0, "data_range": 1}
    return float(structural_similarity(image.numpy(), original.numpy(), **options))


def psnr(image: Tensor, original: Tensor) -> float:
    from skimage.metrics import peak_signal_noise_ratio

    with np.errstate(divide="ignore"):  # Equal images give infinity.
        return float(peak_signal_noise_ratio(original.numpy(), image.numpy(), data_range=1))


@cache
@torch.inference_mode(False)
def _lpips_network() -> Any:
    from torchmetrics.image.lpip import LearnedPerceptualImagePatchSimilarity

    return LearnedPerceptualImagePatchSimilarity("alex").net


@torch.no_grad()
def lpips(image: Tensor, original: Tensor) -> float:
    return float(_lpips_network()(image[None], original[None], normalize=True))


def brisque(image: Tensor) -> float:
    import piq

    try:
        return float(piq.brisque(image[None].double()))
    except AssertionError as error:
        raise MyopiaError("BRISQUE is undefined for an image with no texture.") from error


@torch.no_grad()
def _inception_features(images: Sequence[Tensor], callback: Callback) -> Tensor:
    from piq.feature_extractors import InceptionV3

    network, features = InceptionV3().eval(), []
    for image in images:
        features.append(network(as_rgb(image)[None])[0].flatten())
        callback(Progress(1))
    return torch.stack(features)


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians fitted to two [N, D] sets. Unlike a matrix square root, this is exact when N is below D."""
    a, b = ((each.double() - each.double().mean(0)) / math.sqrt(len(each) - 1) for each in (first, second))
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.svdvals(a @ b.T).sum()
    return float((first.mean(0) - second.mean(0)).square().sum() + spread)


@dataclass(frozen=True)
class Quality:
    values: dict[str, float]  # means over the images
    notes: list[str]

    def __str__(self) -> str:
        lines = [f"{name.upper()} {value:.3f}: {VARIANTS[name]}" for name, value in self.values.items()]
        return "\n".join(lines + self.notes)


def measure(
    images: Sequence[Tensor], reference: Sequence[Tensor], metrics: Collection[str], callback: Callback = silent
) -> Quality:
    """SSIM, PSNR and LPIPS compare each image with its reference, FID the two sets, and BRISQUE needs none."""
    paired = [name for name in PAIRED if name in metrics]
    if min(side for image in images for side in size_of(image)) < SMALLEST_SIDE:
        raise MyopiaError(f"Image quality needs images of at least {SMALLEST_SIDE} pixels a side.")
    if paired and [*map(size_of, images)] != [*map(size_of, reference)]:
        raise MyopiaError(
            f"SSIM, PSNR and LPIPS need a reference of the same size for each image, in order. There are "
            f"{len(images)} images and {len(reference)} references."
        )
    values: dict[str, list[float]] = {name: [] for name in VARIANTS if name in metrics}
    notes, fewest = [], min(len(images), len(reference))
    try:
        for index, image in enumerate(map(as_rgb, images)):
            for name in paired:
                values[name].append({"ssim": ssim, "psnr": psnr, "lpips": lpips}[name](image, as_rgb(reference[index])))
            if "brisque" in metrics:
                values["brisque"].append(brisque(image))
            callback(Progress((index + 1) / len(images)))
        if "fid" in metrics and fewest < 2:
            notes.append("FID needs at least two images and two references.")
        elif "fid" in metrics:
            features = _inception_features([*images, *reference], callback)
            values["fid"].append(frechet_distance(features[: len(images)], features[len(images) :]))
            if fewest < ENOUGH_FOR_FID:
                notes.append(f"FID on {fewest} images means nothing by itself: it needs {ENOUGH_FOR_FID} or more.")
    except URLError as error:
        raise MyopiaError(f"Cannot download the weights of LPIPS, BRISQUE or FID: {error.reason}") from error
    return Quality({name: fmean(each) for name, each in values.items() if each}, notes)
