"""Marks each photo by each method, edits it, and reads it. Each photo's results are a file, so that a run resumes."""

import argparse
import json
import random
from collections import defaultdict
from dataclasses import asdict
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import edits
import numpy as np
from methods import Ours, Peer, key_and_id
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

from myopia_core.files import write_text
from myopia_core.imaging.tensors import to_pil
from myopia_core.marks.ids import BITS
from myopia_core.photos import find_photos, load_photo

METHODS = {"MYOPIA": Ours, **{name: partial(Peer, name) for name in ("rivaGan", "dwtDctSvd")}}


def _trial(file: Path, method: str, chosen: dict[str, edits.Edit]) -> dict[str, Any]:
    original = to_pil(load_photo(file)[:3])
    key, id = key_and_id(file.name)
    mark = METHODS[method](original, key, id)

    def read(name: str, edit: edits.Edit) -> dict[str, Any]:
        edited: Image.Image = edit(mark.marked, random.Random(file.name + name))
        return {reader: asdict(reading) for reader, reading in mark.read(edited).items()}

    psnr = peak_signal_noise_ratio(np.array(original), np.array(mark.marked))
    return {"id": id, "psnr": psnr, "edits": {name: read(name, edit) for name, edit in chosen.items()}}


def run(args: argparse.Namespace) -> None:
    generative = edits.generative(args.model, args.editor)
    for index, file in enumerate(find_photos(args.photos)):
        for method in METHODS:
            result = args.out / f"{file.name}.{method}.json"
            if not result.exists():
                slow = generative if method == "MYOPIA" or index % args.peers_every == 0 else {}
                write_text(json.dumps(_trial(file, method, edits.PLAIN | slow)), result)
    print_table(args.out)


def _cell(readings: list[tuple[int, dict[str, Any]]]) -> str:
    """No id counts as half of its bits wrong."""
    found = mean(each["found"] for _, each in readings)
    right = mean(each["id"] == id for id, each in readings)
    bits = mean(0.5 if each["id"] is None else (each["id"] ^ id).bit_count() / BITS for id, each in readings)
    return f"{found:.0%}, {right:.0%}, {bits:.1%}"


def print_table(folder: Path) -> None:
    rows: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for method in METHODS:
        trials = [json.loads(file.read_text()) for file in sorted(folder.glob(f"*.{method}.json"))]
        psnrs = [each["psnr"] for each in trials]
        print(f"{method}: {len(trials)} photos, at {mean(psnrs):.1f} dB, from {min(psnrs):.1f} to {max(psnrs):.1f}")
        for trial in trials:
            for edit, readings in trial["edits"].items():
                for reader, reading in readings.items():
                    rows[edit][reader].append((trial["id"], reading))
    print("Found, id read, wrong bits:", *rows["Nothing"], sep=" | ")
    for edit, readers in rows.items():
        print(f"| {edit} |", " | ".join(map(_cell, readers.values())), "|")
    ours = [each for readers in rows.values() for name in readers if name in Ours.READERS for each in readers[name]]
    print(f"Wrong ids of ours: {sum(each['id'] not in (id, None) for id, each in ours)} in {len(ours)} readings")
