"""Give a verdict on samples from models that were trained elsewhere."""

import argparse
from pathlib import Path

from ..score.settings import REPORT_FILES
from .common import Outcome, add_overwrite, add_reference, check_targets, require_private
from .face_models import add_face_model, load_face_models, reported
from .samples import load_run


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
    from ..photos import find_photos, load_photos
    from ..report.findings import RUNS, Evidence, photo_evidence
    from ..score.identity import Person
    from ..score.pairs import pair_photos

    check_targets([args.out / name for name in REPORT_FILES], [], args.overwrite)
    runs = {name: load_run(folder) for name in RUNS if (folder := getattr(args, name))}
    references, photos = load_photos(args.reference), {}
    if args.photos:
        require_private(args.out, find_photos(args.photos[1:]))
        clean, cloaked, _ = pair_photos(*(load_photos([folder]) for folder in args.photos))
        photos = photo_evidence(clean, cloaked, None)
    models, optimised_against = load_face_models(args)
    people = [Person(model, references, photos.get("clean", ())) for model in models]
    return reported(Evidence(runs, photos), people, optimised_against, args.out)
