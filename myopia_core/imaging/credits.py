"""A photo's creator and copyright notice, which are the only metadata that an export may keep."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from PIL import Image, IptcImagePlugin

ARTIST, COPYRIGHT = 0x013B, 0x8298  # EXIF tags
DUBLIN_CORE = "{http://purl.org/dc/elements/1.1/}"


@dataclass(frozen=True)
class Credits:
    creator: str = ""
    copyright: str = ""

    def as_exif(self) -> bytes:
        """Returns nothing at all when there is nothing to say."""
        exif = Image.Exif()
        for tag, text in ((ARTIST, self.creator), (COPYRIGHT, self.copyright)):
            if text:
                exif[tag] = text.encode()
        return exif.tobytes() if exif else b""


def _text(value: object) -> str:
    """Pillow reads EXIF as Latin-1, where editors write UTF-8."""
    if isinstance(value, list):
        return "; ".join(map(_text, value))
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if not isinstance(value, str):
        return ""
    with suppress(UnicodeError):
        value = value.encode("latin-1").decode()
    return value.replace("\0", " ").strip()[:2000]


def _from_xmp(image: Image.Image) -> list[object]:
    root = ElementTree.fromstring(image.info.get("xmp") or image.info["XML:com.adobe.xmp"])
    fields = (root.iterfind(f".//{DUBLIN_CORE}{name}") for name in ("creator", "rights"))
    return [[text for each in field for text in each.itertext() if text.strip()] for field in fields]


def _from_exif(image: Image.Image) -> list[object]:
    return [image.getexif().get(tag) for tag in (ARTIST, COPYRIGHT)]


def _from_iptc(image: Any) -> list[object]:
    fields = IptcImagePlugin.getiptcinfo(image) or {}
    return [fields.get((2, 80)), fields.get((2, 116))]


def _from_png(image: Image.Image) -> list[object]:
    return [image.info.get("Author"), image.info.get("Copyright")]


def credits_of(image: Image.Image) -> Credits:
    """Takes each field from the first kind of metadata that has it. Metadata that is missing or broken has none."""
    creator = notice = ""
    for read in (_from_xmp, _from_exif, _from_iptc, _from_png):
        with suppress(Exception):
            found_creator, found_notice = map(_text, read(image))
            creator, notice = creator or found_creator, notice or found_notice
    return Credits(creator, notice)
