"""Give a verdict on samples from models that were trained elsewhere."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .common import Outcome, add_overwrite, add_reference, given, progress_bar
from .face_flags import add_face_model

if TYPE_CHECKING:
    from ..jobs.check_files import CheckRequest
    from ..report.check_report import CheckReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clean", type=Path, metavar="CLEAN_SAMPLES", help="from a model trained on the clean photos")
    parser.add_argument("cloaked", type=Path, metavar="CLOAKED_SAMPLES", help="from one trained on the cloaked photos")
    add_reference(parser, "clean photos of the person that were not trained on", required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the report")
    parser.add_argument("--laundered", type=Path, metavar="SAMPLES", help="from one trained on laundered photos")
    parser.add_argument(
        "--clean-laundered", type=Path, metavar="SAMPLES", help="from one trained on clean photos, laundered alike"
    )
    parser.add_argument("--mixed", type=Path, metavar="SAMPLES", help="from one trained on clean and cloaked photos")
    parser.add_argument("--untrained", type=Path, metavar="SAMPLES", help="from the base model")
    parser.add_argument(
        "--photos", type=Path, nargs=2, default=(), metavar=("CLEAN", "CLOAKED"), help="the training photos"
    )
    add_face_model(parser, several=True)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.check_files import check_samples
    from ..report.evidence import RUNS

    request = check_request(args, args.photos[:1], args.photos[1:])
    with progress_bar("Scoring") as callback:
        report = check_samples(request, given(args, RUNS), callback)
    return outcome(report, args.out)


def check_request(args: argparse.Namespace, clean: Sequence[Path], cloaked: Sequence[Path]) -> "CheckRequest":
    from ..jobs.check_files import CheckRequest

    return CheckRequest(
        out=args.out,
        clean=clean,
        cloaked=cloaked,
        references=args.reference,
        face_models=args.face_model or (),
        optimised_against=args.optimised_against,
        overwrite=args.overwrite,
    )


def outcome(report: "CheckReport", out: Path) -> Outcome:
    where = f"The report is {out / 'report.html'}. Keep it private: the page to pass on is {out / 'client.html'}."
    return Outcome(report.as_dict(), f"{report}\n{where}")
