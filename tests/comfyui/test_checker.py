"""The checker's nodes in a real ComfyUI server."""

import json
import math
import re
import shutil
from hashlib import sha256

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from myopia_core.photos import load_photo, save_photo
from myopia_core.score.quality import measure
from support.checks import another_portrait, folder, with_companion
from support.graphs import CLIP, MODEL, VAE, cloaking, ksampler, listed, loader, node, with_defaults
from support.host import checkpoint
from support.photos import cat, portrait, stranger
from support.quick import READY

PHOTOS = {
    "her": portrait(),
    "turned": portrait(3),
    "him": stranger(),
    "nobody": cat(90, 120),
    "other": another_portrait(),
}
BASE = {name: node("LoadImage", image=f"{name}.png") for name in PHOTOS}
BASE["faces"] = node("MyopiaFaceModel", name="test-faces")


@pytest.fixture(scope="module", autouse=True)
def inputs(server):
    for name, photo in PHOTOS.items():
        save_photo(photo, server.base / f"input/{name}.png")


def text(run, name):
    assert run.ending == "success", run.error
    return run.outputs[name]["text"]


def shown(source, *slots):
    return {f"out{slot}": node("PreviewAny", source=[source, slot]) for slot in slots}


def probing(server, steps=2, **inputs):
    small = {"steps": steps, "batch": 1, "size": 64, "samples": 1, "sampler_steps": 2, "rate": 2e-3}
    wiring = {"model": MODEL, "clip": CLIP, "vae": VAE, "images": ["photos", 0], "settings": ["attacker", 0]}
    return {
        **BASE,
        **loader(),
        "photos": listed("her", "him"),
        "attacker": with_defaults(server, "MyopiaProbeSettings", **small),
        "probe": with_defaults(server, "MyopiaDreamBoothProbe", **wiring, **inputs),
    }


def test_the_probes_outputs_work_with_the_stock_nodes_and_the_host_is_unchanged(server):
    def image(prompt):
        run = server.run(prompt)
        return load_photo(server.files(run, "save")[0]), run

    before, _ = image(loader() | ksampler())
    stock = {
        "lora": node("SaveLoRA", lora=["probe", 3], prefix="loras/probe"),
        "plot": node("LossGraphNode", loss=["probe", 4], filename_prefix="loss"),
    }
    trained, run = image(probing(server) | stock | ksampler(["probe", 1], ["probe", 2]))
    assert len(server.files(run, "probe")) == 2 and len(server.files(run, "plot")) == 1  # one training for the list
    [file] = (server.base / "output/loras").iterdir()
    assert "lora_unet_mid_block_attentions_0_proj_in.lora_up.weight" in load_file(file)
    (server.base / "models/loras").mkdir(exist_ok=True)
    shutil.copy(file, server.base / "models/loras/probe.safetensors")
    load = node("LoraLoader", model=MODEL, clip=CLIP, lora_name="probe.safetensors", strength_model=1, strength_clip=1)
    reloaded, _ = image(loader() | {"load": load} | ksampler(["load", 0], ["load", 1]))
    assert torch.equal(reloaded, trained) and not torch.equal(trained, before)
    assert "lora key not loaded" not in (server.base / "log.txt").read_text()

    endless = probing(server, steps=500) | shown("probe", 4)
    assert server.run(endless, lambda progress: progress["value"] > 1 and server.interrupt()).ending == "interrupted"
    after, run = image(loader() | ksampler())
    assert torch.equal(after, before) and "checkpoint" in run.cached and "sampler" not in run.cached


def test_ism_score(server):
    score = node("MyopiaISMScore", images=["list", 0], reference=["her", 0], face_model=["faces", 0])
    run = server.run(BASE | {"list": listed("turned", "him", "nobody"), "score": score} | shown("score", 0, 1, 3))
    same, other, faceless = map(float, text(run, "out3"))
    assert same > 0.9 and other < 0.15 and math.isnan(faceless)
    assert [float(*text(run, name)) for name in ("out0", "out1")] == pytest.approx([(same + other) / 2, 1 / 3])
    assert Image.open(server.files(run, "score")[0]).info == {}


def test_a_half_downloaded_face_model_is_an_error_and_never_no_face(server):
    pack = server.base / "models/insightface/models/half"
    pack.mkdir()
    (pack / "det.onnx").write_bytes(b"\x08\x06\x12")
    score = node("MyopiaISMScore", images=["her", 0], reference=["her", 0], face_model=["faces", 0])
    assert "half downloaded" in server.run(BASE | {"faces": node("MyopiaFaceModel", name="half"), "score": score}).error


def test_image_quality_gives_the_cores_values_and_names_the_variants(server):
    quality = with_defaults(server, "MyopiaImageQuality", images=["turned", 0], reference=["her", 0])
    run = server.run(BASE | {"quality": quality} | shown("quality", 0, 1, 2, 3, 4, 5))
    expected = measure([PHOTOS["turned"]], [PHOTOS["her"]], ["ssim", "psnr", "lpips", "brisque"]).values
    assert [float(*text(run, f"out{slot}")) for slot in range(4)] == pytest.approx(list(expected.values()), rel=1e-3)
    assert text(run, "out4") == ["nan"] and "AlexNet" in text(run, "out5")[0]


