"""How time and memory grow with an album's length and a photo's size, and ISM against InsightFace's own loop.

python benchmarks/scale.py PORTRAITS LARGE_PHOTO --face-model DIR [--only PART]

fast     that preset on 10 portraits, and on one with a single step, which leaves little but the start-up
protect  one step of noise at 64 px, so that what is left is the work that grows
score    ISM Score

PORTRAITS holds 40 photos or more, and an album repeats them, each time at another size.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from insightface.app import FaceAnalysis
from PIL import Image

from myopia_core.faces.model import FaceModel
from myopia_core.photos import find_photos, load_photo
from myopia_core.score.identity import Person

PARTS = "fast", "protect", "score"
LEAST_NOISE = "--steps=1", "--size=64", "--identity-ratio=0"


def protect(name: str, files: Sequence[Path], out: Path, face_model: Path, changes: Sequence[str]) -> None:
    flags = [*changes, "--json", "--face-model", face_model]
    command = [sys.executable, "-m", "myopia_core", "protect", *files, "--out", out / name, *flags]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        printed = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    # The exit code is also 1 when a photo is for review, which takes the same work. So the result decides.
    if not printed:
        sys.exit(f"{name}: protect stopped without a result.")
    result = json.loads(printed)
    if result["failures"]:
        sys.exit(f"{name}: {result['summary']} {result['failures'][0]['error']}")
    photos = result["photos"]
    print(
        f"{name}: {time.perf_counter() - started:.1f} s, {sum(each['seconds'] for each in photos):.1f} of it cloaking;"
        f" {usage.ru_maxrss / 2**20:.2f} GB of main memory at most"
    )


def album_of(portraits: Sequence[Path], count: int, folder: Path) -> list[Path]:
    """Writes photos of which no two have the same size."""
    files = [folder / f"{index}.jpg" for index in range(count)]
    for index, (portrait, file) in enumerate(zip(cycle(portraits), files, strict=False)):
        with Image.open(portrait) as image:
            image.resize((400 + index, 400 + 37 * index % 200)).save(file)
    return files


def fastest(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def score(name: str, files: Sequence[Path], face_model: Path) -> None:
    """Both start from IMAGE tensors. The first is the reference, and a picture of anyone else gets a full search."""
    images = [load_photo(file).movedim(0, -1).contiguous() for file in files]
    plain = FaceAnalysis(str(face_model.resolve()), providers=["CPUExecutionProvider"])
    plain.prepare(-1)
    person = Person(FaceModel(face_model), [images[0].movedim(-1, 0)])
    theirs = fastest(lambda: [plain.get((255 * each).to(torch.uint8).flip(-1).numpy()) for each in images])
    ours = fastest(lambda: person.score([each.movedim(-1, 0) for each in images]))
    print(f"ISM, {name}: {ours:.2f} s; FaceAnalysis.get: {theirs:.2f} s, {theirs / ours:.1f} times ours")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("large", type=Path)
    parser.add_argument("--face-model", type=Path, required=True)
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    parts, portraits = [args.only] if args.only else PARTS, find_photos([args.portraits])[-40:]
    with TemporaryDirectory() as folder, Image.open(args.large) as large:
        timed = partial(protect, out=Path(folder), face_model=args.face_model)
        if "fast" in parts:
            timed("fast, one step", portraits[:1], changes=["--preset=fast", "--steps=1", "--identity-ratio=1"])
            timed("fast, 10 portraits", portraits[:10], changes=["--preset=fast"])
        if "protect" in parts:
            for count in (10, 200):
                timed(f"{count} photos", album_of(portraits, count, Path(folder)), changes=LEAST_NOISE)
            for megapixels in (5, 48):
                scale = (1e6 * megapixels / large.width / large.height) ** 0.5
                large.resize([round(side * scale) for side in large.size]).save(file := Path(folder, "large.jpg"))
                timed(f"{megapixels} MP", [file], changes=LEAST_NOISE)
    if "score" in parts:
        score("40 portraits of the person", portraits[:1] * 40, args.face_model)
        score("40 portraits of others", portraits, args.face_model)
        score("4 large photos", [args.large] * 4, args.face_model)


if __name__ == "__main__":
    main()
