"""Getting at an intact picture whose metadata is broken."""

import struct
import zlib
from contextlib import suppress

from PIL import Image

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
JPEG_START = b"\xff\xd8"
ORIENTATION = 0x0112
TURNS = ("FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_270", "TRANSVERSE", "ROTATE_90")


def upright(image: Image.Image) -> Image.Image:
    """Applies EXIF's orientation. Pillow's own function also rewrites the other tags, and fails on a mistyped one."""
    orientation = 1
    with suppress(Exception):
        orientation = int(image.getexif().get(ORIENTATION, 1))
    return image.transpose(Image.Transpose[TURNS[orientation - 2]]) if 2 <= orientation <= 8 else image


def without_extras(content: bytes) -> bytes:
    """Drops the parts of a PNG or JPEG that Pillow may choke on and that the picture does not need."""
    if content.startswith(PNG_SIGNATURE):
        return _bare_png(content)
    return _bare_jpeg(content) if content.startswith(JPEG_START) else content


def _bare_png(content: bytes) -> bytes:
    """Text goes, and so does any optional chunk that is damaged."""
    kept, start = [PNG_SIGNATURE], len(PNG_SIGNATURE)
    while start + 12 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        chunk = content[start : start + length + 12]
        damaged = zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:], "big")
        if not (kind in (b"tEXt", b"zTXt", b"iTXt") or (kind[:1].islower() and damaged)):
            kept.append(chunk)
        start += len(chunk)
    return b"".join(kept)


def _bare_jpeg(content: bytes) -> bytes:
    """Application segments go, but for EXIF's, which holds the orientation, and Adobe's, which names the colours."""
    kept, start = [JPEG_START], len(JPEG_START)
    while content[start : start + 1] == b"\xff" and content[start + 1 : start + 2] not in (b"\xda", b""):
        segment = content[start : start + 2 + int.from_bytes(content[start + 2 : start + 4], "big")]
        if segment[1] >> 4 != 0xE or segment[4:8] in (b"Exif", b"Adob"):
            kept.append(segment)
        start += len(segment)
    return b"".join([*kept, content[start:]])
