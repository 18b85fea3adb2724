"""The Gaussian behind the built-in prior: fitting it to a VAE's latents, and keeping it for the next run."""

from contextlib import suppress
from pathlib import Path

import torch
from safetensors.torch import load, save
from torch import Tensor

from ..digests import digest
from ..errors import MyopiaError
from ..files import WriteError, write_bytes
from ..imaging.dct import dct_matrix
from ..imaging.tensors import from_array, resize
from .base import Autoencoder
from .fingerprint import weight_sample

#: "mean" is [C]. "covariance" is [bands, C, C], between the channels in each band of spatial frequency.
Statistics = dict[str, Tensor]
BANDS_TO_NYQUIST = 64
SIDE = 256  # Of the pictures that a VAE's statistics are fitted on.
#: Squares of the photos that scikit-image installs, as the photo's name, top, left and side. Most are close views.
CROPS = (
    ("astronaut", 20, 125, 200),
    ("astronaut", 65, 170, 110),
    ("astronaut", 0, 40, 380),
    ("astronaut", 250, 100, 260),
    ("chelsea", 40, 130, 250),
    ("coffee", 20, 140, 320),
    ("rocket", 100, 160, 320),
    ("camera", 50, 150, 170),
)
_unsaved: dict[str, Statistics] = {}  # What could not be written is at least fitted only once in a process.


def frequency_bands(height: int, width: int) -> Tensor:
    """The radial band of each DCT coefficient of a latent of this size."""
    radius = torch.hypot(torch.arange(height)[:, None] / height, torch.arange(width) / width)
    return (radius * BANDS_TO_NYQUIST).round().long()


def fit(latents: Tensor) -> Statistics:
    """The statistics of [N, C, h, w].

    A low band has few coefficients, too few to relate many channels. So each band's covariance is drawn towards the
    shape that all bands share, as if it had one more sample for each channel. A band with none copies its neighbour.
    """
    count, channels, height, width = latents.shape
    mean = latents.mean((0, 2, 3))
    spectra = dct_matrix(height) @ (latents - mean.view(-1, 1, 1)) @ dct_matrix(width).T
    moments = torch.einsum("nchw,nkhw->hwck", spectra, spectra) / count
    bands = frequency_bands(height, width)
    present, sizes = bands.unique(return_counts=True)
    measured = torch.stack([moments[bands == band].mean(0) for band in present])
    power = torch.einsum("bcc->b", measured).view(-1, 1, 1)
    shared = power * (measured / power).mean(0)
    covariance = measured.lerp(shared, channels / (channels + count * sizes.view(-1, 1, 1)))
    nearest = (torch.arange(int(present[-1]) + 1)[:, None] - present).abs().argmin(1)
    return {"mean": mean, "covariance": covariance[nearest]}


def _pictures() -> list[Tensor]:
    from skimage import color, data

    pictures = []
    for name, top, left, side in CROPS:
        square = getattr(data, name)()[top : top + side, left : left + side]
        rgb = square if square.ndim == 3 else color.gray2rgb(square)
        pictures.append(resize(from_array(rgb.copy()), (SIDE, SIDE)).clamp(0, 1))
    return pictures


@torch.no_grad()
def _fitted(vae: Autoencoder) -> Statistics:
    """Also has the "scale" that gives latents unit variance, as each family's own does. The rest is on that scale."""
    latents = torch.cat([vae.encode(picture[None]).cpu() for picture in _pictures()])
    scale = latents.var((0, 2, 3)).mean().rsqrt()
    statistics = fit(latents * scale) | {"scale": scale}
    if not all(each.isfinite().all() for each in statistics.values()):
        raise MyopiaError(
            "The VAE gives latents that are NaN, infinite or constant. "
            "It is damaged, or overflows in this precision: try it in fp32."
        )
    return statistics


def _write(statistics: Statistics, file: Path) -> None:
    """The content's hash goes before it, so that any damage shows."""
    content = save(statistics)
    write_bytes(digest(content).encode() + b"\n" + content, file)


def _read(file: Path) -> Statistics | None:
    with suppress(OSError):
        checksum, _, content = file.read_bytes().partition(b"\n")
        if checksum == digest(content).encode():
            return load(content)
    return None


def statistics_of(vae: Autoencoder) -> Statistics:
    """For a VAE whose scale is 1 and whose shift is 0. They are fitted once for its weights, and cached."""
    key = digest(weight_sample([vae.network]), vae.channels, vae.downscale, Path(__file__))
    file = Path(torch.hub.get_dir()).parent / "myopia-priors" / key
    if statistics := _read(file) or _unsaved.get(key):
        return statistics
    statistics = _fitted(vae)
    try:
        _write(statistics, file)
    except WriteError:
        _unsaved[key] = statistics
    return statistics
