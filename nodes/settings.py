"""The MYOPIA Settings node."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from ..myopia_core.cloak.settings import PRESETS, CloakSettings
from ..myopia_core.options import Option
from .inputs import CATEGORY, SETTINGS, widget

UNSET = (-1, "")


def _overriding(name: str, option: Option) -> Any:
    presets = ", ".join(f"{key}: {getattr(preset, name)}" for key, preset in PRESETS.items())
    if isinstance(option.default, str):
        return widget(name, replace(option, default="", help=f"{option.help} Empty keeps the preset's ({presets})."))
    text = f"{option.help} From {option.low} to {option.high}; -1 keeps the preset's ({presets})."
    return widget(name, replace(option, default=type(option.default)(-1), low=-1, help=text))


class MyopiaSettings(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaSettings",
            display_name="MYOPIA Settings",
            category=CATEGORY,
            description="Changes single settings of Protect's preset. What is left at -1 or empty stays as it is.",
            inputs=[_overriding(name, option) for name, option in CloakSettings.declared().items()],
            outputs=[SETTINGS.Output("settings", display_name="settings", tooltip="For Protect.")],
        )

    @classmethod
    def execute(cls, **options: Any) -> io.NodeOutput:
        changes = {name: value for name, value in options.items() if value not in UNSET}
        CloakSettings(**changes)  # refuses a bad value here, where it was typed
        return io.NodeOutput(changes)
