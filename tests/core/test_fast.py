"""The `fast` preset, which is the face layer alone and needs no model."""

import pytest
import torch

from myopia_core.cloak.protect import NothingToCloakError, Protector
from myopia_core.cloak.result import CLOAKED, NOT_CLOAKED
from myopia_core.cloak.settings import PRESETS
from myopia_core.errors import MyopiaError
from myopia_core.imaging.tensors import size_of
from support.photos import cat, portrait, scene

FAST = PRESETS["fast"]


@pytest.fixture(scope="module")
def protect(face_model):
    return Protector(None, FAST, face_model=face_model)


def test_it_cloaks_a_face_and_sends_a_painted_area_without_one_to_review(protect):
    photo = scene((256, 560), (portrait(), (0, 0)), (cat(150, 150), (50, 380)))
    mask = torch.zeros(size_of(photo))
    mask[30:220, 40:220] = mask[70:180, 400:510] = 1
    cloaked = protect(photo, mask)
    assert [(each.kind, each.status) for each in cloaked.report.faces] == [("face", CLOAKED), ("area", NOT_CLOAKED)]
    assert not cloaked.report.ready and not cloaked.report.steps
    assert cloaked.cloak[..., :256].any() and not cloaked.cloak[..., 256:].any()


def test_a_photo_without_a_face_is_not_handed_back(protect):
    with pytest.raises(NothingToCloakError, match="No face was found"):
        protect(cat(150, 150))


@pytest.mark.parametrize(
    ("changes", "with_faces"),
    [({}, False), ({"cover": "whole"}, True), ({"identity_share": 0.9}, True), ({"identity_ratio": 0}, True)],
)
def test_any_change_that_needs_noise_asks_for_a_model(face_model, changes, with_faces):
    with pytest.raises(MyopiaError, match="needs a model or its VAE"):
        Protector(None, FAST.changed(changes), face_model=face_model if with_faces else None)
