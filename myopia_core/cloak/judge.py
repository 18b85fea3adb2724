"""Whether each face is cloaked to what the preset promises, judged on the pixels that will be posted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from numpy.typing import NDArray
from torch import Tensor

from ..faces.detector import places_of
from ..faces.encoder import Encoder, on_scale_of
from ..faces.face import Face, head_window
from ..faces.model import FaceModel
from ..imaging.tensors import rgb_array, size_of, visible_levels
from ..imaging.upload import upload_scale, uploaded
from .result import CLOAKED, WEAKLY_CLOAKED, CloakReport, FaceStatus, Reading

STRONGER = "Raise the strength, undo any lowered setting, or pick another candidate."


@dataclass(frozen=True)
class Judge:
    """`promise` is the likeness that a cloaked face stays under."""

    model: FaceModel | None
    promise: float

    @property
    def encoders(self) -> Sequence[Encoder]:
        return self.model.encoders if self.model else ()

    def __call__(self, report: CloakReport, original: Tensor, posted: Tensor) -> CloakReport:
        """Returns the report with each face's likeness and status as they are in `posted`."""
        before, after = visible_levels(original), visible_levels(posted)
        return replace(report, faces=[self._judged(each, before, after) for each in report.faces])

    def originals(self, before: NDArray, face: Face) -> list[NDArray]:
        """Returns each encoder's embedding of a face as it was."""
        return [each.embed(before, replace(face, picture=before.shape[:2])) for each in self.encoders]

    def _views(self, after: NDArray, face: Face, scale: float) -> Iterator[tuple[NDArray, Face]]:
        """Yields the places to read a face at: in an upload at `scale`, and in the picture as it is."""
        assert self.model is not None
        for picture in (uploaded(after, scale), after):
            yield from ((picture, place) for place in places_of(self.model.detector, picture, face))

    def readings(self, before: NDArray, after: NDArray, face: Face, scale: float) -> list[Reading]:
        """Gives each encoder's likeness of a head to what it was, in the worst of its views."""
        views, readings = list(self._views(after, face, scale)), []
        for encoder, person in zip(self.encoders, self.originals(before, face), strict=True):
            likeness = max(float(encoder.embed(*view) @ person) for view in views)
            readings.append(Reading(encoder.name, likeness, likeness < on_scale_of(encoder, self.promise)))
        return readings

    def meets(self, goal: float, originals: Sequence[NDArray], after: NDArray, face: Face, scale: float) -> bool:
        """Says whether every reading would be down to the goal. It stops at the first view that is not."""
        return all(
            encoder.embed(*view) @ person <= on_scale_of(encoder, goal)
            for view in self._views(after, face, scale)
            for encoder, person in zip(self.encoders, originals, strict=True)
        )

    def _judged(self, status: FaceStatus, before: Tensor, after: Tensor) -> FaceStatus:
        if not (self.model and status.landmarks and status.working_size):
            return status
        face = status.as_face(size_of(before))
        rows, columns = window = head_window(face)
        heads = (rgb_array(each[:, rows, columns]) for each in (before, after))
        readings = self.readings(next(heads), next(heads), face.inside(window), upload_scale(face.picture))
        status = replace(status, likeness=readings[0].likeness, readings=readings)
        if status.status not in (CLOAKED, WEAKLY_CLOAKED):
            return status
        if knowing := [f"{each.encoder} ({each.likeness:.2f})" for each in readings if not each.fooled]:
            reason = "too much of the likeness is left for " + " and ".join(knowing)
            return replace(status, status=WEAKLY_CLOAKED, reason=reason, next_step=STRONGER)
        return replace(status, status=CLOAKED, reason=None, next_step=None)
