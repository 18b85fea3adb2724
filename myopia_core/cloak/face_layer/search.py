"""Finding the least retouching that brings every encoder's likeness down to the goal."""

from collections.abc import Sequence
from functools import partial

import torch
from numpy.typing import NDArray
from torch import Tensor

from ...backbone.base import Autoencoder
from ...backbone.randomness import RandomSource
from ...faces.alignment import CROP, alignment, crop, pixels_per_unit
from ...faces.encoder import on_scale_of
from ...imaging.blur import blur
from ...imaging.tensors import SMALLEST_SIDE, quantise, resize, rgb_array, size_of, thumbnail
from ...imaging.upload import upload_scale
from ...progress import Callback, Progress
from ..descent import Descent, Term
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
MOMENTUM = 0.6
UPLOAD_BLUR = (0.27, 0.63)  # The range of sigmas that stands for an upload, in template units.
UPLOAD_JPEG = Transform("jpeg", 0.45, 0.8)
FOCUS = 8.0  # The higher, the more a step serves the encoder that is furthest from its goal.
FORM_WEIGHT = 5.0
ROUND_TRIP_WEIGHT, ROUND_TRIP_EVERY = 0.5, 4

# The amplitude, in shares of the most that the strength allows.
FIRST = 0.7
LEAST = 0.4  # With less, other recognisers than ours would not be fooled.
SETTLING = 0.3  # It starts to follow the likeness after this share of the steps.
FOLLOWING = 0.25  # It then grows by this much for each unit of likeness above the goal, at every step.
RAISE = 1.05  # After the descent, it grows by this factor until a real upload passes.
TRIAL_SIDE = 640  # Those trials are made on a head of at most this size.


class FaceLayer:
    """Holds the networks. `vaes` are those whose round trip the layer must also be optimised through."""

    def __init__(
        self, judge: Judge, vaes: Sequence[Autoencoder], settings: CloakSettings, device: torch.device
    ) -> None:
        self.judge, self.vaes, self.settings, self.device = judge, vaes, settings, device
        self.networks = [each.differentiable(device) for each in judge.encoders]
        self.sides = [each.side for each in judge.encoders]
        self.goals = [on_scale_of(each, settings.level.goal) for each in judge.encoders]

    def __call__(
        self, photo: Tensor, head: Head, others: Sequence[Sequence[NDArray]], seed: int, callback: Callback
    ) -> Tensor:
        """Returns the retouched head. `others` holds each encoder's embeddings of other photos of the person."""
        search = _Search(self, photo, head, others, RandomSource(seed, self.device))
        state = search.descend(callback)
        return quantise(search.least_edit(state)(photo))


