"""Fits the built-in prior's statistics: python -m myopia_core.backbone.fit_prior FOLDER_OF_512_PX_PORTRAITS"""

import argparse
import json
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from ..imaging.dct import dct_matrix
from ..imaging.tensors import as_rgb, resize
from ..photos import find_photos, load_photo
from .devices import place
from .loading import load_vae
from .prior import STATISTICS, frequency_bands, signature


def fit(latents: Tensor) -> dict[str, Tensor]:
    """The mean of each channel of [N, C, h, w], and the channels' covariance in each frequency band."""
    height, width = latents.shape[2:]
    mean = latents.mean((0, 2, 3))
    spectra = dct_matrix(height) @ (latents - mean.view(-1, 1, 1)) @ dct_matrix(width).T
    moments = torch.einsum("nchw,nkhw->hwck", spectra, spectra) / len(latents)
    bands = frequency_bands(height, width)
    return {"mean": mean, "covariance": torch.stack([moments[bands == band].mean(0) for band in bands.unique()])}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = find_photos([parser.parse_args().folder])
    vae = load_vae(place())
    latents = torch.cat([vae.encode(resize(as_rgb(load_photo(file)), (512, 512))[None]) for file in tqdm(files)])
    statistics = fit(latents.cpu()) | {"signature": signature(vae)}
    rounded = {key: value.double().round(decimals=4).tolist() for key, value in statistics.items()}
    STATISTICS.write_text(json.dumps(rounded, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
