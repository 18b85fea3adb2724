"""A cloaked photo as the bytes that get posted: one frame of pixels, and how much of the cloak is in it."""

import base64
import io

import cv2
from torch import Tensor
from torch.nn import functional

from ..errors import MyopiaError
from .colour import carried_over
from .decoding import Photo
from .formats import Format
from .tensors import require_image, rgb_levels, size_of, to_levels, to_pil, visible_levels

LEAST_KEPT = 0.75
DROWNING = 3  # A codec's error of more than this many times the cloak matches it by chance, so less of it counts.
CELL = 16  # changes that are nearer than this are one head's cloak
LONGEST_SIDES = {"jpeg": 65500, "webp": 16383}


def require_fits(photo: Tensor, chosen: Format) -> None:
    if chosen.format == "jpeg" and len(photo) == 4 and to_levels(photo[3:]).min() < 255:
        raise MyopiaError("JPEG cannot keep this photo's transparency. Use png or webp.")
    if max(size_of(photo)) > LONGEST_SIDES.get(chosen.format, 2**31):
        raise MyopiaError(f"{chosen.format} holds at most {LONGEST_SIDES[chosen.format]} pixels a side. Use png.")


def kept_share(original: Tensor, cloaked: Tensor, decoded: Tensor) -> float:
    """How much of the cloak is in the decoded photo, for the head that has least. Without a cloak it is 0."""
    before, after, posted = map(visible_levels, (original, cloaked, decoded))
    changed = functional.max_pool2d((before != after).any(0, keepdim=True).half(), CELL, ceil_mode=True)
    _, _, boxes, _ = cv2.connectedComponentsWithStats(changed[0].byte().numpy())
    heads = []  # The size of each one's cloak, and the share of it that is kept.
    for left, top, width, height, _ in (CELL * boxes[1:]).tolist():
        base, *others = (each[:, top : top + height, left : left + width].float() for each in (before, after, posted))
        cloak, found = (each.sub_(base) for each in others)
        size, error = float(cloak.norm()), float(found.dist(cloak))
        heads.append((size, float((cloak * found).sum()) / max(size, error / DROWNING) ** 2))
    largest = max((size for size, _ in heads), default=0)
    return min((share for size, share in heads if 10 * size > largest), default=0)


def encode(photo: Photo, chosen: Format) -> bytes:
    """Returns a file of one frame, with no metadata but the colours and any credits that were asked for."""
    require_image(photo.values)
    require_fits(photo.values, chosen)
    image, file = to_pil(rgb_levels(photo.values)), io.BytesIO()
    if photo.wide:
        image = carried_over(image, photo.wide)
    if len(photo.values) == 4 and chosen.format != "jpeg":
        alpha = to_pil(photo.values[3:])
        image.paste(0, mask=alpha.point(lambda level: 255 * (level == 0)))
        image.putalpha(alpha)
    options = {"compress_level": 3} if chosen.format == "png" else {"quality": chosen.quality, "subsampling": "4:4:4"}
    exif = photo.credits.as_exif() if chosen.keep_credits else b""
    image.save(file, chosen.format, **options, exif=exif, icc_profile=image.info.get("icc_profile", b""))
    return file.getvalue()


def data_url(picture: Tensor, codec: str) -> str:
    """Returns a picture as text that a page can show."""
    file = io.BytesIO()
    to_pil(picture).save(file, codec, quality=90)
    return f"data:image/{codec};base64,{base64.b64encode(file.getvalue()).decode()}"
