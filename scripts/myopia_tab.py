"""The MYOPIA tab, for gradio 3.41 and 4. Each form fills in one of the `myopia` commands."""

import io
import os
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, redirect_stderr
from pathlib import Path
from typing import Any, Protocol

import gradio as gr

from myopia_core.cli import build_parser, execute
from myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings, MaskSettings
from myopia_core.commands.common import Outcome, watcher
from myopia_core.errors import MyopiaError
from myopia_core.faces.packs import LICENCE, PACKS
from myopia_core.imaging.formats import Format
from myopia_core.options import SEED, Option
from myopia_core.probe.settings import ProbeSettings
from myopia_core.progress import Progress

EOT = Option("", "'none', or transforms such as jpeg:0.5:1,crop (name, strength, probability).")


class Host(Protocol):
    outputs: Path

    def job(self, with_model: bool) -> AbstractContextManager[dict[str, Any]]:
        """Waits for the host's other work. Gives the command's `model`, `model_config` and `device`."""

    def interrupt(self) -> None: ...

    def interrupted(self) -> bool: ...


class Interrupted(Exception):
    pass


def _fields(options: Mapping[str, Option], filled: bool = False) -> dict[str, Any]:
    """Unless they are `filled`, they start empty, which leaves the setting as it is."""
    fields = {}
    for name, option in options.items():
        texts = {"label": name, "info": option.help, "value": str(option.default) if filled else ""}
        if option.choices:
            fields[name] = gr.Dropdown([*([] if filled else [""]), *option.choices], **texts)
        else:
            fields[name] = gr.Textbox(lines=1 + str(option.default).count("\n"), **texts)
    return fields


def _more(options: Mapping[str, Option]) -> dict[str, Any]:
    with gr.Accordion("More settings", open=False):
        return _fields(options)


def _face_model() -> dict[str, Any]:
    names = [name for name in (os.environ.get("MYOPIA_FACE_MODEL"), *PACKS) if name]
    return _fields({"face_model": Option(names[0], f"Downloaded on first use. {LICENCE}", choices=(*names,))}, True)


def _photos(label: str) -> Any:
    """Files, and not gradio's Image, which would re-encode them and cannot read HEIC."""
    return gr.File(label=label, file_count="multiple")


def _arguments(values: Mapping[str, Any]) -> list[str]:
    """Written so that no text can be taken for a flag."""
    arguments = []
    for name, value in values.items():
        for each in [file.name for file in value] if isinstance(value, list) else filter(None, [value]):
            arguments.append(each if name == "photos" else f"--{name.replace('_', '-')}={each}")
    return arguments


def _run(host: Host, command: str, values: Mapping[str, Any], show: Callable[[float], object]) -> Outcome:
    def watch(progress: Progress) -> None:
        if host.interrupted():
            raise Interrupted
        show(progress.fraction)

    if not values["photos"]:
        raise MyopiaError("Add photos first.")
    try:
        with redirect_stderr(complaint := io.StringIO()):
            args = build_parser().parse_args([command, *_arguments(values)])
    except SystemExit:
        raise MyopiaError(complaint.getvalue().splitlines()[-1].partition("error: ")[2]) from None
    token = watcher.set(watch)
    try:
        with host.job(with_model="model" in args) as model:
            vars(args).update(model)
            return execute(args)
    finally:
        watcher.reset(token)


def _form(host: Host, command: str, verb: str, layout: Callable[[], dict[str, Any]], folder: str, **files: str) -> None:
    """`files` are the command's flags that say where to write, each with its name in the run's folder."""
    with gr.Row():
        with gr.Column():
            fields = layout()
        with gr.Column():
            with gr.Row():
                start, stop = gr.Button(verb, variant="primary"), gr.Button("Interrupt")
            summary = gr.Textbox(label="Summary", lines=4, interactive=False)
            gallery = gr.Gallery(label="Results", columns=3, object_fit="contain", elem_id=f"myopia_{command}")

    def run(values: dict[Any, Any], progress: Any = gr.Progress()) -> tuple[str, Sequence[str]]:  # noqa: B008
        out = host.outputs / folder / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"
        given = {name: values[field] for name, field in fields.items()} | {flag: out / n for flag, n in files.items()}
        try:
            outcome = _run(host, command, given | ({"model": "-"} if command == "probe" else {}), progress)
            text = "\n".join([*outcome.failures, outcome.text])
        except (MyopiaError, OSError) as error:
            text = f"Not done: {error}"
        except Interrupted:
            text = "Interrupted. Files that were finished are kept."
        for file in (each for value in given.values() if isinstance(value, list) for each in value):
            text = text.replace(file.name, Path(file.name).name)  # gradio's folder for it means nothing to anyone
        return text, [str(file) for file in sorted(out.glob("*")) if file.suffix in (".png", ".jpg", ".webp")]

    start.click(run, set(fields.values()), [summary, gallery])
    stop.click(host.interrupt, queue=False)


def _protect() -> dict[str, Any]:
    preset = Option(DEFAULT_PRESET, "From subtle to strong, it shows more and protects more.", choices=(*PRESETS,))
    fields = {"photos": _photos("Photos")} | _fields({"preset": preset}, True) | _face_model()
    with gr.Accordion("Whom to cloak (default: every face)", open=False):
        fields["reference"] = _photos("Photos of that person")
    declared = Format.declared() | CloakSettings.declared() | MaskSettings.declared()
    return fields | _more({"seed": SEED, **declared, "eot": EOT})


def _mask() -> dict[str, Any]:
    return {"photos": _photos("One photo")} | _fields(MaskSettings.declared(), True)


def _eot() -> dict[str, Any]:
    return {"photos": _photos("One photo")} | _fields({"eot": EOT, "seed": SEED}, True)


def _probe() -> dict[str, Any]:
    rest = ProbeSettings.declared() | {"seed": SEED}
    first = {name: rest.pop(name) for name in ("method", "prompts")}
    return {"photos": _photos("Training photos")} | _fields(first, True) | _more(rest)


def _score() -> dict[str, Any]:
    return {"photos": _photos("Images to score"), "reference": _photos("Clean photos of the person")} | _face_model()


def build(host: Host) -> gr.Blocks:
    with gr.Blocks(analytics_enabled=False) as tab:
        gr.Markdown("Works on the selected checkpoint. Only what is in `outputs/myopia/cloaked` is safe to post.")
        with gr.Tab("Protect"):
            _form(host, "protect", "Cloak", _protect, "cloaked", out="")
        with gr.Tab("JND mask"):
            _form(host, "mask", "Show the mask", _mask, "private", out="mask.png")
        with gr.Tab("EoT"):
            _form(host, "eot", "Show one draw", _eot, "private", out="eot.png")
        with gr.Tab("Probe"):
            _form(host, "probe", "Train and sample", _probe, "private", out="")
        with gr.Tab("Score"):
            _form(host, "score", "Score them", _score, "private", sheet="scores.png")
    return tab
