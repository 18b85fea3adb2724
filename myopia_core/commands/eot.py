"""Show a photo after one draw of the transforms that the cloak is optimised through."""

import argparse
from pathlib import Path
from typing import Any

from ..cloak.settings import DEFAULT_PRESET, PRESETS, Transform
from ..errors import MyopiaError
from ..options import SEED
from .common import Outcome, add_options, add_overwrite, check_targets


def _transforms(text: str) -> tuple[Transform, ...]:
    items = [] if text == "none" else [item.strip().split(":") for item in text.split(",")]
    try:
        return tuple(Transform(name, *map(float, numbers)) for name, *numbers in items)
    except MyopiaError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_eot(parser: Any) -> None:
    parser.add_argument(
        "--eot",
        type=_transforms,
        metavar="LIST",
        help="'none', or transforms as NAME[:STRENGTH[:PROBABILITY]] with commas between, such as jpeg:0.5:1,crop",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, metavar="PHOTO")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a PNG")
    add_eot(parser)
    add_options(parser, {"seed": SEED})
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..cloak.eot import example
    from ..photos import load_photo, save_photo

    transforms = PRESETS[DEFAULT_PRESET].eot if args.eot is None else args.eot
    check_targets([args.out], [args.photo], args.overwrite)
    save_photo(example(load_photo(args.photo), transforms, args.seed), args.out)
    names = [each.transform for each in transforms if each.probability]
    return Outcome(
        {"output": str(args.out), "transforms": names}, f"{args.out}: after {', '.join(names) or 'nothing'}."
    )
