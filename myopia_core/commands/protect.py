"""Cloak photos."""

import argparse
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings, MaskSettings
from ..errors import MyopiaError
from ..faces.packs import PACKS
from ..files import require_writable
from ..imaging.formats import Format
from ..options import SEED
from ..progress import Callback
from .album import each_photo, targets_for
from .common import (
    Outcome,
    add_model,
    add_options,
    add_overwrite,
    add_reference,
    cache,
    check_targets,
    given,
    load_model,
)
from .eot import add_eot
from .face_models import add_face_model, face_model_at_hand
from .launch import gathered, own_share


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets <stem>.png for each photo")
    add_model(parser)
    for kind, text in (("model", "as for --model"), ("vae", "a hub name or diffusers folder, for the identity term")):
        help = f"another to optimise against as well: {text}. May be repeated"
        parser.add_argument(f"--also-{kind}", action="append", default=[], metavar="NAME_OR_PATH", help=help)
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET, help="(default: %(default)s)")
    add_options(parser, {"seed": SEED} | Format.declared())
    add_face_model(parser, several=False, otherwise=f"{PACKS[0]} once it has been downloaded; 'none' is none")
    add_reference(parser, "clean photos of whom to cloak, which the surrogate also learns (default: every face)")
    add_overwrite(parser)
    overrides = parser.add_argument_group("changes to the preset")
    add_options(overrides, CloakSettings.declared() | MaskSettings.declared(), defaults=False)
    add_eot(overrides)


def _settings(args: argparse.Namespace) -> CloakSettings:
    preset = PRESETS[args.preset]
    mask = replace(preset.mask, **given(args, MaskSettings.declared()))
    eot = preset.eot if args.eot is None else args.eot
    return replace(preset, mask=mask, eot=eot, **given(args, CloakSettings.declared()))


def run(args: argparse.Namespace) -> Outcome:
    from ..backbone.devices import place
    from ..backbone.loading import load_backbone, load_vae
    from ..cloak.protect import Protector
    from ..jobs.album import Keeper
    from ..jobs.receipts import Receipts
    from ..photos import find_photos, load_photos

    settings, chosen = _settings(args), Format(**given(args, Format.declared()))
    sources, references = find_photos(args.photos), find_photos(args.reference)
    targets = targets_for(sources, args.out, chosen.suffix)
    check_targets(targets, sources + references, overwrite=True)
    if clean := next((each for each in sources + references if each.parent.resolve() == args.out.resolve()), None):
        raise MyopiaError(f"{args.out} holds the uncloaked {clean.name}. Choose an --out that is safe to post whole.")
    require_writable(args.out)
    face_model, backbone = face_model_at_hand(args.face_model), load_model(args)
    placement = place(args.device, args.precision)
    others: list[Any] = [load_vae(placement, name) for name in args.also_vae]
    others += [load_backbone(name, placement) for name in args.also_model]
    protect = Protector(
        backbone, settings, seed=args.seed, references=load_photos(references), face_model=face_model, others=others
    )
    keeper = Keeper(protect, chosen, Receipts(cache("receipts")))
    pairs = own_share([*zip(sources, targets, strict=True)])
    earlier = {target: keeper.finished(source, target) for source, target in pairs}
    check_targets([target for target, report in gathered([*earlier.items()]) if not report], [], args.overwrite)

    def work(source: Path, target: Path, callback: Callback) -> tuple[dict[str, Any], str]:
        report = earlier[target] or keeper.cloak(source, target, callback=callback)
        resumed = bool(earlier[target])
        return asdict(report) | {"resumed": resumed}, f"{'Already done. ' * resumed}{report}"

    heading = f"Preset {args.preset}, {protect}."
    if not face_model:
        heading += f" --face-model {PACKS[0]} makes the cloak far stronger."
    facts = {"model": backbone.name, "preset": args.preset, "face_model": face_model and face_model.name}
    return each_photo(pairs, work, "cloaked", heading, facts)
