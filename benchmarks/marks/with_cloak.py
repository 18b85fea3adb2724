"""Whether a mark and a cloak weaken each other. Each is measured alone, and with the other in either order."""

import argparse
import random
from collections import defaultdict
from statistics import mean

import edits
from methods import key_and_id

from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.faces.model import FaceModel
from myopia_core.imaging.tensors import levels_of, size_of, to_levels, to_pil
from myopia_core.marks.photo.features import lightness
from myopia_core.marks.photo.mark import Marker
from myopia_core.marks.photo.pattern import Pattern
from myopia_core.marks.photo.search import as_whole
from myopia_core.photos import load_photos
from support.weights import face_pack


def run(args: argparse.Namespace) -> None:
    protect = Protector(None, PRESETS["fast"], face_model=FaceModel(face_pack()))
    key, id = key_and_id("with a cloak")
    mark, rows = Marker(key, id), defaultdict(list)
    for photo in map(to_levels, load_photos(args.photos)):
        cloaked, marked = protect(photo), mark(photo)
        versions = {
            "A mark": marked,
            "A cloak": cloaked.levels,
            "Both, as Protect does it": protect(marked).levels,
            "A mark on a finished cloak": mark(cloaked.levels),
        }
        for name, levels in versions.items():
            report = protect.judge(cloaked.report, photo, levels)
            upload = levels_of(edits.upload(to_pil(levels), random.Random(0)))
            score = as_whole(lightness(upload), Pattern(key), size_of(upload)).score
            rows[name].append((report.faces[0].likeness, report.ready, score, mark.read(upload).id == id))
    print("Likeness left, ready, the mark's score, id read")
    for name, values in rows.items():
        print(f"| {name} |", " | ".join(f"{mean(column):.2f}" for column in zip(*values, strict=True)), "|")
