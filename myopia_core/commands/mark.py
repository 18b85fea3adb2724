"""Give photos an invisible mark with an id. It adds no cloak: for both, give protect a key."""

import argparse
from pathlib import Path

from ..imaging.formats import Format
from ..options import MARK_ID
from .common import Outcome, add_key, add_options, add_overwrite, album_outcome, given, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="FILE_OR_FOLDER")
    add_key(parser)
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets the photos whose mark reads back. The rest go to DIR-review",
    )
    add_options(parser, {"id": MARK_ID} | Format.declared())
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.mark import mark_files
    from ..marks.keys import load_key
    from ..marks.photo.mark import Marker

    marker, format = Marker(load_key(args.key), args.id), Format(**given(args, Format.declared()))
    with progress_bar("Marking") as callback:
        album, destination = mark_files(
            args.photos, marker, args.out, format, overwrite=args.overwrite, callback=callback
        )
    return album_outcome(album, destination)
