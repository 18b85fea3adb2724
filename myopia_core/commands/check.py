"""Train the same attacker on clean, cloaked and laundered photos, and say whether the cloak worked."""

import argparse
from functools import partial
from pathlib import Path

from ..errors import MyopiaError
from ..files import require_writable
from ..probe.settings import ProbeSettings
from ..score.settings import REPORT_FILES
from .common import (
    Outcome,
    add_model,
    add_overwrite,
    add_reference,
    cache,
    check_targets,
    given,
    load_model,
    progress_bar,
    require_private,
)
from .face_models import add_face_model, load_face_models, reported
from .launder import add_laundry, laundry
from .probe import add_attacker
from .samples import earlier_run, kept_run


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
    from ..jobs.check import full_evidence, quick_evidence, split_photos
    from ..jobs.receipts import Receipts
    from ..photos import find_photos, load_photos
    from ..report.findings import RUNS
    from ..score.identity import Person
    from ..score.pairs import pair_photos

    if not (args.quick or args.model):
        raise MyopiaError("The full check trains a model: give --model, or use --quick.")
    settings, laundering = ProbeSettings(**given(args, ProbeSettings.declared())), laundry(args)
    earlier = [file for name in RUNS for file in earlier_run(args.out / f"{name}-samples")]
    sources = find_photos([args.clean, args.cloaked, *args.reference])
    check_targets([args.out / name for name in REPORT_FILES] + earlier, sources, args.overwrite)
    clean, cloaked, references = (load_photos(each) for each in ([args.clean], [args.cloaked], args.reference))
    require_private(args.out, find_photos([args.cloaked]))
    require_writable(args.out)
    models, optimised_against = load_face_models(args)
    if args.quick:
        people = [Person(model, references or clean) for model in models]
        originals, cloaked, _ = pair_photos(clean, cloaked)
        return reported(quick_evidence(load_model(args), originals, cloaked), people, optimised_against, args.out)

    split = split_photos(clean, cloaked, references)
    people = [Person(model, split.references, split.clean) for model in models]  # bad references fail before training
    backbone, kept = load_model(args), partial(kept_run, args.out, Receipts(cache("receipts")))
    with progress_bar("Checking") as callback:
        evidence = full_evidence(
            backbone,
            split,
            settings,
            laundering,
            cache=cache("class-images"),
            seed=args.seed,
            callback=callback,
            kept=kept,
        )
    for name in RUNS.keys() - evidence.runs.keys():
        for file in earlier_run(args.out / f"{name}-samples"):
            file.unlink()
    return reported(evidence, people, optimised_against, args.out)
