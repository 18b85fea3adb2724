"""What the subcommands share: flags made from settings, the model, the progress bar and the outcome."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..jobs.settings import ModelChoice
from ..options import Option
from ..progress import Callback, Progress

if TYPE_CHECKING:
    from ..jobs.results import AlbumResult, Folders


@dataclass(frozen=True)
class Outcome:
    data: dict[str, Any]  # for --json
    text: str
    failures: Sequence[str] = ()
    incomplete: bool = False  # It exits with 1 even without failures.


def album_outcome(album: "AlbumResult", folders: "Folders", **facts: object) -> Outcome:
    """What needs attention comes last, where a terminal leaves it in view."""
    lines = [*album.notes, *map(str, album.ready), *album.other_lines, *map(str, album.for_review)]
    last = " ".join([album.headline, *album.directions(folders)])
    return Outcome(facts | album.as_json(), "\n".join([*lines, last]), album.failure_lines, not album.all_ready)


def add_options(parser: Any, options: Mapping[str, Option], *, defaults: bool = True) -> None:
    """A flag for each option. Without `defaults` a flag that is not given is None, and a preset decides."""
    for name, option in options.items():
        flag = f"--{name.replace('_', '-')}"
        if isinstance(option.default, bool):
            parser.add_argument(flag, action="store_true", default=False if defaults else None, help=option.help)
            continue
        notes = [f"{option.low} to {option.high}"] if option.low is not None else []
        notes += [f"default: {option.default!r}"] if defaults else []
        parser.add_argument(
            flag,
            type=type(option.default),
            default=option.default if defaults else None,
            choices=option.choices or None,
            metavar=None if option.choices else {int: "N", float: "X", str: "TEXT"}[type(option.default)],
            help=option.help + (f" ({'; '.join(notes)})" if notes else ""),
        )


def given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def add_model(
    parser: argparse.ArgumentParser,
    *,
    required: bool = False,
    absent: str = "default: the built-in prior, an approximation",
) -> None:
    parser.add_argument(
        "--model",
        metavar="NAME_OR_PATH",
        required=required,
        help="a hub name, diffusers folder, or .safetensors or .gguf file" + ("" if required else f" ({absent})"),
    )
    parser.add_argument(
        "--model-config",
        metavar="NAME_OR_PATH",
        help="the hub name or diffusers folder that has what a model's file lacks: configs, tokenizer, other networks",
    )
    parser.add_argument(
        "--vae",
        metavar="NAME_OR_PATH",
        help="a hub name, diffusers folder or .safetensors file with a VAE to use in place of the model's"
        + ("" if required else ". With no model it may be of any family"),
    )
    parser.add_argument(
        "--precision",
        choices=("auto", "fp32", "fp16", "bf16"),
        default="auto",
        help="of the model (default: the device's fastest)",
    )


def model_choice(args: argparse.Namespace) -> ModelChoice:
    return ModelChoice(
        model=args.model, config=args.model_config, vae=args.vae, device=args.device, precision=args.precision
    )


def add_reference(parser: Any, help: str, *, required: bool = False) -> None:
    parser.add_argument(
        "--reference", type=Path, action="append", default=[], required=required, metavar="FOLDER", help=help
    )


def add_key(parser: argparse.ArgumentParser, help: str = "from `myopia key`", *, required: bool = True) -> None:
    parser.add_argument("--key", type=Path, required=required, metavar="FILE", help=help)


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace existing results; inputs are never replaced")


@contextmanager
def progress_bar(label: str) -> Iterator[Callback]:
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    with ExitStack() as stack:
        # The bar appears with the first progress, so that checks and downloads do not count towards the time left.
        @cache
        def bar() -> tqdm:
            return stack.enter_context(tqdm(total=1000, desc=label, bar_format=layout, smoothing=0.05, mininterval=0.5))

        @cache
        def say_once(note: str) -> None:
            bar().write(note, sys.stderr)

        def callback(progress: Progress) -> None:
            if progress.note:
                say_once(progress.note)
            bar().update(round(1000 * progress.fraction) - bar().n)

        yield callback
