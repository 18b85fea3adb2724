"""Everything that can be set about a cloak, and the presets. Strengths are in grey levels, of 255."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any

from ..errors import MyopiaError
from ..options import CLASS_PROMPT, PROMPT, Options, option


@dataclass(frozen=True)
class MaskSettings(Options):
    threshold: float = option(
        0.25, "Cloak where the just-noticeable difference is above this share of its range. Lower covers more.", 0, 0.99
    )
    dilation: int = option(6, "Grow the mask by this many pixels in every direction.", 0, 64)


@dataclass(frozen=True)
class Transform(Options):
    """One thing that may happen to a photo before it is trained on."""

    transform: str = option(
        "jpeg", "What the cloak should survive.", choices=("jpeg", "blur", "resize", "crop", "noise", "zoom")
    )
    strength: float = option(
        1.0,
        "At 1: JPEG quality 10 to 70, blur of sigma 1, resizing to as little as half, cropping up to a tenth, "
        "noise up to 8 grey levels, zoom from half to 2.8 times.",
        0.05,
        2,
    )
    probability: float = option(0.3, "The share of steps that it is applied in.", 0, 1)


TRANSFORM_LIST = "'none', or transforms as NAME[:STRENGTH[:PROBABILITY]] with commas between, such as jpeg:0.5:1,crop"


def parse_transforms(text: str) -> tuple[Transform, ...]:
    items = [] if text.strip() == "none" else [item.strip().split(":") for item in text.split(",")]
    try:
        return tuple(Transform(name, *map(float, numbers)) for name, *numbers in items)
    except (TypeError, ValueError):
        raise MyopiaError(f"eot must be {TRANSFORM_LIST}, not {text!r}.") from None


FEATURE_NAMES = ("brows", "eyes", "nose", "mouth")


@dataclass(frozen=True)
class Level:
    """What a strength means for the face layer. Likenesses are a recogniser's cosines to the face as it was."""

    goal: float  # The layer grows until the likeness after an upload is down to this.
    promise: float  # A face that keeps more than this is not ready to post.
    amplitude: float  # The layer grows no further than this.


LEVELS = {1: Level(0.34, 0.42, 1.4), 2: Level(0.18, 0.3, 1.8), 3: Level(-0.18, 0.2, 2.5)}