def test_launder_exports_a_training_folder_inside_the_output_folder(server):
    def export(name, **inputs):
        launder = with_defaults(server, "MyopiaLaunder", images=["list", 0], export_to=name, caption="sks", **inputs)
        return server.run(BASE | {"list": listed("her", "him"), "launder": launder})

    assert export("training/set", resize=0.5, crop=0).ending == "success"
    made = server.base / "output/training/set_00001"
    assert [Image.open(file).size for file in sorted(made.glob("*.png"))] == [(128, 128), (80, 105)]
    assert [file.read_text() for file in made.glob("*.txt")] == ["sks\n"] * 2
    assert "inside the output folder" in export("../input/set").error
    assert "needs a model" in export("", preset="determined").error


def test_probe_and_image_quality_run_alone_and_show_their_result(server):
    quality = with_defaults(server, "MyopiaImageQuality", images=["turned", 0], reference=["her", 0], lpips=False)
    run = server.run(probing(server, steps=1, prompts="a") | {"quality": quality})
    assert len(server.files(run, "probe")) == 1
    assert run.outputs["quality"]["myopia_card"][0]["headline"].startswith("SSIM 0.")


def test_crop_heads_and_ism_score_follow_the_person_and_name_each_file(server):
    folder(server.base / "input/outing", [with_companion(portrait(2)), stranger()])
    wiring = {"images": ["album", 0], "reference": ["her", 0]}
    nodes = {"crop": node("MyopiaCropHeads", **wiring), "score": node("MyopiaISMScore", **wiring)}
    run = server.run(BASE | {"album": node("MyopiaLoadPhotos", folder="outing")} | nodes)
    [head] = server.files(run, "crop")
    [crop], [score] = (run.outputs[name]["myopia_card"] for name in nodes)
    assert Image.open(head).width == Image.open(head).height < 256 and crop["lines"][0].startswith("1.png was NOT")
    assert score["headline"].startswith("ISM 0.") and re.fullmatch(r"0.png: 0.9\d, best of 2", score["lines"][0])


def report_of(server, run, name):
    return json.loads(server.files(run, name)[0].with_suffix(".json").read_text())


def test_the_checks_know_what_protect_used_and_the_client_page_has_the_saved_files_hash(server):
    folder(server.base / "input/mine", [portrait(2)])
    photos = {"clean_photos": ["album", 0], "cloaked_photos": ["save", 0]}
    judges = {"face_model": ["second", 0], "second_face_model": ["faces", 0]}
    attack = {"model": MODEL, "clip": CLIP, "vae": VAE, "settings": ["attacker", 0], "reference": ["other", 0]}
    prompt = cloaking(READY, faces="test-faces", images=["album", 0]) | {
        "album": node("MyopiaLoadPhotos", folder="mine"),
        "other": BASE["other"],
        "second": node("MyopiaFaceModel", name="test-faces-2"),
        "attacker": probing(server, steps=1)["attacker"],
        "save": node("MyopiaSavePhotos", images=["protect", 3], filename_prefix="checked/photo", format="jpeg"),
        "quick": with_defaults(server, "MyopiaQuickCheck", **photos, face_model=["faces", 0]),
    }
    full = with_defaults(server, "MyopiaFullCheck", **photos, **judges, **attack)
    assert "needs 8 samples" in server.run(prompt | {"full": full}).error
    full["inputs"]["anyway"] = True
    run = server.run(prompt | {"full": full} | shown("quick", 1))
    assert text(run, "out1") == ["protected"]
    assert any("Run 1 of 4" in note for each in run.live for note in each.get("myopia_doing", ()))

    report = report_of(server, run, "full")
    assert [each["independent"] for each in report["recognisers"]] == [True, False]
    assert checkpoint().name in report["training"]["laundered"]["model"]
    assert report["photos"][0]["sha256"] == sha256((server.base / "output/checked/0.jpg").read_bytes()).hexdigest()


def test_report_records_how_the_probes_were_made_and_refuses_unlike_ones(server):
    prompt = probing(server, steps=1, prompts="a")
    prompt["launder"] = with_defaults(server, "MyopiaLaunder", images=["photos", 0], jpeg=41)
    prompt["second"] = node("MyopiaDreamBoothProbe", **prompt["probe"]["inputs"] | {"images": ["launder", 0]})
    wiring = {"clean_samples": ["probe", 0], "clean_loss": ["probe", 4], "reference": ["her", 0]}
    wiring |= {"cloaked_samples": ["second", 0], "cloaked_loss": ["second", 4], "face_model": ["faces", 0]}
    prompt["report"] = with_defaults(server, "MyopiaReport", **wiring)
    made = report_of(server, server.run(prompt), "report")["training"]
    assert made["clean"]["laundering"] is None and "jpeg 41" in made["cloaked"]["laundering"]
    assert (made["cloaked"]["seed"], made["cloaked"]["settings"]["prompts"]) == (0, "a")
    prompt["second"]["inputs"]["prompts"] = "b"
    assert "The probes differ in prompts" in server.run(prompt).error
