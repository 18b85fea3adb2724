"""A fresh install fetches the default face model, or does no work."""

from pathlib import Path

import pytest

from myopia_core.faces.packs import LICENCE
from myopia_core.photos import save_photo
from support.commands import names_in, statuses
from support.model_zoo import fresh_install
from support.photos import portrait
from support.quick import NOISE, READY, flags

PROTECT = ["protect", "me.png", "--out", "out", *flags(READY)]


@pytest.fixture
def zoo(myopia, tmp_path):
    save_photo(portrait(), Path("me.png"))
    with fresh_install(tmp_path / "home") as server:
        yield server


def test_it_is_fetched_once_with_its_licence_shown(myopia, zoo):
    result = myopia(*PROTECT)
    assert result["face_model"] == "buffalo_l" and statuses(result["photos"][0]) == ["cloaked"]
    assert [each["encoder"] for each in result["photos"][0]["faces"][0]["readings"]] == ["buffalo_l", "antelopev2"]
    assert LICENCE in myopia.errors and LICENCE in myopia.text(*PROTECT)
    assert zoo.asked == ["/buffalo_l.zip", "/antelopev2.zip"]


@pytest.mark.parametrize("state", ["down", "cut off"])
def test_when_it_cannot_be_had_the_run_stops_before_any_work(myopia, zoo, monkeypatch, state):
    zoo.state = state
    monkeypatch.setattr("myopia_core.jobs.models.load_backbone", lambda *_: pytest.fail("A model was loaded."))
    assert "Cannot download the face model buffalo_l" in myopia.refusal(*PROTECT)
    assert zoo.asked and names_in(".") == ["me.png"]


def test_nothing_is_fetched_for_no_face_model_or_by_doctor(myopia, zoo):
    assert "with no face model" in myopia.text(*PROTECT, "--face-model", "none")
    assert myopia("doctor")["face_model"].startswith("buffalo_l, not downloaded")
    assert not zoo.asked and not Path("home").exists()


def test_the_noise_preset_fetches_only_what_finds_the_heads(myopia, zoo):
    result = myopia("protect", "me.png", "--out", "out", *flags(NOISE), "--preset", "noise")
    assert statuses(result["photos"][0]) == ["noise only"] and zoo.asked == ["/buffalo_l.zip"]


def test_the_free_pack_comes_by_name_with_nothing_of_insightfaces(myopia, zoo):
    result = myopia(*PROTECT, "--face-model", "auraface")
    assert result["face_model"] == "auraface" and statuses(result["photos"][0]) == ["cloaked"]
    assert "Apache" in myopia.errors and LICENCE not in myopia.errors
    assert {each.rpartition("/")[0] for each in zoo.asked} == {"/fal/AuraFace-v1/resolve/main"}
