"""The ComfyUI nodes. Each imports the core's heavy parts when it runs, so that the pack loads fast."""

from comfy_api.latest import ComfyExtension, io

from .eot import MyopiaEoTAugment
from .faces import MyopiaFaceModel, MyopiaISMScore
from .launder import MyopiaLaunder
from .load import MyopiaLoadPhotos, MyopiaUnpackAlbum
from .mask import MyopiaJNDMask
from .more import MyopiaAnotherModel
from .probe import MyopiaDreamBoothProbe, MyopiaProbeSettings
from .protect import MyopiaProtect
from .quality import MyopiaImageQuality
from .report import MyopiaQuickCheck, MyopiaReport
from .save import MyopiaSavePhotos
from .settings import MyopiaSettings


class MyopiaExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        return [
            *(MyopiaProtect, MyopiaJNDMask, MyopiaEoTAugment, MyopiaSettings, MyopiaAnotherModel),
            *(MyopiaLoadPhotos, MyopiaSavePhotos, MyopiaUnpackAlbum),
            *(MyopiaDreamBoothProbe, MyopiaProbeSettings, MyopiaLaunder),
            *(MyopiaFaceModel, MyopiaISMScore, MyopiaImageQuality, MyopiaQuickCheck, MyopiaReport),
        ]
