"""A form of the tab, what its job is given, and what the job gives back."""

import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from myopia_core.backbone.base import Backbone
from myopia_core.jobs.settings import ModelChoice
from myopia_core.progress import Callback
from scripts.myopia_forms import Fields, Filled


@dataclass(frozen=True)
class Shown:
    text: str
    pictures: Sequence[Path] = ()
    downloads: Sequence[Path] = ()
    page: Path | None = None  # A report, which is shown below the form.


@dataclass(frozen=True)
class Run:
    """What a job is given."""

    form: Filled
    outputs: Path
    models: ModelChoice
    callback: Callback
    backbone: Callable[[bool], Backbone]

    def loader(self, *, training: bool) -> Callable[[ModelChoice], Backbone]:
        """Gives a job the host's model, if and when it needs one. `training` asks for gradients through it."""
        return lambda _: self.backbone(training)

    def private_folder(self) -> Path:
        return self.outputs / "private" / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"


@dataclass(frozen=True)
class Form:
    name: str
    title: str
    button: str
    layout: Callable[[], Fields]
    job: Callable[[Run], Shown]
    pictures: str = "Results (private)"
    downloads: str = ""
