"""Make a secret key to mark photos with."""

import argparse
from pathlib import Path

from ..errors import MyopiaError
from .common import Outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a new file, such as me.key; none is ever replaced")


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.receipts import Receipts
    from ..jobs.safety import posted_folder_around
    from ..marks.keys import KEEP_IT, create_key

    if folder := posted_folder_around(args.file.parent, Receipts()):
        raise MyopiaError(f"{folder} holds photos to post, and a key is secret. Put it elsewhere.")
    create_key(args.file)
    return Outcome({"path": str(args.file)}, f"The new key is in {args.file}. {KEEP_IT}")
