"""Cloak photos."""

import argparse
from dataclasses import replace
from pathlib import Path

from ..cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings, MaskSettings
from ..faces.packs import DEFAULT_SET, NONE
from ..imaging.formats import Format
from ..jobs.settings import AlbumSettings
from ..options import SEED
from .common import (
    Outcome,
    add_key,
    add_model,
    add_options,
    add_overwrite,
    album_outcome,
    given,
    model_choice,
    progress_bar,
)
from .eot import add_eot
from .face_flags import add_choices, add_face_model, typed_choices
from .launch import Launched

CHANGES = CloakSettings.declared() | MaskSettings.declared()
OTHERS = {
    "model": "as for --model",
    "vae": "a hub name or diffusers folder, for the face layer",
    "encoder": "a CLIP or DINOv2 image encoder's hub name or transformers folder, for the face layer",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets the photos that are ready to post. The rest go to DIR-review",
    )
    add_model(parser)
    for kind, text in OTHERS.items():
        help = f"another to optimise against as well: {text}. May be repeated"
        parser.add_argument(f"--also-{kind}", action="append", default=[], metavar="NAME_OR_PATH", help=help)
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET, help="(default: %(default)s)")
    album = {name: each for name, each in AlbumSettings.declared().items() if name != "reference_face"}
    add_options(parser, {"seed": SEED} | Format.declared() | album)
    add_face_model(parser, several=False, otherwise=f"{DEFAULT_SET}, which uses both; '{NONE}' gives the noise only")
    add_key(parser, "mark each photo too, with this key from `myopia key`", required=False)
    add_overwrite(parser)
    add_choices(parser)
    overrides = parser.add_argument_group("changes to the preset")
    add_options(overrides, CHANGES, defaults=False)
    add_eot(overrides)


def run(args: argparse.Namespace) -> Outcome:
    from ..jobs.protect import ProtectRequest, protect_files
    from ..marks.keys import load_key

    others = {"other_models": args.also_model, "other_vaes": args.also_vae, "vision_encoders": args.also_encoder}
    request = ProtectRequest(
        photos=args.photos,
        out=args.out,
        preset=args.preset,
        changes=given(args, [*CHANGES, "eot"]),
        seed=args.seed,
        references=args.reference,
        choices=typed_choices(args),
        face_model=args.face_model,
        models=replace(model_choice(args), **others),
        album=AlbumSettings(**given(args, AlbumSettings.declared())),
        format=Format(**given(args, Format.declared())),
        overwrite=args.overwrite,
        key=args.key and load_key(args.key),
    )
    with progress_bar("Cloaking") as callback:
        protected = protect_files(request, callback, Launched())
    facts = {"model": protected.model, "preset": args.preset, "face_model": protected.face_model}
    return album_outcome(protected.album, protected.destination, **facts)
