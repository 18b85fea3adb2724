"""The just-noticeable difference of Wu et al. 2017. Every function takes one channel as float32 grey levels."""

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.float32]

FLAT_BIN = 16
_BIT_COUNT = np.array([bits.bit_count() for bits in range(2 << FLAT_BIN)], np.float32)
_DISK = (np.hypot(*np.ogrid[-3:4, -3:4]) <= 3).astype(np.uint8)


def jnd(plane: Plane) -> Plane:
    """Returns how many grey levels of change each pixel hides."""
    adaptation, masked = _luminance_adaptation(plane), masking(plane)
    return adaptation + masked - 0.3 * np.minimum(adaptation, masked)


def masking(plane: Plane) -> Plane:
    """Returns the part of `jnd` that is due to contrast and texture. It is 0 where the picture is flat."""
    contrast, complexity = _contrast(plane), _complexity(plane)
    contrast_masking = 1.84 * contrast**2.4 / (contrast**2 + 26**2)
    pattern_masking = _edge_protection(plane) * contrast * 0.3 * complexity**2.7 / (complexity**2 + 1)
    return np.maximum(contrast_masking, pattern_masking)


def _filter(plane: NDArray, kernel: NDArray, border: int = cv2.BORDER_CONSTANT) -> Plane:
    return cv2.filter2D(plane, cv2.CV_32F, kernel.astype(np.float32), borderType=border)


def _smooth(plane: NDArray, taps: int, reach: float) -> Plane:
    """Smooths with the normal density, sampled at `taps` points from -reach to reach."""
    density = np.exp(-(np.linspace(-reach, reach, taps) ** 2) / 2)
    density /= density.sum()
    return cv2.sepFilter2D(plane, cv2.CV_32F, density, density, borderType=cv2.BORDER_CONSTANT)


def _with_border(plane: NDArray, width: int, value: float) -> NDArray:
    return np.pad(plane[width:-width, width:-width], width, constant_values=value)


def _luminance_adaptation(plane: Plane) -> Plane:
    rings = np.pad(np.pad([[0]], 1, constant_values=2), 1, constant_values=1)
    grey = np.arange(256)
    level = np.where(grey <= 127, np.round(32 + grey * 95 / 127), grey)
    threshold = 0.7 * (3 + np.where(level < 127, 17 * (1 - np.sqrt(level / 127)), 3 * (level - 127) / 128))
    return threshold.astype(np.float32)[(_filter(plane, rings) / 32).astype(np.uint8)]


def _contrast(plane: Plane) -> Plane:
    # Whole sums below 2 ** 24 are exact in float32, so that a flat area has no contrast at all.
    centred = plane - 128
    total, squares = (cv2.boxFilter(each, -1, (5, 5), normalize=False) for each in (centred, centred**2))
    return _with_border(np.sqrt(25 * squares - total**2) / 25, 2, 0)


def _complexity(plane: Plane) -> Plane:
    """How many gradient orientations there are around each pixel."""
    prewitt = np.array([[-1, 0, 1]] * 3)
    dx, dy = (_filter(plane, kernel, cv2.BORDER_REFLECT) for kernel in (prewitt, prewitt.T))
    flat = dx**2 + dy**2 < (3 * 5) ** 2
    angle = np.floor(np.degrees(np.arctan2(dy, dx)) + 0.5).astype(np.int32)
    angle += 90 - 180 * (angle > 90) + 180 * (angle < -90)
    bits = np.pad(1 << np.where(flat, FLAT_BIN, (angle + 6) // 12), 1)
    bits = bits[:-2] | bits[1:-1] | bits[2:]
    bits = bits[:, :-2] | bits[:, 1:-1] | bits[:, 2:]
    return _smooth(_with_border(np.where(flat, np.float32(1), _BIT_COUNT[bits]), 1, 1), 3, 1)


def _edge_height(plane: Plane) -> float:
    """The largest response to the four directional operators of Chou and Li 1995."""
    straight = np.outer([0, 1, 0, -1, 0], [1, 3, 8, 3, 1])
    corner = np.zeros((5, 5))
    corner[[1, 1, 2, 0, 2], [1, 2, 1, 2, 0]] = [8, 3, 3, 1, 1]
    diagonal = corner - corner[::-1, ::-1]
    operators = (straight, straight.T, diagonal, diagonal[:, ::-1])
    return max(float(np.abs(_filter(plane, operator)[2:-2, 2:-2]).max()) for operator in operators) / 16


def _canny(plane: Plane, low: float, high: float) -> NDArray[np.bool_]:
    """Finds Canny's edges, thinned along the exact gradient.

    OpenCV rounds the gradient to 45 degrees, which moves 2% of the mask. scikit-image gives the same edges as this
    does, in 1.6 times the time.
    """
    blurred = _smooth(plane, 13, 6 / 2**0.5) / _smooth(np.ones_like(plane), 13, 6 / 2**0.5)
    dx, dy = (cv2.Sobel(blurred, -1, *order, borderType=cv2.BORDER_REFLECT) for order in ((1, 0), (0, 1)))
    magnitude = np.hypot(dx, dy)
    y, x = np.nonzero(_with_border(magnitude >= low, 1, 0))
    dx, dy = dx[y, x], dy[y, x]
    step_x, step_y, steep = np.where(dx < 0, -1, 1), np.where(dy < 0, -1, 1), np.abs(dy) > np.abs(dx)
    slant = np.minimum(np.abs(dx), np.abs(dy)) / np.maximum(np.abs(dx), np.abs(dy))
    ahead, behind = (
        slant * magnitude[y + way * step_y, x + way * step_x]
        + (1 - slant) * magnitude[y + way * step_y * steep, x + way * step_x * ~steep]
        for way in (1, -1)
    )
    ridges = np.zeros(plane.shape, np.uint8)
    ridges[y, x] = magnitude[y, x] >= np.maximum(ahead, behind)
    labels = cv2.connectedComponents(ridges)[1]
    return np.isin(labels, labels[(ridges > 0) & (magnitude >= high)])


def _edge_protection(plane: Plane) -> Plane:
    """0 along strong edges, where change is easy to see, and 1 away from them."""
    high = 255 * 60 / max(_edge_height(plane), 60 / 0.8)
    near_edge = cv2.dilate(_canny(plane, 0.4 * high, high).astype(np.uint8), _DISK)
    return _smooth((1 - near_edge).astype(np.float32), 5, 0.8)
