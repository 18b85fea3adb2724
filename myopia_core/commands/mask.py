"""Show where a photo can hide a cloak."""

import argparse
from pathlib import Path

from ..cloak.settings import CloakSettings, MaskSettings
from .common import Outcome, add_options, add_overwrite, check_targets, given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, metavar="PHOTO")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="an RGB PNG of 0 and 255")
    add_options(parser, {**MaskSettings.declared(), "size": CloakSettings.declared()["size"]})
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..cloak.frame import mask_pictures
    from ..photos import load_photo, save_photo

    settings = CloakSettings(size=args.size, mask=MaskSettings(**given(args, MaskSettings.declared())))
    check_targets([args.out], [args.photo], args.overwrite)
    mask, _ = mask_pictures(load_photo(args.photo), settings.mask, settings.size or CloakSettings.size)
    save_photo(mask, args.out)
    coverage = float(mask.mean())
    return Outcome({"output": str(args.out), "coverage": coverage}, f"{args.out}: the mask covers {coverage:.0%}.")
