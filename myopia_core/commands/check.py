"""Train the same attacker on clean, cloaked and laundered photos, and say whether the cloak worked."""

import argparse
from dataclasses import replace
from pathlib import Path

from ..jobs.settings import CheckSettings
from .common import Outcome, add_model, add_options, add_overwrite, add_reference, given, model_choice, progress_bar
from .face_flags import add_face_model
from .launder import add_laundry, laundry
from .probe import add_attacker, attacker
from .report import check_request, outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clean", type=Path, metavar="CLEAN", help="the original photos")
    parser.add_argument("cloaked", type=Path, metavar="CLOAKED", help="their cloaked copies, under any names")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets the report and the samples")
    add_model(parser, absent="only --quick can do without one")
    parser.add_argument("--quick", action="store_true", help="no training: only whether recognisers know the photos")
    add_reference(parser, "other clean photos of the person (default: some of CLEAN, kept from training)")
    add_face_model(parser, several=True)
    add_overwrite(parser)
    add_attacker(parser)
    add_options(parser.add_argument_group("the attack"), CheckSettings.declared())
    add_laundry(parser, "--launder")
    parser.add_argument(
        "--laundered",
        type=Path,
        nargs=2,
        default=(),
        metavar=("CLEAN", "CLOAKED"),
        help="both sets of photos after a purifier or upscaler of your own, in place of --launder",
    )


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.attack import Attack
    from ..jobs.check_files import full_check, quick_check

    request = check_request(args, [args.clean], [args.cloaked])
    request = replace(request, laundered_clean=args.laundered[:1], laundered_cloaked=args.laundered[1:])
    with progress_bar("Checking") as callback:
        if args.quick:
            report = quick_check(request, model_choice(args), callback)
        else:
            settings = CheckSettings(**given(args, CheckSettings.declared()))
            attack = Attack(attacker=attacker(args), laundry=laundry(args), settings=settings, seed=args.seed)
            report = full_check(request, model_choice(args), attack, callback)
    return outcome(report, args.out)