class _Search:
    """It works on a copy of the head that is no finer than the encoders can see."""

    def __init__(
        self, layer: FaceLayer, photo: Tensor, head: Head, others: Sequence[Sequence[NDArray]], rng: RandomSource
    ) -> None:
        self._layer, self._photo, self._head, self._rng = layer, photo, head, rng
        points, device = head.face_inside.points, rng.device
        scale = min(1, min(2, max(layer.sides) / CROP) / pixels_per_unit(points))
        height, width = (max(SMALLEST_SIDE, round(scale * side)) for side in head.size)
        size = height, width
        landmarks = (points + 0.5) * [width / head.size[1], height / head.size[0]] - 0.5
        self._unit = pixels_per_unit(landmarks)
        self._small = resize(photo, size).clamp(0, 1).to(device)
        self._aligned = alignment(landmarks, size).to(device)

        weight = torch.ones(1, *size) if head.weight is None else resize(head.weight, size).clamp(0, 1)
        anatomy = Anatomy(landmarks, size, device)
        self._fields = Fields(anatomy)
        self._retouching = Retouching(self._small, anatomy, self._unit, weight.to(device), layer.settings.left_alone)
        self._form_change = FormChange(self._small[None], self._unit)
        self._likenesses = [
            Likeness(network, self._clean_crops(side), known, rng)
            for network, side, known in zip(layer.networks, layer.sides, others, strict=True)
        ]
        self._most = layer.settings.level.amplitude
        self._amplitude = torch.full((), FIRST * self._most, device=device)
        self._excess = torch.zeros((), device=device)  # The last step's likeness above the goal, at worst.

    def _clean_crops(self, side: int) -> Tensor:
        return torch.cat([crop(self._small[None], self._aligned, side, mirrored) for mirrored in (False, True)])

    def _edit(self, state: Tensor, amplitude: Tensor) -> Edit:
        return self._retouching(self._fields(state, amplitude))

    def _loss(self, vae: Autoencoder | None, state: Tensor) -> Tensor:
        layer, draw = self._layer, self._rng.python
        image = self._edit(state, self._amplitude)(self._small)[None]
        posted = blur(image, self._unit * draw.uniform(*UPLOAD_BLUR))
        if max(layer.sides) > CROP:  # What fools an encoder that sees finer detail would not last through a JPEG.
            posted = augment(posted, [UPLOAD_JPEG], self._rng)
        excesses, leads = [], []
        for likeness, side, goal in zip(self._likenesses, layer.sides, layer.goals, strict=True):
            view = crop(posted, self._aligned, side, draw.random() < 0.5, self._rng)
            if vae:
                view = resize(vae.round_trip(view)[0], (side, side))[None]
            cosine, lead = likeness(view)
            excesses.append(cosine - goal)
            leads.append(lead)
        excess = torch.stack(excesses)
        if not vae:
            self._excess = excess.detach().max().nan_to_num()
        worst = (FOCUS * excess).logsumexp(0) / FOCUS
        return worst + torch.stack(leads).mean() + FORM_WEIGHT * self._form_change(image)

    def _rule(self, state: Tensor, direction: Tensor, progress: float) -> Tensor:
        if progress > SETTLING:
            followed = self._amplitude * (FOLLOWING * self._excess).exp()
            self._amplitude = followed.clamp(LEAST * self._most, self._most)
        rate = RATE + (LAST_RATE - RATE) * progress
        moved = state - rate * direction / self._fields.lengths(direction)
        return moved / self._fields.lengths(moved).clamp(min=1)

    @torch.no_grad()
    def _preview(self, state: Tensor) -> Tensor:
        edited = self._edit(state, self._amplitude)(self._small)
        return torch.cat([edited, amplify(edited - self._small)], 2)

    def descend(self, callback: Callback) -> Tensor:
        steps, vaes = self._layer.settings.identity_steps, self._layer.vaes
        terms = [Term(partial(self._loss, None), momentum=MOMENTUM)]
        for vae in vaes:
            terms.append(Term(partial(self._loss, vae), ROUND_TRIP_WEIGHT / len(vaes), MOMENTUM, ROUND_TRIP_EVERY))
        descent = Descent(self._fields.start(self._rng), self._rule, steps)
        for step in descent.run(terms, steps):
            callback(Progress(step / steps, lambda: self._preview(descent.state)))
        return descent.state

    @torch.no_grad()
    def least_edit(self, state: Tensor) -> Edit:
        """Raises the amplitude until a real upload meets the goal, as far as the strength and the visibility allow."""
        layer, head = self._layer, self._head
        assert head.face is not None
        before = thumbnail(self._photo, TRIAL_SIDE).clamp(0, 1)
        scale = min(1, upload_scale(head.face.picture) * head.size[0] / size_of(before)[0])
        visibility = Visibility(self._small[None], head.box)
        amplitude = self._amplitude
        while True:
            edit = self._edit(state, amplitude)
            room = visibility.room(edit(self._small) - self._small, layer.settings.face_visibility)
            if room < 1 or amplitude >= self._most:
                return self._edit(state, amplitude * room.clamp(max=1))
            readings = layer.judge.readings(rgb_array(before), rgb_array(edit(before)), head.face_inside, scale)
            if all(each.likeness <= goal for each, goal in zip(readings, layer.goals, strict=True)):
                return edit
            amplitude = (amplitude * RAISE).clamp(max=self._most)
