"""Which recognisers may vouch for a cloak."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from myopia_core.faces.kinship import Traits
from myopia_core.faces.model import FaceModel
from myopia_core.faces.packs import ATTACKERS_PACKS, CHECKING_PACKS, family_of
from support.checks import folder
from support.photos import portrait
from support.pipelines import tiny_backbone
from support.quick import NOISE, READY, flags
from support.weights import face_pack, second_pack


def reexported(target):
    """The first pack's recogniser under another name, with its weights rounded to half precision and nudged."""
    target.mkdir()
    shutil.copy(face_pack() / "scrfd_500m_bnkps.onnx", target)
    model, draw = onnx.load(face_pack() / "w600k_mbf.onnx"), np.random.default_rng(0)
    for each in (each for each in model.graph.initializer if len(each.dims) > 1):
        weights = numpy_helper.to_array(each) * draw.normal(1, 0.01, each.dims)
        each.CopyFrom(numpy_helper.from_array(weights.astype(np.float16).astype(np.float32), each.name))
    onnx.save(model, target / "my_own.onnx")
    return target


def test_a_copy_is_known_by_its_behaviour_and_another_network_is_not(face_model, tmp_path):
    copy, other = (FaceModel(each).encoder for each in (reexported(tmp_path / "copy"), second_pack()))
    assert copy.fingerprint != face_model.encoder.fingerprint and copy.family != face_model.encoder.family
    original = Traits.of(face_model.encoder)
    assert "behaves like 'test-faces'" in Traits.of(copy).kinship(original)
    assert Traits.of(other).kinship(original) is None and Traits.of(other).agreement(original) < 0.8


def test_another_network_of_the_same_family_is_kin(face_model, tmp_path):
    sibling = FaceModel(shutil.copytree(second_pack(), tmp_path / "buffalo_s")).encoder
    assert "same faces as 'test-faces'" in Traits.of(sibling).kinship(Traits.of(face_model.encoder))


def test_the_default_judge_is_of_no_family_that_the_default_cloak_uses():
    files = "w600k_r50.onnx", "glintr100.onnx"
    used = {family_of(pack, file) for pack, file in zip(ATTACKERS_PACKS, files, strict=True)}
    assert family_of(CHECKING_PACKS[-1], "glintr100.onnx") not in {None, *used} and len(used) == 2


@pytest.fixture
def independent(myopia, monkeypatch):
    monkeypatch.setattr("myopia_core.jobs.check_files.load_model", lambda _: tiny_backbone())
    folder("clean", [portrait(4)])

    def run(cloaked, *packs, more=()):
        judges = [word for each in packs for word in ("--face-model", each)]
        result = myopia("check", "clean", cloaked, "--quick", "--out", "out", "--overwrite", *judges, *more)
        return [each["independent"] for each in result["recognisers"]]

    return run


def test_the_whole_set_is_known_from_the_record_under_any_name_and_format(myopia, independent):
    both = f"{face_pack()}+{second_pack()}"
    myopia("protect", "clean", "--out", "cloaked", *flags(READY), "--face-model", both, "--format", "jpeg")
    shutil.copy("cloaked/0.jpg", "renamed.jpg")
    assert independent("renamed.jpg", reexported(Path("copy")), second_pack()) == [False, False]


def test_the_record_frees_a_recogniser_that_would_be_presumed_used(myopia, independent, monkeypatch, tmp_path):
    myopia("protect", "clean", "--out", "cloaked", *flags(READY), "--face-model", second_pack())
    assert independent("cloaked", face_pack(), second_pack()) == [True, False]
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "another machine"))
    assert independent("cloaked", second_pack()) == [False]
    assert independent("cloaked", face_pack(), more=["--optimised-against", second_pack()]) == [True]
    assert independent("clean", second_pack(), face_pack()) == [True, True]  # These photos fool neither.


def test_noise_alone_is_optimised_against_no_recogniser(myopia, independent):
    myopia("protect", "clean", "--out", "cloaked", *flags(NOISE))
    assert independent("cloaked", face_pack()) == [True]
