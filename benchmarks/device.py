"""Whether gradients are right on a device, and what the work costs there with a real checkpoint.

python benchmarks/device.py PART PHOTOS --model M --out FILE [--face-model A+B] [--device D] [PROBE_FLAG]...

gradients  the cosine of each network's gradient to that of the CPU in fp32; bf16 alone takes the VAE's to 0.85
protect    seconds and peak memory of each preset on a portrait and a group, and what the recognisers keep of the faces
probe      seconds and peak memory of the Probe, with its samples
baselines  seconds of the other cloaks, multiplied out from ten steps; M must be a hub name or a diffusers folder
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

import psutil
import torch
from torch import Tensor

from myopia_core.backbone.base import denoising_loss
from myopia_core.backbone.devices import Placement, place
from myopia_core.backbone.loading import load_backbone
from myopia_core.backbone.memory import GB
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.commands.common import add_options, given
from myopia_core.faces.packs import DEFAULT_SET
from myopia_core.files import write_text
from myopia_core.imaging.tensors import as_rgb, resize
from myopia_core.jobs.models import load_face_model
from myopia_core.options import PROMPT
from myopia_core.photos import load_photos
from myopia_core.probe.crops import training_crops
from myopia_core.probe.probe import probe
from myopia_core.probe.settings import ProbeSettings
from myopia_core.progress import Progress

Rows = Iterator[tuple[str, str]]
GRADIENT_SIDE = 256  # A CPU can afford this.
TIMED_STEPS = 10
GROUP = 13
TIMED_PRESETS = ("fast", "balanced")


class Cost:
    """Measures from when it is made. It is also the callback, since only CUDA keeps its own peak of memory."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._peak = device, 0
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        self._started = self._now()

    def _now(self) -> float:
        getattr(torch, self._device.type).synchronize()
        return time.perf_counter()

    def __call__(self, _: Progress) -> None:
        if self._device.type == "cuda":
            self._peak = torch.cuda.max_memory_allocated(self._device)
        elif self._device.type == "mps":
            self._peak = max(self._peak, torch.mps.driver_allocated_memory())
        else:
            self._peak = max(self._peak, psutil.Process().memory_info().rss)

    def seconds(self) -> float:
        return self._now() - self._started

    def each_of(self, count: int) -> str:
        self(Progress(1))
        return f"{self.seconds() / count:.1f} s, {self._peak / GB:.1f} GB at the peak"


def _noise(like: Tensor) -> Tensor:
    """It is the same on every device."""
    return torch.randn(like.shape, generator=torch.Generator().manual_seed(0)).to(like.device)


def _gradients(args: argparse.Namespace, photo: Tensor, placement: Placement) -> dict[str, Tensor]:
    backbone = load_backbone(args.model, placement)

    def gradient(network: Callable[[Tensor], Tensor], point: Tensor) -> Tensor:
        point = point.detach().to(placement.device).requires_grad_()
        output = network(point)
        return torch.autograd.grad(output, point, _noise(output))[0].flatten().cpu()

    def loss(latents: Tensor) -> Tensor:
        """It is a sum over the latents, so that its gradient does not underflow in fp16."""
        t = torch.tensor([len(backbone.schedule) // 2], device=placement.device)
        return latents.numel() * denoising_loss(backbone, latents, _noise(latents), t, condition)

    size = GRADIENT_SIDE, GRADIENT_SIDE
    pixels = resize(photo, size)[None]
    with torch.no_grad():
        condition, latents = backbone.condition(PROMPT, size), backbone.vae.encode(pixels)
    found = {"the VAE": gradient(backbone.vae.encode, pixels), "the denoiser": gradient(loss, latents)}
    for each in load_face_model(args.face_model).encoders:
        found[each.name] = gradient(each.differentiable(placement.device), resize(photo, (each.side, each.side))[None])
    return found


def gradients(args: argparse.Namespace, photos: list[Tensor], placement: Placement) -> Rows:
    ours, true = (_gradients(args, photos[0], each) for each in (placement, place("cpu", "fp32")))
    for name in ours:
        yield f"Gradient of {name}, cosine to the CPU's", f"{torch.cosine_similarity(ours[name], true[name], 0):.3f}"


def protect(args: argparse.Namespace, photos: list[Tensor], placement: Placement) -> Rows:
    backbone, face_model = load_backbone(args.model, placement), load_face_model(args.face_model)
    for preset in args.preset:
        protector = Protector(backbone, PRESETS[preset], face_model=face_model)
        protector(photos[0])  # It warms the device up.
        cost = Cost(placement.device)
        reports = [protector(each, callback=cost).report for each in photos]
        yield f"Protect, `{preset}`, each photo", cost.each_of(len(photos))
        yield f"Protect, `{preset}`, ready to post", f"{sum(each.ready for each in reports)} of {len(reports)}"
        readings = [reading for report in reports for face in report.faces for reading in face.readings]
        for name in dict.fromkeys(each.encoder for each in readings):
            left = fmean(each.likeness for each in readings if each.encoder == name)
            yield f"Protect, `{preset}`, likeness left for {name}", f"{left:.2f}"
        cost = Cost(placement.device)
        group = protector(photos[0].tile(args.group), callback=cost).report
        yield f"Protect, `{preset}`, a photo of {len(group.faces)} faces", cost.each_of(1)


def attack(args: argparse.Namespace, photos: list[Tensor], placement: Placement) -> Rows:
    backbone, settings = load_backbone(args.model, placement), ProbeSettings(**given(args, ProbeSettings.declared()))
    cost = Cost(placement.device)
    used = probe(backbone, photos, settings, cache=args.out.parent / "class", callback=cost).settings
    yield f"Probe, {used.method}, {used.steps} steps at {used.size} px", cost.each_of(1)


def other_cloaks(args: argparse.Namespace, photos: list[Tensor], placement: Placement) -> Rows:
    from speed import baselines  # It needs peft, which the other parts do not.

    pipeline = baselines.load_pipeline(args.model, placement)
    side = args.size or pipeline.unet.config.sample_size * pipeline.vae_scale_factor
    [crop] = training_crops(photos[0], side, False, random.Random())
    for name, (recipe, steps) in baselines.CLOAKS.items():
        with recipe(pipeline, crop[None].to(placement.device) * 2 - 1) as step:
            step()
            cost = Cost(placement.device)
            for _ in range(TIMED_STEPS):
                step()
            yield f"{name}, {steps} steps multiplied out", f"{cost.seconds() * steps / TIMED_STEPS:.0f} s"


PARTS = {"gradients": gradients, "protect": protect, "probe": attack, "baselines": other_cloaks}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True, help="gets the figures as JSON")
    parser.add_argument("--preset", nargs="+", choices=PRESETS, default=TIMED_PRESETS)
    parser.add_argument("--group", type=int, default=GROUP, help="the number of faces in the group photo")
    parser.add_argument("--face-model", default=DEFAULT_SET)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    add_options(parser.add_argument_group("the Probe"), ProbeSettings.declared(), defaults=False)
    args = parser.parse_args()
    photos, figures = [as_rgb(each) for each in load_photos([args.photos])], {}
    for name, value in PARTS[args.part](args, photos, place(args.device, args.precision)):
        figures[name] = value
        print(f"{name}: {value}", flush=True)
        write_text(json.dumps(figures, indent=1), args.out)


if __name__ == "__main__":
    main()
