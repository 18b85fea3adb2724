"""Time, arithmetic and memory on full-size architectures with random weights. It downloads nothing.

PYTHONPATH=tests python benchmarks/speed [TABLE]... [--model sd15|sd21|sdxl]... [--device D] [--precision P]

protect  wall time of `balanced` on one photo, whole, against the baselines' step times multiplied out
group    wall time of `balanced` on a photo of 13 faces, in batches and one face at a time
probe    wall time of LoRA training against diffusers' recipe, both multiplied out to 1000 steps
work     TFLOP of the same cloaks, from a dry run
memory   the peak of live tensors on a card of 6 GB (12 for SDXL), weights included; on a CPU, from a dry run
"""

import argparse
import gc
import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import baselines
import models
import torch
from counting import DryRun
from torch import Tensor

from myopia_core.backbone.devices import place
from myopia_core.backbone.memory import GB
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.faces.model import FaceModel
from myopia_core.probe.probe import probe
from myopia_core.probe.settings import ProbeSettings
from myopia_core.progress import Progress
from support.meter import Meter
from support.photos import face

BALANCED = PRESETS["balanced"]
RESERVED = 0.75 * GB  # of a card, for the CUDA context, cuDNN's scratch space and the desktop
ATTACK = ProbeSettings(samples=1, prompts="a", sampler_steps=1)
PHOTOS = 4
GROUP = 13


@dataclass(frozen=True)
class Rig:
    pipeline: Any
    backbone: DiffusersBackbone
    face_model: Any
    repeats: int
    scratch: Path

    @property
    def device(self) -> torch.device:
        return self.backbone.vae.device

    @property
    def photo(self) -> Tensor:
        return face(self.backbone.native_size, self.backbone.native_size)

    @property
    def pixels(self) -> Tensor:
        return self.photo[None].to(self.device) * 2 - 1

    def now(self) -> float:
        getattr(torch, self.device.type).synchronize()
        return time.perf_counter()

    def seconds(self, work: Callable[[], object]) -> float:
        started = self.now()
        work()
        return self.now() - started

    def per_step(self, recipe: Any) -> float:
        """The median, after one step to warm up."""
        with recipe(self.pipeline, self.pixels) as step:
            return statistics.median([self.seconds(step) for _ in range(1 + self.repeats)][1:])

    def protect(self, faces: int = 1, **changes: Any) -> None:
        Protector(self.backbone, replace(BALANCED, **changes), face_model=self.face_model)(self.photo.tile(faces))


def _compare(name: str, theirs: float, ours: float, unit: str) -> None:
    print(f"  {name}: {theirs:.4g} {unit}, {theirs / ours:.1f} times ours", flush=True)


def protect_table(rig: Rig) -> None:
    theirs = {name: steps * rig.per_step(recipe) for name, (recipe, steps) in baselines.CLOAKS.items()}
    first, ours = (rig.seconds(rig.protect) for _ in range(2))
    print(f"  balanced, with its set-up: {ours:.4g} s, and {first:.4g} s the first time")
    for name, seconds in theirs.items():
        _compare(f"{name}, multiplied out", seconds, ours, "s")


def group_table(rig: Rig) -> None:
    rig.protect(GROUP, steps=1)  # The first use of each shape pays for choosing its kernels.
    print(f"  {GROUP} faces: {(ours := rig.seconds(lambda: rig.protect(GROUP))):.4g} s")
    with patch("myopia_core.cloak.batches.MOST_HEADS", 1):
        _compare("one face at a time", rig.seconds(lambda: rig.protect(GROUP)), ours, "s")


def probe_table(rig: Rig) -> None:
    theirs, started, ticks = 1000 * rig.per_step(baselines.diffusers_lora), rig.now(), []

    def tick(progress: Progress) -> None:
        if progress.fraction:
            ticks.append(rig.now())

    probe(rig.backbone, [rig.photo] * PHOTOS, replace(ATTACK, steps=1 + rig.repeats), cache=rig.scratch, callback=tick)
    step = statistics.median(after - before for before, after in pairwise(ticks[: 1 + rig.repeats]))
    ours = ticks[0] - started + 999 * step
    print(f"  Probe, with encoding {PHOTOS} photos, multiplied out: {ours:.4g} s")
    _compare("diffusers' LoRA recipe, multiplied out", theirs, ours, "s")


def work_table(rig: Rig) -> None:
    def counted(work: Callable[[], object]) -> float:
        with DryRun(rig.device) as run:
            work()
        return run.flop / 1e12

    print(f"  balanced: {(ours := counted(rig.protect)):.4g} TFLOP")
    for name, (recipe, steps) in baselines.CLOAKS.items():
        with recipe(rig.pipeline, rig.pixels) as step:
            _compare(name, steps * counted(step), ours, "TFLOP")


def memory_table(rig: Rig) -> None:
    card = (12 if rig.backbone.name == "sdxl" else 6) * GB
    attack = replace(ATTACK, steps=2, samples=4, crops="centre")
    for name, work in {
        "Protect": lambda: rig.protect(steps=2),
        "Probe, LoRA": lambda: probe(rig.backbone, [rig.photo], attack, cache=rig.scratch),
    }.items():
        gc.collect()
        if rig.device.type == "cuda":
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(rig.device)
        meter = Meter(card - RESERVED, models.weights_of(rig.pipeline), rig.device)
        weights = meter.live
        with DryRun(rig.device) if rig.device.type == "cpu" else nullcontext(), meter.announced():
            work()
        print(f"  {name}: {meter.peak / GB:.2f} GB, {weights / GB:.2f} of it weights; {meter.refusals} retries")
        if rig.device.type == "cuda":
            print(f"    CUDA's allocator: {torch.cuda.max_memory_allocated(rig.device) / GB:.2f} GB")


TABLES = {
    "protect": protect_table,
    "group": group_table,
    "probe": probe_table,
    "work": work_table,
    "memory": memory_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    parser.add_argument("--model", action="append", choices=models.UNETS)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto", choices=("auto", "fp32", "fp16", "bf16"))
    parser.add_argument("--repeats", type=int, default=10, help="timed steps of what is multiplied out")
    parser.add_argument("--face-model", type=Path, help="(default: random recognisers of the default set's sizes)")
    args = parser.parse_args()
    placement, tables = place(args.device, args.precision), {name: TABLES[name] for name in args.tables or TABLES}
    hardware = torch.cuda.get_device_name(placement.device) if placement.device.type == "cuda" else placement.device
    print(f"{hardware}, {torch.get_num_threads()} threads, {placement.dtype}, torch {torch.__version__}")
    with TemporaryDirectory() as folder:
        face_model = FaceModel(args.face_model) if args.face_model else models.FaceStandIn(Path(folder))
        for name in args.model or models.UNETS:
            pipeline = models.pipeline(name, placement)
            rig = Rig(pipeline, DiffusersBackbone(pipeline, name), face_model, args.repeats, Path(folder))
            for title, table in tables.items():
                print(f"{title}, {name}", flush=True)
                table(rig)
            del pipeline, rig


if __name__ == "__main__":
    main()
