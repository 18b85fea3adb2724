"""Whether two encoders are so alike that fooling one says nothing about encoders at large."""

from dataclasses import dataclass

import numpy as np

from .encoder import Encoder
from .face import Face

VIEWS = 10
#: Encoders that agree this well on which views are alike are one network, however it was exported.
SAME_BEHAVIOUR = 0.9
#: The eyes, nose and mouth's corners of a view, in its sides from its centre.
LAYOUT = np.array([[-0.16, -0.04], [0.16, -0.04], [0, 0.14], [-0.13, 0.32], [0.13, 0.32]])


@dataclass(frozen=True)
class Traits:
    """What can be kept of an encoder, to compare it with others when it is not loaded."""

    name: str
    family: str
    behaviour: list[float]  # The cosines between its embeddings of some fixed views.

    @classmethod
    def of(cls, encoder: Encoder) -> "Traits":
        """The views are random parts of the sample picture that comes with InsightFace."""
        from insightface.data import get_image

        rgb = np.ascontiguousarray(get_image("t1")[..., ::-1])
        centres = np.random.RandomState(0).uniform(0.15, 0.85, (VIEWS, 2))
        places = (Face((0, 0, 1, 1), centre + 0.2 * LAYOUT, rgb.shape[:2]) for centre in centres)
        embeddings = np.stack([encoder.embed(rgb, place) for place in places])
        cosines = (embeddings @ embeddings.T)[np.triu_indices(VIEWS, 1)]
        return cls(encoder.name, encoder.family, cosines.round(4).tolist())

    def agreement(self, other: "Traits") -> float:
        return float(np.corrcoef(self.behaviour, other.behaviour)[0, 1])

    def kinship(self, other: "Traits") -> str | None:
        """Says how this encoder is related to the other, if it is."""
        if self.agreement(other) > SAME_BEHAVIOUR:
            return f"it behaves like '{other.name}'"
        return f"it was trained on the same faces as '{other.name}'" if self.family == other.family else None
