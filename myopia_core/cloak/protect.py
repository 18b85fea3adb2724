"""A photo's way through: find the heads, add MYOPIA's noise, shade each face, and put the heads back."""

import time
from collections.abc import Sequence
from functools import cached_property

import torch
from numpy.typing import NDArray
from torch import Tensor

from ..backbone.base import Autoencoder, Backbone
from ..backbone.fingerprint import model_digest, weight_sample
from ..backbone.randomness import RandomSource
from ..digests import digest
from ..errors import MyopiaError
from ..faces.face import Face, head_window
from ..faces.model import FaceModel
from ..imaging.tensors import (
    Size,
    quantise,
    resize,
    rgb_array,
    size_of,
    to_floats,
    to_levels,
    visible_levels,
    visible_rgb,
)
from ..options import SEED
from ..progress import Callback, part, silent
from . import heads
from .frame import cloak_grid, require_detail
from .heads import Head
from .noise import Noise
from .result import Cloaked, CloakReport, FaceStatus
from .settings import CloakSettings
from .shading import Shading
from .visibility import Visibility

SHADING_COST = 0.3  # of an identity step, in steps of the noise: for the progress bar


class Protector:
    """Cloaks photos one at a time. What it keeps between them depends on no photo, so their order changes nothing.

    `references` are clean photos that the surrogate trains on. With a face model they also say whom to cloak.
    `others` are more models for the cloak to be optimised against. A VAE by itself serves the shading only.
    """

    def __init__(
        self,
        backbone: Backbone,
        settings: CloakSettings,
        *,
        seed: int = 0,
        references: Sequence[Tensor] = (),
        face_model: FaceModel | None = None,
        others: Sequence[Backbone | Autoencoder] = (),
    ) -> None:
        SEED.check("seed", seed)
        self._backbones = [backbone, *(each for each in others if not isinstance(each, Autoencoder))]
        self._vaes = [each if isinstance(each, Autoencoder) else each.vae for each in (backbone, *others)]
        self._settings, self._seed = settings, seed
        if any(vae.device != backbone.vae.device for vae in self._vaes):
            raise MyopiaError("The models and VAEs must all run on one device.")
        self._face_model = face_model if settings.cover == "faces" else None
        self._references: list[NDArray] = []
        self._noise, self._reference_digests = Noise(self._backbones, settings, seed), []
        for index, photo in enumerate(map(visible_rgb, references)):
            if self._face_model:
                found = self._faces(photo)
                if not found:
                    raise MyopiaError(f"There is no face in reference {index + 1}, so it cannot say whom to cloak.")
                largest = max(found, key=lambda face: face.side)
                self._references.append(found[largest])
                photo = Head(head_window(largest), None).of(photo)
            for target in self._noise.targets:
                target.add_reference(photo)
            self._reference_digests.append(digest(photo))
        self._recogniser = None
        if self._face_model and settings.identity_steps:
            self._recogniser = self._face_model.encoder.differentiable(backbone.vae.device)
        elif len(self._vaes) > len(self._backbones):
            raise MyopiaError("A VAE without its model serves only the identity term, and this cloak has none.")

    @cached_property
    def fingerprint(self) -> str:
        """Of all that a cloak depends on besides its photo and mask."""
        models, faces = [model_digest(each, self._settings.prompt) for each in self._backbones], self._face_model
        vaes = weight_sample(vae.network for vae in self._vaes)
        return digest(
            models, vaes, self._settings, self._seed, self._reference_digests, faces and faces.encoder.fingerprint
        )

    def __str__(self) -> str:
        faces = f"the face model '{self._face_model.name}'" if self._face_model else "no face model"
        names = [each.name for each in self._backbones] + ["another VAE"] * (len(self._vaes) - len(self._backbones))
        return f"against {' and '.join(names)}, with {faces}"

    def __call__(self, photo: Tensor, region: Tensor | None = None, callback: Callback = silent) -> Cloaked:
        """Cloaks a [C, H, W] photo or its levels, inside the white part of `region` if there is one."""
        started, original = time.perf_counter(), visible_levels(photo)
        size, alpha = size_of(original), to_levels(photo[3:]) if len(photo) == 4 else None
        require_detail(original)
        found = self._faces(original)
        if alpha is not None:
            self._require_faceless(alpha, found)
        chosen, statuses = self._choose(size, found, heads.region_of(region, size))
        levels = original.clone()
        for index, head in enumerate(chosen):
            embedding = found[head.face] if head.face else None
            before = to_floats(head.of(original))
            after, visibility = self._cloak(before, head, embedding, part(callback, index, len(chosen)))
            if torch.equal(after, before):
                raise MyopiaError("The cloak rounds to nothing in 8 bits. Raise the steps, step size or decay.")
            window, cloaked = head.of(levels), to_levels(after)
            window.copy_(cloaked if head.weight is None else cloaked.where(head.weight > 0, window))
            statuses.append(
                FaceStatus.cloaked(
                    head, self._noise.working_size(head.size), visibility, self._likeness(embedding, after)
                )
            )
        if alpha is not None:
            levels = torch.cat([levels.mul_(alpha > 0), alpha])
        steps, seconds = (self._settings.steps, self._noise.surrogate_steps), time.perf_counter() - started
        report = CloakReport.measure(original, levels[:3], statuses, *steps, seconds)
        if not report.peak:
            raise MyopiaError("All of the cloak falls on transparent pixels. Paint the mask over the face.")
        return Cloaked(levels, original, report)

    def _require_faceless(self, alpha: Tensor, found: dict[Face, NDArray]) -> None:
        """Alpha is kept as it is, so it must not be a picture of the person, or its negative."""
        if self._face_model and found and alpha.min() < alpha.max():
            copies = (face for each in (alpha, 255 - alpha) for face in self._faces(each).values())
            if any(copy @ face > self._face_model.encoder.threshold for copy in copies for face in found.values()):
                raise MyopiaError("Its alpha channel shows the face, which would stay uncloaked. Flatten the photo.")

    def _choose(
        self, size: Size, found: dict[Face, NDArray], region: NDArray | None
    ) -> tuple[list[Head], list[FaceStatus]]:
        """What to cloak, and the status of each face that is left."""
        reasons = [(face, heads.why_not(face, found[face], self._references, region)) for face in found]
        chosen = [heads.head_of(face, list(found), region) for face, reason in reasons if not reason]
        left = [FaceStatus.skipped(face, reason) for face, reason in reasons if reason]
        large = heads.is_large(size, self._settings.size or self._backbones[0].native_size)
        if self._settings.cover == "whole" or not (found or large):
            return [heads.whole(size, region)], left
        if region is not None and region.mean() < 0.5:
            chosen += heads.patches(region, [face for face, reason in reasons if reason != heads.OUTSIDE])
        if chosen:
            return chosen, left
        if left:
            raise MyopiaError(f"No face would be cloaked. {' '.join(map(str, left))}")
        cause, remedy = "there is no face model to find the faces", "Give a face model, paint"
        if self._face_model:
            cause, remedy = "no face was found in it", "Paint"
        raise MyopiaError(
            f"The photo is {size[1]} x {size[0]} pixels and {cause}. One cloak stretched over it would protect no one. "
            f"{remedy} a mask over each head, crop to the head, or set cover to 'whole' to cloak it anyway."
        )

    def _cloak(self, photo: Tensor, head: Head, embedding: NDArray | None, callback: Callback) -> tuple[Tensor, float]:
        """The cloaked head, and how much its cloak shows."""
        settings = self._settings
        if self._recogniser is None or embedding is None:
            return self._within_budget(photo, self._noise(photo, head, settings.visibility, callback) - photo, head)
        total, cloaked = settings.steps + SHADING_COST * settings.identity_steps, photo
        # The noise makes a VAE drop detail, and the shading's with it. So it goes first, and keeps off the features.
        around = head.around_features()
        if around.weight is not None and around.weight.any():  # a mask may leave nothing else
            rest = settings.visibility * (1 - settings.identity_share) ** 0.5
            cloaked = self._noise(photo, around, rest, part(callback, 0, total, settings.steps))
        cloaked = Shading(self._recogniser, self._vaes, cloaked, head, RandomSource(self._seed, self._vaes[0].device))(
            heads.same_person(embedding, self._references),
            settings.visibility * settings.identity_share**0.5,
            settings.budget,
            settings.identity_steps,
            part(callback, settings.steps, total, total - settings.steps),
        )
        return self._within_budget(photo, cloaked - photo, head)

    def _within_budget(self, photo: Tensor, change: Tensor, head: Head) -> tuple[Tensor, float]:
        """Each layer kept to its share. This holds their sum, as it will be saved, to the whole."""
        grid, peak = cloak_grid(head.size, self._noise.working_size(head.size)), int(self._settings.budget) / 255
        visibility = Visibility(resize(photo, grid).clamp(0, 1)[None], head.box)
        while True:
            cloaked = quantise(photo + change.clamp_(-peak, peak))
            shown = float(visibility(resize(cloaked - photo, grid)))
            if not 0 < self._settings.visibility < shown:
                return cloaked, shown
            change *= 0.995 * self._settings.visibility / shown

    def _faces(self, photo: Tensor) -> dict[Face, NDArray]:
        """Returns every face with its embedding."""
        if not self._face_model:
            return {}
        rgb = rgb_array(photo)
        return {face: self._face_model.encoder.embed(rgb, face) for face in self._face_model.detector.all_faces(rgb)}

    def _likeness(self, embedding: NDArray | None, cloaked: Tensor) -> float | None:
        """Returns the likeness that remains for a recogniser that has to find the face anew."""
        if embedding is None:
            return None
        return max((float(each @ embedding) for each in self._faces(cloaked).values()), default=0.0)
