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
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path
from typing import Any

from PIL import Image

from myopia_core.files import write_text
from myopia_core.photos import find_photos

COMPANION_SCALE = 1.5
Trial = tuple[str, dict[str, Any]]  # A case, and its report.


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


def cells_of(report: dict[str, Any]) -> list[str]:
    """The shares are those that the attacker kept, by each recogniser."""
    cells = [report["answers"][0]["verdict"]]
    for answer, key in zip(report["answers"][1:], ("judgements", "posted_judgements"), strict=True):
        ratios = [each[key].get("cloaked", {}).get("ratio") for each in report["recognisers"]]
        cells.append(f"{answer['verdict']} ({', '.join('?' if each is None else f'{each:.2f}' for each in ratios)})")
    return cells


def trials(person: Path, companion: Path | None, args: argparse.Namespace, flags: list[str]) -> Iterator[Trial]:
    home = args.out / person.name
    clean, cloaked = home / "clean", home / "cloaked"
    clean.mkdir(parents=True, exist_ok=True)
    for file in find_photos([person / "set_B"])[: args.photos]:
        shutil.copy(file, clean)
    model = "--model", args.model, "--device", args.device, "--precision", args.precision
    cloaking = *model, "--face-model", args.cloak_with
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

    def check(case: str, originals: Path, copies: Path, seed: int) -> Trial:
        attack = *model, "--seed", seed, *flags
        return case, myopia("check", originals, copies, "--out", home / case, *attack, *judging)

    for seed in range(args.seeds):
        yield check(f"cloaked, seed {seed}", clean, cloaked, seed)
    for first, second in permutations(range(args.seeds), 2):
        samples = (home / f"cloaked, seed {seed}/clean-samples" for seed in (first, second))
        report = myopia("report", *samples, "--photos", clean, clean, "--out", home / "clean against clean", *judging)
        yield f"clean, seed {second} against {first}", report
    if not companion:
        return

    party = beside(companion, clean, home / "party")
    exclusions = [word for file in find_photos([party]) for word in ("--exclude", f"{file.name}:1")]
    myopia("protect", party, "--out", home / "party cloaked", *cloaking, "--preset", "fast", *exclusions)
    yield check("only a companion is cloaked", party, home / "party cloaked", 0)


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
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    args, flags = parser.parse_known_args()
    people = [each for each in sorted(args.identities.iterdir()) if each.is_dir()]
    print("| Person | Case | One photo | Likeness to you | Likeness to the posted photos |\n|---|---|---|---|---|")
    results = {}
    for index, person in enumerate(people):
        companion = find_photos([people[index - 1] / "set_B"])[0] if len(people) > 1 else None
        for case, report in trials(person, companion, args, flags):
            cells = results[f"{person.name}, {case}"] = cells_of(report)
            print(f"| {' | '.join([person.name, case, *cells])} |", flush=True)
    write_text(json.dumps(results, indent=1), args.out / "verdicts.json")


if __name__ == "__main__":
    main()
