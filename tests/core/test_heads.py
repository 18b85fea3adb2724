"""Whom Protect cloaks in a real photo, and where, with the real face models."""

import numpy as np
import pytest
import torch

from myopia_core.cloak import heads
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.errors import MyopiaError
from myopia_core.faces.face import head_window
from myopia_core.imaging.tensors import pixels_in, size_of
from support.faces import faces_in
from support.photos import cat, group, portrait, stranger
from support.pipelines import tiny_backbone
from support.quick import NOISE, WEAK

QUICK = PRESETS["fast"].changed(NOISE)


@pytest.fixture(scope="module")
def protector(face_model):
    backbone = tiny_backbone()
    return lambda references=(), faces=face_model, **changes: Protector(
        backbone, QUICK.changed(changes), references=references, face_model=faces
    )


@pytest.fixture(scope="module")
def six(face_model):
    return sorted(faces_in(face_model, group()), key=lambda each: each.box)


def changed_faces(cloaked, faces):
    changed = cloaked.cloak.any(0).float()
    middles = [np.reshape(each.box, (2, 2)).T @ [[0.75, 0.25], [0.25, 0.75]] for each in faces]
    return [bool(changed[pixels_in(tuple(each.T.flat), size_of(changed))].mean() > 0.2) for each in middles]


def test_every_face_is_cloaked_and_has_a_status_and_the_rest_is_bit_identical(protector, six):
    seen = []
    cloaked = protector()(group(), callback=lambda progress: seen.append(progress.fraction))
    assert changed_faces(cloaked, six) == [True] * 6
    assert [each.kind for each in cloaked.report.faces] == ["face"] * 6
    assert all(0 < each.visibility <= QUICK.visibility for each in cloaked.report.faces)
    elsewhere = torch.ones(size_of(group()), dtype=torch.bool)
    for face in six:
        elsewhere[head_window(face)] = False
    assert elsewhere.float().mean() > 0.5 and torch.equal(cloaked.image[:, elsewhere], group()[:, elsewhere])
    assert seen == sorted(seen) and seen[-1] == pytest.approx(1)


def test_no_two_cloaks_meet_and_none_has_a_seam(six):
    covered = torch.zeros(1, *size_of(group()))
    for face in six:
        head, weight = heads.head_of(face, six, None), torch.zeros_like(covered)
        head.of(weight).copy_(head.weight)
        assert max(weight.diff(dim=axis).abs().max() for axis in (1, 2)) < 0.1
        assert weight[0][tuple(face.centre.astype(int))] == 1
        covered += weight > 0
    assert covered.max() == 1


def test_references_choose_whom_to_cloak(protector, six):
    cloaked = protector([stranger(0), portrait()])(group())
    assert changed_faces(cloaked, six) == [False, False, True, False, False, False]
    assert [each.reason for each in cloaked.report.faces if each.likeness is None] == [
        "not the person in the references"
    ] * 5
    with pytest.raises(MyopiaError, match=r"is not in this photo|Not sure whether"):
        protector([portrait()])(group())
    with pytest.raises(MyopiaError, match="no face in reference 2"):
        protector([portrait(), cat()])


def test_a_mask_chooses_faces_and_marks_heads_that_were_not_found(protector, six):
    mask = torch.zeros(size_of(group()))
    mask[pixels_in(six[0].box, size_of(mask))] = mask[750:850, 500:600] = mask[5:7, 5:7] = 1
    for faces, kinds in (({}, ["face", "area"]), ({"faces": None}, ["area", "area"])):
        cloaked = protector(**faces)(group(), mask)
        assert [each.kind for each in cloaked.report.faces if each.status != "not cloaked"] == kinds
        assert changed_faces(cloaked, six) == [True] + [False] * 5
        assert cloaked.cloak[:, 750:850, 500:600].any() and not cloaked.cloak[:, mask == 0].any()


@pytest.mark.parametrize(
    ("changes", "mask", "message"),
    [
        ({}, None, "No face was found"),
        ({}, torch.ones(8, 8), "No face was found"),
        ({"faces": None}, None, "900 x 900 pixels and there is no face model.*'whole'"),
    ],
)
def test_a_large_photo_with_no_located_face_is_refused_unless_whole_is_chosen(protector, changes, mask, message):
    photo = torch.cat([cat(900, 100)] * 9, 2)
    with pytest.raises(MyopiaError, match=message):
        protector(**changes)(photo, mask)
    [status] = protector(**changes, cover="whole")(photo, mask).report.faces
    assert (status.status, status.box) == ("noise only", (0, 0, 900, 900))


def test_a_face_that_is_still_recognised_says_so(protector):
    [status] = protector(**WEAK)(portrait()).report.faces
    assert status.status == "weakly cloaked" and status.likeness > 0.8 and "too much of the likeness" in str(status)
