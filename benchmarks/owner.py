"""Gets the figures that need a GPU or a Mac and real checkpoints, as one Markdown table to paste into an issue.

pip install peft dlib-bin face-recognition-models
python benchmarks/owner.py PERSON... --out DIR [--model M]... [--part NAME]... [PROBE_FLAG]...

Each PERSON is a folder of six or more photos of someone who agreed to this. M is a hub name or a diffusers folder; a
checkpoint file serves every part but baselines and likeness, and transfer needs two models. Stop it at any time: the
same command goes on from there. DIR/table.md has no photo, path or name of a person. The rest of DIR has faces, so keep
it private.
"""

import argparse
import json
import platform
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import psutil
import torch

from myopia_core.backbone.devices import place
from myopia_core.backbone.memory import GB
from myopia_core.commands.common import add_options, given
from myopia_core.digests import digest
from myopia_core.errors import MyopiaError
from myopia_core.faces.crop import head_crop
from myopia_core.faces.packs import CHECKING_PACKS
from myopia_core.files import write_text
from myopia_core.imaging.tensors import thumbnail
from myopia_core.jobs.models import load_face_model
from myopia_core.jobs.receipts import release
from myopia_core.photos import load_photos, save_photo
from myopia_core.probe.settings import ProbeSettings
from myopia_core.score.identity import Person

Figures = dict[str, str]
BENCHMARKS = Path(__file__).parent
DEFAULT_MODEL = "stable-diffusion-v1-5/stable-diffusion-v1-5"
TRAINED_ON, FEWEST_REFERENCES = 4, 2
LARGEST_HEAD = 1024
MODEL_FILES = (".safetensors", ".ckpt", ".gguf")
PROTECTION_COLUMNS = ("ISM", "clean ISM", "FDFR", "dlib", "dlib to the posted photos", "face SSIM", "face LPIPS")
PAPERS_TABLES = ("methods", "budgets", "share", "blur", "jpeg")


@dataclass(frozen=True)
class Job:
    """One part on one model. Each benchmark has a process of its own, so that a crash loses only that part."""

    args: argparse.Namespace
    model: str
    people: Path
    out: Path

    def run(self, script: str, *arguments: object) -> None:
        flags = {"model": self.model} | given(self.args, ["device", "precision", *ProbeSettings.declared()])
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        subprocess.run([sys.executable, BENCHMARKS / script, *map(str, arguments), *words], check=True)

    def attack(self, *arguments: str) -> None:
        """Cloaks each person, and trains the check's default attacker on them."""
        attacker = "--method", ProbeSettings().method, "--crops", "auto"
        self.run(
            "protection", self.people, "--out", self.out, "--face-model", self.args.cloak_with, *attacker, *arguments
        )

    def read(self, name: str) -> Any:
        return json.loads((self.out / f"{name}.json").read_bytes())


def on_device(part: str) -> Callable[[Job], Figures]:
    def figures(job: Job) -> Figures:
        photos, out = job.people / "person-1/set_B", job.out / "device.json"
        job.run("device.py", part, photos, "--out", out, "--face-model", job.args.cloak_with)
        return job.read("device")

    return figures


def likeness(job: Job) -> Figures:
    job.run("likeness.py", job.people, "--out", job.out, "--face-model", job.args.cloak_with)
    found = job.read("likeness")
    rows = {name: _listed(figures) for name, figures in found["attackers"].items()}
    return rows | {"Probe against the recipe": found["conclusion"]}


def protection(*tables: str) -> Callable[[Job], Figures]:
    def figures(job: Job) -> Figures:
        job.attack(*(f"--table={each}" for each in tables))
        return {f"{table}: {name}": _means(rows) for table in tables for name, rows in job.read(table).items()}

    return figures


def transfer(job: Job) -> Figures:
    """Trains each other model on the photos that were cloaked with this one."""
    figures = {}
    for other in (each for each in job.args.model if each != job.model):
        row = f"{Path(job.model).name} -> {Path(other).name}"
        job.attack("--table=transfer", "--vary=balanced", f"--row={row}", f"--model={other}")
        figures[f"transfer to {label(other, job.args.model)}"] = _means(job.read("transfer")[row])
    return figures


def verdicts(job: Job) -> Figures:
    judges = "--cloak-with", job.args.cloak_with, "--judge", job.args.judge
    job.run("verdicts.py", job.people, "--out", job.out, "--photos", TRAINED_ON, *judges)
    layout = "one photo: {}; likeness to you: {}; to the posted photos: {}"
    return {f"Check, {case}": layout.format(*cells) for case, cells in job.read("verdicts").items()}


def _means(people: dict[str, dict[str, float | None]]) -> str:
    values = {name: [each[name] for each in people.values() if each[name] is not None] for name in PROTECTION_COLUMNS}
    return _listed({name: fmean(found) for name, found in values.items() if found})


