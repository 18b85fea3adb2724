"""Show a photo after one draw of the transforms that the cloak is optimised through."""

import argparse
from pathlib import Path
from typing import Any

from ..cloak.settings import TRANSFORM_LIST, Transform, parse_transforms
from ..errors import MyopiaError
from ..options import SEED
from .common import Outcome, add_options, add_overwrite


def _transforms(text: str) -> tuple[Transform, ...]:
    try:
        return parse_transforms(text)
    except MyopiaError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_eot(parser: Any) -> None:
    parser.add_argument(
        "--eot",
        type=_transforms,
        metavar="LIST",
        help=TRANSFORM_LIST,
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path, metavar="PHOTO")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a PNG")
    add_eot(parser)
    add_options(parser, {"seed": SEED})
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.previews import show_transforms

    names = show_transforms(args.photo, args.out, args.eot, seed=args.seed, overwrite=args.overwrite)
    text = f"{args.out}: after {', '.join(names) or 'nothing'}."
    return Outcome({"output": str(args.out), "transforms": names}, text)
