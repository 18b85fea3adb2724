"""Train the same attacker on clean, cloaked and laundered photos, and say whether the cloak worked."""

import argparse
from pathlib import Path

from .common import (
    Outcome,
    add_model,
    add_overwrite,
    add_reference,
    model_choice,
    progress_bar,
)
from .face_flags import add_face_model
from .launder import add_laundry, laundry
from .probe import add_attacker, attacker
from .report import outcome, report_request


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clean", type=Path, metavar="CLEAN", help="the original photos")
    parser.add_argument("cloaked", type=Path, metavar="CLOAKED", help="their cloaked copies, under any names")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the report and the samples")
    add_model(parser, absent="only --quick can do without one")
    parser.add_argument("--quick", action="store_true", help="no training: only identity after the VAE's round trip")
    add_reference(parser, "other clean photos of the person (default: some of CLEAN, kept from training)")
    add_face_model(parser, several=True)
    add_overwrite(parser)
    add_attacker(parser)
    add_laundry(parser, "--launder")


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.check import check_files

    with progress_bar("Checking") as callback:
        report = check_files(
            args.clean,
            args.cloaked,
            report_request(args),
            model_choice(args),
            attacker=None if args.quick else attacker(args),
            laundry=laundry(args),
            seed=args.seed,
            callback=callback,
        )
    return outcome(report, args.out)
