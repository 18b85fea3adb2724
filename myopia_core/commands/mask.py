"""Show where a photo can hide a cloak."""

import argparse
from pathlib import Path

from ..cloak.settings import CloakSettings, MaskSettings
from .common import Outcome, add_options, add_overwrite, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, metavar="PHOTO")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="an RGB PNG of 0 and 255")
    add_options(parser, {**MaskSettings.declared(), "size": CloakSettings.declared()["size"]})
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.previews import show_mask

    settings = MaskSettings(**given(args, MaskSettings.declared()))
    coverage = show_mask(args.photo, args.out, settings, size=args.size, overwrite=args.overwrite)
    return Outcome({"output": str(args.out), "coverage": coverage}, f"{args.out}: the mask covers {coverage:.0%}.")
