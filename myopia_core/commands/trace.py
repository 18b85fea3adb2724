"""Look for your key's mark in pictures, and read its id."""

import argparse
from pathlib import Path

from .common import Outcome, add_key, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pictures", type=Path, nargs="+", metavar="FILE_OR_FOLDER")
    add_key(parser)
    parser.add_argument(
        "--original",
        type=Path,
        metavar="FILE",
        help="the photo before it was marked, to find copies that were rotated, cut small or changed more",
    )


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.sources import Source, find_album
    from ..jobs.trace import trace_album
    from ..marks.keys import load_key

    key, album = load_key(args.key), find_album(args.pictures)
    original = args.original and Source(args.original, str(args.original))
    with progress_bar("Tracing") as callback:
        traced = trace_album(key, album, original, callback)
    return Outcome(traced.as_json(), "\n".join([*traced.lines(), traced.headline]), traced.failure_lines)
