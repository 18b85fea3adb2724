"""The nodes in a real ComfyUI server, through its HTTP API."""

import base64
import io
import itertools

import pytest
import torch
from PIL import Image

from myopia_core.cloak.frame import mask_pictures
from myopia_core.cloak.settings import MaskSettings
from myopia_core.photos import load_photo, save_photo
from support.graphs import CLIP, MODEL, VAE, cloaking, ksampler, listed, loader, node, with_defaults
from support.photos import cat, face, group, stranger
from support.quick import NOISE

PHOTOS = {"face": face(70, 90), "cat": cat(70, 90), "tall": cat(100, 41)}
FRESH = itertools.count(1000)


@pytest.fixture(scope="module", autouse=True)
def inputs(server):
    for name, photo in PHOTOS.items():
        save_photo(photo, server.base / f"input/{name}.png")


def graph(settings=None, **protect):
    wiring = {"images": ["face", 0], "model": MODEL, "clip": CLIP} | protect
    return {
        **cloaking(NOISE | {"steps": 2, "surrogate_steps": 1} | (settings or {}), **wiring),
        **{name: node("LoadImage", image=f"{name}.png") for name in PHOTOS},
        "save": node("MyopiaSavePhotos", images=["protect", 0], filename_prefix=f"cloaked/{next(FRESH)}"),
        "summary": node("PreviewAny", source=["protect", 2]),
    }


def saved(server, prompt, name="save"):
    return [load_photo(file) for file in server.files(server.run(prompt), name)]


def test_every_node_is_documented_and_no_seed_changes_between_queues(server):
    ours = {name: each for name, each in server.get("/object_info").json().items() if name.startswith("Myopia")}
    assert {"MyopiaProtect", "MyopiaJNDMask", "MyopiaEoTAugment", "MyopiaSavePhotos"} <= set(ours)
    for name, each in ours.items():
        assert server.get(f"/extensions/myopia/docs/{name}.md").text.startswith(f"# {each['display_name']}\n")
        assert each["category"] == "MYOPIA" and each["description"] and all(each["output_tooltips"])
        for key, (_, spec) in (each["input"]["required"] | each["input"].get("optional", {})).items():
            assert spec["tooltip"]
            assert key != "seed" or spec["control_after_generate"] is False


@pytest.mark.parametrize(("wiring", "model"), [({}, "SD15"), ({"model": None, "clip": None}, "an approximation")])
def test_protect_cloaks_with_progress_and_preview_and_embeds_nothing(server, wiring, model):
    prompt = graph(seed=next(FRESH), **wiring)
    run = server.run(prompt | {"stock": node("SaveImage", images=["protect", 0], filename_prefix="stock")})
    [file], [album] = server.files(run, "save"), run.outputs["protect"]["myopia_album"]
    preview = server.base / "temp" / album["photos"][0]["views"]["cloak"]["filename"]
    change = (load_photo(file) - PHOTOS["face"]).abs() * 255
    assert 0.5 < change.mean() < 10
    assert torch.equal(load_photo(server.files(run, "stock")[0]), load_photo(file))
    assert Image.open(file).info == Image.open(preview).info == {}
    assert model in run.outputs["summary"]["text"][0]
    values = [each["value"] / each["max"] for each in run.progress if each["node"] == "protect"]
    assert len(values) > 2 and values == sorted(values) and values[-1] == 1
    live = Image.open(io.BytesIO(base64.b64decode(run.live[-1]["myopia_live"][0].partition(",")[2])))
    assert live.width > live.height and not {"exif", "comment", "prompt"} & set(live.info)


def test_a_photo_has_the_same_bytes_alone_in_a_batch_and_in_a_list_of_mixed_sizes(server):
    [alone] = saved(server, graph())
    batch = {"batch": node("ImageBatch", image1=["cat", 0], image2=["face", 0])}
    assert torch.equal(saved(server, graph(images=["batch", 0]) | batch)[1], alone)
    mixed = {"list": listed("tall", "face")}
    tall, second = saved(server, graph(images=["list", 0]) | mixed)
    assert tall.shape == PHOTOS["tall"].shape and torch.equal(second, alone)


def test_ksampler_gives_the_same_image_after_protect_and_after_a_cancelled_protect(server):
    def sampled():
        run = server.run(loader() | ksampler())
        assert not {"text", "sampler", "decode"} & set(run.cached)
        return load_photo(server.files(run, "save")[0]), "checkpoint" in run.cached

    before, _ = sampled()
    assert before.std() > 0.02
    assert server.run(graph({"class_images": 1}, preset="paper")).ending == "success"
    after, same_model = sampled()
    assert same_model and torch.equal(after, before)

    endless = graph({"steps": 300, "rounds": 100, "class_images": 0}, preset="paper")
    cancelled = server.run(endless, lambda progress: progress["value"] > 5 and server.interrupt())
    assert cancelled.ending == "interrupted" and "save" not in cancelled.outputs
    after, same_model = sampled()
    assert same_model and torch.equal(after, before)


