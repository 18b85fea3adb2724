"""The ComfyUI nodes. Each imports the core's heavy parts when it runs, so that the pack loads fast."""

from comfy_api.latest import ComfyExtension, io

from .attack.crop import MyopiaCropHeads
from .attack.launder import MyopiaLaunder
from .attack.probe import MyopiaDreamBoothProbe, MyopiaProbeSettings
from .check.faces import MyopiaFaceModel, MyopiaISMScore
from .check.full import MyopiaFullCheck
from .check.quality import MyopiaImageQuality
from .check.report import MyopiaQuickCheck, MyopiaReport
from .cloak.another_model import MyopiaAnotherModel
from .cloak.eot import MyopiaEoTAugment
from .cloak.mask import MyopiaJNDMask
from .cloak.protect import MyopiaProtect
from .cloak.settings import MyopiaSettings
from .marks.key import MyopiaKey
from .marks.mark import MyopiaMark
from .marks.trace import MyopiaTrace
from .photos.load import MyopiaLoadPhotos, MyopiaUnpackAlbum
from .photos.save import MyopiaSavePhotos


class MyopiaExtension(ComfyExtension):
    async def get_node_list(self) -> list[type[io.ComfyNode]]:
        cloaking = [MyopiaProtect, MyopiaJNDMask, MyopiaEoTAugment, MyopiaSettings, MyopiaAnotherModel]
        photos = [MyopiaLoadPhotos, MyopiaSavePhotos, MyopiaUnpackAlbum]
        attacking = [MyopiaDreamBoothProbe, MyopiaProbeSettings, MyopiaLaunder, MyopiaCropHeads]
        checking = [MyopiaFullCheck, MyopiaQuickCheck, MyopiaReport]
        scoring = [MyopiaFaceModel, MyopiaISMScore, MyopiaImageQuality]
        marking = [MyopiaKey, MyopiaMark, MyopiaTrace]
        return [*cloaking, *photos, *attacking, *checking, *scoring, *marking]
