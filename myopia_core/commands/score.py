"""Score how much images look like a person (ISM and FDFR)."""

import argparse
from pathlib import Path
from typing import Any

from .common import Outcome, add_overwrite, add_reference, check_targets, progress_bar
from .face_models import add_face_model, load_face_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("images", type=Path, nargs="+", metavar="FOLDER")
    add_reference(parser, "clean photos of the person", required=True)
    add_face_model(parser, several=False)
    parser.add_argument("--sheet", type=Path, metavar="FILE", help="write the images with their scores as a PNG")
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..photos import find_photos, load_photos, save_photo
    from ..report.pictures import score_sheet
    from ..score.identity import Person

    files, references = find_photos(args.images), find_photos(args.reference)
    check_targets([args.sheet] if args.sheet else [], files + references, args.overwrite)
    person, images = Person(load_face_model(args.face_model), load_photos(references)), load_photos(files)
    with progress_bar("Scoring") as callback:
        score = person.score(images, callback)
    if args.sheet:
        save_photo(score_sheet(images, score, person), args.sheet)
    data: dict[str, Any] = score.as_dict() | {"face_model": person.model.name}
    data["images"] = [{"file": str(file), **each} for file, each in zip(files, data["images"], strict=True)]
    data["references_left_out"] = {str(file): why for file, why in zip(references, person.left_out, strict=True) if why}
    lines = [f"{file}: {caption}" for file, caption in zip(files, score.captions, strict=True)]
    lines += [f"Reference {file} was left out: {why}." for file, why in data["references_left_out"].items()]
    return Outcome(data, "\n".join([*lines, str(score)]))
