"""Pictures of the JND mask and of the transforms, for tuning the noise."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ..cloak.eot import example
from ..cloak.frame import mask_pictures
from ..cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings, MaskSettings, Transform
from ..photos import load_photo, save_photo
from .safety import require_free, require_private


def show_mask(
    photo: Path, out: Path, settings: MaskSettings, *, size: int = 0, over_photo: bool = False, overwrite: bool = False
) -> float:
    """Writes the mask, by itself or tinting the photo, and returns the share of that picture that it covers."""
    CloakSettings.declared()["size"].check("size", size)
    require_private(out)
    require_free([out], [photo], overwrite)
    pixels = load_photo(photo)
    mask, _ = mask_pictures(pixels, settings, size or CloakSettings.size)
    tint = torch.tensor([1.0, 0.1, 0.7]).view(3, 1, 1)
    save_photo(pixels[:3].lerp(tint, 0.45 * mask.amax(0)) if over_photo else mask, out)
    return float((mask.amax(0) if over_photo else mask).mean())


def show_transforms(
    photo: Path, out: Path, transforms: Sequence[Transform] | None, *, seed: int = 0, overwrite: bool = False
) -> list[str]:
    """Writes the photo after one draw, and returns the transforms' names. With None they are the default preset's."""
    transforms = PRESETS[DEFAULT_PRESET].eot if transforms is None else transforms
    require_private(out)
    require_free([out], [photo], overwrite)
    save_photo(example(load_photo(photo), transforms, seed), out)
    return [each.transform for each in transforms if each.probability]
