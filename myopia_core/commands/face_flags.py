"""The flags that name face models and choose faces."""

import argparse
from pathlib import Path

from ..faces.packs import CHECKING_PACKS, LICENCE, PACKS
from ..jobs.settings import CHOICE_HELP, AlbumSettings, TypedChoices
from .common import add_options, add_reference


def add_face_model(parser: argparse.ArgumentParser, *, several: bool, otherwise: str = PACKS[0]) -> None:
    parser.add_argument(
        "--face-model",
        action="append" if several else "store",
        metavar="DIR",
        help=f"a folder of .onnx files in InsightFace's format, or one of {', '.join(PACKS)} to download"
        f"{'; may be repeated' if several else ''} (default: $MYOPIA_FACE_MODEL, or "
        f"{' and '.join(CHECKING_PACKS) if several else otherwise}). {LICENCE}",
    )
    if several:
        parser.add_argument(
            "--optimised-against",
            metavar="DIR",
            help="the face models that protect used, with + between them, whose scores cannot alone give 'protected' "
            "(default: those on record for the cloaked photos, or else the first --face-model and protect's defaults)",
        )


def add_choices(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("whom to cloak (default: every face)")
    add_reference(group, "clean photos of whom to cloak. May be repeated")
    add_options(group, {"reference_face": AlbumSettings.declared()["reference_face"]})
    for name, shape in {"include": "N,N", "exclude": "N,N", "add": "X,Y", "pick": "FACE=N"}.items():
        group.add_argument(f"--{name}", action="append", default=[], metavar=f"[PHOTO:]{shape}", help=CHOICE_HELP[name])
    group.add_argument(
        "--mask", type=Path, action="append", default=[], metavar="FILE_OR_FOLDER", help=CHOICE_HELP["mask"]
    )


def typed_choices(args: argparse.Namespace) -> TypedChoices:
    return TypedChoices(include=args.include, exclude=args.exclude, add=args.add, pick=args.pick, masks=args.mask)
