"""A few candidates for a face, and picking one."""

from pathlib import Path

import torch

from myopia_core.cloak.choice import FaceChoice
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.faces.face import head_window
from myopia_core.imaging.tensors import to_floats
from myopia_core.photos import load_photo, save_photo
from support.photos import portrait
from support.pipelines import tiny_backbone
from support.quick import READY, flags


def test_candidates_differ_and_the_picked_one_is_what_the_photo_gets(face_model):
    protect = Protector(tiny_backbone(), PRESETS["fast"].changed(READY), face_model=face_model)
    survey = protect.chooser.survey(portrait(), FaceChoice(pick=((1, 2),)))
    original, first, second = protect.candidates(portrait(), survey, 2)
    assert [each.caption for each in (original, first, second)] == [
        "Face 1, original",
        "Candidate 1",
        "Candidate 2, in use",
    ]
    rows, columns = head_window(survey.subjects[0].face)
    head = protect.cloak(portrait(), survey).image[:, rows, columns]
    to_first, to_second = (torch.dist(head, to_floats(each.levels)) for each in (first, second))
    assert to_second < 0.8 * to_first


def test_the_command_keeps_the_sheet_private_and_a_pick_replaces_the_photo(myopia):
    save_photo(portrait(), Path("me.png"))
    protect = ["protect", "me.png", "--out", "out", *flags(READY)]
    [photo] = myopia(*protect, "--candidates", "2")["photos"]
    assert Path(photo["candidates"]) == Path("out-proof/candidates/me.jpg") and Path(photo["candidates"]).is_file()
    first = load_photo(Path("out/me.png"))
    myopia(*protect, "--pick", "me.png:1=2")
    assert not torch.equal(load_photo(Path("out/me.png")), first)
    assert "FACE=CANDIDATE" in myopia.refusal(*protect, "--pick", "2")
