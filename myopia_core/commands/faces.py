"""The flags that name face models, and the report that `report` and `check` both end with."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..score.settings import LICENCE, PACKS
from .common import Outcome

if TYPE_CHECKING:
    from ..score.faces import FaceModel
    from ..score.identity import Person
    from ..score.report import Evidence


def add_face_model(parser: argparse.ArgumentParser, *, several: bool) -> None:
    parser.add_argument(
        "--face-model",
        action="append" if several else "store",
        metavar="DIR",
        help=f"a folder of .onnx files in InsightFace's format, or one of {', '.join(PACKS)} to download"
        f"{'; may be repeated' if several else ''} (default: $MYOPIA_FACE_MODEL, or {PACKS[0]}). {LICENCE}",
    )
    if several:
        parser.add_argument(
            "--optimised-against",
            metavar="DIR",
            help="a face model that the cloak was optimised against: its score cannot alone give 'protected'",
        )


def load_face_model(name: str | None) -> FaceModel:
    from ..score.faces import FaceModel, downloaded_pack

    name = name or os.environ.get("MYOPIA_FACE_MODEL") or PACKS[0]
    if name in PACKS and not Path(name).is_dir():
        return FaceModel(downloaded_pack(name, Path.home() / ".insightface/models"))
    return FaceModel(Path(name))


def load_face_models(args: argparse.Namespace) -> tuple[list[FaceModel], FaceModel | None]:
    """Those that score, and the one that the cloak was optimised against."""
    used = load_face_model(args.optimised_against) if args.optimised_against else None
    return [load_face_model(name) for name in args.face_model or [None]], used


def reported(evidence: Evidence, people: list[Person], optimised_against: FaceModel | None, out: Path) -> Outcome:
    from ..score.page import save_report
    from ..score.report import assess

    report = assess(evidence, people, optimised_against)
    save_report(report, out)
    return Outcome(report.as_dict(), f"{report}\nThe report is {out / 'report.html'}. Keep it private.")
