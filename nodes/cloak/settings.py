"""The MYOPIA Settings node."""

from typing import Any

from comfy_api.latest import io

from ...myopia_core.cloak.settings import PRESETS, CloakSettings
from ..common.inputs import CATEGORY, SETTINGS, overrides, overriding_widgets


class MyopiaSettings(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaSettings",
            display_name="MYOPIA Settings",
            category=CATEGORY,
            description="Changes single settings of Protect's preset. What is left at -1 or empty stays as it is.",
            inputs=overriding_widgets(PRESETS),
            outputs=[SETTINGS.Output("settings", display_name="settings", tooltip="For Protect.")],
        )

    @classmethod
    def execute(cls, **options: Any) -> io.NodeOutput:
        return io.NodeOutput(overrides(CloakSettings, options))
