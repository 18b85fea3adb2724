"""The tab by itself, as a WebUI would serve it: serve.py PORT CHECKPOINT CONFIG"""

import sys
from contextlib import contextmanager
from pathlib import Path

import gradio as gr

from myopia_core.jobs.settings import ModelChoice
from scripts.myopia_tab import build


class Host:
    outputs, stopped = Path("outputs/myopia").resolve(), False

    @contextmanager
    def job(self, with_model):
        self.stopped = False
        yield ModelChoice(model=sys.argv[2], config={"sd1": sys.argv[3]}, device="cpu") if with_model else ModelChoice()

    def interrupt(self):
        self.stopped = True

    def interrupted(self):
        return self.stopped


tab = build(Host())
with gr.Blocks(analytics_enabled=False) as page:  # a WebUI builds each tab first, and then renders it into its page
    tab.render()
page.queue(64).launch(server_name="127.0.0.1", server_port=int(sys.argv[1]))
