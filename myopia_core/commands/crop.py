"""Cut one person's head out of each photo, as someone who trains a model would."""

import argparse
from pathlib import Path

from .common import Outcome, add_overwrite, add_reference, progress_bar
from .face_flags import add_face_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="FOLDER")
    add_reference(parser, "clean photos of the person", required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets <stem>.png")
    parser.add_argument(
        "--originals",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="for cloaked photos, in which a recogniser does not know the person: the photos that they were made from",
    )
    add_face_model(parser, several=False)
    add_overwrite(parser)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.crop import Cropped, crop_files

    with progress_bar("Cropping") as callback:
        outcomes = crop_files(
            args.photos,
            args.reference,
            args.out,
            originals=args.originals,
            face_model=args.face_model,
            overwrite=args.overwrite,
            callback=callback,
        )
    done = [each for each in outcomes if isinstance(each, Cropped)]
    failed = [each for each in outcomes if not isinstance(each, Cropped)]
    photos = [{"source": str(each.source.content), "output": str(each.output), "side": each.side} for each in done]
    lines = ["{source} -> {output}: {side} px".format_map(each) for each in photos]
    return Outcome(
        {"photos": photos, "failures": [each.as_json("error") for each in failed]},
        "\n".join([*lines, f"Cropped {len(done)} of {len(outcomes)}."]),
        [f"{each.name} was NOT cropped: {each.reason}" for each in failed],
    )
