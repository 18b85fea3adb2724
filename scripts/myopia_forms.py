"""The fields of the tab's forms, and their values as the jobs take them. They work in gradio 3.41 and 4."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from myopia_core.errors import MyopiaError
from myopia_core.faces.packs import DEFAULT_SET, LICENCE, NONE, PACKS
from myopia_core.options import SEED, Option

Fields = dict[str, Any]
SEEDED = {"seed": SEED}


def label_of(name: str) -> str:
    return name.replace("_", " ")


def fields(options: Mapping[str, Option], filled: bool = False) -> Fields:
    """Makes a field for each option. Unless they are `filled` they start empty, which leaves the setting as it is."""
    made = {}
    for name, option in options.items():
        texts = {"label": label_of(name), "info": option.help}
        value = str(option.default) if filled else ""
        if isinstance(option.default, bool):
            made[name] = gr.Checkbox(option.default, **texts)
        elif option.choices:
            made[name] = gr.Dropdown([*([] if filled else [""]), *option.choices], value=value, **texts)
        else:
            made[name] = gr.Textbox(value, lines=1 + str(option.default).count("\n"), **texts)
    return made


def more_fields(options: Mapping[str, Option]) -> Fields:
    with gr.Accordion("More settings", open=False):
        return fields(options)


def face_model_field(*, optional: bool = False) -> Fields:
    """Cloaking, for which a face model is `optional`, can work against a set of them."""
    listed = (DEFAULT_SET, *PACKS, NONE) if optional else PACKS
    chosen = os.environ.get("MYOPIA_FACE_MODEL")
    names = [name for name in (chosen, *listed) if name]
    made = fields({"face_model": Option(names[0], f"Downloaded on first use. {LICENCE}", choices=(*names,))}, True)
    made["face_model"].do_not_save_to_config = bool(chosen)  # Or the WebUI would put back the first that it ever saw.
    return made


def photos_field(label: str) -> Any:
    """It takes files, because gradio's Image would re-encode them and cannot read HEIC."""
    return gr.File(label=label, file_count="multiple")


class Filled:
    """What a form holds when its button is pressed."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        self._values = values

    def files(self, name: str, needed: str = "") -> list[Path]:
        """`needed` is what to ask for if there are none."""
        files = [Path(each.name) for each in self._values[name] or ()]
        if needed and not files:
            raise MyopiaError(f"Add {needed} first.")
        # Gradio 3.41 sends an empty file in place of one that has not arrived yet.
        if empty := [each.name for each in files if not each.stat().st_size]:
            raise MyopiaError(f"{empty[0]} is still uploading, or is empty. Wait for it or remove it, and try again.")
        return files

    def one_photo(self) -> Path:
        photo, *more = self.files("photos", "a photo")
        if more:
            raise MyopiaError("This shows one photo at a time. Remove the others.")
        return photo

    def text(self, name: str) -> str:
        return (self._values[name] or "").strip()

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.text(name).splitlines() if line.strip()]

    def settings(self, options: Mapping[str, Option]) -> dict[str, Any]:
        """Returns those of the options that were filled in."""
        values = {}
        for name, option in options.items():
            if isinstance(option.default, bool):
                values[name] = self._values[name]
            elif text := self.text(name):
                values[name] = option.parse(label_of(name), text)
        return values

    def without_upload_folders(self, text: str) -> str:
        """Gradio's folder for an upload means nothing to anyone, so messages name only the file."""
        for value in self._values.values():
            for file in value if isinstance(value, list) else ():
                text = text.replace(file.name, Path(file.name).name)
        return text
