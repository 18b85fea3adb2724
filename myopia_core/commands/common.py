"""What the subcommands share: flags made from settings, the model, the progress bar and the outcome."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import MyopiaError
from ..options import Option
from ..progress import Callback, Progress, silent

if TYPE_CHECKING:
    from ..backbone.base import Backbone

#: For a host that runs a command: it is called along with the progress bar, and may cancel.
watcher: ContextVar[Callback] = ContextVar("watcher", default=silent)


@dataclass(frozen=True)
class Outcome:
    data: dict[str, Any]  # for --json
    text: str
    failures: Sequence[str] = ()


def add_options(parser: Any, options: Mapping[str, Option], *, defaults: bool = True) -> None:
    """A flag for each option. Without `defaults` a flag that is not given is None, and a preset decides."""
    for name, option in options.items():
        notes = [f"{option.low} to {option.high}"] if option.low is not None else []
        notes += [f"default: {option.default!r}"] if defaults else []
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=type(option.default),
            default=option.default if defaults else None,
            choices=option.choices or None,
            metavar=None if option.choices else {int: "N", float: "X", str: "TEXT"}[type(option.default)],
            help=option.help + (f" ({'; '.join(notes)})" if notes else ""),
        )


def given(args: argparse.Namespace, options: Mapping[str, Option]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in options if getattr(args, name) is not None}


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
        help="a hub name, diffusers folder or .safetensors file" + ("" if required else f" ({absent})"),
    )
    parser.add_argument(
        "--model-config",
        metavar="NAME_OR_PATH",
        help="the hub name or diffusers folder whose configs and tokenizer go with a .safetensors file",
    )
    parser.add_argument(
        "--precision",
        choices=("auto", "fp32", "fp16", "bf16"),
        default="auto",
        help="of the model (default: the device's fastest)",
    )


def load_model(args: argparse.Namespace) -> Backbone:
    from ..backbone.devices import place
    from ..backbone.loading import load_backbone

    return load_backbone(args.model, place(args.device, args.precision), args.model_config)


def cache(name: str) -> Path:
    """Beside torch's own downloads, so that TORCH_HOME moves it."""
    import torch

    return Path(torch.hub.get_dir()).parent / f"myopia-{name}"


def add_reference(parser: argparse.ArgumentParser, help: str, *, required: bool = False) -> None:
    parser.add_argument(
        "--reference", type=Path, action="append", default=[], required=required, metavar="FOLDER", help=help
    )


def add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace existing results; inputs are never replaced")


def check_targets(targets: Sequence[Path], sources: Sequence[Path], overwrite: bool) -> None:
    """Refuses, before any work, to write over an input, or over anything else unasked."""
    for target in filter(Path.exists, targets):
        if any(target.samefile(source) for source in sources if source.exists()):
            raise MyopiaError(f"{target} is one of the originals. Choose another --out.")
        if not overwrite:
            raise MyopiaError(f"{target} already exists. Choose another --out, or pass --overwrite.")


def require_private(out: Path, cloaked: Sequence[Path]) -> None:
    """What shows an uncloaked face is kept out of the folder that gets posted."""
    if any(out.resolve() == file.resolve().parent for file in cloaked):
        raise MyopiaError(f"{out} holds cloaked photos, and a report shows uncloaked faces. Choose another --out.")


@contextmanager
def progress_bar(label: str) -> Iterator[Callback]:
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed} gone, {remaining} left"
    with tqdm(total=1000, desc=label, bar_format=layout, smoothing=0.05, mininterval=0.5) as bar:

        def callback(progress: Progress) -> None:
            watcher.get()(progress)
            bar.update(round(1000 * progress.fraction) - bar.n)

        yield callback
