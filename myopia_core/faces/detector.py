"""Finding every face in a photo, whatever its size and however it is turned.

The network knows only faces that are roughly upright and of moderate size. So the photo is swept in tiles, at several
scales and at four quarter turns, for anything that might be a face. Each candidate is then turned upright and looked
at closely, which settles whether it is one and gives its true landmarks.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..progress import Callback, Progress, silent
from .face import Face
from .scrfd import Detection, Pyramid, Scrfd, strongest

TILE = 640
OVERLAP = 96  # A face that is too large to lie whole in one tile is found at the next scale.
FINEST_SCALE = 1.0
SCALE_STEP = 4
WHOLE = 256  # The side of a view of the whole picture, for faces that nearly fill it.
MARGIN = 1.4  # The network misses a face that fills its view, so a whole picture gets a border.
QUARTER_TURNS = (0, 90, 180, 270)

CLOSE_UP = 160  # The side of a close look.
CLOSE_FACES = (72, 48, 100)  # The face's side in a close look. The first aligns it, and all of them vote.
CANDIDATE = 0.15  # From this score on, a detection gets a close look.
FACE = 0.55  # From this score on, it is a face. Hands score about 0.4 in a close look, and faces over 0.7.
SURE = 0.7  # Below this, the face may have been read the wrong way up, so it is looked at once more.
UPRIGHT_BONUS = 0.05  # Of two readings that score alike, the one in which the photo is upright is more likely.
PROMINENT = 0.25  # Beside a face of this share of a picture's longer side, scoring does not look for small ones.


class Detector:
    def __init__(self, session: Any) -> None:
        self._network = Scrfd(session)

    def prominent_faces(self, rgb: NDArray) -> list[Face]:
        """Finds upright faces, as InsightFace would. Beside a large one it does not look for small ones."""
        picture = Pyramid(rgb)
        found = self._look_at_whole(picture, WHOLE)
        if not any(each.side > PROMINENT * max(picture.size) for each in found):
            found = self._look_at_whole(picture, TILE) or found
        return [each.as_face(picture.size) for each in found]

    def all_faces(self, rgb: NDArray, callback: Callback = silent) -> list[Face]:
        """Finds every face from 32 pixels, at any angle, and lists them from left to right."""
        picture = Pyramid(rgb)
        tiles = list(_tiles(picture.size))
        candidates = [each for angle in QUARTER_TURNS for each in self._look_at_whole(picture, WHOLE, angle, CANDIDATE)]
        for (centre, scale), angle in product(tiles, QUARTER_TURNS):
            callback(Progress(0))
            candidates += self._network.look(picture, centre, scale=scale, side=TILE, angle=angle, least=CANDIDATE)
        faces: list[Detection] = []
        doubted: list[Detection] = []
        for candidate in sorted(candidates, key=lambda each: -each.score):
            if any(map(candidate.overlaps, faces)) or any(_alike(candidate, each) for each in doubted):
                continue
            callback(Progress(0))
            face = self._examine(picture, candidate, CANDIDATE)
            if face and FACE / 2 < face.score < SURE:
                again = self._examine(picture, face, CANDIDATE)
                face = again if again and again.score > face.score else face
            if face and face.score >= FACE:
                faces.append(face)
            else:
                doubted.append(candidate)
        ordered = sorted(strongest(faces), key=lambda each: tuple(each.centre))
        return [each.as_face(picture.size) for each in ordered]

    def face_at(self, rgb: NDArray, x: float, y: float) -> Face | None:
        """Finds the face under a point where a person says that there is one, at half the usual score."""
        picture, point = Pyramid(rgb), np.array([x, y])
        sides = 24 * 2 ** np.arange(max(1, math.log2(max(picture.size) / 24) + 1))
        candidates = [
            each
            for side, angle in product(sides, QUARTER_TURNS)
            for each in self._network.look(
                picture, point, scale=CLOSE_FACES[1] / side, side=CLOSE_UP, angle=angle, least=0.1
            )
            if np.linalg.norm(each.centre - point) < each.side / 2
        ]
        if not candidates:
            return None
        candidate = max(candidates, key=lambda each: each.score)
        face = self._examine(picture, candidate, 0.1)
        return face.as_face(picture.size) if face and face.score >= FACE / 2 else None

    def found_again(self, rgb: NDArray, face: Face) -> Face | None:
        """Finds a known face anew, as a stranger's detector would in a changed copy of the picture at any size."""
        picture = Pyramid(rgb)
        face = replace(face, picture=picture.size)
        square = face.centre[::-1] + face.side / 2 * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        known = Detection(square, face.points, 1.0)
        found = self._look_closely(picture, known, known.angle, CLOSE_FACES[0], CANDIDATE)
        return found.as_face(picture.size) if found else None

    def _look_at_whole(self, picture: Pyramid, side: int, angle: float = 0, least: float = FACE) -> list[Detection]:
        centre = (np.array(picture.size[::-1]) - 1) / 2
        extent = max(picture.size) + (MARGIN - 1) * min(picture.size)
        return self._network.look(picture, centre, scale=side / extent, side=side, angle=angle, least=least)

    def _look_closely(
        self, picture: Pyramid, face: Detection, angle: float, face_side: int, least: float
    ) -> Detection | None:
        scale = face_side / face.side
        found = self._network.look(picture, face.centre, scale=scale, side=CLOSE_UP, angle=angle, least=least)
        same = (each for each in found if each.overlaps(face) and 0.5 < each.side / face.side < 2)
        return max(same, key=lambda each: each.score, default=None)

    def _examine(self, picture: Pyramid, candidate: Detection, least: float) -> Detection | None:
        """Turns a candidate upright, and returns it with its mean score over several close looks."""
        looks = {
            angle: found
            for angle in range(0, 360, 45)
            if (found := self._look_closely(picture, candidate, angle, CLOSE_FACES[0], least))
        }
        likeliest = sorted(looks, key=lambda angle: -looks[angle].score)[:3]
        readings = [self._upright(picture, looks[angle], least) for angle in likeliest]
        return max(readings, key=lambda each: each.score + UPRIGHT_BONUS * (abs(each.angle) < 45), default=None)

    def _upright(self, picture: Pyramid, face: Detection, least: float) -> Detection:
        """Landmarks understate a large tilt, so the view follows them until they agree with it."""
        for _ in range(4):
            angle = face.angle
            face = self._look_closely(picture, face, angle, CLOSE_FACES[0], least) or face
            if _degrees_apart(face.angle, angle) < 4:
                break
        votes = [self._look_closely(picture, face, face.angle, side, 0.1) for side in CLOSE_FACES]
        return replace(face, score=float(np.mean([each.score if each else 0 for each in votes])))


