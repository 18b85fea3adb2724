"""The ComfyUI nodes. Each imports the core's heavy parts when it runs, so that the pack loads fast."""

from comfy_api.latest import ComfyExtension, io

from .eot import MyopiaEoTAugment
from .mask import MyopiaJNDMask
from .protect import MyopiaProtect
from .save import MyopiaSavePhotos
from .settings import MyopiaSettings


class MyopiaExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [MyopiaProtect, MyopiaJNDMask, MyopiaEoTAugment, MyopiaSettings, MyopiaSavePhotos]
