"""The `myopia` command. Each subcommand imports torch only when it runs, so that --help is instant."""

import argparse
import io
import json
import os
import sys
import warnings
from collections.abc import Sequence

from .commands import (
    check,
    crop,
    doctor,
    eot,
    faces,
    key,
    launch,
    launder,
    mark,
    mask,
    probe,
    protect,
    report,
    score,
    trace,
)
from .errors import MyopiaError, naming_lack_of_memory

COMMANDS = {
    command.__name__.rpartition(".")[2]: command
    for command in (protect, faces, mask, eot, check, crop, probe, score, launder, report, key, mark, trace, doctor)
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="myopia", description="Cloak photos against DreamBooth and LoRA training.")
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.add_argument("--device", default="auto", help="cuda, cuda:N, mps or cpu (default: the best there is)")
        subparser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _run(args: argparse.Namespace) -> int:
    if launch.processes() > 1 and args.command != "protect":
        raise MyopiaError("Only protect can be shared among processes. Run this command by itself.")
    with naming_lack_of_memory():
        outcome = COMMANDS[args.command].run(args)
    if launch.is_first():
        for failure in outcome.failures:
            print(f"myopia: {failure}", file=sys.stderr, flush=True)
        print(json.dumps(outcome.data, indent=2) if args.json else outcome.text, flush=True)
    return 1 if outcome.failures or outcome.incomplete else 0


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    for name in ("DIFFUSERS_VERBOSITY", "TRANSFORMERS_VERBOSITY"):
        os.environ.setdefault(name, "error")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    warnings.simplefilter("ignore", FutureWarning)  # of libraries about each other
    warnings.filterwarnings("ignore", module="huggingface_hub")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot encode every file's name
    try:
        with launch.joined():
            return _run(args)
    except (MyopiaError, OSError) as error:
        print(f"myopia: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("myopia: interrupted. Files that were finished are kept.", file=sys.stderr)
        return 130
