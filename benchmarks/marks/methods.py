"""Our mark and its peers, behind one interface. Install those with `pip install --no-deps invisible-watermark`."""

import random
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from myopia_core.imaging.tensors import from_pil, levels_of, resize, to_pil
from myopia_core.marks.ids import BITS, bits_of
from myopia_core.marks.keys import Key
from myopia_core.marks.photo.mark import Marker, Tracer

PEER_SIDE = 256
PEER_ERRORS = 2  # Chance gets more than this many of 32 bits wrong in all but one case in a million.


@dataclass(frozen=True)
class Reading:
    found: bool
    id: int | None


def key_and_id(name: str) -> tuple[Key, int]:
    draw = random.Random(name)
    return Key(draw.randbytes(32)), draw.getrandbits(BITS)


class Ours:
    READERS = "MYOPIA", "With the original"

    def __init__(self, original: Image.Image, key: Key, id: int) -> None:
        self.marked = to_pil(Marker(key, id)(levels_of(original)))
        self._tracers = dict(zip(self.READERS, [Tracer(key), Tracer(key, levels_of(original))], strict=True))

    def read(self, image: Image.Image) -> dict[str, Reading]:
        findings = {name: trace(levels_of(image)) for name, trace in self._tracers.items()}
        return {name: Reading(each.found, each.id) for name, each in findings.items()}


class Peer:
    """It works at 256 px, with its change stretched over the photo. At the photo's own size no resizing is survived."""

    def __init__(self, method: str, original: Image.Image, key: Key, id: int) -> None:
        from imwatermark import WatermarkEncoder

        self._method, self._id = method, id
        WatermarkEncoder.loadModel()
        encoder = WatermarkEncoder()
        encoder.set_watermark("bits", bits_of(id).tolist())
        small = _small(original)
        change = encoder.encode(small, method)[..., ::-1].astype(np.float32) - small[..., ::-1]
        stretched = resize(torch.from_numpy(change).movedim(-1, 0), (original.height, original.width))
        self.marked = to_pil(from_pil(original) + stretched / 255)

    def read(self, image: Image.Image) -> dict[str, Reading]:
        """A peer has no test of its own, so it is told the id, and counts as found if it comes near."""
        from imwatermark import WatermarkDecoder

        bits = WatermarkDecoder("bits", BITS).decode(_small(image), self._method)
        id = sum(int(bit) << place for place, bit in enumerate(bits))
        return {self._method: Reading((id ^ self._id).bit_count() <= PEER_ERRORS, id)}


def _small(image: Image.Image) -> np.ndarray:
    return np.array(image.resize((PEER_SIDE, PEER_SIDE), Image.Resampling.LANCZOS))[..., ::-1].copy()
