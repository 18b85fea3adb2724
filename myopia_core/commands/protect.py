"""Cloak photos."""

import argparse
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

from ..cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings, MaskSettings, Transform
from ..errors import MyopiaError
from ..options import SEED
from ..progress import Progress, part
from .common import Outcome, add_model, add_options, add_overwrite, check_targets, given, load_model, progress_bar


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets <stem>.png for each photo")
    add_model(parser)
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET, help="(default: %(default)s)")
    add_options(parser, {"seed": SEED})
    parser.add_argument(
        "--reference",
        type=Path,
        action="append",
        default=[],
        metavar="PHOTO_OR_FOLDER",
        help="clean photos of the person for the surrogate (default: each photo alone)",
    )
    add_overwrite(parser)
    overrides = parser.add_argument_group("changes to the preset")
    add_options(overrides, CloakSettings.declared() | MaskSettings.declared(), defaults=False)
    overrides.add_argument(
        "--eot",
        type=_transforms,
        metavar="LIST",
        help="'none', or transforms as NAME[:STRENGTH[:PROBABILITY]] with commas between, such as jpeg:0.5:1,crop",
    )


def _transforms(text: str) -> tuple[Transform, ...]:
    items = [] if text == "none" else [item.strip().split(":") for item in text.split(",")]
    try:
        return tuple(Transform(name, *map(float, numbers)) for name, *numbers in items)
    except MyopiaError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def _settings(args: argparse.Namespace) -> CloakSettings:
    preset = PRESETS[args.preset]
    mask = replace(preset.mask, **given(args, MaskSettings.declared()))
    eot = preset.eot if args.eot is None else args.eot
    return replace(preset, mask=mask, eot=eot, **given(args, CloakSettings.declared()))


def _targets(sources: Sequence[Path], folder: Path) -> list[Path]:
    """<stem>.png, numbered when an earlier photo has that stem. Case is ignored, as many file systems ignore it."""
    own = {source.stem.casefold() for source in sources}
    stems: dict[str, str] = {}
    for source in sources:
        stem = source.stem
        if stem.casefold() in stems:
            numbered = (f"{source.stem}-{number}" for number in count(2))
            stem = next(each for each in numbered if each.casefold() not in own and each.casefold() not in stems)
        stems[stem.casefold()] = stem
    return [folder / f"{stem}.png" for stem in stems.values()]


def run(args: argparse.Namespace) -> Outcome:
    from ..cloak.protect import Protector
    from ..photos import find_photos, load_photo, save_photo

    settings = _settings(args)
    sources, references = find_photos(args.photos), find_photos(args.reference)
    targets = _targets(sources, args.out)
    check_targets(targets, sources + references, args.overwrite)
    args.out.mkdir(parents=True, exist_ok=True)
    backbone = load_model(args)
    protect = Protector(backbone, settings, seed=args.seed, references=[load_photo(each) for each in references])
    done, failed, lines = [], [], [f"Preset {args.preset}, against {backbone.name}."]
    with progress_bar("Cloaking") as callback:
        for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
            try:
                cloaked = protect(load_photo(source), callback=part(callback, index, len(sources)))
            except MyopiaError as error:
                failed.append({"source": str(source), "error": str(error).removeprefix(f"{source}: ")})
                continue
            save_photo(cloaked.image, target)
            done.append({"source": str(source), "output": str(target), **asdict(cloaked.report)})
            lines.append(f"{source} -> {target}: {cloaked.report}")
        callback(Progress(1))
    lines.append(f"Cloaked {len(done)} of {len(sources)}.")
    return Outcome(
        {"model": backbone.name, "preset": args.preset, "photos": done, "failures": failed},
        "\n".join(lines),
        [f"{each['source']} was NOT cloaked: {each['error']}" for each in failed],
    )
