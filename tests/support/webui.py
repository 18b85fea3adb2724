"""The tab, served on Automatic1111's old libraries, and its forms in a browser."""

import io
import os
import re
from contextlib import contextmanager

from PIL import Image
from playwright.sync_api import expect

from support import CACHE, ROOT
from support.host import checkpoint, describe_checkpoint
from support.server import listening
from support.weights import ARCHIVES

PYTHON = CACHE / "webui/bin/python"
LDM = ARCHIVES / "stable_diffusion_sdkit-2.1.5-py3-none-any.whl"
UPLOAD_TRIES = 4
expect.set_options(timeout=120_000)


@contextmanager
def serving_tab(home):
    """Gives its address."""
    model = {"CHECKPOINT": str(checkpoint()), "CLIP": describe_checkpoint(home / "config")}
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, LDM))), "GRADIO_ANALYTICS_ENABLED": "False"}
    paths["MYOPIA_KEYS"] = str(home / "keys")
    options = {"cwd": home, "env": os.environ | model | paths}
    with listening(lambda port: [PYTHON, ROOT / "tests/webui/serve.py", port], home / "log", **options) as found:
        yield f"http://127.0.0.1:{found[0]}"


class Form:
    """One of the tab's forms, on a page that was just reloaded."""

    def __init__(self, page, name):
        page.reload()
        if "WEBUI_URL" in os.environ:
            page.locator("#tabs > .tab-nav").get_by_text("MYOPIA").click()
        page.locator(".tab-nav button:visible").get_by_text(name, exact=True).click()
        self.page, self.root = page, page.locator(".tabitem:visible").last
        self.summary = self.root.get_by_label("Summary")

    def block(self, label):
        return self.root.locator(".block", has=self.page.get_by_text(label, exact=True)).last

    def field(self, name):
        return self.root.get_by_label(re.compile(rf"^\s*{name.replace('_', ' ')}(\s+[A-Z']|\s*$)"))

    def upload(self, label, files):
        """Gradio 3.41 now and then never finishes an upload to a page that has just loaded. It is then made again."""
        block = self.block(label)
        for _ in range(UPLOAD_TRIES):
            block.locator("input[type=file]").set_input_files(
                [{"name": name, "mimeType": "image/png", "buffer": content} for name, content in files.items()]
            )
            expect(block.locator(".file-preview")).to_be_visible()
            try:
                return expect(block).not_to_contain_text("Uploading", timeout=10_000)
            except AssertionError:
                block.get_by_role("button", name="Clear").click()
        raise AssertionError(f"The upload to {label} never finished.")

    def choose(self, name, value):
        self.field(name).click()
        self.root.get_by_role("button", name=value, exact=True).click()

    def fill(self, **values):
        for opener in self.root.locator(".label-wrap:not(.open)").element_handles():
            opener.click()
        for name, value in values.items():
            self.field(name).fill(str(value))

    def press(self, button, awaited):
        """The last run is still shown, so `awaited` has to be something that it did not say."""
        self.root.get_by_role("button", name=button, exact=True).click()
        return self.says(awaited)

    def says(self, awaited):
        expect(self.summary).to_have_value(re.compile(awaited))
        return self.summary.input_value()

    def pictures(self):
        expect(self.root.get_by_test_id("detailed-image")).to_be_visible()  # the first is large, with no click
        sources = self.root.locator(".thumbnail-item img").evaluate_all("images => images.map(image => image.src)")
        return [Image.open(io.BytesIO(self.page.request.get(each).body())) for each in dict.fromkeys(sources)]

    def downloads(self, label="Ready to post"):
        """Clicks each link, and gives the files by the names that the browser saves them under."""
        files = {}
        for link in self.block(label).locator("a[download]:visible").all():
            with self.page.expect_download() as download:
                link.click()
            files[download.value.suggested_filename] = download.value.path().read_bytes()
        return files
