"""The pack's panels, in both of the page's renderers and themes."""

import io
import itertools
import json
import re

import pytest
from PIL import Image, ImageChops, ImageStat
from playwright.sync_api import expect

from myopia_core.imaging.tensors import to_pil
from myopia_core.photos import load_photo
from support.photos import portrait

SEEDS = itertools.count(9000)
MARKUP = "<img src=x onerror=alert(1)>"


def picture(locator):
    return Image.open(io.BytesIO(locator.screenshot())).convert("RGB")


def upload_of(name, photo):
    to_pil(photo).save(file := io.BytesIO(), "PNG")
    return {"name": name, "mimeType": "image/png", "buffer": file.getvalue()}


def test_upload_protect_and_compare(comfy, page):
    comfy.open_template("protect_album")
    comfy.fill({"MyopiaProtect": {"seed": next(SEEDS)}})
    comfy.look_at("MyopiaLoadPhotos")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="New album").click()
    chooser.value.set_files([upload_of(f"{MARKUP}.png", portrait()), upload_of("secret name.png", portrait(1))])
    expect(page.get_by_text("Uploaded 2 of 2.")).to_be_visible()
    comfy.run()

    comfy.look_at("MyopiaProtect", 0.8)
    panel = comfy.panel("MyopiaProtect")
    stage, slider = panel.locator(".myopia-stage"), panel.get_by_label("Before and after")
    expect(panel.locator("option").first).to_contain_text(f"{MARKUP}.png: ready")
    panel.get_by_role("button", name="Compare").click()
    assert panel.locator("img").count() == 2 and stage.bounding_box()["height"] > 150
    seen = []
    for value, view in (("100", "Compare"), ("0", "Compare"), ("0", "Cloak"), ("0", "Model's view")):
        panel.get_by_role("button", name=view, exact=True).click()
        slider.fill(value)
        page.wait_for_function("[...document.querySelectorAll('.myopia img')].every(image => image.complete)")
        seen.append(picture(stage))
    assert all(min(ImageStat.Stat(ImageChops.difference(*pair)).mean) > 0.5 for pair in itertools.combinations(seen, 2))

    stage.click(position={"x": stage.bounding_box()["width"] * 0.75, "y": 50})
    assert int(slider.input_value()) == pytest.approx(75, abs=3)
    original = panel.get_by_alt_text("Original")
    panel.get_by_role("button", name="100%").click()
    assert original.bounding_box()["width"] == pytest.approx(original.evaluate("image => image.naturalWidth"), abs=1)
    left = original.bounding_box()["x"]
    stage.drag_to(stage, source_position={"x": 100, "y": 80}, target_position={"x": 140, "y": 80})
    assert original.bounding_box()["x"] - left == pytest.approx(40, abs=3)

    grey = picture(panel.locator(".myopia-text")).convert("L")
    assert grey.getextrema()[1] - grey.getextrema()[0] > 100  # the text can be read on this theme
    shared = json.dumps(comfy.saved())
    assert "secret name" not in shared and "onerror" not in shared and "data:image" not in shared


def test_the_loss_is_drawn_while_it_trains(comfy):
    comfy.open_template("check_in_parts")
    comfy.page.evaluate(
        """() => app.rootGraph.nodes.filter(node => /Probe: .*(cloaked|laundered)/.test(node.title)
            || /Report|ISM|Launder/.test(node.type)).forEach(node => app.rootGraph.remove(node))"""
    )
    comfy.fill({"MyopiaProbeSettings": {"steps": 5}, "MyopiaDreamBoothProbe": {"seed": next(SEEDS)}})
    comfy.look_at("MyopiaDreamBoothProbe", 0.7)
    comfy.start()
    live = "[...document.querySelectorAll('.myopia p')].some(p => /^Step [1-4]:/.test(p.textContent))"
    comfy.page.wait_for_function(live)
    comfy.finish()
    assert len(comfy.page.locator(".myopia polyline").get_attribute("points").split()) == 5


