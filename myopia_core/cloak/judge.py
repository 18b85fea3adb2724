"""Whether each face is cloaked to what the preset promises, judged on the pixels that will be posted."""

from dataclasses import dataclass, replace

from numpy.typing import NDArray
from torch import Tensor

from ..faces.model import FaceModel
from ..imaging.tensors import rgb_array, visible_levels
from .result import CLOAKED, WEAKLY_CLOAKED, CloakReport, FaceStatus

STILL_KNOWN = "a recogniser still knows this face"
STRONGER = "Use a stronger preset, undo any lowered setting, or try another seed."


@dataclass(frozen=True)
class Judge:
    model: FaceModel | None

    def __call__(self, report: CloakReport, original: Tensor, posted: Tensor) -> CloakReport:
        """Returns the report with each face's likeness and status as they are in `posted`."""
        before, after = rgb_array(visible_levels(original)), rgb_array(visible_levels(posted))
        return replace(report, faces=[self._judged(each, before, after) for each in report.faces])

    def _judged(self, status: FaceStatus, before: NDArray, after: NDArray) -> FaceStatus:
        if not (self.model and status.landmarks and status.working_size):
            return status
        face, encoder = status.as_face(before.shape[:2]), self.model.encoder
        person = encoder.embed(before, face)
        # A cloak may hide a face from our detector and not from another, so its known place always counts.
        places = filter(None, [face, self.model.detector.found_again(after, face)])
        likeness = max(float(encoder.embed(after, each) @ person) for each in places)
        if status.status not in (CLOAKED, WEAKLY_CLOAKED):
            return replace(status, likeness=likeness)
        if likeness < encoder.threshold:
            return replace(status, likeness=likeness, status=CLOAKED, reason=None, next_step=None)
        reason = f"{STILL_KNOWN}, with a likeness of {likeness:.2f}"
        return replace(status, likeness=likeness, status=WEAKLY_CLOAKED, reason=reason, next_step=STRONGER)
