"""Cloaks scikit-image's public-domain astronaut photo with the built-in prior, and writes a sheet that shows it.

It exits with 1 unless the face comes out as "cloaked".
"""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from PIL import Image
from skimage import data
from torch import Tensor

from myopia_core.backbone.base import Autoencoder
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone
from myopia_core.cloak.frame import GAIN, amplify
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.result import CLOAKED, Cloaked
from myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS
from myopia_core.commands.common import progress_bar
from myopia_core.errors import DownloadError, MyopiaError
from myopia_core.faces.model import FaceModel
from myopia_core.imaging.sheet import sheet
from myopia_core.imaging.tensors import from_pil
from myopia_core.jobs.models import face_model_for, licence_notes
from myopia_core.photos import save_photo

ROOT = Path(__file__).resolve().parents[1]
SIDE = 320  # This holds the head and shoulders at the photo's own resolution, which two CPU cores can manage.
AS_A_TEST = (
    "This run is a TEST: the default face model could not be downloaded, so the sample photo was cloaked with the "
    "tests' pinned pack. `myopia protect` does not use that pack, and needs the download before it cloaks your photos."
)


def pinned_face_model() -> FaceModel:
    """Fetches the tests' pack, checked against its hash, into this checkout's cache."""
    if subprocess.run(["make", "--silent", ".cache/weights/.fetched"], cwd=ROOT).returncode:
        raise DownloadError("Neither the default face model nor the tests' pack could be downloaded.")
    sys.path.insert(0, str(ROOT / "tests"))
    from support.weights import face_pack

    return FaceModel(face_pack())


def face_model_with_notes() -> tuple[FaceModel | None, list[str]]:
    try:
        model = face_model_for(None, PRESETS[DEFAULT_PRESET])
    except DownloadError as error:
        print(f"{error}\nThe demo goes on with the tests' pack.", file=sys.stderr)
        return pinned_face_model(), [AS_A_TEST]
    return model, licence_notes(model)


def demo_sheet(photo: Tensor, cloaked: Cloaked, vae: Autoencoder) -> Tensor:
    seen, seen_cloaked = (vae.round_trip(each[None])[0].cpu() for each in (photo, cloaked.image))
    rows = [
        [("Original", photo), ("Cloaked", cloaked.image), (f"The cloak, x{GAIN}", amplify(cloaked.cloak))],
        [
            ("What the model sees of the original", seen),
            ("What it sees of the cloaked photo", seen_cloaked),
            (f"The difference, x{GAIN}", amplify(seen_cloaked - seen)),
        ],
    ]
    return sheet(rows, SIDE)


def demo(target: Path) -> bool:
    """Says whether the sample's face was cloaked."""
    face_model, notes = face_model_with_notes()
    photo = from_pil(Image.fromarray(data.astronaut()[:SIDE, 64 : 64 + SIDE]))
    prior = load_backbone(None, place())
    settings = PRESETS[DEFAULT_PRESET]
    protect = Protector(prior, replace(settings, size=min(settings.size or SIDE, SIDE)), face_model=face_model)
    with progress_bar("Cloaking") as callback:
        cloaked = protect(photo, callback=callback)
    save_photo(demo_sheet(photo, cloaked, prior.vae), target)
    print(f"Preset {DEFAULT_PRESET}, {protect}: {cloaked.report}", f"Wrote {target}.", *notes, sep="\n")
    return [each.status for each in cloaked.report.faces] == [CLOAKED]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheet", type=Path, metavar="SHEET.png")
    try:
        sys.exit(0 if demo(parser.parse_args().sheet) else 1)
    except MyopiaError as error:
        sys.exit(f"demo: {error}")