def test_each_answer_is_in_view_on_the_node_and_both_pages_open_from_it(comfy, page):
    comfy.open_template("quick_check")
    comfy.fill({"MyopiaProtect": {"seed": next(SEEDS)}})
    comfy.look_at("MyopiaQuickCheck")
    comfy.run()
    panel = comfy.panel("MyopiaQuickCheck")
    headlines = panel.locator(".myopia-headline")
    expect(headlines).to_have_text(["Tools that need one photo: not protected", *[re.compile("not tested$")] * 2])
    expect(panel.get_by_text("a.png: RECOGNISED")).to_be_in_viewport()
    for button, heading, pictures in (("Open the report", "Each photo", True), ("for a client", "Each file", False)):
        with page.expect_popup() as opened:
            panel.get_by_role("button", name=button).click()
        expect(opened.value.get_by_role("heading", name=heading)).to_be_visible()
        assert bool(opened.value.locator("img").count()) == pictures
        opened.value.close()


def test_a_click_leaves_a_face_out_and_another_brings_it_back(comfy, page, server):
    comfy.open_template("protect", "pair")
    comfy.look_at("MyopiaProtect")
    comfy.run()
    panel = comfy.panel("MyopiaProtect")
    second = panel.get_by_role("button", name="Face 2:")
    for cloaked in (False, True):
        second.click()
        expect(panel).to_contain_text("Run again")
        comfy.run()
        expect(panel).to_contain_text("Face 2: noise only" if cloaked else "Face 2: not cloaked (you left it out)")
        change = load_photo(server.base / "output/cloaked/pair.png") != load_photo(server.base / "input/pair/pair.png")
        assert change[:, 70:140, 50:110].any() and change[:, 70:140, 210:270].any() == cloaked


def test_what_is_done_in_a_panel_outlasts_the_late_news_that_the_run_ended(comfy, page):
    comfy.open_template("protect", "pair")
    comfy.look_at("MyopiaProtect")
    comfy.run()
    panel = comfy.panel("MyopiaProtect")
    panel.get_by_role("button", name="Face 2:").click()
    panel.get_by_role("button", name="Compare").click()
    with page.expect_response(re.compile(r"/jobs/")):
        page.evaluate("app.api.dispatchCustomEvent('executing', null)")
    page.wait_for_timeout(500)
    assert "Run again" in panel.inner_text()
    assert panel.get_by_role("button", name="Compare").get_attribute("aria-pressed") == "true"


def test_a_click_adds_a_face_that_was_missed(comfy, page):
    comfy.open_template("protect", "missed")
    comfy.look_at("MyopiaProtect")
    comfy.run()
    panel = comfy.panel("MyopiaProtect")
    expect(panel.locator(".myopia-photo button")).to_have_count(1)
    photo = panel.locator(".myopia-photo")
    box = photo.bounding_box()
    photo.click(position={"x": 0.75 * box["width"], "y": 0.5 * box["height"]})
    expect(panel.get_by_role("button", name="A face that you added")).to_be_visible()
    comfy.run()
    expect(panel).to_contain_text("Face 1: noise only")
    expect(panel).to_contain_text("Face 2: noise only")
    panel.get_by_role("button", name="Reset faces").click()
    comfy.run()
    expect(panel.locator(".myopia-photo button")).to_have_count(1)


def test_a_click_gives_a_face_another_look(comfy, server):
    comfy.open_template("protect")
    comfy.fill({"MyopiaProtect": {"candidates": 2}, "MyopiaSavePhotos": {"filename_prefix": "cloaked/looks/photo"}})
    comfy.look_at("MyopiaProtect")
    panel, saved = comfy.panel("MyopiaProtect"), []
    for number in (1, 2):
        comfy.run()
        panel.get_by_role("button", name="Looks").click()
        expect(panel.get_by_role("button", name=f"Candidate {number}, in use")).to_be_in_viewport()
        saved.append(load_photo(server.base / "output/cloaked/looks/a.png"))
        panel.get_by_role("button", name="Candidate 2").click()
    assert (saved[0] - saved[1]).abs().max() > 8 / 255


def test_save_photos_makes_room_for_its_picture_once(comfy):
    save = "app.rootGraph.nodes.find(node => node.type === 'MyopiaSavePhotos')"
    comfy.open_template("protect")
    comfy.look_at("MyopiaSavePhotos")
    in_template = comfy.page.evaluate(f"{save}.size[1]")
    comfy.page.evaluate(f"{save}.setSize([{save}.size[0], {save}.computeSize()[1]])")  # as a new node is
    for _ in range(2):
        comfy.run()
        comfy.page.wait_for_function(f"{save}.imgs?.length")
        comfy.page.wait_for_timeout(500)  # the picture is laid out when the canvas is next drawn
        assert comfy.page.evaluate(f"{save}.computeSize()[1]") <= comfy.page.evaluate(f"{save}.size[1]") <= in_template
