"""Train the attacker on photos, and sample it."""

import argparse
from dataclasses import asdict
from pathlib import Path

from ..files import require_writable, write_bytes
from ..options import SEED
from ..probe.settings import ProbeSettings
from .common import (
    Outcome,
    add_model,
    add_options,
    add_overwrite,
    cache,
    check_targets,
    given,
    load_model,
    progress_bar,
)
from .samples import LORA, earlier_run, save_run


def add_attacker(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("the attacker"), ProbeSettings.declared() | {"seed": SEED})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets the samples, the loss and the LoRA"
    )
    add_model(parser, required=True)
    add_overwrite(parser)
    add_attacker(parser)


def run(args: argparse.Namespace) -> Outcome:
    from safetensors.torch import save

    from ..photos import find_photos, load_photos
    from ..probe.probe import probe

    settings, photos = ProbeSettings(**given(args, ProbeSettings.declared())), load_photos(args.photos)
    check_targets(earlier_run(args.out), find_photos(args.photos), args.overwrite)
    require_writable(args.out)
    backbone = load_model(args)
    with progress_bar("Probing") as callback:
        probed = probe(backbone, photos, settings, cache=cache("class-images"), seed=args.seed, callback=callback)
    files, lora = save_run(probed.samples, probed.losses, args.out), probed.lora()
    if lora:
        write_bytes(save(lora), args.out / LORA)
    data = {
        "model": backbone.name,
        "settings": asdict(probed.settings),
        "samples": [str(file) for file in files],
        "lora": str(args.out / LORA) if lora else None,
    }
    return Outcome(data, f"{probed} They are in {args.out}.")
