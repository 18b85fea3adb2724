"""Protect, launder, train, sample and score, for each folder in IDENTITIES. It resumes, and prints Markdown tables.

python benchmarks/protection IDENTITIES --model M [--model M2] --out DIR [--table NAME]...

The defaults are the paper's: 4 photos, 512 px, full DreamBooth. Results are kept under their settings and input
pixels, so give a new --out after changing the code. It needs `pip install dlib-bin face-recognition-models`.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from judge import Judge
from methods import SETTINGS
from tables import tables
from trials import Bench

from myopia_core.backbone.devices import place
from myopia_core.commands.common import add_options, given
from myopia_core.files import write_text
from myopia_core.jobs.models import load_face_model
from myopia_core.probe.settings import ProbeSettings

PAPERS = ["methods", "budgets", "transfer", "share", "blur", "jpeg"]
PAPERS_ATTACK = ProbeSettings(method="dreambooth", crops="centre", samples=12, sampler_steps=20)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("identities", type=Path)
    parser.add_argument("--model", action="append", required=True, help="repeat it for the transfer table")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--table", action="append", choices=tables("paper", []), help="(default: the paper's)")
    parser.add_argument("--row", action="append", help="only these rows; processes may share one --out")
    parser.add_argument("--person", action="append", help="only these folders")
    parser.add_argument("--vary", choices=SETTINGS, default="paper", help="the method of the paper's tables")
    parser.add_argument("--cloak-steps", action="append", default=[], metavar="METHOD=N")
    parser.add_argument("--photos", type=int, default=4, help="to train on, for each person")
    parser.add_argument("--seeds", type=int, default=1, help="attacks on each set of photos")
    parser.add_argument("--metric", action="append", default=[], choices=("brisque", "fid"), help="of the samples")
    parser.add_argument("--face-model")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    add_options(parser.add_argument_group("the attack"), ProbeSettings.declared(), defaults=False)
    return parser.parse_args()


def summary(rows: list[dict[str, float | None]]) -> dict[str, str]:
    """The mean over the people for whom a value is defined."""
    means = {key: fmean(found) for key in rows[0] if (found := [row[key] for row in rows if row[key] is not None])}
    cells = {key: f"{means[key]:.3f}" if key in means else "" for key in rows[0]}
    return cells | {"ISM share": f"{means['ISM'] / means['clean ISM']:.2f}" if {"ISM", "clean ISM"} <= {*means} else ""}


def main() -> None:
    args = arguments()
    attack = replace(PAPERS_ATTACK, **{"size": 512} | given(args, ProbeSettings.declared()))
    steps = {method: int(count) for method, count in (each.split("=") for each in args.cloak_steps)}
    face_model = load_face_model(args.face_model)
    parts = args.model, place(args.device, args.precision), face_model, Judge(face_model), attack
    bench = Bench(*parts, args.photos, args.seeds, steps, args.metric, args.out)
    people = [each for each in sorted(args.identities.iterdir()) if each.is_dir()]
    people = [each for each in people if each.name in (args.person or [each.name])]
    print(f"{len(people)} people, {args.photos} photos each at {attack.size} px. Shortened cloaks: {steps or 'none'}.")
    for table in args.table or PAPERS:
        trials, results = tables(args.vary, [Path(each).name for each in args.model])[table], {}
        for name in (each for each in trials if each in (args.row or trials)):
            results[name] = {person.name: bench.run(name, trials[name], person) for person in people}
            cells = summary(list(results[name].values()))
            if len(results) == 1:
                print(f"\n| {table} | {' | '.join(cells)} |\n|{'---|' * (len(cells) + 1)}")
            print(f"| {name} | {' | '.join(cells.values())} |", flush=True)
            write_text(json.dumps(results, indent=1), args.out / f"{table}.json")


if __name__ == "__main__":
    main()
