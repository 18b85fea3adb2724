"""The shipped workflows, run from their files with the test models and small settings."""

import json

import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

from myopia_core.photos import load_photo, save_photo
from support import ROOT
from support.graphs import from_workflow
from support.host import checkpoint
from support.photos import portrait, stranger

SMALL = {
    "CheckpointLoaderSimple": {"ckpt_name": checkpoint().name},
    "LoadImage": {"image": "portrait.png"},
    "MyopiaSettings": {"steps": 1, "size": 64, "surrogate_steps": 1},
    "MyopiaProbeSettings": {"steps": 2, "batch": 1, "size": 64, "samples": 1, "sampler_steps": 2},
    "MyopiaFaceModel": {"name": "test-faces"},
    "EmptyLatentImage": {"width": 64, "height": 64, "batch_size": 2},
    "KSampler": {"steps": 2},
}


@pytest.fixture(scope="module", autouse=True)
def inputs(server):
    save_photo(portrait(), server.base / "input/portrait.png")
    save_photo(stranger(), server.base / "input/reference.png")
    (server.base / "models/loras").mkdir(exist_ok=True)
    for name, value in (("clean", 0.05), ("cloaked", -0.05)):
        weights = {"down": torch.eye(4, 320), "up": torch.full((320, 4), value).tril()}
        lora = {f"lora_unet_mid_block_attentions_0_proj_out.lora_{key}.weight": each for key, each in weights.items()}
        save_file(lora, server.base / f"models/loras/{name}.safetensors")


def files_of(server, name):
    """Runs a workflow, and gives the pictures that each kind of node showed. None may hold metadata."""
    assert name in server.get("/workflow_templates").json()["myopia"]
    prompt = from_workflow(server, ROOT / f"workflows/{name}.json")
    for each in prompt.values():
        each["inputs"] |= SMALL.get(each["class_type"], {})
        if each["_meta"]["title"].startswith("Reference "):
            each["inputs"]["image"] = "reference.png"
        if each["class_type"] == "MyopiaReport":
            each["inputs"].pop("vae", None)  # eight round trips take minutes on a CPU, and the quick check has them
        assert each["class_type"] != "MyopiaProtect" or "face_model" in each["inputs"]
    run = server.run(prompt)
    assert run.ending == "success", run.error
    files = {
        prompt[key]["class_type"]: server.files(run, key)
        for key, each in run.outputs.items()
        if "images" in (each or {})
    }
    assert all(Image.open(file).info == {} for each in files.values() for file in each)
    return files


def report_of(picture):
    assert picture.with_suffix(".html").exists() and "cloaked" not in picture.parts
    return json.loads(picture.with_suffix(".json").read_text())


def test_protect(server):
    cloaked = load_photo(files_of(server, "protect")["MyopiaSavePhotos"][0])
    assert 0 < (cloaked - portrait()).abs().mean() < 0.02


def test_quick_check(server):
    report = report_of(*files_of(server, "quick_check")["MyopiaQuickCheck"])
    assert report["verdict"] == "inconclusive"
    first = report["recognisers"][0]
    assert first["photos"]["cloaked_round_trip"]["ism"] < first["photos"]["clean_round_trip"]["ism"] - 0.1
    assert not first["independent"]


def test_full_check(server):
    report = report_of(*files_of(server, "full_check")["MyopiaReport"])
    assert report["verdict"] == "inconclusive"
    assert list(report["recognisers"][0]["judgements"]) == ["cloaked", "laundered"]
    assert len(report["recognisers"][0]["photos"]["cloaked"]["images"]) == 4
    assert len({tuple(losses) for losses in report["losses"].values()}) == 3


def test_compare_loras(server):
    report = report_of(*files_of(server, "compare_loras")["MyopiaReport"])
    assert {name: len(each["images"]) for name, each in report["recognisers"][0]["runs"].items()} == {
        "untrained": 2,
        "clean": 2,
        "cloaked": 2,
    }
