"""ComfyUI's entry point."""

from typing import Any

WEB_DIRECTORY = "web"


async def comfy_entrypoint() -> Any:
    from .nodes import MyopiaExtension  # not at the top: other tools import this file with no ComfyUI around

    return MyopiaExtension()
