"""What the full check trains on, what it refuses before it trains, and when it stops."""

import re
import time
from pathlib import Path

import pytest
import torch

from myopia_core.imaging.tensors import quantise, resize
from myopia_core.jobs.timetable import Timetable
from myopia_core.photos import save_photo
from myopia_core.probe.probe import probe
from myopia_core.progress import Progress
from support.checks import ATTACKER, another_portrait, folder, verdicts, with_companion
from support.faces import embeddings_in
from support.photos import cat, portrait, stranger
from support.weights import face_pack


def speckled(photo):
    return quantise(photo + torch.randn(photo.shape, generator=torch.Generator().manual_seed(0)) * 8 / 255)


@pytest.fixture
def trained(monkeypatch):
    """The photos of each real training, as it happens."""
    sets = []

    def watched(backbone, photos, *more, **named):
        sets.append(list(photos))
        return probe(backbone, photos, *more, **named)

    monkeypatch.setattr("myopia_core.jobs.attack.probe", watched)
    return sets


@pytest.fixture
def check(myopia, tiny_folder, trained, monkeypatch, tmp_path):
    """Runs it with receipts of its own, so that no other test's run is reused."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    folder("reference", [another_portrait()])
    folder("clean", [portrait(2)])
    folder("cloaked", [speckled(portrait(2))])

    def run(*more, out="out", references=("--reference", "reference"), refused=False):
        trained.clear()
        arguments = "check", "clean", "cloaked", "--model", tiny_folder, "--out", out, *references, *ATTACKER, *more
        return myopia.refusal(*arguments) if refused else myopia(*arguments)

    return run


def test_it_stops_when_the_clean_run_has_not_learned_the_face(check, trained, myopia):
    result = check()
    assert len(trained) == 1 and list(result["training"]) == ["untrained", "clean"]
    assert verdicts(result) == ["not protected", "inconclusive", "inconclusive"]
    assert "stopped there" in result["advice"] and "Run 1 of 4: trained on clean photos." in myopia.errors


def test_every_run_has_the_same_seeds_and_the_laundered_one_its_own_baseline(check, trained, myopia):
    folder("cloaked", [portrait(2)])
    result = check("--anyway", "--samples", 1)
    assert result["visibility"] == {"ssim": 1}
    made = {name: each["laundering"] for name, each in result["training"].items() if each}
    assert list(made) == ["clean", "cloaked", "clean_laundered", "laundered"] and "jpeg 75" in made["clean_laundered"]
    clean, cloaked, washed, laundered = (Path(f"out/{name}-samples/sample_0002.png").read_bytes() for name in made)
    assert clean == cloaked != laundered == washed
    again = myopia("report", "out/clean-samples", "out/cloaked-samples", "--reference", "reference", "--out", "again")
    assert again["recognisers"][0]["runs"]["clean"] == result["recognisers"][0]["runs"]["clean"]


def test_it_trains_on_her_head_whatever_happens_to_a_companion(check, trained, face_model):
    party = with_companion(portrait(2))
    cloaked = torch.cat([speckled(party[:, :, :380]), party[:, :, 380:]], 2)
    folder("clean", [party, stranger(1)])
    folder("cloaked", [cloaked, stranger(1)])
    flags = "--anyway", "--samples", 1, "--launder", "none", "--overwrite"
    result = check(*flags)
    [[head]] = trained  # The cloaked run has the same pixels, and is reused.
    assert head.shape[1] == head.shape[2] < 256 and list(result["training"]) == ["untrained", "clean", "cloaked"]
    assert embeddings_in(face_model, head)[0] @ embeddings_in(face_model, portrait())[0] > 0.8
    check(*flags, "--whole-photos")
    assert [photos[0].shape for photos in trained] == [party.shape] * 2


def test_a_mix_and_a_laundering_of_ones_own(check, trained):
    photos = [portrait(2), portrait(-3).flip(2)]
    for name, group in {"clean": photos, "cloaked": [*map(speckled, photos)]}.items():
        folder(name, group)
        folder(f"{name} upscaled", [resize(each, (400, 400)) for each in group])
    result = check(
        "--anyway", "--samples", 1, "--clean-share", 0.5, "--laundered", "clean upscaled", "cloaked upscaled"
    )
    clean, cloaked, washed, laundered, mixed = trained
    assert (
        torch.equal(mixed[0], clean[0]) and torch.equal(mixed[1], cloaked[1]) and not torch.equal(clean[1], cloaked[1])
    )
    assert washed[0].shape == laundered[0].shape and washed[0].shape[1] > 1.4 * clean[0].shape[1]
    assert result["training"]["laundered"]["laundering"] == "your own"
    assert list(result["recognisers"][0]["judgements"]) == ["cloaked", "laundered", "mixed"]


def test_without_references_some_photos_are_kept_from_training_and_still_checked(check, trained):
    photos = [portrait(2), another_portrait(), cat(256, 256)]
    folder("clean", photos)
    folder("cloaked", [*map(speckled, photos)])
    result = check(references=())
    assert len(trained[0]) == 1
    assert [each["verdict"] for each in result["photos"]] == ["not protected", "not protected", "not tested"]


def test_what_rules_out_a_verdict_is_refused_before_a_model_is_loaded(check, monkeypatch):
    monkeypatch.setattr("myopia_core.jobs.check_files.load_model", lambda _: pytest.fail("A model was loaded."))
    folder("someone", [stranger(1)])
    assert "needs 8 samples, not 6" in check("--samples", 3, refused=True)
    assert "a training photo" in check(references=("--reference", "clean"), refused=True)
    assert "is in none of the clean photos" in check(references=("--reference", "someone"), refused=True)
    assert "One photo cannot" in check(references=(), refused=True)
    assert "train_prompt has 2 lines" in check("--train-prompt", "one\ntwo", "--anyway", refused=True)
    assert "needs two photos" in check("--clean-share", 0.5, refused=True)
    assert "No recogniser here can vouch" in check("--optimised-against", face_pack(), refused=True)


def test_a_second_check_trains_only_on_what_changed(check, trained):
    def count(out, photo, *flags):
        folder("cloaked", [photo])
        result = check("--anyway", "--samples", 1, *flags, out=out)
        return len(trained), result["recognisers"][0]["runs"]["clean"], Path(out, "clean-samples/loss.json").read_text()

    once, twice = speckled(portrait(2)), speckled(speckled(portrait(2)))
    first = count("first", once)
    assert count("second", twice) == (2, *first[1:]) and first[0] == 4
    save_photo(cat(), Path("second/clean-samples/sample_0001.png"))
    assert count("second", twice, "--overwrite") == (1, *first[1:])
    assert count("second", once, "--overwrite", "--seed", 1, "--launder", "none")[0] == 2
    assert not list(Path("second/laundered-samples").iterdir())


def test_the_time_that_is_left_comes_from_the_first_steps(monkeypatch):
    now, seen = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    timetable = Timetable(seen.append, 4)
    for stage in ("First.", "Second."):
        timetable.begin(stage, 1)
        now[0] += 1000  # Loading and encoding.
        for step in range(1, 101):
            now[0] += 6
            timetable(Progress(step / 100))
    notes = [re.sub(", until.*", "", each) for each in dict.fromkeys(each.note for each in seen)]
    assert notes == ["First.", "First. About 40 min are left", "Second. About 30 min are left"]
    assert seen[-1].fraction == 0.5
