"""Cloaks scikit-image's public-domain astronaut photo with the built-in prior: python docs/demo.py SHEET.png"""

import sys
from dataclasses import replace
from pathlib import Path

from PIL import Image
from skimage import data

from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone
from myopia_core.cloak.frame import GAIN, amplify
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS
from myopia_core.commands.common import progress_bar
from myopia_core.commands.face_models import face_model_at_hand
from myopia_core.imaging.sheet import sheet
from myopia_core.imaging.tensors import from_pil
from myopia_core.photos import save_photo

SIDE = 320  # head and shoulders, at the photo's own resolution: few enough pixels for two CPU cores


def main(target: Path) -> None:
    photo = from_pil(Image.fromarray(data.astronaut()[:SIDE, 64 : 64 + SIDE]))
    prior = load_backbone(None, place())
    protect = Protector(prior, replace(PRESETS[DEFAULT_PRESET], size=SIDE), face_model=face_model_at_hand(None))
    with progress_bar("Cloaking") as callback:
        cloaked = protect(photo, callback=callback)
    seen, seen_cloaked = (prior.vae.decode(prior.vae.encode(each[None]))[0].cpu() for each in (photo, cloaked.image))
    rows = [
        [("Original", photo), ("Cloaked", cloaked.image), (f"The cloak, x{GAIN}", amplify(cloaked.cloak))],
        [
            ("What the model sees of the original", seen),
            ("What it sees of the cloaked photo", seen_cloaked),
            (f"The difference, x{GAIN}", amplify(seen_cloaked - seen)),
        ],
    ]
    save_photo(sheet(rows, SIDE), target)
    print(f"Cloaked {protect}: {cloaked.report}\nWrote {target}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
