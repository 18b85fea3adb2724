"""The arithmetic of the Probe and of a full check, from a dry run on a full-size architecture with random weights.

PYTHONPATH=tests python benchmarks/speed/attack.py [--model sd15|sd21|sdxl] [--photos N] [PROBE_FLAG]...

One step of training and one of sampling are counted, and multiplied out.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import baselines
import models
from counting import DryRun

from myopia_core.backbone.devices import place
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.commands.common import add_options, given
from myopia_core.probe.probe import generate, probe, settle
from myopia_core.probe.settings import ProbeSettings
from support.photos import face

TRAININGS = 4  # A check trains on clean and on cloaked photos, with and without laundering.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", choices=models.UNETS, default="sd15")
    parser.add_argument("--photos", type=int, default=4)
    parser.add_argument("--device", default="auto")
    add_options(parser, ProbeSettings.declared(), defaults=False)
    args = parser.parse_args()
    placement = place(args.device, "bf16")
    pipeline = models.pipeline(args.model, placement)
    backbone = DiffusersBackbone(pipeline, args.model)
    settings = settle(backbone, ProbeSettings(**given(args, ProbeSettings.declared())))
    photo = face(settings.size, settings.size)
    least = replace(settings, steps=1, samples=1, prompts="a", sampler_steps=1, class_images=0)

    def counted(work: Callable[..., object], *arguments: object, **named: object) -> float:
        with DryRun(placement.device) as run:
            work(*arguments, **named)
        return run.flop / 1e12

    with TemporaryDirectory() as folder:
        one, two = (counted(probe, backbone, [photo], replace(least, steps=n), cache=Path(folder)) for n in (1, 2))
    first, second = (counted(generate, backbone, replace(least, sampler_steps=n), 0) for n in (1, 2))
    with baselines.diffusers_lora(pipeline, photo[None].to(placement.device) * 2 - 1, settings.batch) as step:
        theirs = counted(step)

    ours, set_up = two - one, one - (two - one) - first
    training = args.photos * set_up + settings.steps * ours
    sampling = settings.samples * len(settings.prompt_list) * (first + (settings.sampler_steps - 1) * (second - first))
    print(f"A step of the Probe: {ours:.3g} TFLOP. A step of diffusers' LoRA recipe: {theirs:.3g}.")
    print(f"A training of {settings.steps} steps: {training:.0f} TFLOP. Its samples: {sampling:.0f}.")
    print(f"A full check: {TRAININGS * training + (TRAININGS + 1) * sampling:.0f} TFLOP.")


if __name__ == "__main__":
    main()
