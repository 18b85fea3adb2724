"""What baseline 4:2:0 JPEG does to pixels, computed on the device.

A real codec would bring every image back to the CPU, and kornia's reads its arguments back at each call.
"""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from .dct import dct_matrix

# The example quantisation tables of ITU-T T.81, annex K, which nearly every encoder scales.
LUMA = [
    [16, 11, 10, 16, 24, 40, 51, 61],
    [12, 12, 14, 19, 26, 58, 60, 55],
    [14, 13, 16, 24, 40, 57, 69, 56],
    [14, 17, 22, 29, 51, 87, 80, 62],
    [18, 22, 37, 56, 68, 109, 103, 77],
    [24, 35, 55, 64, 81, 104, 113, 92],
    [49, 64, 78, 87, 103, 121, 120, 101],
    [72, 92, 95, 98, 112, 100, 103, 99],
]
CHROMA_CORNER = [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]]  # the rest is 99
TO_YCBCR = [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]


@cache
def _constants(device: torch.device) -> tuple[Tensor, ...]:
    colours = torch.tensor(TO_YCBCR)
    chroma = functional.pad(torch.tensor(CHROMA_CORNER), (0, 4, 0, 4), value=99)
    return tuple(each.float().to(device) for each in (colours, colours.inverse(), torch.tensor(LUMA), chroma))


def _quantise_blocks(planes: Tensor, table: Tensor, quality: int) -> Tensor:
    percent = 5000 // quality if quality < 50 else 200 - 2 * quality
    step = ((table * percent + 50) / 100).floor().clamp(1, 255)
    basis = dct_matrix(8, planes.device)
    blocks = planes.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4)
    blocks = basis.T @ ((basis @ blocks @ basis.T / step).round() * step) @ basis
    return blocks.transpose(3, 4).reshape(planes.shape).clamp(-128, 127)


@torch.no_grad()
def jpeg(images: Tensor, quality: int) -> Tensor:
    """[B, 3, H, W] of any size, at a quality from 1 to 100."""
    to_ycbcr, to_rgb, luma_table, chroma_table = _constants(images.device)
    height, width = images.shape[2:]
    padded = functional.pad(images.clamp(0, 1), (0, -width % 16, 0, -height % 16), mode="replicate")
    ycbcr = torch.einsum("kc,bchw->bkhw", to_ycbcr, padded * 255 - 128)
    luma = _quantise_blocks(ycbcr[:, :1], luma_table, quality)
    chroma = _quantise_blocks(functional.avg_pool2d(ycbcr[:, 1:], 2), chroma_table, quality)
    ycbcr = torch.cat([luma, functional.interpolate(chroma, scale_factor=2, mode="bilinear")], 1)
    return ((torch.einsum("ck,bkhw->bchw", to_rgb, ycbcr) + 128) / 255).clamp(0, 1)[..., :height, :width]
