"""How each cloak looks, and what recognisers keep of the person after an upload. It resumes.

python benchmarks/protection/looks.py SET... --out DIR --method NAME... [--model M] [--face-model A+B] [--steps N] ...

A SET holds photos of one kind: a folder for each person, and one called strangers. A person's first photo is cloaked,
and compared with their others, or with itself if there are none. The pictures go to DIR/METHOD/PERSON.png. For a
method that is not ours or a peer's, put them there yourself.
"""

import argparse
import json
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from judge import largest_face
from measures import Embeddings, Recognisers, averaged, kept, lines
from methods import PEERS, SETTINGS, peer
from skimage.color import rgb2lab
from torch import Tensor

from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import CloakSettings
from myopia_core.commands.common import add_model, add_options, given, model_choice
from myopia_core.files import write_text
from myopia_core.imaging.tensors import as_rgb, pixels_in, size_of
from myopia_core.jobs.models import load_face_model, load_model
from myopia_core.photos import load_photo, load_photos, save_photo
from myopia_core.probe.launder import launder
from myopia_core.probe.settings import LAUNDRIES
from myopia_core.score.quality import lpips

STRANGERS = "strangers"


class Looks:
    def __init__(self, args: argparse.Namespace) -> None:
        self._out, self._changes = args.out, given(args, CloakSettings.declared())
        self._backbone, self._face_model = load_model(model_choice(args)), load_face_model(args.face_model)
        self._recognise = Recognisers(self._face_model)
        self._mean_of = cache(lambda folder: averaged([self._recognise(each) for each in load_photos([folder])]))

    def _cloak(self, method: str, photo: Tensor, file: Path) -> dict[str, float]:
        """Saves the cloaked photo, and returns what Protect says of it."""
        settings = SETTINGS[method].changed(self._changes)
        if method in PEERS:
            save_photo(peer(method, self._backbone, settings, photo), file)
            return {}
        cloaked = Protector(self._backbone, settings, face_model=self._face_model)(photo)
        save_photo(cloaked.image, file)
        return {"ready": float(cloaked.report.ready)}

    def _uploaded(self, photo: Tensor) -> Embeddings:
        return self._recognise(launder(photo, LAUNDRIES["upload"]))

    def row(self, method: str, person: Path) -> dict[str, float]:
        picture, figures = (self._out / method / f"{person.name}{suffix}" for suffix in (".png", ".json"))
        if figures.exists():
            return json.loads(figures.read_text())
        photo, *others = map(as_rgb, load_photos([person]))
        row = self._cloak(method, photo, picture) if method in SETTINGS else {}
        cloaked = as_rgb(load_photo(picture))
        rows, columns = pixels_in(largest_face(self._face_model, photo).box, size_of(photo))
        faces = cloaked[:, rows, columns], photo[:, rows, columns]
        row |= {"face LPIPS": lpips(*faces), "Lines": lines(*faces)}
        row["skin lightness"] = float(np.median(rgb2lab(faces[1].numpy(), channel_axis=0)[0]))
        known = averaged([self._recognise(each) for each in others or [photo]])
        shares = kept(self._uploaded(cloaked), self._uploaded(photo), known, self._mean_of(person.parent / STRANGERS))
        row |= {f"kept by {name}": share for name, share in shares.items()}
        write_text(json.dumps(row), figures)
        return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--method", nargs="+", required=True, help=", ".join(SETTINGS))
    parser.add_argument("--person", nargs="+", help="only these folders")
    parser.add_argument("--face-model")
    parser.add_argument("--device", default="auto")
    add_model(parser)
    add_options(parser, CloakSettings.declared(), defaults=False)
    args = parser.parse_args()
    looks = Looks(args)
    people = [each for folder in args.sets for each in sorted(folder.iterdir()) if each.name != STRANGERS]
    people = [each for each in people if each.name in (args.person or [each.name])]
    for method in args.method:
        rows = sorted((looks.row(method, each) for each in people), key=lambda row: row["skin lightness"])
        third = max(1, len(rows) // 3)
        for group, some in {"all": rows, "darkest": rows[:third], "lightest": rows[-third:]}.items():
            means = ", ".join(f"{name} {fmean(row[name] for row in some):.3f}" for name in rows[0])
            print(f"{method}, {group} {len(some)} faces: {means}", flush=True)


if __name__ == "__main__":
    main()
