"""What Protect's panel shows, and the choices of faces that come back from it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...myopia_core.backbone.base import Autoencoder
from ...myopia_core.cloak.choice import FaceChoice
from ...myopia_core.cloak.views import close_up
from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.decoding import decode
from ...myopia_core.imaging.tensors import shrunk_levels, size_of, visible_levels
from ...myopia_core.jobs.results import AlbumResult, PhotoResult
from ...myopia_core.jobs.sources import Source
from ...myopia_core.report.proof import COLOURS
from ..common.display import PREVIEW_SIDE, preview, shown

MOST_CLOSE_UPS = 8
KEY_LENGTH = 12


def _key(source: Source) -> str:
    """A workflow knows a photo by a piece of its hash, so it holds no name and no choice lands on another photo."""
    return source.digest[:KEY_LENGTH]


def with_clicks(sources: Sequence[Source], text: str) -> Sequence[Source]:
    """Gives each photo the choices that web/faces.js wrote into the node's `faces`."""
    try:
        choices = {
            key: FaceChoice(
                include=tuple(map(int, clicks.get("include", ()))),
                exclude=tuple(map(int, clicks.get("exclude", ()))),
                add=tuple((float(x), float(y)) for x, y in clicks.get("add", ())),
                pick=tuple((int(face), max(1, int(number))) for face, number in clicks.get("pick", {}).items()),
            )
            for key, clicks in json.loads(text or "{}").items()
        }
    except (ValueError, TypeError, AttributeError) as error:
        raise MyopiaError("The choice of faces in this node is damaged. Press Reset faces in its panel.") from error
    return [replace(each, choice=choices.get(_key(each), FaceChoice())) for each in sources] if choices else sources


def album_panel(result: AlbumResult, vae: Autoencoder | None) -> dict[str, Any]:
    """For web/protect.js. The photos that need review come first."""
    ordered = [*result.for_review, *result.ready]
    album = {
        "headline": result.headline,
        "tone": result.tone,
        "lines": [*result.failure_lines, *result.other_lines],
        "notes": list(result.notes),
        "photos": [_photo(each, vae, close=index < MOST_CLOSE_UPS) for index, each in enumerate(ordered)],
    }
    return shown({"myopia_album": [album]})


def _photo(result: PhotoResult, vae: Autoencoder | None, close: bool) -> dict[str, Any]:
    report = result.report
    original = result.source.read()
    cloaked = decode(result.output).values
    height, width = size_of(original.values)
    sides = (report.width, report.height) * 2
    faces = [
        {
            "number": each.number,
            "box": [place / side for place, side in zip(each.box, sides, strict=True)],
            "cloaked": each.working_size is not None,
            "colour": COLOURS[each.status],
            "text": str(each),
        }
        for each in report.faces
        if each.kind == "face"
    ]
    views = {"faces": preview(shrunk_levels(visible_levels(cloaked), PREVIEW_SIDE), exact=False)}
    if close and report.peak:
        before = original.shrunk(max(report.width, report.height)).values
        views |= {name: preview(each) for name, each in close_up(before, cloaked, report, vae).items()}
    candidates = [
        {
            "face": each.face,
            "number": each.number,
            "caption": each.caption,
            "chosen": each.chosen,
            "picture": preview(each.levels),
        }
        for each in result.candidates
    ]
    return {
        "title": f"{result.source.name}: {report.label}",
        "key": _key(result.source),
        "size": [width, height],
        "lines": list(report.lines()),
        "faces": faces,
        "views": views,
        "candidates": candidates,
    }
