"""A photo's way through: choose the heads, cloak each, put them back, and judge the result."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby

import torch
from torch import Tensor

from ..backbone.base import Autoencoder, Backbone
from ..backbone.devices import place
from ..backbone.fingerprint import model_digest, weight_sample
from ..digests import digest
from ..errors import MyopiaError
from ..faces.face import head_window
from ..faces.model import FaceModel
from ..imaging.tensors import Size, rgb_array, shrunk_levels, size_of, to_floats, to_levels, visible_levels, visible_rgb
from ..imaging.upload import upload_scale
from ..options import SEED
from ..progress import Callback, part, silent
from . import heads
from .batches import batches, most_heads
from .candidates import SIDE, Candidate
from .choice import LOOKALIKE, FaceChooser, Subject, Survey
from .face_layer.layer import FaceLayer
from .face_layer.search import Sitter
from .frame import require_detail
from .heads import Head
from .judge import Judge
from .layers import Layers
from .noise import Noise
from .result import CLOAKED, NOISE_ONLY, NOT_CLOAKED, WEAKLY_CLOAKED, Cloaked, CloakReport, FaceStatus, Problem, corners
from .settings import CloakSettings

STRETCH_LIMIT = 2
ADD_A_FACE = "If there is a face, add it by its place. If there is none, the photo needs no cloak."
NEEDS_A_MODEL = "These settings make noise, which needs a model or its VAE. Only `fast` with a face model does without."
#: A window to cloak, with its face if it has one.
Chosen = tuple[Head, Subject | None]


class NothingToCloakError(MyopiaError):
    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


class Protector:
    """Cloaks photos one at a time. What it keeps between them depends on no photo, so their order changes nothing.

    `references` are clean photos that the surrogate trains on. With a face model they also say whom to cloak.
    `others` are more models for the cloak to be optimised against. A VAE by itself serves the face layer only.
    With no face model the cloak is noise only, and each status says so. Settings that make no noise need no
    `backbone`, and the face layer then runs on `device`, which is by default the best one.
    """

    def __init__(
        self,
        backbone: Backbone | None,
        settings: CloakSettings,
        *,
        seed: int = 0,
        references: Sequence[Tensor] = (),
        reference_face: int = 0,
        face_model: FaceModel | None = None,
        others: Sequence[Backbone | Autoencoder] = (),
        device: torch.device | None = None,
    ) -> None:
        SEED.check("seed", seed)
        given = [each for each in (backbone, *others) if each]
        devices = {(each if isinstance(each, Autoencoder) else each.vae).device for each in given}
        if len(devices) > 1:
            raise MyopiaError("The models and VAEs must all run on one device.")
        self._device = devices.pop() if devices else device or place().device
        self._settings = settings
        self._seed = seed
        self._face_model = face_model if settings.cover == "faces" else None
        self._lone_vaes = [each for each in others if isinstance(each, Autoencoder)]
        self._backbones: list[Backbone] = []
        self._noise = None
        if settings.needs_model(face_model is not None):
            if not backbone:
                raise MyopiaError(NEEDS_A_MODEL)
            self._backbones = [each for each in given if not isinstance(each, Autoencoder)]
            self._noise = Noise(self._backbones, settings, seed)
        self.chooser = FaceChooser(self._face_model, references, reference_face)
        self.judge = Judge(self._face_model, settings.level.promise)
        self._reference_digests = [self._learn(index, photo) for index, photo in enumerate(references)]

        self.face_layer = None
        if self._face_model and settings.identity_steps:
            self.face_layer = FaceLayer(self.judge, self._lone_vaes, settings, self._device)
        elif self._lone_vaes:
            raise MyopiaError("A VAE without its model serves only the face layer, and this cloak has none.")
        self._layers = Layers(self._noise, self.face_layer, settings)

    def _learn(self, index: int, reference: Tensor) -> str:
        """Gives the person's head in a reference to each surrogate, and returns its digest."""
        if self.chooser.references:
            reference = Head(head_window(self.chooser.references[index].face), None).of(reference)
        head = visible_rgb(reference)
        for target in self._noise.targets if self._noise else ():
            target.add_reference(head)
        return digest(head)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that a cloak depends on, apart from its photo and the choice of faces in it."""
        models = [model_digest(each, self._settings.prompt) for each in self._backbones]
        vaes = weight_sample(vae.network for vae in [*(each.vae for each in self._backbones), *self._lone_vaes])
        encoders = [each.fingerprint for each in self.judge.encoders]
        return digest(models, vaes, self._settings, self._seed, self._reference_digests, encoders)

    def __str__(self) -> str:
        faces = " and ".join(f"'{each.name}'" for each in self.judge.encoders)
        faces = f"the face model {faces}" if faces else "no face model"
        names = [each.name for each in self._backbones] + ["another VAE"] * len(self._lone_vaes)
        return f"against {' and '.join(names)}, with {faces}" if names else f"with {faces} and no noise"

    def __call__(self, photo: Tensor, region: Tensor | None = None, callback: Callback = silent) -> Cloaked:
        """Cloaks a [C, H, W] photo or its levels. The white part of `region` chooses faces. See `report.ready`."""
        require_detail(visible_levels(photo))
        return self.cloak(photo, self.chooser.survey(photo, mask=region, callback=callback), callback)

    def cloak(self, photo: Tensor, survey: Survey, callback: Callback = silent) -> Cloaked:
        """Cloaks the faces and areas that a survey of this photo chose."""
        started = time.perf_counter()
        original = visible_levels(photo)
        require_detail(original)
        alpha = to_levels(photo[3:]) if len(photo) == 4 else None
        if alpha is not None:
            self._require_faceless(alpha, survey.subjects)

        chosen = self._heads(size_of(original), survey)
        report = skipped_faces(survey, size_of(original))
        statuses, levels = list(report.faces), original.clone()
        visibilities = self._cloak_heads(levels, original, chosen, callback)
        for (head, subject), visibility in zip(chosen, visibilities, strict=True):
            number = subject.number if subject else len(statuses) + 1
            statuses.append(self._status(number, head, subject, visibility))
        if alpha is not None:
            levels = torch.cat([levels.mul_(alpha > 0), alpha])

        report = replace(report, faces=sorted(statuses, key=lambda each: each.number)).with_change(original, levels[:3])
        if not report.peak:
            raise MyopiaError("All of the cloak falls on transparent pixels. Paint the mask over the face.")
        report = self.judge(report, original, levels)
        if self._noise:
            report = replace(report, steps=self._settings.steps, surrogate_steps=self._noise.surrogate_steps)
        return Cloaked(levels, original, replace(report, seconds=time.perf_counter() - started))

    def candidates(self, photo: Tensor, survey: Survey, count: int, callback: Callback = silent) -> list[Candidate]:
        """Retouches each chosen face in `count` ways. `FaceChoice.pick` gives a face one of them."""
        if not (self.face_layer and count):
            return []
        original, faces = visible_levels(photo), [each.face for each in survey.subjects]
        meant = [each for each in survey.subjects if not each.skipped]
        offered = []
        for index, subject in enumerate(meant):
            head = heads.head_of(subject.face, faces, subject.region)
            sitters = [self._sitter(original, head, subject, number) for number in range(1, count + 1)]
            before = sitters[0].photo
            offered.append(Candidate(subject.number, 0, shrunk_levels(before, SIDE), []))
            for number, after in enumerate(self.face_layer(sitters, part(callback, index, len(meant))), 1):
                scale = upload_scale(size_of(original))
                readings = self.judge.readings(rgb_array(before), rgb_array(after), head.face_inside, scale)
                chosen = number == subject.candidate
                offered.append(Candidate(subject.number, number, shrunk_levels(after, SIDE), readings, chosen))
        return offered

    def _cloak_heads(
        self, levels: Tensor, original: Tensor, chosen: Sequence[Chosen], callback: Callback
    ) -> list[float | None]:
        """Writes the heads' cloaks into `levels`, and returns how much each shows. Without noise an area gets none."""
        visibilities: list[float | None] = []
        for has_face, group in groupby(chosen, lambda each: each[1] is not None):
            alike = list(group)
            if not (has_face or self._noise):
                visibilities += [None] * len(alike)
                continue
            of_group = part(callback, len(visibilities), len(chosen), len(alike))
            for batch, watch in batches(alike, most_heads(self._device), of_group):
                sitters = [self._sitter(original, head, each, each.candidate if each else 1) for head, each in batch]
                for sitter, (after, visibility) in zip(sitters, self._layers(sitters, watch), strict=True):
                    _paste(levels, sitter, after)
                    visibilities.append(visibility)
        return visibilities

    def _sitter(self, original: Tensor, head: Head, subject: Subject | None, candidate: int) -> Sitter:
        same = [each for each in self.chooser.references if subject and each.embedding @ subject.embedding > LOOKALIKE]
        others = [[each.embeddings[index] for each in same] for index in range(len(self.judge.encoders))]
        return Sitter(to_floats(head.of(original)), head, others, self._seed + candidate - 1)

    def _require_faceless(self, alpha: Tensor, subjects: Sequence[Subject]) -> None:
        """Alpha is kept as it is, so it must not be a picture of the person, or its negative."""
        if not self._face_model or alpha.min() == alpha.max():
            return
        encoder = self._face_model.encoder
        for picture in (alpha, 255 - alpha):
            rgb = rgb_array(picture)
            if any(encoder.embed(rgb, each.face) @ each.embedding > encoder.threshold for each in subjects):
                raise MyopiaError("Its alpha channel shows the face, which would stay uncloaked. Flatten the photo.")

    def _heads(self, size: Size, survey: Survey) -> list[Chosen]:
        """Returns the faces to cloak, and then the areas."""
        faces = [each.face for each in survey.subjects]
        small = self._noise and not heads.is_large(size, self._settings.size or self._backbones[0].native_size)
        if self._settings.cover == "whole" or (small and not (faces or survey.absent)):
            return [(heads.whole(size, survey.region), None)]
        meant = (each for each in survey.subjects if not each.skipped)
        chosen: list[Chosen] = [(heads.head_of(each.face, faces, each.region), each) for each in meant]
        if chosen or (survey.areas and self._noise):
            return chosen + [(area, None) for area in survey.areas]
        raise NothingToCloakError(self._why_nothing(size, survey))

    def _why_nothing(self, size: Size, survey: Survey) -> Problem:
        if survey.problems:
            return survey.problems[0]
        if survey.absent:
            best = max((each.match or 0 for each in survey.subjects), default=None)
            evidence = "no face was found" if best is None else f"the best match is {best:.2f}"
            remedy = "If they are, include or add their face. If not, turn on pass through to export it as it is."
            return Problem(f"The person in the references is not in this photo: {evidence}.", remedy)
        if survey.subjects:
            return Problem("No face would be cloaked: each was left out.", "Include at least one.")
        if self._face_model:
            return Problem("No face was found, so nothing was cloaked.", ADD_A_FACE)
        return Problem(
            f"The photo is {size[1]} x {size[0]} pixels and there is no face model to find the faces. One cloak "
            "stretched over it would protect no one.",
            "Give a face model, paint a mask over each head, crop to the head, or set cover to 'whole'.",
        )

    def _status(self, number: int, head: Head, subject: Subject | None, visibility: float | None) -> FaceStatus:
        """Returns the status before judging, which may still find a face only weakly cloaked."""
        if visibility is None:
            reason = "no face was located in it, and this cloak has no noise"
            return FaceStatus(number, "area", corners(head.window), NOT_CLOAKED, reason, ADD_A_FACE)
        height, width = self._layers.working_size(head.size)
        if subject:
            status = FaceStatus.of_face(number, subject.face, CLOAKED, match=subject.match)
        else:
            reason = "no face was located in it, so it has only the noise"
            status = FaceStatus(number, "area", corners(head.window), WEAKLY_CLOAKED, reason, ADD_A_FACE)
        if not self.face_layer:
            reason = "as you chose; recognisers still know the face, and an upload may undo the noise"
            stretch = (head.size[0] * head.size[1] / (height * width)) ** 0.5
            if not subject and stretch > STRETCH_LIMIT:
                reason += f". It is stretched {stretch:.1f} times, and does not protect a face that is cropped out"
            status = replace(status, status=NOISE_ONLY, reason=reason, next_step=None)
        return replace(status, working_size=(width, height), visibility=visibility)


def _paste(levels: Tensor, sitter: Sitter, after: Tensor) -> None:
    if torch.equal(after, sitter.photo):
        raise MyopiaError("The cloak rounds to nothing in 8 bits. Raise the steps, step size or decay.")
    window, cloaked, weight = sitter.head.of(levels), to_levels(after), sitter.head.weight
    window.copy_(cloaked if weight is None else cloaked.where(weight > 0, window))


def skipped_faces(survey: Survey, size: Size) -> CloakReport:
    """Starts a report with the faces that the survey leaves as they are."""
    statuses = [
        FaceStatus.of_face(each.number, each.face, NOT_CLOAKED, reason=each.skipped, match=each.match)
        for each in survey.subjects
        if each.skipped
    ]
    return CloakReport(size[1], size[0], statuses, survey.problems)