def test_jnd_mask_shows_the_cores_mask_and_protect_uses_its_settings(server):
    prompt = graph({"size": 88}, jnd_mask=["jnd", 0]) | {
        "jnd": node("MyopiaJNDMask", images=["face", 0], threshold=0.6, dilation=1),
        "picture": node("MaskToImage", mask=["jnd", 1]),
        "mask": node("SaveImage", images=["picture", 0], filename_prefix="mask"),
        "heat": node("SaveImage", images=["jnd", 2], filename_prefix="heat"),
    }
    run = server.run(prompt)
    cloaked, mask, heat = (load_photo(server.files(run, name)[0]) for name in ("save", "mask", "heat"))
    expected, heat_map = mask_pictures(PHOTOS["face"], MaskSettings(0.6, 1), 512)
    assert torch.equal(mask[0], expected.amax(0))
    torch.testing.assert_close(heat, heat_map, atol=1.01 / 255, rtol=0)  # Save Image rounds down
    changed = cloaked != PHOTOS["face"]
    assert changed[expected == 1].any() and not changed[expected == 0].any()


def test_eot_chains_shows_a_draw_and_reaches_protect(server):
    chain = {
        "first": with_defaults(server, "MyopiaEoTAugment", transform="jpeg", probability=1),
        "second": with_defaults(
            server, "MyopiaEoTAugment", transform="noise", probability=0, eot=["first", 0], images=["face", 0]
        ),
        "drawn": node("SaveImage", images=["second", 1], filename_prefix="drawn"),
    }
    run = server.run(graph(eot=["second", 0]) | chain)
    assert (load_photo(server.files(run, "drawn")[0]) - PHOTOS["face"]).abs().mean() > 1 / 255
    assert not torch.equal(load_photo(server.files(run, "save")[0]), saved(server, graph())[0])


def test_another_model_reaches_protect(server):
    prompt = graph(model=None, clip=None, more_models=["more", 0])
    run = server.run(prompt | {"more": node("MyopiaAnotherModel", vae=VAE, model=MODEL, clip=CLIP)})
    assert "and SD15" in run.outputs["summary"]["text"][0]
    [alone] = saved(server, graph(model=None, clip=None))
    assert not torch.equal(load_photo(server.files(run, "save")[0]), alone)


def test_fast_runs_with_nothing_connected_and_balanced_asks_for_a_vae(server):
    save_photo(face(160, 160), server.base / "input/head.png")

    def run(preset):
        protect = node("MyopiaProtect", images=["head", 0], preset=preset, seed=0)
        save = node("SaveImage", images=["protect", 0], filename_prefix="bare")
        summary = node("PreviewAny", source=["protect", 2])
        head = node("LoadImage", image="head.png")
        return server.run({"head": head, "protect": protect, "save": save, "summary": summary})

    fast, balanced = run("fast"), run("balanced")
    assert (load_photo(server.files(fast, "save")[0]) - face(160, 160)).abs().mean() > 0.5 / 255
    assert "no noise" in fast.outputs["summary"]["text"][0]
    assert balanced.ending == "error" and "Connect a VAE" in balanced.error and "save" not in balanced.outputs


def test_the_cloak_stays_inside_a_mask(server):
    masks = {
        "black": node("SolidMask", value=0, width=90, height=70),
        "white": node("SolidMask", value=1, width=45, height=70),
        "left": node("MaskComposite", destination=["black", 0], source=["white", 0], x=0, y=0, operation="add"),
    }
    [cloaked] = saved(server, graph(mask=["left", 0], references=["cat", 0]) | masks)
    changed = cloaked != PHOTOS["face"]
    assert changed[..., :45].any() and not changed[..., 45:].any()


def test_with_a_face_model_only_the_person_in_the_references_is_cloaked(server):
    for name, photo in (("group", group()), ("him", stranger(0))):
        save_photo(photo, server.base / f"input/{name}.png")
    extra = {name: node("LoadImage", image=f"{name}.png") for name in ("group", "him")}
    assert "no face model to find" in server.run(graph(images=["group", 0]) | extra).error
    run = server.run(graph(images=["group", 0], references=["him", 0], faces="test-faces") | extra)
    changed = load_photo(server.files(run, "save")[0]) != group()
    assert changed[:, 290:400, 480:560].float().mean() > 0.5 and not changed[..., 700:].any()
    assert run.outputs["summary"]["text"][0].count("not the person in the references") == 5


@pytest.mark.parametrize(
    ("settings", "wiring", "message"),
    [
        (
            {},
            {"mask": ["face", 1]},
            "Photo 1 was NOT cloaked: The mask is empty",
        ),  # Load Image's, of a photo with no alpha
        ({}, {"clip": None}, "both model and clip"),
        ({"size": 8}, {}, "size must be from 64 to 2048"),
    ],
)
def test_a_mistake_is_a_node_error_and_saves_nothing(server, settings, wiring, message):
    run = server.run(graph(settings, **wiring))
    assert run.ending == "error" and message in run.error and "save" not in run.outputs


@pytest.mark.parametrize("prefix", ["../escaped", "{base}/escaped", "a/../../escaped", ""])
def test_save_photos_stays_in_the_output_folder(server, prefix):
    save = node("MyopiaSavePhotos", images=["face", 0], filename_prefix=prefix.format(base=server.base))
    assert (
        "not a name inside the output folder"
        in server.run({"face": node("LoadImage", image="face.png"), "save": save}).error
    )
    assert not list(server.base.glob("*.png"))


def test_save_photos_replaces_no_file(server):
    files = {}
    for name in ("face", "cat"):
        save = node("MyopiaSavePhotos", images=["protect", 0], filename_prefix="kept")
        [files[name]] = server.files(server.run(graph(images=[name, 0]) | {"save": save}), "save")
    assert all((load_photo(file) - PHOTOS[name]).abs().mean() < 0.05 for name, file in files.items())
    assert {file.parent for file in files.values()} == {server.base / "output/cloaked"}
