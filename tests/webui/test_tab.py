"""The tab in Chromium, on Automatic1111's old libraries. $WEBUI_URL names a running WebUI to drive instead."""

import io
import os
import re

import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect

from myopia_core.imaging.tensors import from_pil, to_pil
from support import CACHE, ROOT
from support.browser import page_at
from support.host import checkpoint, describe_checkpoint
from support.photos import portrait, stranger
from support.server import listening

PYTHON = CACHE / "webui/bin/python"
pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="make test sets up the old libraries, before Python 3.12")
expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if "WEBUI_URL" in os.environ:
        yield os.environ["WEBUI_URL"]
        return
    home = tmp_path_factory.mktemp("webui")
    files = checkpoint(), describe_checkpoint(home / "config")
    options = {"cwd": home, "env": os.environ | {"PYTHONPATH": str(ROOT), "GRADIO_ANALYTICS_ENABLED": "False"}}
    with listening(
        lambda port: [PYTHON, ROOT / "tests/webui/serve.py", port, *files], home / "log", **options
    ) as found:
        yield f"http://127.0.0.1:{found[0]}"


@pytest.fixture(scope="module")
def page(url):
    with page_at(url) as page:
        yield page


class Form:
    def __init__(self, page, name):
        page.reload()
        if "WEBUI_URL" in os.environ:
            page.locator("#tabs > .tab-nav").get_by_text("MYOPIA").click()
        page.locator(".tab-nav button:visible").get_by_text(name, exact=True).click()
        self.page, self.root = page, page.locator(".tabitem:visible").last
        self.summary = self.root.get_by_label("Summary")

    def upload(self, label, files):
        block = self.root.locator(".block", has=self.page.get_by_text(label, exact=True)).last
        block.locator("input[type=file]").set_input_files(
            [{"name": name, "mimeType": "image/png", "buffer": content} for name, content in files.items()]
        )
        expect(block.locator(".file-preview")).to_be_visible()

    def fill(self, **values):
        for opener in self.root.get_by_text("More settings").all():
            opener.click()
        for name, value in values.items():
            self.root.get_by_label(re.compile(rf"^\s*{name}\s")).fill(str(value))

    def press(self, button, awaited=None):
        self.root.get_by_role("button", name=button, exact=True).click()
        if awaited:
            expect(self.summary).to_have_value(re.compile(r"\S"))
            assert awaited in self.summary.input_value()

    def pictures(self):
        expect(self.root.locator(".thumbnail-item img").first).to_be_visible()
        sources = self.root.locator(".thumbnail-item img").evaluate_all("images => images.map(image => image.src)")
        return [Image.open(io.BytesIO(self.page.request.get(each).body())) for each in dict.fromkeys(sources)]


def encoded(photo, kind="PNG"):
    pillow_heif.register_heif_opener()
    to_pil(photo).save(file := io.BytesIO(), kind)
    return file.getvalue()


def test_protect_many(page):
    form = Form(page, "Protect")
    form.upload("Photos", {"a.png": encoded(portrait()), "b.heic": encoded(stranger(), "HEIF"), "c.png": b"no photo"})
    form.fill(steps=2, size=64, surrogate_steps=1, prompt="--help <b>me</b>")
    form.press("Cloak", "Cloaked 2 of 3")
    assert "c.png was NOT cloaked" in form.summary.input_value() and "likeness left" in form.summary.input_value()
    first, _ = form.pictures()
    assert first.info == {} and 0 < (from_pil(first) - portrait()).abs().mean() < 0.02


def test_progress_and_interrupt(page):
    form = Form(page, "Protect")
    form.upload("Photos", {"a.png": encoded(portrait())})
    form.fill(steps=200, size=64, surrogate_steps=0)
    form.press("Cloak")
    expect(form.root.locator(".progress-level-inner").first).to_have_text(re.compile(r"[1-9].*%"))
    form.press("Interrupt", "Interrupted")


def test_a_bad_setting_is_named(page):
    form = Form(page, "Protect")
    form.upload("Photos", {"a.png": encoded(portrait())})
    form.fill(steps="many")
    form.press("Cloak", "--steps: invalid int value: 'many'")


@pytest.mark.parametrize(
    ("tab", "button", "text"), [("JND mask", "Show the mask", "covers"), ("EoT", "Show one draw", "jpeg")]
)
def test_previews(page, tab, button, text):
    form = Form(page, tab)
    form.upload("One photo", {"a.png": encoded(portrait())})
    form.press(button, text)
    [picture] = form.pictures()
    assert picture.size == (256, 256) and (from_pil(picture) - portrait()).abs().mean() > 0.01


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
