"""Which pixels came from Protect or Mark. An IMAGE socket carries only pixels, so they are known by their hash."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakValueDictionary

from torch import Tensor

from ...myopia_core.digests import digest
from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.tensors import to_levels
from ...myopia_core.jobs.reading_back import Inspector
from ...myopia_core.jobs.results import AlbumResult
from .album import NodeAlbum, Photos

NOT_FROM_PROTECT = (
    "These are not photos that Protect cloaked, so nothing was saved. Connect Protect's album straight to Save Photos, "
    "and make sure that Protect is not bypassed."
)


@dataclass(frozen=True, eq=False)
class Cloaking:
    """A run of Protect or Mark. It lives for as long as the host keeps that node's outputs."""

    result: AlbumResult
    inspector: Inspector
    #: For each IMAGE that was made of it, by its hash, the place of its photo in the result.
    indices: dict[str, int] = field(default_factory=dict)

    def vouch_for(self, index: int, pixels: Tensor) -> Tensor:
        """Remembers that these pixels are a photo of the result, and returns them."""
        key = _hash(pixels)
        self.indices[key] = index
        _KNOWN[key] = self
        return pixels


_KNOWN: WeakValueDictionary[str, Cloaking] = WeakValueDictionary()


def _hash(pixels: Tensor) -> str:
    return digest(to_levels(pixels))


def cloakings_of(values: Photos) -> Sequence[Cloaking]:
    """Traces every photo back to its run, and refuses them all if any has none or has changed since."""
    cloakings = []
    for value in values:
        if isinstance(value, NodeAlbum):
            cloakings.append(value.cloaking)
        else:
            cloakings += [_cloaking_of(image.movedim(-1, 0)) for image in value]
    if None in cloakings:
        raise MyopiaError(NOT_FROM_PROTECT)
    return [each for each in cloakings if each]


def _cloaking_of(pixels: Tensor) -> Cloaking | None:
    key = _hash(pixels)
    if not (cloaking := _KNOWN.get(key)):
        return None
    photo = cloaking.result.photos[cloaking.indices[key]]
    return replace(cloaking, result=AlbumResult([], [photo], [], [], cloaking.result.meant))
