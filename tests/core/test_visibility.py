"""The visibility budget."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from skimage.color import rgb2lab

from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.cloak.visibility import Visibility
from myopia_core.imaging.tensors import quantise
from support.faces import faces_in
from support.photos import face, portrait
from support.pipelines import tiny_backbone

CHEAP = {"steps": 2, "size": 256, "surrogate_steps": 0}
QUICK = replace(PRESETS["balanced"], steps=2, size=64, surrogate_steps=0)


@pytest.mark.parametrize("seed", range(4))
def test_both_budgets_hold_on_the_saved_face_and_the_seed_fixes_the_bytes(face_model, seed):
    draw = random.Random(seed)
    photo = quantise(face(draw.randint(90, 128), draw.randint(90, 128)) * draw.uniform(0.4, 1.2))
    settings = replace(QUICK, size=160, steps=1, visibility=draw.uniform(2, 12), budget=draw.uniform(10, 40))
    protect = Protector(tiny_backbone(), settings, seed=seed, face_model=face_model)
    cloaked = protect(photo)
    [status] = cloaked.report.faces
    assert 0.15 * settings.visibility < status.visibility <= settings.visibility
    assert (
        Visibility(photo[None], faces_in(face_model, photo)[0].box)(cloaked.image - photo) < 1.02 * settings.visibility
    )
    assert cloaked.report.peak <= settings.budget
    assert torch.equal(protect(photo).image, cloaked.image)


def test_an_untouched_background_does_not_dilute_the_measure():
    photo = torch.full((1, 3, 400, 400), 0.5)
    photo[..., 100:200, 100:200] = face(100, 100)
    change = torch.zeros_like(photo)
    change[..., 110:190, 110:190] = 5 / 255
    tight = Visibility(photo[..., 100:200, 100:200], (0.1, 0.1, 0.9, 0.9))(change[..., 100:200, 100:200])
    assert Visibility(photo, (0.275, 0.275, 0.475, 0.475))(change) == pytest.approx(float(tight), rel=0.02)


def test_the_budget_allows_the_same_step_in_lightness_on_every_skin_tone():
    steps = []
    for tone in ([60, 40, 30], [140, 95, 70], [200, 160, 130], [240, 210, 190]):
        skin = (torch.tensor(tone) / 255).view(1, 3, 1, 1).expand(-1, -1, 32, 32)
        shaded = skin + Visibility(skin, (0, 0, 1, 1)).room(torch.ones_like(skin), 6)
        steps.append(np.diff([rgb2lab(each[0, :, :1, 0].T.numpy())[0, 0] for each in (skin, shaded)])[0])
    assert max(steps) < 1.1 * min(steps)


@pytest.mark.parametrize("faces", [True, False])
@pytest.mark.parametrize("preset", ["balanced", "paper"])
def test_a_grey_photo_stays_grey(face_model, faces, preset):
    settings = replace(PRESETS[preset], steps=2, size=64, pace=8.0, surrogate_steps=0)
    cloaked = Protector(tiny_backbone(), settings, face_model=face_model if faces else None)(face(128, 128)[1:2])
    assert cloaked.cloak.any() and torch.equal(cloaked.image, cloaked.image[:1].expand(3, -1, -1))


def test_the_noise_lies_on_the_features_too_and_favours_texture(face_model):
    photo = portrait()
    cloaked = Protector(tiny_backbone(), replace(PRESETS["noise"], **CHEAP), face_model=face_model)(photo)
    [status] = cloaked.report.faces
    assert status.status == "noise only" and status.likeness > 0.8
    size = cloaked.cloak.abs().mean(0)
    for x, y in np.round(status.landmarks).astype(int):
        assert size[y - 3 : y + 3, x - 3 : x + 3].mean() > 0.5 / 255
    tolerance = Visibility(photo[None], None).tolerance[0, 0][size > 0]
    assert (
        size[size > 0][tolerance > tolerance.median()].mean()
        > 1.2 * size[size > 0][tolerance < tolerance.median()].mean()
    )
