"""Turning a finished photo into its file, and judging what that file holds of its cloak and its mark."""

import io
from dataclasses import dataclass, replace

from torch import Tensor

from ..cloak.judge import Judge
from ..cloak.result import CloakReport, Problem
from ..imaging.decoding import Photo, decode
from ..imaging.encoding import LEAST_KEPT, encode, kept_share
from ..imaging.formats import Format
from ..imaging.tensors import from_array, rgb_array, size_of, visible_levels
from ..imaging.upload import upload_scale, uploaded
from ..marks.photo.mark import Marker
from .destination import Encoded

NO_CLOAK = Judge(None, 0)


def _better_file(chosen: Format) -> str:
    return "Raise the quality, or use png." if chosen.quality < 100 else "Use png."


@dataclass(frozen=True)
class Inspector:
    """`marker` is what marked the photos, before any cloak was made."""

    judge: Judge = NO_CLOAK
    marker: Marker | None = None

    def __call__(self, photo: Photo, original: Photo, report: CloakReport, chosen: Format) -> Encoded:
        """A PNG in sRGB holds the very pixels that were cloaked. Any other file is read back and judged again.

        So is a marked photo, since its cloak was made against the marked faces and must hold against the true ones.
        """
        content = encode(photo, chosen)
        encoders = self.judge.encoders if report.has_face_layer else ()
        exact = chosen.format == "png" and not photo.wide
        saved = photo.values if exact else decode(io.BytesIO(content)).values
        if report.peak and (self.marker or not exact):
            report = self.judge(report, original.values, saved)
        if report.peak and not exact:
            uncloaked = self.marker(original.values) if self.marker else original.values
            if (kept := kept_share(uncloaked, photo.values, saved)) < LEAST_KEPT:
                reason = f"{chosen.format} at quality {chosen.quality} keeps only {kept:.0%} of the cloak."
                report = report.with_problem(Problem(reason, _better_file(chosen)))
        if self.marker:
            report = _with_mark(report, self.marker, saved, chosen)
        return Encoded(content, report, original.values, saved, encoders)


def _with_mark(report: CloakReport, marker: Marker, saved: Tensor, chosen: Format) -> CloakReport:
    """The id must be readable in the file, and in an upload of it."""
    upload = from_array(uploaded(rgb_array(visible_levels(saved)), upload_scale(size_of(saved))))
    if all(marker.read(each).id == marker.id for each in (saved, upload)):
        return replace(report, mark=marker.id)
    next_step = "Use a larger copy of the photo, with more detail." if chosen.format == "png" else _better_file(chosen)
    problem = Problem("The mark is too faint to be read after an upload.", next_step)
    return replace(report if problem in report.problems else report.with_problem(problem), mark=None)
