import shutil
import zipfile
from pathlib import Path

import insightface.utils.storage
import pytest
import torch

from myopia_core.errors import MyopiaError
from myopia_core.faces.model import FaceModel
from myopia_core.faces.packs import downloaded_pack
from myopia_core.imaging.tensors import resize
from myopia_core.photos import load_photos
from myopia_core.score.faces import all_sightings
from myopia_core.score.identity import Person
from support import SHARED
from support.checks import with_companion
from support.photos import cat, portrait, stranger, tilted
from support.weights import face_pack

NOBODY = torch.zeros(3, 100, 100)


@pytest.fixture(scope="module")
def astronaut(face_model):
    return Person(face_model, [portrait()])


def test_ism_is_the_mean_over_faces_and_fdfr_the_share_without(astronaut):
    score = astronaut.score([portrait(2), stranger(), cat(256, 256), NOBODY])
    same, other, *faceless = score.similarities
    assert same > 0.9 and other < 0.15 and faceless == [None, None]
    assert (score.ism, score.fdfr) == (pytest.approx((same + other) / 2), 0.5)
    assert score.matches.tolist() == [same, other, 0, 0]


def test_with_no_face_ism_is_undefined(astronaut):
    score = astronaut.score([NOBODY])
    assert (score.ism, score.interval, score.fdfr) == (None, None, 1)
    assert "undefined" in str(score)


@pytest.mark.parametrize("size", [(64, 53), (512, 423), (2600, 2150)])
def test_a_face_that_fills_the_picture_is_found(astronaut, size):
    assert astronaut.score([resize(portrait()[:, 60:175, 80:175], size)]).ism > 0.8


@pytest.mark.parametrize("degrees", [0, 90, 135])
def test_of_several_faces_the_persons_is_scored_at_any_turn_and_the_rest_are_counted(astronaut, degrees):
    score = astronaut.score([tilted(with_companion(portrait(2)), degrees)])
    assert score.ism > 0.8 and "best of 2" in score.captions[0]


def test_a_reference_may_lie_sideways_or_show_others_too_if_it_is_clear_who_is_meant(face_model):
    party = with_companion(portrait(2))
    for references in ([tilted(portrait(), 90)], [party, portrait()]):
        person = Person(face_model, references)
        assert not person.notes and person.score([portrait(3)]).ism > 0.8
    with pytest.raises(MyopiaError, match="Reference 1 shows 2 faces"):
        Person(face_model, [party])


def test_references_that_cannot_be_used_are_left_out_and_named(face_model, astronaut):
    person = Person(
        face_model, [portrait(), NOBODY, stranger(), portrait(), stranger(1)], all_sightings(face_model, stranger(1))
    )
    assert person.left_out == [None, "no face", "another person", None, "a training photo"]
    assert "Reference 3 was left out: another person." in person.notes
    assert person.score([portrait(3)]).ism == pytest.approx(astronaut.score([portrait(3)]).ism)


def test_references_of_no_one_person_are_an_error(face_model):
    with pytest.raises(MyopiaError, match=r"different people \(1, 3; 2; 4\)"):
        Person(face_model, [portrait(), stranger(), portrait(1), stranger(1)])
    with pytest.raises(MyopiaError, match=r"No reference can be used.*no face"):
        Person(face_model, [NOBODY])
    with pytest.raises(MyopiaError, match="a training photo"):
        Person(face_model, [resize(portrait(), (200, 200))], all_sightings(face_model, portrait()))


@pytest.mark.skipif(not SHARED.exists(), reason="the photos of real people are not part of the project")
def test_ism_separates_people(face_model):
    people = [each for each in (SHARED / "identities").iterdir() if each.is_dir()]
    for one in people:
        person = Person(face_model, load_photos([one / "set_A"]))
        assert not person.notes
        for other in people:
            score = person.score(load_photos([other / "set_B"]))
            assert score.fdfr == 0 and (score.ism >= 0.5 if one == other else score.ism <= 0.15)


@pytest.mark.parametrize("name", ["scrfd_500m_bnkps.onnx", "w600k_mbf.onnx"])
@pytest.mark.parametrize("keep", [None, 0, 1_000_000])
def test_a_missing_or_half_downloaded_file_is_an_error(tmp_path, name, keep):
    pack = shutil.copytree(face_pack(), tmp_path / "pack")
    whole = (pack / name).read_bytes()
    (pack / name).unlink()
    if keep is not None:
        (pack / name).write_bytes(whole[:keep])
    with pytest.raises(MyopiaError, match="damaged or half downloaded"):
        FaceModel(pack)


def test_a_folder_with_no_model_is_an_error(tmp_path):
    with pytest.raises(MyopiaError, match="no face model"):
        FaceModel(tmp_path / "nowhere")


def test_a_download_appears_whole_or_not_at_all(tmp_path, monkeypatch, face_model):
    """InsightFace's own download and unpacking, with its one network call replaced."""

    def cut_off(url, path, **_):
        raise ConnectionError("the line dropped")

    def nested_archive(url, path, **_):
        assert url.endswith("antelopev2.zip")
        Path(path).parent.mkdir()
        with zipfile.ZipFile(path, "w") as archive:
            for file in face_pack().iterdir():
                archive.write(file, f"antelopev2/{file.name}")

    monkeypatch.setattr(insightface.utils.storage, "download_file", cut_off)
    with pytest.raises(MyopiaError, match=r"Cannot download the face model antelopev2.*the line dropped"):
        downloaded_pack("antelopev2", tmp_path)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(insightface.utils.storage, "download_file", nested_archive)
    assert FaceModel(downloaded_pack("antelopev2", tmp_path)).encoder.fingerprint == face_model.encoder.fingerprint
    assert [each.name for each in tmp_path.iterdir()] == ["antelopev2"]


def test_a_pack_loads_from_under_a_name_that_looks_like_a_pattern(tmp_path, face_model):
    pack = shutil.copytree(face_pack(), tmp_path / "[AI] *" / "pack")
    assert FaceModel(pack).encoder.fingerprint == face_model.encoder.fingerprint


def test_a_download_into_a_folder_that_denies_access_fails_at_once(tmp_path, monkeypatch):
    """Where access is denied, `tempfile` on Windows goes on trying other names."""

    def denied(*_):
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "write_bytes", denied)
    monkeypatch.setattr("tempfile.mkdtemp", lambda *_: pytest.fail("On Windows this would hang."))
    with pytest.raises(OSError, match=r"Cannot write to .*: Access is denied"):
        downloaded_pack("antelopev2", tmp_path)
