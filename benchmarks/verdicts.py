"""Whether the check's verdicts are right, through the command line. It resumes, and prints a Markdown table.

python benchmarks/verdicts.py IDENTITIES --model M --cloak-with PACK --judge PACK --out DIR [--seeds N] [CHECK_FLAG]...

Each person has a set_B, whose first photos are cloaked with the default preset, and a set_A of references. Runs that
have the same photos and seed are trained once.
"""

import argparse
import json
import shutil
import subprocess
import sys
from itertools import permutations
from pathlib import Path
from typing import Any

from PIL import Image

from myopia_core.photos import find_photos

COMPANION_SCALE = 1.5


def myopia(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "myopia_core", *map(str, arguments), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def beside(companion: Path, photos: Path, out: Path) -> Path:
    """Writes each photo with a companion on its right, whose face is larger."""
    out.mkdir(exist_ok=True)
    for file in find_photos([photos]):
        photo = Image.open(file)
        side = round(COMPANION_SCALE * photo.height)
        both = Image.new("RGB", (photo.width + side, side), "grey")
        both.paste(photo)
        both.paste(Image.open(companion).resize((side, side)), (photo.width, 0))
        both.save(out / file.name)
    return out


def row(person: str, case: str, report: dict[str, Any]) -> None:
    """The shares are those that the attacker kept, by each recogniser."""
    cells = [person, case, report["answers"][0]["verdict"]]
    for answer, key in zip(report["answers"][1:], ("judgements", "posted_judgements"), strict=True):
        ratios = [each[key].get("cloaked", {}).get("ratio") for each in report["recognisers"]]
        cells.append(f"{answer['verdict']} ({', '.join('?' if each is None else f'{each:.2f}' for each in ratios)})")
    print(f"| {' | '.join(cells)} |", flush=True)


def trials(person: Path, companion: Path, args: argparse.Namespace, flags: list[str]) -> None:
    home = args.out / person.name
    clean, cloaked = home / "clean", home / "cloaked"
    clean.mkdir(parents=True, exist_ok=True)
    for file in find_photos([person / "set_B"])[: args.photos]:
        shutil.copy(file, clean)
    cloaking = "--model", args.model, "--face-model", args.cloak_with
    myopia("protect", clean, "--out", cloaked, *cloaking)
    judging = (
        "--reference",
        person / "set_A",
        "--face-model",
        args.cloak_with,
        "--face-model",
        args.judge,
        "--overwrite",
    )

    def check(case: str, originals: Path, copies: Path, seed: int) -> None:
        attack = "--model", args.model, "--seed", seed, *flags
        row(person.name, case, myopia("check", originals, copies, "--out", home / case, *attack, *judging))

    for seed in range(args.seeds):
        check(f"cloaked, seed {seed}", clean, cloaked, seed)
    for first, second in permutations(range(args.seeds), 2):
        samples = (home / f"cloaked, seed {seed}/clean-samples" for seed in (first, second))
        report = myopia("report", *samples, "--photos", clean, clean, "--out", home / "clean against clean", *judging)
        row(person.name, f"clean, seed {second} against {first}", report)

    party = beside(companion, clean, home / "party")
    exclusions = [word for file in find_photos([party]) for word in ("--exclude", f"{file.name}:1")]
    myopia("protect", party, "--out", home / "party cloaked", *cloaking, "--preset", "fast", *exclusions)
    check("only a companion is cloaked", party, home / "party cloaked", 0)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("identities", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--cloak-with", required=True)
    parser.add_argument("--judge", required=True, help="a face model that is independent of the first")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--photos", type=int, default=2)
    parser.add_argument("--seeds", type=int, default=2)
    args, flags = parser.parse_known_args()
    people = [each for each in sorted(args.identities.iterdir()) if each.is_dir()]
    print("| Person | Case | One photo | Likeness to you | Likeness to the posted photos |\n|---|---|---|---|---|")
    for index, person in enumerate(people):
        trials(person, find_photos([people[index - 1] / "set_B"])[0], args, flags)


if __name__ == "__main__":
    main()