@dataclass(frozen=True, kw_only=True)
class CloakSettings(Options):
    """The defaults are the authors' recipe. Saved workflows hold these by position: add new ones at the end."""

    steps: int = option(1000, "Descent steps for each head.", 1, 10_000)
    size: int = option(
        512,
        "Working resolution: the model sees about size x size pixels. The photo keeps its own size. "
        "0 is the size that the model was trained at.",
        64,
        2048,
        automatic=True,
    )
    budget: float = option(63.75, "The most that any pixel may change, in grey levels.", 1, 255)
    step_size: float = option(
        0.6375,
        "How far a step moves a pixel: in grey levels, or in tenths of any visibility.",
        0.05,
        16,
    )
    decay: float = option(0.985, "The cloak is multiplied by this at every step. Lower is less visible.", 0.5, 1)
    pace: float = option(
        1.0, "The first step counts as this many, in size and in decay; the pace then falls evenly to 1.", 1, 32
    )
    rounds: int = option(10, "How many times surrogate training and descent alternate.", 1, 100)
    surrogate_steps: int = option(3, "Training steps of the surrogate in each round. 0 keeps it frozen.", 0, 200)
    surrogate_rate: float = option(5e-4, "Learning rate of the surrogate's denoiser adapters.", 0, 0.01)
    text_rate: float = option(1e-4, "Learning rate of its text encoder adapters. 0 leaves them out.", 0, 0.01)
    class_images: int = option(3, "Class images generated for its prior preservation. 0 leaves that out.", 0, 200)
    prompt: str = option(PROMPT, "The prompt that the attacker is expected to train with.")
    class_prompt: str = option(CLASS_PROMPT, "The prompt of the class images.")
    cover: str = option(
        "faces",
        "faces cloaks each head, and refuses a large photo in which none can be located. whole stretches one cloak "
        "over any photo, with no face layer.",
        choices=("faces", "whole"),
    )
    visibility: float = option(
        0.0, "The most that the cloak may show on a face, as an RMS in grey levels. 0 is no limit.", 0, 32
    )
    identity_ratio: float = option(
        0.0, "Steps of the face layer for each descent step. It needs a visibility. 0 leaves it out.", 0, 100
    )
    identity_share: float = option(
        0.95,
        "The face layer's share of the visibility's square. At 1 there is no noise, and no need of a model.",
        0.05,
        1,
    )
    gradient: str = option(
        "exact",
        "exact differentiates the denoiser. distilled takes its estimate as a fixed target, in less time and memory.",
        choices=("exact", "distilled"),
    )
    strength: float = option(
        2.0, "1 is subtle, 2 balanced and 3 strong, and any value between will do. It moves both layers.", 1, 3
    )
    leave_alone: str = option(
        "", f"Features that the face layer must not touch, with commas between: {', '.join(FEATURE_NAMES)}."
    )

    mask: MaskSettings = field(default_factory=MaskSettings)
    eot: tuple[Transform, ...] = (Transform("blur"), Transform("jpeg"))

    def __post_init__(self) -> None:
        super().__post_init__()
        if unknown := [each for each in self.left_alone if each not in FEATURE_NAMES]:
            raise MyopiaError(f"Only {', '.join(FEATURE_NAMES)} can be left alone, not {unknown[0]!r}.")

    @property
    def left_alone(self) -> list[str]:
        return self.leave_alone.casefold().replace(",", " ").split()

    @property
    def level(self) -> Level:
        lower = min(int(self.strength), 2)
        ends = zip(astuple(LEVELS[lower]), astuple(LEVELS[lower + 1]), strict=True)
        return Level(*(low + (high - low) * (self.strength - lower) for low, high in ends))

    @property
    def face_visibility(self) -> float:
        return self.visibility * self.identity_share**0.5

    @property
    def noise_visibility(self) -> float:
        """The noise's part of the visibility, on a head that has the face layer too."""
        return self.visibility * (1 - self.identity_share) ** 0.5

    @property
    def identity_steps(self) -> int:
        return math.ceil(round(self.identity_ratio * self.steps, 6)) if self.visibility else 0

    @property
    def needs_face_model(self) -> bool:
        """The authors' recipe, which has no visibility, is the only one that does not look for each head."""
        return self.cover == "faces" and self.visibility > 0

    def needs_model(self, with_face_model: bool) -> bool:
        """Says whether there is noise to make. The face layer by itself needs neither a denoiser nor a VAE."""
        return not (with_face_model and self.needs_face_model and self.identity_steps and self.identity_share == 1)

    def changed(self, changes: Mapping[str, Any]) -> "CloakSettings":
        """Returns these settings with some changed. The JND mask's own settings may stand among the rest.

        A new strength takes the visibility along, unless that is changed too.
        """
        of_mask = {name: value for name, value in changes.items() if name in MaskSettings.declared()}
        rest = {name: value for name, value in changes.items() if name not in of_mask}
        changed = replace(replace(self, mask=replace(self.mask, **of_mask)), **rest)
        if "visibility" in changes:
            return changed
        return replace(changed, visibility=min(32, self.visibility * (1 + changed.strength) / (1 + self.strength)))


_BALANCED = CloakSettings(
    steps=14,
    size=0,
    budget=255.0,
    step_size=0.7,
    pace=8.0,
    rounds=2,
    surrogate_steps=0,
    text_rate=0.0,
    class_images=0,
    visibility=9.0,
    identity_ratio=3.0,
    gradient="distilled",
    eot=(
        Transform("zoom", 1, 0.25),
        Transform("crop", 0.6, 0.5),
        Transform("resize", 0.5, 0.2),
        Transform("blur", 1, 0.2),
        Transform("jpeg", 0.5, 0.5),
    ),
)
DEFAULT_PRESET = "balanced"
PRESETS = {
    "subtle": _BALANCED.changed({"strength": 1.0}),
    "balanced": _BALANCED,
    "strong": _BALANCED.changed({"strength": 3.0}),
    "paper": CloakSettings(),
    "fast": replace(_BALANCED, steps=4, size=192, identity_ratio=8.0, identity_share=1.0),
    "noise": replace(_BALANCED, steps=30, visibility=4.0, identity_ratio=0.0),
}