def places_of(detector: Detector, rgb: NDArray, face: Face) -> list[Face]:
    """Returns where to read a face in a changed copy of its picture: at its known place, and where it is found anew.

    A cloak may hide a face from our detector and not from another, so the known place always counts.
    """
    return [place for place in (replace(face, picture=rgb.shape[:2]), detector.found_again(rgb, face)) if place]


def _degrees_apart(first: float, second: float) -> float:
    return abs((first - second + 180) % 360 - 180)


def _alike(first: Detection, second: Detection) -> bool:
    """Says whether a close look at one would show the same as a close look at the other."""
    return first.overlaps(second) and 0.75 < first.side / second.side < 1.33


def _tiles(size: tuple[int, int]) -> Iterator[tuple[NDArray, float]]:
    """Yields the centre and scale of each tile, from the finest scale to the one at which a tile holds the picture."""
    scale = max(FINEST_SCALE, min(2, TILE / (MARGIN * max(size))))
    while True:
        reach = (TILE - OVERLAP) / scale
        counts = [math.ceil(length / reach) for length in size]
        rows, columns = ((np.arange(n) + 0.5) * length / n for n, length in zip(counts, size, strict=True))
        yield from ((np.array([x, y]), scale) for y, x in product(rows, columns))
        if counts == [1, 1]:
            return
        scale = max(scale / SCALE_STEP, 0.99 * (TILE - OVERLAP) / max(size))
