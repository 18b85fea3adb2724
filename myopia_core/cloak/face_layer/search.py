"""One face's search for the least retouching that brings every encoder's likeness down to the goal."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from numpy.typing import NDArray
from torch import Tensor

from ...backbone.randomness import RandomSource
from ...faces.alignment import CROP, alignment, crop, pixels_per_unit
from ...faces.encoder import Network, on_scale_of
from ...imaging.blur import blur
from ...imaging.tensors import SMALLEST_SIDE, quantise, resize, rgb_array, size_of, thumbnail
from ...imaging.upload import upload_scale
from ..descent import Variable
from ..eot import augment
from ..frame import amplify
from ..heads import Head
from ..judge import Judge
from ..settings import CloakSettings, Transform
from ..visibility import Visibility
from .anatomy import Anatomy
from .fields import Fields
from .losses import FormChange, Likeness
from .retouching import Edit, Retouching

RATE, LAST_RATE = 0.4, 0.06
UPLOAD_BLUR = (0.27, 0.63)  # The range of sigmas that stands for an upload, in template units.
UPLOAD_JPEG = Transform("jpeg", 0.45, 0.8)
FOCUS = 8.0  # The higher, the more a step serves the encoder that is furthest from its goal.
FORM_WEIGHT = 5.0

# The amplitude, in shares of the most that the strength allows.
FIRST = 0.7
LEAST = 0.4  # With less, other recognisers than ours would not be fooled.
SETTLING = 0.3  # It starts to follow the likeness after this share of the steps.
FOLLOWING = 0.25  # It then grows by this much for each unit of likeness above the goal, at every step.
RAISE = 1.05  # After the descent, it grows by this factor until a real upload passes.
TRIAL_SIDE = 640  # Those trials are made on a head of at most this size.


@dataclass(frozen=True)
class Sitter:
    """A head that is to be cloaked."""

    photo: Tensor  # Its window of the photo.
    head: Head
    others: Sequence[Sequence[NDArray]]  # Each encoder's embeddings of other photos of the person.
    seed: int  # Of the face layer.


class Search:
    """It works on a copy of the face that is no finer than the encoders can see."""

    def __init__(
        self, sitter: Sitter, judge: Judge, networks: Sequence[Network], settings: CloakSettings, device: torch.device
    ) -> None:
        self._sitter, self._judge, self._settings = sitter, judge, settings
        self._rng = RandomSource(sitter.seed, device)
        self._sides = [each.side for each in judge.encoders]
        self._goals = [on_scale_of(each, settings.level.goal) for each in judge.encoders]

        head, points = sitter.head, sitter.head.face_inside.points
        scale = min(1, min(2, max(self._sides) / CROP) / pixels_per_unit(points))
        height, width = (max(SMALLEST_SIDE, round(scale * side)) for side in head.size)
        size = height, width
        landmarks = (points + 0.5) * [width / head.size[1], height / head.size[0]] - 0.5
        self._unit = pixels_per_unit(landmarks)
        self._head = resize(sitter.photo, size).clamp(0, 1).to(device)
        weight = torch.ones(1, *size) if head.weight is None else resize(head.weight, size).clamp(0, 1)

        rows, columns = self._window = Anatomy(landmarks, size, torch.device("cpu")).window()
        self._face, weight = self._head[:, rows, columns].contiguous(), weight[:, rows, columns].to(device)
        landmarks = landmarks - [columns.start, rows.start]
        anatomy = Anatomy(landmarks, size_of(self._face), device)
        self._aligned = alignment(landmarks, size_of(self._face)).to(device)
        self._fields = Fields(anatomy)
        self._retouching = Retouching(self._face, anatomy, self._unit, weight, settings.left_alone)
        self._form_change = FormChange(self._face[None], self._unit)
        self._likenesses = list(map(self._likeness, networks, self._sides, sitter.others))

        self._most = settings.level.amplitude
        self._amplitude = torch.full((), FIRST * self._most, device=device)
        self._excess = torch.zeros((), device=device)  # The last step's likeness above the goal, at worst.
        self.state = Variable(self._fields.start(self._rng), self._rule)

    @torch.no_grad()
    def _likeness(self, network: Network, side: int, others: Sequence[NDArray]) -> Likeness:
        clean = torch.cat([crop(self._face[None], self._aligned, side, mirrored) for mirrored in (False, True)])
        return Likeness(network(clean), others, self._rng)

    def _edit(self, state: Tensor, amplitude: Tensor) -> Edit:
        return self._retouching(self._fields(state, amplitude))

    def retouched(self, state: Tensor) -> Tensor:
        return self._edit(state, self._amplitude)(self._face)[None]

    def crops(self, retouched: Tensor) -> list[Tensor]:
        """Draws an upload, and returns what each encoder would read of it."""
        draw = self._rng.python
        posted = blur(retouched, self._unit * draw.uniform(*UPLOAD_BLUR))
        if max(self._sides) > CROP:  # What fools an encoder that sees finer detail would not last through a JPEG.
            posted = augment(posted, [UPLOAD_JPEG], self._rng)
        return [crop(posted, self._aligned, side, draw.random() < 0.5, self._rng) for side in self._sides]

    def loss(self, retouched: Tensor, embeddings: Sequence[Tensor], steers: bool) -> Tensor:
        """Takes each encoder's unit embedding of its crop. If they steer, the amplitude follows their likeness."""
        readings = [likeness(each) for likeness, each in zip(self._likenesses, embeddings, strict=True)]
        cosines, leads = zip(*readings, strict=True)
        excess = torch.stack([cosine - goal for cosine, goal in zip(cosines, self._goals, strict=True)])
        if steers:
            self._excess = excess.detach().max().nan_to_num()
        worst = (FOCUS * excess).logsumexp(0) / FOCUS
        return worst + torch.stack(leads).mean() + FORM_WEIGHT * self._form_change(retouched)

    def _rule(self, state: Tensor, direction: Tensor, progress: float) -> Tensor:
        if progress > SETTLING:
            followed = self._amplitude * (FOLLOWING * self._excess).exp()
            self._amplitude = followed.clamp(LEAST * self._most, self._most)
        rate = RATE + (LAST_RATE - RATE) * progress
        moved = state - rate * direction / self._fields.lengths(direction)
        return moved / self._fields.lengths(moved).clamp(min=1)

    def _edit_of_head(self, amplitude: Tensor) -> Edit:
        return self._edit(self.state.value, amplitude).within(self._window, size_of(self._head))

    @torch.no_grad()
    def preview(self) -> Tensor:
        edited = self._edit_of_head(self._amplitude)(self._head)
        return torch.cat([edited, amplify(edited - self._head)], 2)

    def result(self) -> Tensor:
        """Returns the retouched head at its own size."""
        return quantise(self._least_edit()(self._sitter.photo))

    @torch.no_grad()
    def _least_edit(self) -> Edit:
        """Raises the amplitude until a real upload meets the goal, as far as the strength and the visibility allow."""
        head, settings = self._sitter.head, self._settings
        assert head.face is not None
        before = thumbnail(self._sitter.photo, TRIAL_SIDE).clamp(0, 1)
        originals = self._judge.originals(rgb_array(before), head.face_inside)
        scale = min(1, upload_scale(head.face.picture) * head.size[0] / size_of(before)[0])
        visibility = Visibility(self._head[None], head.box)
        amplitude = self._amplitude
        while True:
            edit = self._edit_of_head(amplitude)
            room = visibility.room(edit(self._head) - self._head, settings.face_visibility)
            if room < 1 or amplitude >= self._most:
                return self._edit_of_head(amplitude * room.clamp(max=1))
            if self._judge.meets(settings.level.goal, originals, rgb_array(edit(before)), head.face_inside, scale):
                return edit
            amplitude = (amplitude * RAISE).clamp(max=self._most)