def label(model: str, models: Sequence[str]) -> str:
    """Names a model by its hub name, or else by its number, since a path may name the owner."""
    is_hub_name = model.count("/") == 1 and not (Path(model).exists() or Path(model).suffix in MODEL_FILES)
    return model if is_hub_name else f"local model {models.index(model) + 1}"


def _listed(figures: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.3f}" for name, value in figures.items())


#: From the quickest to the slowest. The last takes days, and runs only when it is named.
PARTS = {name: on_device(name) for name in ("gradients", "protect", "probe", "baselines")} | {
    "likeness": likeness,
    "verdicts": verdicts,
    "protection": protection("targets"),
    "transfer": transfer,
    "paper": protection(*PAPERS_TABLES),
}


def cut_heads(folders: Sequence[Path], face_model: str, out: Path) -> Path:
    """Writes each person's heads under a number, as the benchmarks want them, and returns the folder of them all."""
    albums, model = [load_photos([each]) for each in folders], load_face_model(face_model)
    people = out / f"people-{digest([[digest(photo) for photo in album] for album in albums])[:12]}"
    for number, (folder, album) in enumerate(zip(folders, albums, strict=True), 1):
        person = Person(model, album)
        seen = zip(album, person.faces, person.left_out, strict=True)
        heads = [head_crop(photo, found.face) for photo, found, left_out in seen if not left_out]
        if len(heads) < TRAINED_ON + FEWEST_REFERENCES:
            raise MyopiaError(
                f"{folder} needs {TRAINED_ON + FEWEST_REFERENCES} photos of one person, not {len(heads)}."
            )
        for index, head in enumerate(heads):
            group = "set_B" if index < TRAINED_ON else "set_A"
            save_photo(thumbnail(head, LARGEST_HEAD), people / f"person-{number}" / group / f"{index}.png")
    return people


def conditions(args: argparse.Namespace) -> Figures:
    placement = place(args.device, args.precision)
    device, memory = placement.device.type, psutil.virtual_memory().total
    if device == "cuda":
        card = torch.cuda.get_device_properties(placement.device)
        device, memory = card.name, card.total_memory
    # Prompts are left out, since one may name the person.
    changed = {name: value for name, value in given(args, ProbeSettings.declared()).items() if "prompt" not in name}
    return {
        "Device": f"{device}, {memory / GB:.0f} GB, {str(placement.dtype).removeprefix('torch.')}",
        "System": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "Versions": f"torch {torch.__version__}, MYOPIA's code {release()[:8]}",
        "People": str(len(args.people)),
        "Changes to the attacker": ", ".join(f"{name} {value}" for name, value in changed.items()) or "none",
    }


def measured(part: str, args: argparse.Namespace, model: str, people: Path) -> Figures:
    """A part that fails is tried again by the next run. Its error stays out of the table, since it may hold a path."""
    flags = given(args, ["cloak_with", "judge", "device", "precision", *ProbeSettings.declared()])
    flags["others"] = args.model if part == "transfer" else []
    job = Job(args, model, people, args.out / f"{part}-{digest(model, people.name, flags, release())[:12]}")
    if not (job.out / "figures.json").exists():
        try:
            write_text(json.dumps(PARTS[part](job)), job.out / "figures.json")
        except subprocess.CalledProcessError as error:
            return {f"The part `{part}`": f"failed with exit code {error.returncode}"}
    return job.read("figures")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("people", type=Path, nargs="+", metavar="PERSON")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", action="append", help=f"(default: {DEFAULT_MODEL})")
    parser.add_argument("--part", action="append", choices=PARTS, help="(default: all but paper, which takes days)")
    parser.add_argument("--cloak-with", default=CHECKING_PACKS[0], help="a face model")
    parser.add_argument("--judge", default=CHECKING_PACKS[1], help="a face model that is independent of that")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    add_options(parser.add_argument_group("the attacker"), ProbeSettings.declared(), defaults=False)
    args = parser.parse_args()
    args.model = args.model or [DEFAULT_MODEL]
    return args


def main() -> None:
    args = arguments()
    people = cut_heads(args.people, args.cloak_with, args.out)
    lines = ["| Model | Figure | Value |", "|---|---|---|"]
    lines += [f"| | {name} | {value} |" for name, value in conditions(args).items()]
    for model in args.model:
        title = label(model, args.model)
        for part in args.part or [each for each in PARTS if each != "paper"]:
            print(f"\n{title}: {part}", flush=True)
            lines += [f"| {title} | {name} | {value} |" for name, value in measured(part, args, model, people).items()]
            write_text("\n".join(lines) + "\n", args.out / "table.md")
    print("", *lines, f"\nThis table is also in {args.out / 'table.md'}.", sep="\n")


if __name__ == "__main__":
    try:
        main()
    except MyopiaError as error:
        sys.exit(str(error))
