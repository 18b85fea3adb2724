"""The identity term and the visibility budget."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from skimage.color import rgb2lab

from myopia_core.cloak.heads import whole
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.cloak.visibility import Visibility
from myopia_core.imaging.tensors import as_rgb, quantise, size_of
from myopia_core.probe.launder import launder
from myopia_core.probe.settings import LAUNDRIES
from myopia_core.progress import silent
from myopia_core.score.identity import Person
from support.faces import embeddings_in, faces_in
from support.operations import Operations
from support.photos import face, portrait
from support.pipelines import tiny_backbone

QUICK = replace(PRESETS["balanced"], steps=2, size=64, surrogate_steps=0)


def test_the_differentiable_recogniser_is_insightfaces(face_model):
    photo = portrait()[:, :, 30:]
    [found], recogniser = faces_in(face_model, photo), face_model.encoder.differentiable(torch.device("cpu"))
    alignment = recogniser.alignment(found.landmarks * found.picture[::-1], size_of(photo))
    [ours] = recogniser(photo[None], alignment, 1).numpy()
    assert ours @ embeddings_in(face_model, photo)[0] / np.linalg.norm(ours) > 0.999


def test_the_recogniser_fails_on_the_photo_after_an_upload_and_on_what_the_real_vae_keeps(prior, face_model):
    photo, person = portrait()[:, 32:208, 40:216], Person(face_model, [portrait(2)])
    cloaked = Protector(prior, replace(QUICK, identity_ratio=8.0), face_model=face_model)(photo)
    kept = as_rgb(prior.vae.decode(prior.vae.encode(cloaked.image[None]))[0])
    noisy = quantise(photo + cloaked.cloak.flip(1, 2))
    *ours, control = person.score([cloaked.image, launder(cloaked.image, LAUNDRIES["upload"]), kept, noisy]).found
    assert len(ours) == 3 and max(ours) < 0.3 and control > 0.5
    assert cloaked.report.faces[0].status == "cloaked"


@pytest.mark.parametrize("seed", range(4))
def test_both_budgets_hold_on_the_saved_face_and_the_seed_fixes_the_bytes(face_model, seed):
    draw = random.Random(seed)
    photo = quantise(face(draw.randint(90, 128), draw.randint(90, 128)) * draw.uniform(0.4, 1.2))
    settings = replace(QUICK, size=160, steps=1, visibility=draw.uniform(2, 12), budget=draw.uniform(10, 40))
    protect = Protector(tiny_backbone(), settings, seed=seed, face_model=face_model)
    cloaked = protect(photo)
    [status] = cloaked.report.faces
    assert 0.7 * settings.visibility < status.visibility <= settings.visibility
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


def test_more_identity_steps_add_no_read_back_or_upload(face_model):
    counts = []
    for ratio in (1.0, 1.0, 5.0):  # the first run fills caches
        protect = Protector(tiny_backbone(), replace(QUICK, steps=1, identity_ratio=ratio), face_model=face_model)
        with Operations() as operations:
            protect._cloak(
                portrait(),
                replace(whole((256, 256), None), face=faces_in(face_model, portrait())[0]),
                np.ones(1),
                silent,
            )
        counts.append(operations.counts)
    assert counts[2]["convolution_backward"] > counts[1]["convolution_backward"]
    assert counts[2]["lift_fresh"] == counts[1]["lift_fresh"]
    assert counts[2]["_local_scalar_dense"] <= counts[1]["_local_scalar_dense"] + 3  # the final budget's own loop
