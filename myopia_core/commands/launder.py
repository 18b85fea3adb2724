"""Do to photos what sites and attackers do, and write them as a training folder with captions."""

import argparse
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..files import require_writable
from ..options import CAPTION, SEED
from ..probe.settings import DEFAULT_LAUNDRY, LAUNDRIES, LaunderSettings
from ..progress import Callback
from .album import each_photo, targets_for
from .common import Outcome, add_model, add_options, add_overwrite, check_targets, given, load_model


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
    from ..imaging.decoding import decode
    from ..photos import find_photos
    from ..probe.launder import export, launder, require_model

    settings, sources = laundry(args), find_photos(args.photos)
    require_model(settings, args.model)
    targets = targets_for(sources, args.out)
    captions = [[file.with_suffix(".txt") for file in files] for files in (targets, sources)]
    check_targets(targets + captions[0], sources + captions[1], args.overwrite)
    require_writable(args.out)
    backbone = load_model(args) if settings.purify else None

    def work(source: Path, target: Path, callback: Callback) -> tuple[dict[str, Any], str]:
        photo = launder(decode(source).pixels, settings, seed=args.seed, backbone=backbone, callback=callback)
        export(photo, args.caption, target)
        height, width = photo.shape[1:]
        return {"width": width, "height": height}, f"{width} x {height}"

    pairs = list(zip(sources, targets, strict=True))
    return each_photo(pairs, work, "laundered", f"Laundering: {settings}.", {"settings": asdict(settings)})
