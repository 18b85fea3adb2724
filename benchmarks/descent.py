"""How far a cloak lowers the denoising loss, against random noise of the same size in the same places.

python benchmarks/descent.py PHOTO_OR_FOLDER... --out DIR [--model M] [--preset P] [--steps N] [--size PX] [...]

Photos are resized to the working size first. Losses are on noise and timesteps that the descent never saw.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from myopia_core.backbone.base import Backbone, denoising_loss
from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.frame import amplify
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings
from myopia_core.cloak.target_model import half_normal_timestep
from myopia_core.commands.common import add_model, add_options, given, model_choice
from myopia_core.imaging.sheet import sheet
from myopia_core.imaging.tensors import as_rgb, quantise, resize, size_of, working_size
from myopia_core.jobs.models import load_model
from myopia_core.photos import find_photos, load_photo, save_photo
from myopia_core.score.quality import ssim

DRAWS = 128
UNSEEN = 2**31


@torch.no_grad()
def fresh_loss(backbone: Backbone, photo: Tensor, prompt: str) -> float:
    rng, latents = RandomSource(UNSEEN, backbone.vae.device), backbone.vae.encode(photo[None])
    condition, losses = backbone.condition(prompt, size_of(photo)), []
    for _ in range(DRAWS):
        t = half_normal_timestep(len(backbone.schedule), rng)
        losses.append(denoising_loss(backbone, latents, rng.normal(*latents.shape), t, condition))
    return float(torch.cat(losses).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET)
    parser.add_argument("--device", default="auto")
    add_model(parser)
    add_options(parser, CloakSettings.declared(), defaults=False)
    args = parser.parse_args()
    settings, backbone = (
        replace(PRESETS[args.preset], **given(args, CloakSettings.declared())),
        load_model(model_choice(args)),
    )
    size = settings.size or backbone.native_size
    protect, rows, tiles = Protector(backbone, settings), [], []
    print("photo: SSIM, RMS, peak, loss over the clean photo's with the cloak, with random noise, seconds")
    for file in find_photos(args.photos):
        photo = load_photo(file)
        photo = as_rgb(resize(photo, working_size(size_of(photo), size, backbone.multiple)))
        cloaked = protect(photo)
        noisy = quantise(photo + cloaked.cloak * RandomSource(UNSEEN, photo.device).normal(*photo.shape).sign())
        clean, ours, random = (fresh_loss(backbone, each, settings.prompt) for each in (photo, cloaked.image, noisy))
        report = cloaked.report
        rows.append([ssim(cloaked.image, photo), report.rms, report.peak, ours / clean, random / clean, report.seconds])
        tiles.append([(file.name, photo), ("cloaked", cloaked.image), ("cloak", amplify(cloaked.cloak))])
        print(f"{file.name}:", *(f"{value:.3f}" for value in rows[-1]), flush=True)
    print("mean:", *(f"{value:.3f}" for value in torch.tensor(rows).mean(0)))
    save_photo(sheet(tiles, size), args.out / "sheet.png")


if __name__ == "__main__":
    main()
