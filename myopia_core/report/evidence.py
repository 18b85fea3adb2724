"""What a check looks at: the person's face in each photo, and the samples of each run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from torch import Tensor

from ..errors import MyopiaError
from ..probe.settings import ProbeSettings
from ..score.faces import Sighting

RUNS = {
    "untrained": "The model before training",
    "clean": "Trained on clean photos",
    "cloaked": "Trained on cloaked photos",
    "clean_laundered": "Trained on clean photos after laundering",
    "laundered": "Trained on cloaked photos after laundering",
    "mixed": "Trained on a mix of clean and cloaked photos",
}
#: Each attack on the cloak is compared with the run that differs from it by the cloak alone.
BASELINES = {"cloaked": "clean", "laundered": "clean_laundered", "mixed": "clean"}
VIEWS = {
    "clean": "The clean photos",
    "cloaked": "The cloaked photos",
    "cloaked_upload": "The cloaked photos after an upload",
    "clean_round_trip": "The clean photos after the VAE's round trip",
    "cloaked_round_trip": "The cloaked photos after the VAE's round trip",
}


@dataclass(frozen=True)
class Training:
    """How a run was made. `laundering` is None where none is on record."""

    model: str
    seed: int
    settings: ProbeSettings
    photos: int
    laundering: str | None = None

    @property
    def attacker(self) -> dict[str, Any]:
        """What must be the same in runs that are compared."""
        settings = {name: value for name, value in asdict(self.settings).items() if name != "samples"}
        return settings | {"model": self.model}

    def __str__(self) -> str:
        settings = self.settings
        return (
            f"{settings.method} on {self.model} with seed {self.seed}: {settings.steps} steps of batch "
            f"{settings.batch} at {settings.size} px and rate {settings.rate:.2g}, on {self.photos} photos captioned "
            f"{settings.train_prompt!r}. Laundering: {self.laundering or 'none on record'}. "
            f"Sampled: {'; '.join(settings.prompt_list)}."
        )


@dataclass(frozen=True)
class Run:
    samples: Sequence[Tensor]
    losses: Sequence[float] = ()
    training: Training | None = None

    def record(self) -> dict[str, Any]:
        """Returns all but the samples. It is a loss.json, and ComfyUI's LOSS_MAP."""
        return {"loss": list(self.losses), "training": self.training and asdict(self.training)}

    @classmethod
    def from_record(cls, samples: Sequence[Tensor], record: Mapping[str, Any]) -> "Run":
        """Another trainer's record has only the loss."""
        losses = [each for each in map(float, record["loss"]) if math.isfinite(each)]
        facts = record.get("training")
        return cls(samples, losses, facts and Training(**facts | {"settings": ProbeSettings(**facts["settings"])}))


def require_same_attacker(runs: Mapping[str, Run]) -> None:
    attackers = [run.training.attacker for run in runs.values() if run.training]
    if differing := sorted({key for each in attackers for key in each if each[key] != attackers[0][key]}):
        raise MyopiaError(f"The probes differ in {', '.join(differing)}. Give them all the same settings.")


@dataclass(frozen=True)
class Appearance:
    """One face in a photo, as it is read in each of VIEWS."""

    name: str
    views: Mapping[str, Sequence[Sighting]]

    def first(self, view: str) -> Sighting:
        return self.views[view][0]


@dataclass(frozen=True)
class CheckedPhoto:
    """A cloaked photo. It has no appearance if the person is not in it."""

    name: str
    original: str
    sha256: str | None  # Of its file, if it has one.
    appearances: Sequence[Appearance]


@dataclass(frozen=True)
class Evidence:
    photos: Sequence[CheckedPhoto] = ()
    runs: Mapping[str, Run] = field(default_factory=dict)  # By the keys of RUNS.
    conditions: Sequence[str] = ()  # How it was made, in words, beyond what the runs say of themselves.

    @property
    def appearances(self) -> list[Appearance]:
        return [each for photo in self.photos for each in photo.appearances]
