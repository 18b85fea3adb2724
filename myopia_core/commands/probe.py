"""Train the attacker on photos, and sample it."""

import argparse
from dataclasses import asdict
from pathlib import Path

from ..options import SEED
from ..probe.settings import ProbeSettings
from .common import (
    Outcome,
    add_model,
    add_options,
    add_overwrite,
    given,
    model_choice,
    progress_bar,
)


def add_attacker(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("the attacker"), ProbeSettings.declared() | {"seed": SEED})


def attacker(args: argparse.Namespace) -> ProbeSettings:
    return ProbeSettings(**given(args, ProbeSettings.declared()))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="gets the samples, the loss and the LoRA"
    )
    add_model(parser, required=True)
    add_overwrite(parser)
    add_attacker(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.probe import probe_files

    with progress_bar("Probing") as callback:
        done = probe_files(
            args.photos,
            args.out,
            model_choice(args),
            attacker(args),
            seed=args.seed,
            overwrite=args.overwrite,
            callback=callback,
        )
    data = {
        "model": done.model,
        "settings": asdict(done.probed.settings),
        "samples": [str(file) for file in done.samples],
        "lora": done.lora and str(done.lora),
    }
    return Outcome(data, f"{done.probed} They are in {args.out}.")
