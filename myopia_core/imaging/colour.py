"""Colour profiles. All work is in sRGB; a photo with colours beyond it gets them back when it is saved."""

import io
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageChops, ImageCms

COLORANTS, CURVES = (b"rXYZ", b"gXYZ", b"bXYZ"), (b"rTRC", b"gTRC", b"bTRC")
MODES = {"GRAY": ("1", "L", "LA", "La"), "CMYK": ("CMYK",)}  # any other mode goes with an RGB profile
D50 = (0.9642, 1.0, 0.8249)
BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
SRGB_POINTS = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)  # x and y of white, red, green and blue
SRGB_CURVE = (2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
HDR_CURVES = (16, 18)  # PQ and HLG, in ITU-T H.273
ROUNDING = 3  # grey levels that a colour inside sRGB may lose on the way there and back
STRIP = 512  # rows that are converted at once, so that a large photo is not held five times


def _numbers(values: Any) -> bytes:
    return np.round(np.multiply(values, 2**16)).astype(">i4").tobytes()


def _profile(tags: Mapping[bytes, bytes]) -> bytes:
    """A version 4 display profile with these tags, and no maker, device or date."""
    text = b"mluc" + struct.pack(">4x2I4s2I", 1, 12, b"enUS", 6, 28) + "RGB".encode("utf-16-be")
    tags = {b"desc": text, b"cprt": text, b"wtpt": b"XYZ \0\0\0\0" + _numbers(D50), **tags}
    table, data, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for name, content in tags.items():
        table += struct.pack(">4s2I", name, start + len(data), len(content))
        data += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xB3x12s3H6x4s28x", start + len(data), 4, b"mntrRGB XYZ ", 2000, 1, 1, b"acsp")
    return (header + _numbers(D50)).ljust(128, b"\0") + table + data


def _anonymous(profile: bytes) -> bytes | None:
    """Only the primaries and curves, if it has such. The rest may name its owner's monitor or camera."""
    entries = struct.iter_unpack(">4s2I", profile[132 : 132 + 12 * int.from_bytes(profile[128:132], "big")])
    tags = {name: profile[start : start + length] for name, start, length in entries}
    usable = tags.keys() >= {*COLORANTS, *CURVES} and b"A2B0" not in tags
    return _profile({name: tags[name] for name in (*COLORANTS, *CURVES)}) if usable else None


def described_profile(points: Sequence[float], gamma: float | None = None) -> bytes:
    """From chromaticities in the order of SRGB_POINTS. Without `gamma` it has sRGB's curve."""
    x, y = np.reshape(points, (4, 2)).T
    white, primaries = np.split(np.stack([x, y, 1 - x - y]) / y, [1], axis=1)
    to_d50 = np.linalg.solve(BRADFORD, (BRADFORD @ D50)[:, None] / (BRADFORD @ white) * BRADFORD)
    columns = (to_d50 @ (primaries * np.linalg.solve(primaries, white).T)).T
    curve = b"para" + struct.pack(">4xH2x", 0 if gamma else 3) + _numbers(gamma or SRGB_CURVE)
    colorants = {name: b"XYZ \0\0\0\0" + _numbers(column) for name, column in zip(COLORANTS, columns, strict=True)}
    return _profile(colorants | dict.fromkeys(CURVES, curve))


def _is_usable(profile: object) -> bool:
    """Like a viewer, it ignores a profile that is damaged."""
    if not isinstance(profile, bytes):
        return False
    try:
        parsed = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(parsed.profile.xcolor_space.strip(), "RGB")
        _convert(Image.new(mode, (1, 1)), profile, None)
    except (OSError, ValueError, ImageCms.PyCMSError):
        return False
    return True


def profile_of(image: Image.Image) -> bytes | None:
    """The embedded profile, or one made from what a PNG or HEIC says of its colours. None is sRGB."""
    info, nclx = image.info, image.info.get("nclx_profile")
    if _is_usable(info.get("icc_profile")):
        return info["icc_profile"]
    if "srgb" in info:
        return None
    points, gamma = info.get("chromaticity", SRGB_POINTS), 1 / (info.get("gamma") or 1 / 2.2)
    if nclx and nclx["transfer_characteristics"] in HDR_CURVES:
        raise ValueError("it is an HDR photo (PQ or HLG). Export it with a standard range.")
    if nclx and nclx["color_primaries"] != 2:  # unspecified
        points = [nclx[f"color_primary_{name}_{axis}"] for name in ("white", "red", "green", "blue") for axis in "xy"]
    usual = abs(gamma - 2.2) < 0.05
    if not all(points) or (usual and np.allclose(points, SRGB_POINTS, atol=0.005)):
        return None
    return described_profile(points, None if usual else gamma)


def _convert(image: Image.Image, source: bytes | None, target: bytes | None) -> Image.Image:
    start, end = (io.BytesIO(each) if each else ImageCms.createProfile("sRGB") for each in (source, target))
    converted = ImageCms.profileToProfile(image, start, end, outputMode="RGB")
    assert converted is not None
    converted.info.clear()
    return converted


def as_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Like a viewer, it ignores a profile for another kind of image, which a conversion left behind."""
    space = ImageCms.ImageCmsProfile(io.BytesIO(profile)).profile.xcolor_space.strip() if profile else None
    kind = next((name for name, modes in MODES.items() if image.mode in modes), "RGB")
    if space == "RGB" and kind != "CMYK":
        return _convert(image.convert("RGB"), profile, None)
    if space == kind:
        return _convert(image.convert({"GRAY": "L"}.get(kind, kind)), profile, None)
    return image.convert("RGB")


def _clipped(stored: Image.Image, profile: bytes) -> Image.Image:
    return _convert(_convert(stored, profile, None), None, profile)


def beyond_srgb(image: Image.Image, profile: bytes | None) -> Image.Image | None:
    """The stored values with a profile that is safe to post, if sRGB cannot hold them."""
    if not profile or profile[16:20] != b"RGB " or image.mode == "CMYK" or not (profile := _anonymous(profile)):
        return None
    stored = image.convert("RGB")
    small = stored.reduce(max(1, min(stored.size) // 256))
    if np.max(ImageChops.difference(_clipped(small, profile), small).getextrema()) <= ROUNDING:
        return None
    stored.info = {"icc_profile": profile}
    return stored


def carried_over(changed: Image.Image, stored: Image.Image) -> Image.Image:
    """`stored`, from `beyond_srgb`, with the change that took its sRGB version to `changed`."""
    profile = stored.info["icc_profile"]
    result = stored.copy()
    for top in range(0, stored.height, STRIP):
        box = 0, top, stored.width, min(top + STRIP, stored.height)
        values = np.array(strip := stored.crop(box), np.int16)
        values += np.asarray(_convert(changed.crop(box), None, profile))
        values -= np.asarray(_clipped(strip, profile))
        result.paste(Image.fromarray(values.clip(0, 255).astype(np.uint8)), box)
    return result
