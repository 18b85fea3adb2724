"""The tab in Chromium, on Automatic1111's old libraries. $WEBUI_URL names a running WebUI to drive instead."""

import io
import os
from zipfile import ZipFile

import pillow_heif
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

from myopia_core.cloak.frame import mask_pictures
from myopia_core.cloak.result import CLOAKED, WEAKLY_CLOAKED
from myopia_core.cloak.settings import MaskSettings
from myopia_core.imaging.tensors import from_pil, to_pil
from myopia_core.report.proof import COLOURS
from support.browser import page_at
from support.checks import another_portrait
from support.photos import cat, group, portrait, stranger
from support.quick import NOISE, READY, WEAK
from support.webui import PYTHON, Form, serving_tab
from support.weights import face_pack, second_pack

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="make test sets up the old libraries, before Python 3.12")


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if "WEBUI_URL" in os.environ:
        yield os.environ["WEBUI_URL"]
        return
    with serving_tab(tmp_path_factory.mktemp("webui")) as address:
        yield address


@pytest.fixture(scope="module")
def page(url):
    with page_at(url) as page:
        yield page


def encoded(photo, kind="PNG"):
    pillow_heif.register_heif_opener()
    to_pil(photo).save(file := io.BytesIO(), kind)
    return file.getvalue()


def protect_form(page, files, changes):
    form = Form(page, "Protect")
    form.upload("Photos", files)
    form.choose("preset", "fast")
    form.fill(**changes)
    return form


def test_only_ready_photos_are_downloaded_under_their_own_names_and_all_at_once(page):
    files = {"my face.png": encoded(portrait()), "é.heic": encoded(stranger(), "HEIF"), "c.png": b"no photo"}
    form = protect_form(page, files | {"pet.png": encoded(cat(800, 1200))}, NOISE | {"prompt": "--help <b>me</b>"})
    summary = form.press("Cloak", "2 of 4 ready")
    assert "c.png was NOT cloaked" in summary and "pet.png: for review" in summary and "gradio" not in summary
    downloads = form.downloads()
    archive = ZipFile(io.BytesIO(downloads.pop("all-cloaked-photos.zip")))
    assert set(downloads) == {"my face.png", "é.png"}
    assert {name: archive.read(name) for name in archive.namelist()} == downloads
    first = Image.open(io.BytesIO(downloads["my face.png"]))
    assert first.info == {} and 0 < (from_pil(first) - portrait()).abs().mean() < 0.02
    assert len(form.pictures()) == 3


def test_a_weak_photo_is_shown_and_not_offered_until_it_is_ready(page):
    form = protect_form(page, {"weak.png": encoded(portrait())}, WEAK)
    assert "cloaked-review" in form.press("Cloak", "0 of 1 ready")
    [review] = form.pictures()
    assert not form.downloads()
    form.fill(**dict.fromkeys(WEAK, "") | READY)
    form.press("Cloak", "1 of 1 ready")
    [proof] = form.pictures()
    assert list(form.downloads()) == ["weak.png"]
    for sheet, status in ((review, WEAKLY_CLOAKED), (proof, CLOAKED)):  # each sheet opens with a band in that colour
        assert sheet.getpixel((sheet.width - 20, 10)) == pytest.approx(ImageColor.getrgb(COLOURS[status]), abs=8)


def test_the_noise_is_made_with_the_loaded_model_and_its_vae_and_fast_takes_neither(page):
    form = protect_form(page, {"host.png": encoded(portrait(3))}, NOISE)
    assert "against random-test-model with separate-vae" in form.press("Cloak", "host.png: ready")
    form.fill(**READY | {"identity_share": ""})
    assert "against" not in form.press("Cloak", "and no noise")


def test_candidates_are_shown_and_one_can_be_picked(page):
    form = protect_form(page, {"looks.png": encoded(portrait(2))}, READY | {"candidates": 2, "pick": "looks.png:1=2"})
    form.press("Cloak", "looks.png: ready")
    assert len(form.pictures()) == 2 and list(form.downloads()) == ["looks.png"]


def test_a_run_is_still_shown_after_a_reload_and_can_be_interrupted(page):
    form = protect_form(page, {"long.png": encoded(portrait())}, NOISE | {"steps": 300})
    form.press("Cloak", "Working: [1-9]")
    form = Form(page, "Protect")
    form.says("Working: [1-9]")
    form.press("Interrupt", "Interrupted")


def test_a_result_is_still_shown_after_a_reload(page):
    form = protect_form(page, {"kept.png": encoded(portrait(1))}, NOISE)
    summary = form.press("Cloak", "kept.png: ")
    form = Form(page, "Protect")
    assert form.says("kept.png: ") == summary
    assert len(form.pictures()) == 1 and list(form.downloads()) == ["kept.png"]


def test_mistakes_are_named_in_the_forms_words(page):
    form = Form(page, "Protect")
    form.press("Cloak", "Add photos first")
    form.upload("Photos", {"a.png": encoded(portrait())})
    form.fill(surrogate_steps="many")
    form.press("Cloak", "surrogate steps must be a whole number, not 'many'")
    form.fill(surrogate_steps="", long_edge=3)
    form.press("Cloak", "long edge must be from 256")
    form.fill(long_edge="", exclude="the left one")
    assert "--" not in form.press("Cloak", "chosen by their numbers")


