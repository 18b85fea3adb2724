"""Scores and reports as pictures."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

from ..imaging.sheet import GAP, Tile, font_of, sheet, stacked, text_block
from ..imaging.tensors import as_rgb, from_pil, thumbnail, to_pil
from ..progress import smoothed
from ..score.faces import ScoredFace
from ..score.identity import Person, Score
from .findings import PHOTOS, RUNS, CheckReport
from .verdict import INCONCLUSIVE, NOT_PROTECTED, PROTECTED, WEAKENED

CELL = 160
COLUMNS = 8
WIDTH = GAP + COLUMNS * (CELL + GAP)
COLOURS = {PROTECTED: "#1a7f37", WEAKENED: "#9a6700", NOT_PROTECTED: "#cf222e", INCONCLUSIVE: "#57606a"}
CURVES = {"clean": "#0072b2", "cloaked": "#d55e00", "laundered": "#009e73"}


def _tile(image: Tensor, face: ScoredFace | None, caption: str) -> Tile:
    """The picture with a box around the face that was scored."""
    small = to_pil(as_rgb(thumbnail(image, 2 * CELL)))
    if face:
        corners = [share * side for share, side in zip(face.box, small.size * 2, strict=True)]
        ImageDraw.Draw(small).rectangle(corners, outline="#00e0ff", width=2)
    return caption, from_pil(small)


def scored_tiles(images: Sequence[Tensor], score: Score) -> list[Tile]:
    return [_tile(*each) for each in zip(images, score.faces, score.captions, strict=False)]


def reference_tiles(person: Person) -> list[Tile]:
    captions = (
        f"used{face.note}" if face and not why else f"left out: {why}"
        for face, why in zip(person.faces, person.left_out, strict=True)
    )
    return [_tile(*each) for each in zip(person.references, person.faces, captions, strict=True)]


def _section(title: str, tiles: Sequence[Tile], columns: int = COLUMNS) -> Tensor:
    rows = [tiles[first : first + columns] for first in range(0, len(tiles), columns)]
    return stacked(text_block([title], WIDTH, paper="#eaeef2"), sheet(rows, (WIDTH - GAP) // columns - GAP))


def score_sheet(images: Sequence[Tensor], score: Score, person: Person) -> Tensor:
    return stacked(_section(str(score), scored_tiles(images, score)), _section("References", reference_tiles(person)))


def loss_plot(curves: Mapping[str, Sequence[float]], height: int = 240) -> Tensor:
    smooth = {name: np.array(smoothed(losses)) for name, losses in curves.items()}
    low, high = min(map(min, smooth.values())), max(map(max, smooth.values()))
    canvas, font = Image.new("RGB", (WIDTH, height), "white"), font_of(14)
    draw, (left, top, right, bottom) = ImageDraw.Draw(canvas), (60, 28, WIDTH - GAP, height - 24)
    draw.rectangle((left, top, right, bottom), outline="#d0d7de")
    draw.text((left, 6), "Training loss (moving average):", "black", font)
    draw.text((GAP, top), f"{high:.3f}", "black", font)
    draw.text((GAP, bottom - 16), f"{low:.3f}", "black", font)
    draw.text((right, bottom + 4), f"step {max(map(len, curves.values()))}", "black", font, anchor="ra")
    for index, (name, values) in enumerate(smooth.items()):
        ys = bottom - (values - low) / ((high - low) or 1) * (bottom - top)
        draw.line(list(zip(np.linspace(left, right, len(ys)), ys, strict=True)), CURVES[name], 2)
        draw.text((left + 220 + 80 * index, 6), name, CURVES[name], font)
    return from_pil(canvas)


def report_rows(report: CheckReport) -> list[tuple[str, list[Tile]]]:
    """Each run and set of photos, under its title, as the first recogniser scored it."""
    evidence, finding = report.evidence, report.findings[0]
    groups = [(RUNS[name], evidence.runs[name].samples, score) for name, score in finding.runs.items()]
    groups += [(PHOTOS[name], evidence.photos[name], score) for name, score in finding.photos.items()]
    rows = [(f"{title}: {score}", scored_tiles(images, score)) for title, images, score in groups]
    return [*rows, ("References", reference_tiles(finding.person))]


def report_losses(report: CheckReport) -> Tensor | None:
    curves = {name: run.losses for name, run in report.evidence.runs.items() if run.losses and name in CURVES}
    return loss_plot(curves) if curves else None


def _photos_side_by_side(report: CheckReport, most: int) -> Tensor:
    """Each photo as it is, cloaked, and after the VAE's round trip."""
    scores = report.findings[0].photos
    groups = [scored_tiles(report.evidence.photos[name][:most], score) for name, score in scores.items()]
    tiles = [
        (f"{name.replace('_', ' ')}: {caption}", image)
        for versions in zip(*groups, strict=True)
        for name, (caption, image) in zip(scores, versions, strict=True)
    ]
    return _section("The photos themselves, each with its likeness", tiles, 4)


def report_picture(report: CheckReport) -> Tensor:
    """One row of each run, so that a column holds one seed."""
    runs = report_rows(report)[: len(report.evidence.runs)]
    parts = [
        text_block([report.verdict.upper()], WIDTH, 36, "white", COLOURS[report.verdict]),
        text_block(report.paragraphs(), WIDTH),
        *(_section(title, tiles[:: -(-len(tiles) // COLUMNS)]) for title, tiles in runs),
    ]
    if (losses := report_losses(report)) is not None:
        parts.append(losses)
    if report.evidence.photos:
        parts.append(_photos_side_by_side(report, 1 if runs else 4))
    footer = [f"Not tested: {' '.join(report.not_tested)}", "Keep this private: it shows uncloaked faces."]
    return stacked(*parts, text_block(footer, WIDTH, 14))
