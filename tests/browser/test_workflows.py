"""The shipped workflows, and those that people saved from earlier releases."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from myopia_core.marks.keys import load_key
from support import ROOT

TEMPLATES = sorted(ROOT.glob("workflows/*.json"))
SAVED = sorted(Path(__file__).with_name("saved").glob("*.json"))  # never edit these: add to them
MARKING = "mark", "trace"
RUNS = {
    "quick_check": [],
    "full_check": ["untrained", "clean", "cloaked"],
    "check_own_purifier": ["untrained", "clean", "cloaked", "clean_laundered", "laundered"],
    "check_in_parts": ["clean", "cloaked", "clean_laundered", "laundered"],
    "compare_loras": ["untrained", "clean", "cloaked"],
    "check_with_comfyui_trainer": ["untrained", "clean", "cloaked"],
}


@pytest.fixture
def small_screen(comfy):
    usual = comfy.page.viewport_size
    comfy.page.set_viewport_size({"width": 1366, "height": 768})
    yield
    comfy.page.set_viewport_size(usual)


@pytest.mark.parametrize("file", [each for each in TEMPLATES if each.stem not in MARKING], ids=lambda file: file.stem)
def test_a_template_survives_saving_and_runs_from_the_page(comfy, server, file):
    workflow, before = json.loads(file.read_text()), set(server.base.glob("output/**/*.*"))
    kinds = [node["type"] for node in workflow["nodes"]]
    assert (
        workflow["groups"] and "Note" in kinds and server.get(f"/api/workflow_templates/myopia/{file.stem}.jpg").content
    )
    loader = workflow["nodes"][kinds.index("CheckpointLoaderSimple")]
    assert [each["name"] for each in loader["properties"]["models"]] == loader["widgets_values"]

    comfy.open_template(file.stem, *{"choose_whom": ["group", "him"], "full_check": ["hers"]}.get(file.stem, []))
    comfy.fill({"MyopiaSavePhotos": {"filename_prefix": f"cloaked/{file.stem}/photo"}})
    first = comfy.saved()
    comfy.open(first["workflow"])
    assert comfy.saved()["output"] == first["output"] and all(
        each.get("class_type") for each in first["output"].values()
    )
    comfy.run()

    made = set(server.base.glob("output/**/*.*")) - before
    posted = [each for each in made if each.is_relative_to(server.base / "output/cloaked")]
    assert len(posted) == (2 if file.stem == "full_check" else "MyopiaProtect" in kinds)
    assert file.stem != "full_check" or len(kinds) - kinds.count("Note") == 5
    assert all(key.startswith("jfif") for each in posted for key in Image.open(each).info)
    reports = [json.loads(each.read_text()) for each in made if each.name == "report.json"]
    assert (
        [list(each["recognisers"][0]["runs"]) for each in reports] == [RUNS[file.stem]]
        if file.stem in RUNS
        else not reports
    )
    if file.stem == "choose_whom":
        panel = comfy.panel("MyopiaProtect")
        expect(panel.locator(".myopia-photo button")).to_have_count(6)
        assert panel.locator(".myopia-text").text_content().count("not the person in the references") == 5


def test_what_the_mark_template_saves_is_found_by_the_trace_template(comfy, server):
    comfy.open_template("mark")
    comfy.run()
    expect(comfy.panel("MyopiaKey")).to_contain_text("Back it up")
    secret = load_key(server.base / "user/__myopia/keys/mine.key").secret
    assert secret.hex() not in json.dumps(comfy.saved()) + comfy.page.content()

    shutil.copytree(server.base / "output/marked", server.base / "input/found online")
    comfy.open_template("trace", "found online")
    comfy.run()
    expect(comfy.panel("MyopiaTrace")).to_contain_text("a.png: found, id 1.")


@pytest.mark.parametrize("file", TEMPLATES, ids=lambda file: file.stem)
def test_a_template_opens_at_a_readable_zoom_on_a_small_screen(comfy, small_screen, file):
    comfy.page.evaluate(
        "([graph, name]) => app.loadGraphData(graph, true, true, name, {openSource: 'template'}).then(() => null)",
        [comfy.template(file.stem), file.stem],
    )
    comfy.page.wait_for_timeout(1000)  # the page zooms out in an animation
    assert comfy.page.evaluate("app.canvas.ds.scale * LiteGraph.NODE_SUBTEXT_SIZE") >= 10  # pixels, of a widget's text
    expect(comfy.page.get_by_role("button", name="New album").first).to_be_in_viewport(ratio=0.99)
    [note] = (node for node in json.loads(file.read_text())["nodes"] if node["type"] == "Note")
    shown = comfy.page.locator("textarea:visible").all()
    [box] = (each for each in shown if each.input_value() == note["widgets_values"][0])
    expect(box).to_be_in_viewport(ratio=0.75)
    assert box.evaluate("box => box.scrollHeight <= box.clientHeight + 1")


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
