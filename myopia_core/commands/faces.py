"""Number the faces in photos, and show whom protect would cloak."""

import argparse
from dataclasses import asdict
from pathlib import Path

from .common import Outcome, add_overwrite, progress_bar
from .face_flags import add_choices, add_face_model, typed_choices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--out", type=Path, metavar="DIR", help="gets each photo with its faces numbered, as a JPEG")
    add_face_model(parser, several=False)
    add_overwrite(parser)
    add_choices(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.faces import find_faces

    with progress_bar("Finding faces") as callback:
        found = find_faces(
            args.photos,
            args.out,
            references=args.reference,
            reference_face=args.reference_face,
            choices=typed_choices(args),
            face_model=args.face_model,
            overwrite=args.overwrite,
            callback=callback,
        )
    photos = [
        {
            "source": str(each.source.content),
            "output": each.picture and str(each.picture),
            "faces": [asdict(face) for face in each.faces],
            "problems": [asdict(problem) for problem in each.problems],
        }
        for each in found.photos
    ]
    data = {
        "photos": photos,
        "failures": [each.as_json("error") for each in found.failures],
        "left": [each.as_json() for each in found.others],
    }
    lines = [*map(str, found.photos), *(f"{each.name} was left: {each.reason}." for each in found.others)]
    lines.append(
        f"The numbered photos are in {args.out}." if args.out else "Give --out DIR to see which face is which."
    )
    return Outcome(data, "\n".join(lines), [f"{each.name} was NOT read: {each.reason}" for each in found.failures])
