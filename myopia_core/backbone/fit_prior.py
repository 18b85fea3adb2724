"""Fits the statistics of the SD VAE: python -m myopia_core.backbone.fit_prior FOLDER_OF_512_PX_PORTRAITS"""

import argparse
import json
from pathlib import Path

import torch
from tqdm import tqdm

from ..imaging.tensors import as_rgb, resize
from ..photos import find_photos, load_photo
from .devices import place
from .loading import load_vae
from .prior import STATISTICS, signature
from .prior_statistics import fit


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
