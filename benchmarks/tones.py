"""Whether the cloak shows, and works, equally on dark, middle and light skin.

python benchmarks/tones.py PORTRAITS --out DIR [--each N] [--model M] [--preset P] [--steps N] [...]

It cloaks the darkest, the middle and the lightest N by the lightness of the face, resized to the working size.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from skimage.color import rgb2lab
from torch import Tensor

from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings
from myopia_core.commands.common import add_model, add_options, given, model_choice
from myopia_core.commands.face_flags import add_face_model
from myopia_core.imaging.sheet import sheet
from myopia_core.imaging.tensors import as_rgb, pixels_in, resize, size_of, working_size
from myopia_core.jobs.models import load_face_model, load_model
from myopia_core.photos import find_photos, load_photo, save_photo
from myopia_core.score.faces import largest_face
from myopia_core.score.quality import lpips, ssim


def lightness(image: Tensor) -> np.ndarray:
    return rgb2lab(image.numpy(), channel_axis=0)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("portraits", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--each", type=int, default=4)
    parser.add_argument("--preset", choices=PRESETS, default=DEFAULT_PRESET)
    parser.add_argument("--device", default="auto")
    add_model(parser)
    add_face_model(parser, several=False)
    add_options(parser, CloakSettings.declared(), defaults=False)
    args = parser.parse_args()
    settings, backbone = (
        replace(PRESETS[args.preset], **given(args, CloakSettings.declared())),
        load_model(model_choice(args)),
    )
    face_model, size, faces = load_face_model(args.face_model), settings.size or backbone.native_size, []
    for file in find_photos([args.portraits]):
        photo = load_photo(file)
        photo = as_rgb(resize(photo, working_size(size_of(photo), size, backbone.multiple)))
        if face := largest_face(face_model, photo):
            window = (slice(None), *pixels_in(face.box, size_of(photo)))
            faces.append((np.median(lightness(photo[window])), photo, window))
    faces.sort(key=lambda each: each[0])
    protect, tiles = Protector(backbone, settings, face_model=face_model), []
    print("skin: L*; on the face, RMS change of L*, SSIM and LPIPS; likeness left")
    for name, first in (("dark", 0), ("middle", (len(faces) - args.each) // 2), ("light", len(faces) - args.each)):
        rows, row_tiles = [], []
        for tone, photo, window in faces[first : first + args.each]:
            cloaked = protect(photo)
            after, before = cloaked.image[window], photo[window]
            change = np.sqrt(np.mean((lightness(after) - lightness(before)) ** 2))
            rows.append([tone, change, ssim(after, before), lpips(after, before), cloaked.report.faces[0].likeness])
            row_tiles += [(name, photo), ("cloaked", cloaked.image)]
        tiles.append(row_tiles)
        print(f"{name}:", *(f"{value:.3f}" for value in np.mean(rows, 0)), flush=True)
    save_photo(sheet(tiles, size), args.out / "sheet.png")


if __name__ == "__main__":
    main()
