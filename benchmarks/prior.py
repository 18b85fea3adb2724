"""How well the prior that is fitted on a VAE's first use denoises faces that it has never seen.

python benchmarks/prior.py FOLDER_OF_PORTRAITS HELD_OUT_PHOTO_OR_FOLDER... [--vae NAME] [--size PX] [--count N]

It is compared with a prior that is fitted on real portraits at the working size, and with one that knows no spectrum.
The product ships a fit on portraits for SD's VAE. Here that VAE is fitted as any other would be.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor
from transfer import print_table, unseen_loss

from myopia_core.backbone.base import Autoencoder
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_vae
from myopia_core.backbone.prior import PriorBackbone
from myopia_core.backbone.prior_statistics import fit, statistics_of
from myopia_core.imaging.tensors import as_rgb, resize
from myopia_core.photos import find_photos, load_photo


@torch.no_grad()
def encoded(vae: Autoencoder, paths: list[Path], side: int, count: int) -> Tensor:
    files = find_photos(paths)
    photos = (resize(as_rgb(load_photo(each)), (side, side)) for each in files[:: max(1, len(files) // count)][:count])
    return torch.cat([vae.encode(each[None]) for each in photos])


def loss_and_gradient(prior: PriorBackbone, latents: Tensor, side: int) -> tuple[Tensor, Tensor]:
    latents = latents[None].clone().requires_grad_()
    loss = unseen_loss(prior, latents, prior.condition("", (side, side)))
    return loss.detach(), torch.autograd.grad(loss, latents)[0].flatten()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("held_out", type=Path, nargs="+")
    parser.add_argument("--vae", default="stabilityai/sdxl-vae")
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--count", type=int, default=24, help="photos of each kind")
    parser.add_argument("--device", default="auto")
    args = parser.parse_args()
    vae = replace(load_vae(place(args.device), args.vae), scale=1.0, shift=0.0)
    ours = PriorBackbone(vae, statistics_of(vae))
    portraits, held_out = (encoded(ours.vae, each, args.size, args.count) for each in ([args.portraits], args.held_out))
    best = fit(portraits.cpu()) | {"scale": torch.tensor(ours.vae.scale)}
    white = best | {"covariance": portraits.cpu().transpose(0, 1).flatten(1).cov()[None]}
    reference = PriorBackbone(ours.vae, best)
    rows: dict[str, list[list[float]]] = {}
    for latents in held_out:
        least, direction = loss_and_gradient(reference, latents, args.size)
        for name, prior in (("Fitted on first use", ours), ("With no spectrum", PriorBackbone(ours.vae, white))):
            loss, gradient = loss_and_gradient(prior, latents, args.size)
            rows.setdefault(name, []).append(
                [float(loss / least), float(torch.cosine_similarity(gradient, direction, 0))]
            )
    print_table("Against a fit on portraits", ["Loss ratio", "Cosine of the gradients"], rows)


if __name__ == "__main__":
    main()
