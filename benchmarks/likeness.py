"""How soon the Probe reaches the likeness of diffusers' DreamBooth LoRA recipe. It resumes, and prints a table.

python benchmarks/likeness.py IDENTITIES --model M --out DIR [--face-model A+B] [--recipe-rate X...] [PROBE_FLAG]...

Each person has a set_B to train on and a set_A of references. Both attackers have the same batch and are sampled in the
same way, and the recipe counts at its best rate. M is a hub name or a diffusers folder with a UNet. It needs `peft`.
"""

import argparse
import json
import random
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean

import torch
from speed import baselines
from torch import Tensor

from myopia_core.backbone.devices import place
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.commands.common import add_options, given
from myopia_core.digests import digest
from myopia_core.files import write_text
from myopia_core.jobs.models import load_face_model
from myopia_core.photos import load_photos
from myopia_core.probe.crops import training_crops
from myopia_core.probe.probe import generate, probe, settle
from myopia_core.probe.settings import ProbeSettings
from myopia_core.progress import Progress
from myopia_core.score.identity import Person

LADDER = (1 / 4, 1 / 2, 1)  # The Probe is tried at these shares of its steps.
Figures = dict[str, float]


@dataclass(frozen=True)
class Attacker:
    steps: int
    recipe_rate: float | None = None  # The Probe has none.

    def __str__(self) -> str:
        name = f"diffusers' recipe at rate {self.recipe_rate:g}" if self.recipe_rate else "Probe"
        return f"{name}, {self.steps} steps"


class Race:
    def __init__(self, args: argparse.Namespace) -> None:
        self._model, self._out = args.model, args.out
        self._placement = place(args.device, args.precision)
        self._pipeline = baselines.load_pipeline(args.model, self._placement)
        self._backbone = DiffusersBackbone(self._pipeline, "")
        self.settings = settle(self._backbone, ProbeSettings(**given(args, ProbeSettings.declared())))
        face_model = load_face_model(args.face_model)
        self.encoders = face_model.encoders
        self._person = cache(lambda folder: Person(face_model, load_photos([folder / "set_A"])))

    def _recipe(self, attacker: Attacker, photos: list[Tensor], seed: int) -> tuple[list[Tensor], float]:
        settings, started = self.settings, time.perf_counter()
        torch.manual_seed(seed)
        crops = [crop for each in photos for crop in training_crops(each, settings.size, False, random.Random())]
        pixels = torch.stack(crops).to(self._placement.device) * 2 - 1
        with baselines.diffusers_lora(self._pipeline, pixels, settings.batch, attacker.recipe_rate) as step:
            for _ in range(attacker.steps):
                step()
            seconds = time.perf_counter() - started
            return generate(DiffusersBackbone(self._pipeline, ""), settings, seed), seconds

    def _probe(self, attacker: Attacker, photos: list[Tensor], seed: int) -> tuple[list[Tensor], float]:
        started = ended = time.perf_counter()

        def note_time(progress: Progress) -> None:
            """Only training steps have losses, and the last one waits for the device."""
            nonlocal ended
            if progress.losses:
                ended = time.perf_counter()

        settings = replace(self.settings, steps=attacker.steps)
        probed = probe(self._backbone, photos, settings, cache=self._out / "class", seed=seed, callback=note_time)
        return probed.samples, ended - started

    def run(self, attacker: Attacker, folder: Path, seed: int) -> Figures:
        """Returns the seconds of training, and the samples' likeness by each recogniser."""
        photos, judges = load_photos([folder / "set_B"]), [each.fingerprint for each in self.encoders]
        key = digest(self._model, self._placement, self.settings, attacker, seed, judges, *photos)
        file = self._out / "runs" / f"{key}.json"
        if not file.exists():
            samples, seconds = (self._recipe if attacker.recipe_rate else self._probe)(attacker, photos, seed)
            person = self._person(folder)
            faces = [person.candidates_in(each) for each in samples]
            likeness = {each.name: person.known_to(each).score(faces).matches.mean() for each in self.encoders}
            write_text(json.dumps({"seconds": seconds} | likeness), file)
        return json.loads(file.read_text())


def conclusion(results: dict[Attacker, Figures], judge: str) -> str:
    theirs = max((each for each in results if each.recipe_rate), key=lambda each: results[each][judge])
    goal = results[theirs][judge]
    ours = next((each for each in results if not each.recipe_rate and results[each][judge] >= goal), None)
    if not ours:
        return f"The Probe does not reach the recipe's best likeness, {goal:.2f}."
    speed = results[theirs]["seconds"] / results[ours]["seconds"]
    return (
        f"The Probe reaches the recipe's best likeness, {goal:.2f}, in {ours.steps} steps against {theirs.steps}, "
        f"and {speed:.1f} times as fast."
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("identities", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--person", nargs="+", help="only these folders; processes may share one --out")
    parser.add_argument("--seed", type=int, nargs="+", default=[0])
    parser.add_argument("--recipe-rate", type=float, nargs="+", default=[baselines.LORA_RATE])
    parser.add_argument("--recipe-steps", type=int, help=f"(default: --steps, or else {baselines.LORA_STEPS})")
    parser.add_argument("--face-model", help="its first recogniser decides")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    add_options(parser.add_argument_group("the Probe"), ProbeSettings.declared(), defaults=False)
    return parser.parse_args()


def main() -> None:
    args = arguments()
    race = Race(args)
    people = [each for each in sorted(args.identities.iterdir()) if each.is_dir()]
    people = [each for each in people if each.name in (args.person or [each.name])]
    attackers = [Attacker(args.recipe_steps or args.steps or baselines.LORA_STEPS, rate) for rate in args.recipe_rate]
    attackers += [Attacker(max(1, round(share * race.settings.steps))) for share in LADDER]
    columns = ["seconds", *(each.name for each in race.encoders)]
    print(f"| Attacker | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    results = {}
    for attacker in dict.fromkeys(attackers):
        runs = [race.run(attacker, *each) for each in product(people, args.seed)]
        results[attacker] = {name: fmean(run[name] for run in runs) for name in columns}
        print(f"| {attacker} | {' | '.join(f'{each:.3g}' for each in results[attacker].values())} |", flush=True)
    print(summary := conclusion(results, race.encoders[0].name))
    table = {str(attacker): figures for attacker, figures in results.items()}
    write_text(json.dumps({"attackers": table, "conclusion": summary}, indent=1), args.out / "likeness.json")


if __name__ == "__main__":
    main()
