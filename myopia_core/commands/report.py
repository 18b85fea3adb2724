"""Give a verdict on samples from models that were trained elsewhere."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from .common import Outcome, add_overwrite, add_reference, given
from .face_flags import add_face_model

if TYPE_CHECKING:
    from ..jobs.check import ReportRequest
    from ..report.findings import CheckReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clean", type=Path, metavar="CLEAN_SAMPLES", help="from a model trained on the clean photos")
    parser.add_argument("cloaked", type=Path, metavar="CLOAKED_SAMPLES", help="from one trained on the cloaked photos")
    add_reference(parser, "clean photos of the person that were not trained on", required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets report.png, .html and .json")
    parser.add_argument("--laundered", type=Path, metavar="SAMPLES", help="from one trained on laundered photos")
    parser.add_argument("--untrained", type=Path, metavar="SAMPLES", help="from the base model")
    parser.add_argument("--photos", type=Path, nargs=2, metavar=("CLEAN", "CLOAKED"), help="the training photos")
    add_face_model(parser, several=True)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.check import report_on_samples

    samples = given(args, ["untrained", "clean", "cloaked", "laundered"])
    return outcome(report_on_samples(samples, args.photos or (), report_request(args)), args.out)


def report_request(args: argparse.Namespace) -> "ReportRequest":
    from ..jobs.check import ReportRequest

    return ReportRequest(
        out=args.out,
        references=args.reference,
        face_models=args.face_model or (),
        optimised_against=args.optimised_against,
        overwrite=args.overwrite,
    )


def outcome(report: "CheckReport", out: Path) -> Outcome:
    return Outcome(report.as_dict(), f"{report}\nThe report is {out / 'report.html'}. Keep it private.")
