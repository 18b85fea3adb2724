"""Sockets and widgets that several nodes share, and their values as the core takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from ...myopia_core.errors import MyopiaError
from ...myopia_core.options import SEED, Option, Options
from .folders import face_packs

CATEGORY = "MYOPIA"
JND = io.Custom("MYOPIA_JND")
EOT = io.Custom("MYOPIA_EOT")
SETTINGS = io.Custom("MYOPIA_SETTINGS")
PROBE_SETTINGS = io.Custom("MYOPIA_PROBE_SETTINGS")
FACE_MODEL = io.Custom("MYOPIA_FACE_MODEL")
MORE_MODELS = io.Custom("MYOPIA_MORE_MODELS")
KEY = io.Custom("MYOPIA_KEY")
UNSET = (-1, "")


def widget(name: str, option: Option, **extra: Any) -> Any:
    shared = {"default": option.default, "tooltip": option.help, **extra}
    if isinstance(option.default, bool):
        return io.Boolean.Input(name, **shared)
    if option.choices:
        return io.Combo.Input(name, options=list(option.choices), **shared)
    if isinstance(option.default, str):
        return io.String.Input(name, multiline="\n" in option.default, **shared)
    low = 0 if option.automatic else option.low
    if isinstance(option.default, int):
        return io.Int.Input(name, min=low, max=option.high, **shared)
    rate = option.high is not None and option.high < 0.1
    return io.Float.Input(name, min=low, max=option.high, step=1e-7 if rate else 1e-3, **shared)


def widgets(options: Mapping[str, Option]) -> list[Any]:
    return [widget(name, option) for name, option in options.items()]


def overriding_widgets(presets: Mapping[str, Options]) -> list[Any]:
    """A widget for each setting of these presets, which leaves the preset's value alone until it is changed."""
    inputs = []
    for name, option in next(iter(presets.values())).declared().items():
        values = ", ".join(f"{key}: {getattr(preset, name)}" for key, preset in presets.items())
        if isinstance(option.default, str):
            unset = replace(option, default="", help=f"{option.help} Empty keeps the preset's ({values}).")
            unset = replace(unset, choices=option.choices and ("", *option.choices))
        else:
            text = f"{option.help} From {option.low} to {option.high}; -1 keeps the preset's ({values})."
            unset = replace(option, default=type(option.default)(-1), low=-1, automatic=False, help=text)
        inputs.append(widget(name, unset, optional=True))
    return inputs


def overrides(kind: type[Options], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `overriding_widgets` that were changed. A bad value is refused here, at the node where it was typed."""
    changes = {name: values[name] for name in kind.declared() if values.get(name, "") not in UNSET}
    kind(**changes)
    return changes


def scoring_model(given: Mapping[str, Any], name: str = "face_model") -> Any:
    """Returns the face model at this socket, or the default if it is left open."""
    from ...myopia_core.jobs.models import load_face_model

    if name not in given:
        return load_face_model(None, face_packs())
    if given[name] is None:
        raise MyopiaError(f"This needs a face model. Choose another than 'none' for {name}.")
    return given[name]


def seed_widget() -> Any:
    """Without the page's habit of drawing a new seed after each run: the cloak that was checked is the one saved."""
    return widget("seed", SEED, control_after_generate=False)


def singles(inputs: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """The one value of each of these inputs, in a node that takes whole lists."""
    for name, values in inputs.items():
        if len(values) != 1:
            raise MyopiaError(f"{name} takes one value for all the photos, and was given a list of {len(values)}.")
    return {name: value for name, [value] in inputs.items()}
