"""Do to photos what sites and attackers do, and write them as a training folder with captions."""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

from ..options import CAPTION, SEED
from ..probe.settings import DEFAULT_LAUNDRY, LAUNDRIES, LaunderSettings
from .common import Outcome, add_model, add_options, add_overwrite, given, model_choice, progress_bar


def add_laundry(parser: argparse.ArgumentParser, flag: str) -> None:
    group = parser.add_argument_group("laundering")
    group.add_argument(flag, dest="laundry", choices=LAUNDRIES, default=DEFAULT_LAUNDRY, help="(default: %(default)s)")
    add_options(group, LaunderSettings.declared(), defaults=False)


def laundry(args: argparse.Namespace) -> LaunderSettings:
    return replace(LAUNDRIES[args.laundry], **given(args, LaunderSettings.declared()))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets <stem>.png and <stem>.txt")
    add_options(parser, {"caption": CAPTION, "seed": SEED})
    add_model(parser, absent="only purification needs one")
    add_overwrite(parser)
    add_laundry(parser, "--preset")


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.launder import Laundered, launder_files

    settings = laundry(args)
    with progress_bar("Laundering") as callback:
        outcomes = launder_files(
            args.photos,
            args.out,
            settings,
            model_choice(args),
            caption=args.caption,
            seed=args.seed,
            overwrite=args.overwrite,
            callback=callback,
        )
    done = [each for each in outcomes if isinstance(each, Laundered)]
    failed = [each for each in outcomes if not isinstance(each, Laundered)]
    photos = [
        {"source": str(each.source.content), "output": str(each.output), "width": each.size[1], "height": each.size[0]}
        for each in done
    ]
    lines = ["{source} -> {output}: {width} x {height}".format_map(each) for each in photos]
    return Outcome(
        {"settings": asdict(settings), "photos": photos, "failures": [each.as_json("error") for each in failed]},
        "\n".join([f"Laundering: {settings}.", *lines, f"Laundered {len(done)} of {len(outcomes)}."]),
        [f"{each.path} was NOT laundered: {each.reason}" for each in failed],
    )