def test_faces_are_numbered_and_chosen_without_cloaking(page):
    form = Form(page, "Faces")
    form.upload("Photos", {"party.png": encoded(group())})
    form.fill(exclude="party.png:2")
    summary = form.press("Number the faces", "party.png: 6 faces")
    assert "Face 2: not cloaked" in summary and summary.count("to be cloaked") == 5
    assert [each.size for each in form.pictures()] == [to_pil(group()).size]


def test_the_mask_is_shown_over_its_photo(page):
    form = Form(page, "JND mask")
    form.upload("One photo", {"a.png": encoded(portrait())})
    form.fill(threshold=0.3, dilation=1)
    form.press("Show the mask", "covers")
    [picture] = form.pictures()
    mask = mask_pictures(portrait(), MaskSettings(0.3, 1), 512)[0].amax(0)
    tinted = (from_pil(picture) != portrait()).any(0)
    assert 0.05 < mask.mean() < 0.95 and (tinted == (mask > 0)).float().mean() > 0.99


def test_eot_shows_a_draw(page):
    form = Form(page, "EoT")
    form.upload("One photo", {"a.png": encoded(portrait())})
    form.press("Show one draw", "jpeg")
    [picture] = form.pictures()
    assert picture.size == (256, 256) and (from_pil(picture) - portrait()).abs().mean() > 0.01


def test_the_check_answers_in_words_and_shows_its_report(page):
    form = protect_form(page, {"me.png": encoded(portrait(2))}, READY)
    form.press("Cloak", "me.png: ready")
    cloaked = form.downloads()
    form = Form(page, "Check")
    form.upload("Originals", {"<b>me.png": encoded(portrait(2))})
    form.upload("Cloaked photos", cloaked)
    form.fill(steps=1, size=64, batch=1, samples=4, sampler_steps=1)
    form.upload("References", {"other.png": encoded(another_portrait())})
    form.press("Check them", "No recogniser here can vouch")
    form.fill(face_models=f"{face_pack()}, {second_pack()}")
    summary = form.press("Check them", "did not learn your face")
    assert summary.startswith("Tools that need one photo: ") and "me.png: " in summary
    report = form.root.frame_locator("iframe")
    expect(report.get_by_role("heading", name="What the attacker drew")).to_be_visible()
    expect(report.locator("td b")).to_have_count(0)
    assert list(form.downloads("The report's pages")) == ["report.html", "client.html"]


def test_probe(page):
    form = Form(page, "Probe")
    form.upload("Training photos", {"a.png": encoded(portrait())})
    form.fill(steps=2, size=64, batch=1, samples=1, sampler_steps=2)
    form.press("Train and sample", "lora: 2 steps")
    assert [each.size for each in form.pictures()] == [(64, 64)] * 2


def test_score(page):
    form = Form(page, "Score")
    form.upload("Images to score", {"a.png": encoded(portrait(2))})
    form.upload("Clean photos of the person", {"b.png": encoded(portrait())})
    form.press("Score them", "ISM 0.9")
    assert form.pictures()[0].width > 1000


def test_a_photo_is_marked_with_a_new_key_and_traced_by_its_name(page):
    form = Form(page, "Mark")
    form.upload("Photos", {"pet.png": encoded(cat(200, 300))})
    form.fill(key="tab", id=12)
    form.press("Mark, with no cloak", "no key named 'tab'")
    form.field("create").check()
    assert "Back it up" in form.press("Mark, with no cloak", "1 of 1 ready")
    marked = form.downloads("Marked")["pet.png"]

    form = protect_form(page, {"keyed.png": encoded(portrait(1))}, NOISE | {"key": "tab", "id": 13})
    form.press("Cloak", "reads back as id 13")
    files = {"<b>.png": marked, "both.png": form.downloads()["keyed.png"], "clean.png": encoded(cat(200, 300))}

    form = Form(page, "Trace")
    form.upload("Pictures to trace", files)
    form.fill(key="tab")
    summary = form.press("Look for the mark", "in 2 of 3")
    assert "found, id 12." in summary and "both.png: found, id 13." in summary and "clean.png: not found" in summary


def test_a_file_that_has_not_arrived_is_named_as_such(page):
    form = Form(page, "Trace")
    held = []
    page.route("**/upload*", lambda route: held.append(route), times=1)
    late = {"name": "late.png", "mimeType": "image/png", "buffer": encoded(cat())}
    form.block("Pictures to trace").locator("input[type=file]").set_input_files(late)
    expect(form.block("Pictures to trace")).to_contain_text("Uploading")
    form.press("Look for the mark", "late.png is still uploading")
    held[0].abort()

    form = Form(page, "Trace")
    page.route("**/upload*", lambda route: held.append(route), times=1)
    form.upload("Pictures to trace", {"late.png": late["buffer"]})  # It is removed, and added again.
    form.press("Look for the mark", "name of a key")
    held[1].abort()
