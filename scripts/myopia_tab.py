"""The MYOPIA tab, for gradio 3.41 and 4. The server holds each form's run, so a reloaded page still shows it."""

import html
import traceback
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import Any, Protocol

import gradio as gr

from myopia_core.backbone.base import Backbone
from myopia_core.errors import MyopiaError, naming_lack_of_memory
from myopia_core.jobs.settings import ModelChoice
from myopia_core.progress import Progress
from scripts.myopia_checks import CHECK_FORMS
from scripts.myopia_cloaks import CLOAK_FORMS
from scripts.myopia_forms import Filled
from scripts.myopia_marks import MARK_FORMS
from scripts.myopia_runs import Form, Run, Shown

UPDATE_SECONDS = 0.5


class Host(Protocol):
    outputs: Path

    def job(self) -> AbstractContextManager[ModelChoice]:
        """Waits for the host's other work, and says which device to use."""

    def backbone(self, training: bool) -> Backbone:
        """The model that the host has loaded, for as long as the job lasts."""

    def interrupt(self) -> None: ...

    def interrupted(self) -> bool: ...


class Interrupted(BaseException):
    """It is no `Exception`, so that nothing on its way takes it for one photo's failure."""


def _showing(files: Sequence[Path]) -> Any:
    """With no files a box is hidden and not emptied, since a gallery that was emptied shows only thumbnails after."""
    present = [str(each) for each in files if each.exists()]
    return gr.update(value=present, visible=True) if present else gr.update(visible=False)


def _framed(page: Path | None) -> str:
    """Gradio serves a page only as a download, so the frame holds its text."""
    if not (page and page.exists()):
        return ""
    text = html.escape(page.read_text("utf-8"))
    return f'<iframe title="The report" sandbox srcdoc="{text}" style="width: 100%; height: 85vh"></iframe>'


class Runner:
    """Runs one form's job in a thread of its own, which no page has to stay open for."""

    def __init__(self, host: Host, form: Form) -> None:
        self._host = host
        self._form = form
        self._thread: Thread | None = None
        self._shown = Shown("")

    def start(self, filled: Filled) -> None:
        if not (self._thread and self._thread.is_alive()):
            self._shown = Shown("Starting…")
            self._thread = Thread(target=self._run, args=[filled], daemon=True)
            self._thread.start()

    def follow(self) -> Any:
        """Yields the summary, the pictures, the downloads and the page, until the run is over."""
        while self._thread and self._thread.is_alive():
            yield self._shown.text, _showing(()), _showing(()), ""
            self._thread.join(UPDATE_SECONDS)
        shown = self._shown
        yield shown.text, _showing(shown.pictures), _showing(shown.downloads), _framed(shown.page)

    def _watch(self, progress: Progress) -> None:
        if self._host.interrupted():
            raise Interrupted
        self._shown = Shown(f"Working: {progress.fraction:.0%} done. {progress.note}".strip())

    def _run(self, filled: Filled) -> None:
        try:
            with self._host.job() as models, naming_lack_of_memory():
                shown = self._form.job(Run(filled, self._host.outputs, models, self._watch, self._host.backbone))
        except Interrupted:
            shown = Shown("Interrupted. Files that were finished are kept.")
        except (MyopiaError, OSError) as error:
            shown = Shown(f"Not done: {error}")
        except Exception as error:
            traceback.print_exc()
            shown = Shown(f"Not done, because of a fault that the console describes: {error!r}")
        self._shown = replace(shown, text=filled.without_upload_folders(shown.text))


def _lay_out(tab: gr.Blocks, host: Host, form: Form) -> None:
    with gr.Row():
        with gr.Column():
            fields = form.layout()
        with gr.Column():
            with gr.Row():
                start = gr.Button(form.button, variant="primary")
                stop = gr.Button("Interrupt")
            summary = gr.Textbox(label="Summary", lines=3, max_lines=14, interactive=False)
            summary.autoscroll = False  # Gradio 4 would scroll past the headline, and 3.41 has no such argument.
            downloads = gr.File(label=form.downloads, file_count="multiple", interactive=False, visible=False)
            gallery = gr.Gallery(
                label=form.pictures, columns=3, preview=True, object_fit="contain", height=640, visible=False
            )
    page = gr.HTML()
    runner = Runner(host, form)

    def run(values: dict[Any, Any]) -> Any:
        runner.start(Filled({name: values[field] for name, field in fields.items()}))
        yield from runner.follow()

    results = [summary, gallery, downloads, page]
    start.click(run, set(fields.values()), results, show_progress="hidden")
    stop.click(host.interrupt, queue=False)
    tab.load(runner.follow, None, results, show_progress="hidden")


def build(host: Host) -> gr.Blocks:
    with gr.Blocks(analytics_enabled=False) as tab:
        gr.Markdown(
            "Works on the selected checkpoint and VAE. Only what is in `outputs/myopia/cloaked` is safe to post."
        )
        for form in (CLOAK_FORMS[0], CHECK_FORMS[0], *MARK_FORMS, *CLOAK_FORMS[1:], *CHECK_FORMS[1:]):
            with gr.Tab(form.title):
                _lay_out(tab, host, form)
    return tab
