"""Real Chromium, kept to the one server that a test started."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from support.host import checkpoint

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
READY = "window.app?.extensionManager && window.LiteGraph?.registered_node_types.MyopiaProtect && app.rootGraph"


@contextmanager
def page_at(url):
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "These tests need chromium on PATH, or its path in $CHROMIUM."
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=path, args=QUIET).new_page()
        page.set_viewport_size({"width": 1600, "height": 1000})
        page.set_default_timeout(120_000)
        page.route(lambda address: not address.startswith((url, "blob:", "data:")), lambda route: route.abort())
        page.goto(url)
        yield page


class ComfyPage:
    def __init__(self, page):
        self.page, self.errors = page, []
        page.on("pageerror", lambda error: self.errors.append(error.stack))
        page.wait_for_function(READY)
        self.set("Comfy.TutorialCompleted", True)
        self.set("Comfy.Minimap.Visible", False)
        self.reload()

    def reload(self):
        self.page.reload()
        self.page.wait_for_function(READY)
        self.page.locator("#splash-loader").wait_for(state="hidden")
        self.page.wait_for_timeout(1500)  # it opens the last workflow by itself

    def set(self, setting, value):
        self.page.evaluate("([key, value]) => app.extensionManager.setting.set(key, value)", [setting, value])

    def open(self, workflow):
        self.page.evaluate("workflow => app.loadGraphData(workflow).then(() => null)", workflow)

    def saved(self):
        return self.page.evaluate("app.graphToPrompt().then(each => JSON.parse(JSON.stringify(each)))")

    def fill(self, values):
        """Sets widgets, by their node's title or type."""
        self.page.evaluate(
            """values => app.rootGraph.nodes.forEach(node => {
                const wanted = {...values[node.type], ...values[node.title]};
                for (const widget of node.widgets ?? []) if (widget.name in wanted) widget.value = wanted[widget.name];
            })""",
            values,
        )

    def start(self):
        self.page.evaluate(
            """() => { window.ending = new Promise(end => {
                for (const kind of ["success", "error", "interrupted"])
                    app.api.addEventListener(`execution_${kind}`, event => end(event.detail.exception_message ?? kind));
            }) }"""
        )
        with self.page.expect_response("**/prompt") as queued:
            self.page.get_by_test_id("queue-button").get_by_text("Run").click()
        assert queued.value.ok and not queued.value.json()["node_errors"], queued.value.text()

    def finish(self):
        assert self.ending() == "success"

    def ending(self):
        """Waits for the run, and gives "success", "interrupted" or the error's message."""
        return self.page.evaluate("window.ending")

    def run(self):
        self.start()
        self.finish()

    def panel(self, kind):
        return self.page.locator(f".myopia[data-node={kind}]:visible")

    def look_at(self, kind, scale=1):
        self.page.evaluate(
            """([kind, scale]) => {
                const [x, y] = app.rootGraph.nodes.find(node => node.type === kind).pos;
                Object.assign(app.canvas.ds, {scale});
                app.canvas.ds.offset = [500 / scale - x, 150 / scale - y];
                app.canvas.setDirty(true, true);
            }""",
            [kind, scale],
        )
        self.page.wait_for_timeout(500)

    def template(self, name):
        return self.page.evaluate(
            "name => fetch(`api/workflow_templates/myopia/${name}.json`).then(r => r.json())", name
        )

    def open_template(self, name, photos="her", references="also her"):
        """From the server, as the template browser does, with the test's models and photos picked."""
        self.open(self.template(name))
        self.fill(
            {
                "CheckpointLoaderSimple": {"ckpt_name": checkpoint().name},
                "MyopiaFaceModel": {"name": "test-faces"},
                "MyopiaProbeSettings": {"steps": 2},
                "Photos": {"folder": photos},
                "References": {"folder": references},
            }
        )
        self.open(self.saved()["workflow"])  # which clears the page's notice of a missing model
