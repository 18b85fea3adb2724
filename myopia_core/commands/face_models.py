"""The flags that name face models, and the report that `report` and `check` both end with."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..faces.packs import CHECKING_PACKS, LICENCE, PACKS
from .common import Outcome

if TYPE_CHECKING:
    from ..faces.model import FaceModel
    from ..report.findings import Evidence
    from ..score.identity import Person


def add_face_model(parser: argparse.ArgumentParser, *, several: bool, otherwise: str = PACKS[0]) -> None:
    parser.add_argument(
        "--face-model",
        action="append" if several else "store",
        metavar="DIR",
        help=f"a folder of .onnx files in InsightFace's format, or one of {', '.join(PACKS)} to download"
        f"{'; may be repeated' if several else ''} (default: $MYOPIA_FACE_MODEL, or "
        f"{' and '.join(CHECKING_PACKS) if several else otherwise}). {LICENCE}",
    )
    if several:
        parser.add_argument(
            "--optimised-against",
            metavar="DIR",
            help="the face model that protect used, whose score cannot alone give 'protected' (default: the first "
            "--face-model, unless the cloaked photos do not fool it)",
        )


def _packs() -> Path:
    return Path.home() / ".insightface/models"


def _chosen() -> str | None:
    return os.environ.get("MYOPIA_FACE_MODEL") or None


def load_face_model(name: str | None) -> FaceModel:
    from ..faces.model import FaceModel
    from ..faces.packs import downloaded_pack

    name = name or _chosen() or PACKS[0]
    if name in PACKS and not Path(name).is_dir():
        return FaceModel(downloaded_pack(name, _packs()))
    return FaceModel(Path(name))


def face_model_at_hand(name: str | None) -> FaceModel | None:
    """Downloads nothing unasked."""
    if name == "none" or not (name or _chosen() or (_packs() / PACKS[0]).is_dir()):
        return None
    return load_face_model(name)


def load_face_models(args: argparse.Namespace) -> tuple[list[FaceModel], FaceModel | None]:
    """Those that score, and the one that the cloak was optimised against."""
    used = load_face_model(args.optimised_against) if args.optimised_against else None
    return [load_face_model(name) for name in args.face_model or ([None] if _chosen() else CHECKING_PACKS)], used


def reported(evidence: Evidence, people: list[Person], optimised_against: FaceModel | None, out: Path) -> Outcome:
    from ..report.findings import assess
    from ..report.page import save_report

    report = assess(evidence, people, optimised_against)
    save_report(report, out)
    return Outcome(report.as_dict(), f"{report}\nThe report is {out / 'report.html'}. Keep it private.")
