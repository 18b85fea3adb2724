"""Pictures that show which face is which, and what was done to each. They show uncloaked faces."""

from collections.abc import Sequence
from itertools import groupby

from PIL import ImageDraw
from torch import Tensor

from ..cloak.candidates import Candidate
from ..cloak.result import CLOAKED, NOISE_ONLY, NOT_CLOAKED, TO_CLOAK, WEAKLY_CLOAKED, CloakReport, FaceStatus
from ..cloak.views import head_in
from ..imaging.sheet import GAP, font_of, sheet, stacked, text_block
from ..imaging.tensors import levels_of, resize, shrunk_levels, size_of, to_floats, to_pil, visible_levels

COLOURS = {
    CLOAKED: "#1a7f37",
    NOISE_ONLY: "#0969da",
    TO_CLOAK: "#0969da",
    WEAKLY_CLOAKED: "#cf222e",
    NOT_CLOAKED: "#57606a",
}
WITH_A_CAVEAT = "#9a6700"
CELL = 300
PAIRS = 2  # Faces in each row of a proof sheet.
WIDTH = GAP + 2 * PAIRS * (CELL + GAP)


def marked_up(photo: Tensor, faces: Sequence[FaceStatus], longest: int = WIDTH) -> Tensor:
    """Returns a small copy of the photo in which each face has a numbered box in the colour of its status."""
    image = to_pil(shrunk_levels(visible_levels(photo), longest))
    scale = image.width / size_of(photo)[1]
    draw, font = ImageDraw.Draw(image), font_of(20)
    for face in faces:
        left, top, right, bottom = (scale * each for each in face.box)
        colour = COLOURS[face.status]
        draw.rectangle((left - 1, top - 1, right + 1, bottom + 1), outline="white", width=5)
        draw.rectangle((left, top, right, bottom), outline=colour, width=3)
        label_top = max(0, top - 26)
        draw.rectangle((left, label_top, left + 10 + draw.textlength(str(face.number), font), label_top + 26), colour)
        draw.text((left + 5, label_top + 1), str(face.number), "white", font)
    return levels_of(image)


def _close_up(photo: Tensor, face: FaceStatus) -> Tensor:
    return _enlarged(visible_levels(head_in(photo, face)))


def _enlarged(levels: Tensor) -> Tensor:
    head = to_floats(shrunk_levels(levels, CELL))
    height, width = (max(1, round(side * CELL / max(size_of(head)))) for side in size_of(head))
    return resize(head, (height, width))


def proof_sheet(name: str, original: Tensor, saved: Tensor, report: CloakReport) -> Tensor:
    """Returns the verdict, the marked-up photo, and each cloaked head before and after."""
    colour = COLOURS[CLOAKED] if report.label == "ready" else WITH_A_CAVEAT if report.ready else COLOURS[WEAKLY_CLOAKED]
    secret = "the photo without its mark" if report.marked_only else "uncloaked faces"
    parts = [
        text_block([f"{name}: {report.label}"], WIDTH, 24, "white", colour),
        text_block([*report.lines(), f"Keep this sheet private: it shows {secret}."], WIDTH),
        marked_up(saved, report.faces),
    ]
    tiles = []
    for face in report.faces:
        if face.working_size:
            tiles.append((f"{face.name}, before", _close_up(original, face)))
            tiles.append((f"{face.name}, after: {face.status}", _close_up(saved, face)))
    if report.marked_only:
        tiles += [("Before", _enlarged(visible_levels(original))), ("After", _enlarged(visible_levels(saved)))]
    if tiles:
        parts.append(sheet([tiles[first : first + 2 * PAIRS] for first in range(0, len(tiles), 2 * PAIRS)], CELL))
    return stacked(*parts)


def candidate_sheet(candidates: Sequence[Candidate]) -> Tensor:
    """Returns a row for each face: as it was, and then as each candidate has it."""
    rows = [[*row] for _, row in groupby(candidates, key=lambda each: each.face)]
    return sheet([[(each.caption, _enlarged(each.levels)) for each in row] for row in rows], CELL)
