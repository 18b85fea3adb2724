"""How a cloak that was made for one VAE acts on another, and what a second model gains.

python benchmarks/transfer.py PHOTO_OR_FOLDER... [--sd VAE] [--sdxl VAE] [--model M] [--face-model DIR] [--device D]

The photos are close portraits. Each VAE stands with its built-in prior, so the first table shows what passes between
the two encoders, and nothing of what passes between the UNets. The second table needs --face-model.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from descent import DRAWS, UNSEEN
from torch import Tensor

from myopia_core.backbone.base import Backbone, Condition, denoising_loss
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone
from myopia_core.backbone.prior import VAE_NAME
from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS, CloakSettings
from myopia_core.cloak.target_model import half_normal_timestep
from myopia_core.commands.common import given
from myopia_core.faces.model import FaceModel
from myopia_core.imaging.tensors import as_rgb, quantise, resize, rgb_array, size_of, working_size
from myopia_core.jobs.models import load_face_model
from myopia_core.photos import find_photos, load_photo

BATCH = 16


def unseen_loss(model: Backbone, latents: Tensor, condition: Condition) -> Tensor:
    """The distilled loss of one photo's latents, on timesteps and noise like the cloak's, which it never drew."""
    rng = RandomSource(UNSEEN, latents.device)
    timesteps = torch.cat([half_normal_timestep(len(model.schedule), rng) for _ in range(DRAWS)])
    batches = ((rng.normal(len(t), *latents.shape[1:]), t) for t in timesteps.split(BATCH))
    return torch.cat([denoising_loss(model, latents, *each, condition, distilled=True) for each in batches]).mean()


def as_seen_by(model: Backbone, photo: Tensor, size: int) -> Tensor:
    return resize(photo, working_size(size_of(photo), size or model.native_size, model.multiple)).clamp(0, 1)


def print_table(title: str, columns: Sequence[str], rows: dict[str, list[list[float]]]) -> None:
    """Each cell is the mean over the photos, with its standard error."""
    print(f"\n| {title} | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name, photos in rows.items():
        values = torch.tensor(photos)
        errors = values.std(0) / len(values) ** 0.5
        cells = (f"{mean:.3f} ± {error:.3f}" for mean, error in zip(values.mean(0), errors, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def noise_table(photos: Sequence[Tensor], judges: dict[str, Backbone], settings: CloakSettings) -> None:
    """The cloaked photo's denoising loss over the clean one's. A lower one leaves a trainer less to learn."""
    sd, sdxl = judges["SD"], judges["SDXL"]
    makers = {
        "SD": Protector(sd, settings),
        "SDXL": Protector(sdxl, settings),
        "Both": Protector(sd, settings, others=[sdxl]),
    }

    @torch.no_grad()
    def loss(model: Backbone, photo: Tensor) -> float:
        seen = as_seen_by(model, photo, settings.size)
        return float(unseen_loss(model, model.vae.encode(seen[None]), model.condition(settings.prompt, size_of(seen))))

    def losses(photo: Tensor) -> Tensor:
        return torch.tensor([loss(model, photo) for model in judges.values()])

    rows: dict[str, list[list[float]]] = {}
    for photo in photos:
        cloaked = {name: protect(photo).image for name, protect in makers.items()}
        signs = RandomSource(UNSEEN, photo.device).normal(*photo.shape).sign()
        cloaked["None: SD's with random signs"] = quantise(photo + (cloaked["SD"] - photo) * signs)
        clean = losses(photo)
        for name, each in cloaked.items():
            rms = float(255 * (each - photo).square().mean().sqrt())
            rows.setdefault(name, []).append([*(losses(each) / clean).tolist(), rms])
    print_table("The noise was made for", [*(f"Loss ratio, {name}" for name in judges), "RMS, grey levels"], rows)


def likeness_to(photo: Tensor, faces: FaceModel) -> Callable[[Tensor], float]:
    rgb = rgb_array(photo)
    face = max(faces.detector.all_faces(rgb), key=lambda each: each.side)
    person = faces.encoder.embed(rgb, face)
    return lambda other: float(faces.encoder.embed(rgb_array(resize(other, size_of(photo))), face) @ person)


def face_table(photos: Sequence[Tensor], sd: Backbone, sdxl: Backbone, faces: FaceModel, size: int) -> None:
    """The likeness that the face layer leaves, as posted and in what each VAE keeps of it."""
    vaes = {"No VAE": [], "SD": [sd.vae], "SD and SDXL": [sd.vae, sdxl.vae]}
    rows: dict[str, list[list[float]]] = {}
    for name, others in vaes.items():
        protect = Protector(sd, PRESETS["fast"], face_model=faces, others=others)
        for photo in photos:
            cloaked, likeness = protect(photo).image, likeness_to(photo, faces)
            with torch.no_grad():
                kept = [each.vae.round_trip(as_seen_by(each, cloaked, size)[None])[0].cpu() for each in (sd, sdxl)]
            rows.setdefault(name, []).append([likeness(each) for each in (cloaked, *kept)])
    print_table("The face layer was made with", ["Likeness", "After SD's VAE", "After SDXL's"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--sd", default=VAE_NAME, help="SD's VAE, as for myopia's --vae")
    parser.add_argument("--sdxl", default="stabilityai/sdxl-vae", help="SDXL's VAE")
    parser.add_argument("--model", help="a trained model whose loss is measured too; no cloak is made for it")
    parser.add_argument("--face-model", help="a pack's name or folder, for the face layer's table")
    parser.add_argument("--count", type=int, default=8, help="photos, evenly spread over those given")
    parser.add_argument("--steps", type=int, help="default: those of the noise preset")
    parser.add_argument("--size", type=int, help="default: 512 px for SD and 1024 px for SDXL")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    placement, files = place(args.device), find_photos(args.photos)
    photos = [as_rgb(load_photo(each)) for each in files[:: max(1, len(files) // args.count)][: args.count]]
    judges = {name: load_backbone(None, placement, vae=vae) for name, vae in (("SD", args.sd), ("SDXL", args.sdxl))}
    if args.model:
        judges[Path(args.model).name] = load_backbone(args.model, placement)
    settings = replace(PRESETS["noise"], **given(args, ["steps", "size"]))
    print(f"{len(photos)} photos, {settings.steps} steps, on {placement.device} in {placement.dtype}.")
    noise_table(photos, judges, settings)
    if args.face_model:
        face_table(photos, judges["SD"], judges["SDXL"], load_face_model(args.face_model), settings.size)


if __name__ == "__main__":
    main()
