"""What a real ComfyUI server lets into the folder to post, and what it keeps out."""

import itertools
import json

import pytest
import torch
from PIL import Image

from myopia_core.faces.packs import DEFAULT_SET, LICENCE
from myopia_core.photos import load_photo, save_photo
from support.graphs import cloaking, node
from support.photos import face, group, portrait, stranger
from support.quick import NOISE, READY, WEAK

FRESH = itertools.count()


@pytest.fixture(scope="module", autouse=True)
def inputs(server):
    photos = {"one/me": portrait(), "party/all": group(), "guest/him": stranger(), "loose": portrait()}
    for name, photo in photos.items():
        save_photo(photo, server.base / f"input/{name}.png")


@pytest.fixture
def out(server):
    return server.base / f"output/post{next(FRESH)}"


def graph(out, changes=NOISE, folder="one", saved=("protect", 3), **inputs):
    return {
        **cloaking(changes, **{"images": ["load", 0]} | inputs),
        "load": node("MyopiaLoadPhotos", folder=folder),
        "image": node("LoadImage", image="loose.png"),
        "save": node("MyopiaSavePhotos", images=list(saved), filename_prefix=f"{out.name}/photo"),
    }


def names(out, ending=""):
    return sorted(file.name for file in out.with_name(out.name + ending).glob("*.*"))


def album_of(run):
    assert run.ending == "success", run.error
    return run.outputs["protect"]["myopia_album"][0]


@pytest.mark.parametrize(
    "saved",
    [("load", 0), ("unpacked", 0), ("image", 0), ("protect", 1), ("blurred", 0), ("mixed", 0)],
    ids=["bypassed", "unpacked original", "Load Image", "the cloak", "changed since", "among cloaked ones"],
)
def test_save_photos_refuses_what_protect_did_not_cloak(server, out, saved):
    others = {
        "unpacked": node("MyopiaUnpackAlbum", album=["load", 0]),
        "blurred": node("ImageBlur", image=["protect", 0], blur_radius=1, sigma=1.0),
        "mixed": node("ImageBatch", image1=["protect", 0], image2=["image", 0]),
    }
    run = server.run(graph(out, saved=saved, images=["image", 0]) | others)
    assert "not photos that Protect cloaked" in run.error
    assert not names(out)


def test_cloaked_pixels_are_known_again_after_other_nodes(server, out):
    others = {
        "unpacked": node("MyopiaUnpackAlbum", album=["protect", 3]),
        "copied": node("ImageFromBatch", image=["unpacked", 0], batch_index=0, length=1),
    }
    [file] = server.files(server.run(graph(out, saved=("copied", 0)) | others), "save")
    assert file == out / "me.png" and not torch.equal(load_photo(file), portrait())


def test_a_weak_photo_is_for_review_and_a_good_one_then_takes_its_name(server, out):
    weak = server.run(graph(out, WEAK, faces="test-faces"))
    [card] = weak.outputs["save"]["myopia_card"]
    assert card["tone"] == album_of(weak)["tone"] == "bad" and f"output/{out.name}-review" in "".join(card["lines"])
    assert not server.files(weak, "save") and not names(out)
    assert names(out, "-review") == ["me.png", "me.txt"]
    assert "weakly cloaked" in out.with_name(f"{out.name}-review").joinpath("me.txt").read_text()

    good = server.run(graph(out, READY, faces="test-faces"))
    assert good.outputs["save"]["myopia_card"][0]["tone"] == "good"
    assert names(out) == ["me.png"] and not names(out, "-review") and names(out, "-proof") == ["me.jpg"]


def test_with_no_face_model_connected_the_default_is_used_and_its_licence_shown(restarted, out):
    album = album_of(restarted.run(graph(out, WEAK, faces=None)))
    assert "the face model 'buffalo_l' and 'antelopev2'" in album["notes"][0] and LICENCE in album["notes"]
    assert "weakly cloaked" in album["photos"][0]["faces"][0]["text"]


def test_face_models_are_joined_by_the_default_sets_name_or_by_a_chain(restarted, out):
    chain = graph(out, WEAK, faces="test-faces", seed=1) | {"second": node("MyopiaFaceModel", name="test-faces-2")}
    chain["faces"]["inputs"]["also"] = ["second", 0]
    for prompt, last in ((graph(out, WEAK, faces=DEFAULT_SET), "antelopev2"), (chain, "test-faces-2")):
        text = album_of(restarted.run(prompt))["photos"][0]["faces"][0]["text"]
        assert text.count(" for ") == 3 and text.endswith(f"for {last}.")


def test_who_chooses_no_face_model_gets_noise_only_and_is_told(server, out):
    run = server.run(graph(out, READY, faces="none"))
    assert (
        "noise only" in album_of(run)["headline"] and "noise only" in run.outputs["save"]["myopia_card"][0]["headline"]
    )
    assert names(out) == ["me.png"]


@pytest.mark.parametrize(
    ("folder", "message"),
    [(".", "Add a reference first"), ("(upload or choose)", "Add photos first"), ("party", "Which is the person?")],
)
def test_references_that_do_not_say_who_are_asked_about(server, out, folder, message):
    prompt = graph(out, folder="party", faces="test-faces", references=["references", 0])
    assert message in server.run(prompt | {"references": node("MyopiaLoadPhotos", folder=folder)}).error
    assert not names(out)


def test_a_photo_that_the_person_is_not_in_is_passed_through_only_on_request(server, out):
    prompt = graph(out, faces="test-faces", references=["references", 0])
    prompt["references"] = node("MyopiaLoadPhotos", folder="guest")
    assert "not in this photo" in "".join(album_of(server.run(prompt))["photos"][0]["lines"]) and not names(out)
    prompt["protect"]["inputs"]["pass_through"] = True
    assert "passed through" in album_of(server.run(prompt))["headline"]
    assert torch.equal(load_photo(out / "me.png"), portrait())


def test_a_damaged_choice_of_faces_is_named(server, out):
    prompt = graph(out)
    prompt["protect"]["inputs"]["faces"] = json.dumps({"a photo": {"exclude": ["first"]}})
    assert "Reset faces" in server.run(prompt).error


def test_what_a_cut_out_hides_does_not_come_back(server, out):
    alpha = torch.ones(1, 64, 96)
    alpha[..., 64:] = 0
    (server.base / "input/cut-out").mkdir()
    levels = (torch.cat([face(64, 96), alpha]) * 255).byte().movedim(0, -1).numpy()
    Image.fromarray(levels).save(server.base / "input/cut-out/me.png")
    [file] = server.files(server.run(graph(out, folder="cut-out")), "save")
    assert Image.open(file).crop((64, 0, 96, 64)).getextrema() == ((0, 0),) * 4
