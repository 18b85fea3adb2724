"""Score how much images look like a person (ISM and FDFR)."""

import argparse
from pathlib import Path
from typing import Any

from .common import Outcome, add_overwrite, add_reference, progress_bar
from .face_flags import add_face_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", type=Path, nargs="+", metavar="FOLDER")
    add_reference(parser, "clean photos of the person", required=True)
    add_face_model(parser, several=False)
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="write the images with their scores as a PNG")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.score import score_files

    with progress_bar("Scoring") as callback:
        scored = score_files(
            args.images,
            args.reference,
            face_model=args.face_model,
            sheet=args.sheet,
            overwrite=args.overwrite,
            callback=callback,
        )
    person = scored.person
    data: dict[str, Any] = scored.score.as_dict() | {"face_model": person.model.name}
    data["images"] = [{"file": image.name, **each} for image, each in zip(scored.images, data["images"], strict=True)]
    data["references_left_out"] = {name: why for name, why in zip(person.names, person.left_out, strict=True) if why}
    return Outcome(data, "\n".join([*scored.lines(), str(scored.score)]))
