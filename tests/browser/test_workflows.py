"""The shipped workflows, and those that people saved from earlier releases."""

import json
from pathlib import Path

import pytest
from PIL import Image

from support import ROOT

TEMPLATES = sorted(ROOT.glob("workflows/*.json"))
SAVED = sorted(Path(__file__).with_name("saved").glob("*.json"))  # never edit these: add to them
RUNS = {
    "quick_check": [],
    "full_check": ["clean", "cloaked", "laundered"],
    "compare_loras": ["untrained", "clean", "cloaked"],
    "check_with_comfyui_trainer": ["untrained", "clean", "cloaked"],
}


@pytest.mark.parametrize("file", TEMPLATES, ids=lambda file: file.stem)
def test_a_template_survives_saving_and_runs_from_the_page(comfy, server, file):
    workflow, before = json.loads(file.read_text()), set(server.base.glob("output/**/*.*"))
    kinds = [node["type"] for node in workflow["nodes"]]
    assert (
        workflow["groups"] and "Note" in kinds and server.get(f"/api/workflow_templates/myopia/{file.stem}.jpg").content
    )
    loader = workflow["nodes"][kinds.index("CheckpointLoaderSimple")]
    assert [each["name"] for each in loader["properties"]["models"]] == loader["widgets_values"]

    comfy.open_template(file.stem)
    comfy.fill({"LoadImage": {"image": "group.png"}} if file.stem == "choose_whom" else {})
    comfy.fill({"MyopiaSavePhotos": {"filename_prefix": f"cloaked/{file.stem}/photo"}})
    first = comfy.saved()
    comfy.open(first["workflow"])
    assert comfy.saved()["output"] == first["output"] and all(
        each.get("class_type") for each in first["output"].values()
    )
    comfy.start()
    comfy.finish()

    made = set(server.base.glob("output/**/*.*")) - before
    posted = [each for each in made if "cloaked" in each.parts]
    assert len(posted) == ("MyopiaProtect" in kinds) and all(Image.open(each).info == {} for each in posted)
    reports = [json.loads(each.read_text()) for each in made if each.suffix == ".json"]
    assert (
        [list(each["recognisers"][0]["runs"]) for each in reports] == [RUNS[file.stem]]
        if file.stem in RUNS
        else not reports
    )
    if file.stem == "choose_whom":
        note = comfy.page.locator(".myopia-text", has_text="likeness left").text_content()
        assert note.count("5 not cloaked") == 1 and note.count("NOT CLOAKED") == 5


@pytest.mark.parametrize("file", TEMPLATES + SAVED, ids=lambda file: file.stem)
def test_a_saved_graph_still_means_what_it_meant(comfy, server, file):
    workflow, schemas = json.loads(file.read_text()), server.get("/object_info").json()
    comfy.open(workflow)
    prompt, links = comfy.saved()["output"], {link[0]: [str(link[1]), link[2]] for link in workflow["links"]}
    for node in (each for each in workflow["nodes"] if each["type"].startswith("Myopia")):
        schema, widgets = schemas[node["type"]], [slot["name"] for slot in node["inputs"] if "widget" in slot]
        meant = dict(zip(widgets, node.get("widgets_values") or [], strict=True))
        meant |= {slot["name"]: links[slot["link"]] for slot in node["inputs"] if slot["link"] is not None}
        inputs = prompt[str(node["id"])]["inputs"]
        assert meant.items() <= inputs.items()
        assert (
            schema["input"]["required"].keys()
            <= meant.keys()
            <= {*schema["input"]["required"], *schema["input"].get("optional", ())}
        )
        assert [slot["name"] for slot in node["outputs"]] == schema["output_name"][: len(node["outputs"])]
        for name, value in meant.items():
            _, spec = (schema["input"]["required"] | schema["input"].get("optional", {}))[name]
            assert isinstance(value, list) or value in spec.get("options", [value])
