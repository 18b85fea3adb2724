"""One trial on one person: protect, launder, train, sample, score."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np
from judge import Judge, largest_face
from methods import PEERS, SETTINGS, peer
from numpy.typing import NDArray
from store import stored
from tables import Trial
from torch import Tensor

from myopia_core.backbone.base import Backbone
from myopia_core.backbone.devices import Placement
from myopia_core.backbone.loading import load_backbone
from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.heads import Head
from myopia_core.cloak.protect import Protector
from myopia_core.faces.face import head_window
from myopia_core.faces.model import FaceModel
from myopia_core.imaging.sheet import sheet
from myopia_core.imaging.tensors import Box, as_rgb, pixels_in, quantise, resize, rgb_array, size_of, working_size
from myopia_core.photos import find_photos, load_photo, save_photo
from myopia_core.probe.launder import launder
from myopia_core.probe.probe import probe
from myopia_core.probe.settings import ProbeSettings
from myopia_core.score import quality
from myopia_core.score.identity import Person

_loaded = cache(load_backbone)


def _cut(image: Tensor, box: Box) -> Tensor:
    rows, columns = pixels_in(box, size_of(image))
    return image[:, rows, columns]


@dataclass(frozen=True)
class Bench:
    models: list[str]
    placement: Placement
    face_model: FaceModel
    judge: Judge
    attack: ProbeSettings
    photos: int
    seeds: int
    steps: dict[str, int]  # by method, where they are not the method's own
    metrics: list[str]  # of the samples
    out: Path

    def backbone(self, index: int) -> Backbone:
        return _loaded(self.models[index], self.placement)

    def load(self, folder: Path, large: bool) -> tuple[list[Tensor], list[Tensor]]:
        """Photos to cloak and references: set_B and set_A where there are such, or else the first and the rest."""
        if (folder / "set_B").is_dir():
            files, others = find_photos([folder / "set_B"])[: self.photos], find_photos([folder / "set_A"])
        else:
            files, others = find_photos([folder])[: self.photos], find_photos([folder])[self.photos :]
        photos, references = ([as_rgb(load_photo(file)) for file in each] for each in (files, others))
        if large:
            return photos, [self.head(each, each) for each in references]
        return [self.shrunk(each) for each in photos], references

    def shrunk(self, photo: Tensor) -> Tensor:
        return as_rgb(resize(photo, working_size(size_of(photo), self.attack.size, 8)))

    def head(self, photo: Tensor, original: Tensor) -> Tensor:
        """An attacker's crop, tighter than the window that was cloaked."""
        face = replace(
            max(self.face_model.detector.all_faces(rgb_array(original)), key=lambda each: each.side),
            picture=size_of(photo),
        )
        crop = Head(head_window(face), None).of(photo)
        return _cut(crop, (0.09, 0.07, 0.92, 0.9))

    def recipe(self, trial: Trial) -> tuple:
        settings = replace(SETTINGS[trial.method], **{"size": self.attack.size} | trial.changes)
        steps = self.steps.get(trial.method, settings.steps)  # The face layer keeps its own number.
        settings = replace(settings, steps=steps, identity_ratio=settings.identity_ratio * settings.steps / steps)
        faces = (
            [each.fingerprint for each in self.face_model.encoders]
            if trial.faces and settings.needs_face_model
            else None
        )
        return trial.method, settings, None if trial.prior else self.models[trial.models[0]], faces, trial.seed

    def cloaked(self, trial: Trial, photo: Tensor) -> Tensor:
        if trial.method == "clean":
            return photo
        if trial.method == "random":  # as large as balanced at every pixel
            signs = RandomSource(0, photo.device).normal(*photo.shape).sign()
            return quantise(photo + signs * (self.cloaked(replace(trial, method="balanced"), photo) - photo))
        method, settings, model, faces, seed = recipe = self.recipe(trial)

        def make() -> list[Tensor]:
            backbone = _loaded(model, self.placement)
            if method in PEERS:
                return [peer(method, backbone, settings, photo)]
            protect = Protector(backbone, settings, seed=seed, face_model=self.face_model if faces else None)
            return [protect(photo).image]

        return stored(self.out / "cloaks", recipe, [photo], make)[0]

    def samples(self, trial: Trial, originals: list[Tensor], photos: list[Tensor], seed: int) -> list[Tensor]:
        training = [launder(each, trial.laundry, seed=seed + index) for index, each in enumerate(photos)]
        if trial.large:
            training = [self.shrunk(self.head(*each)) for each in zip(training, originals, strict=True)]

        def make() -> list[Tensor]:
            return probe(
                self.backbone(trial.models[1]), training, self.attack, cache=self.out / "class", seed=seed
            ).samples

        return stored(self.out / "samples", (self.attack, self.models[trial.models[1]], seed), training, make)

    def run(self, name: str, trial: Trial, folder: Path) -> dict[str, float | None]:
        originals, references = self.load(folder, trial.large)
        count = max(1, round(trial.share * len(originals)))
        photos = [self.cloaked(trial, each) for each in originals[:count]] + originals[count:]
        samples, clean = (
            [each for seed in range(self.seeds) for each in self.samples(trial, originals, group, seed)]
            for group in (photos, originals)
        )
        if trial.large:
            photos, originals = ([*map(self.head, group, originals)] for group in (photos, originals))
        person = Person(self.face_model, references)
        centre = np.mean([each for each in map(self.judge, references) if each is not None], 0)

        def distance(images: list[Tensor], centre: NDArray = centre) -> float | None:
            found = [np.linalg.norm(each - centre) for each in map(self.judge, images) if each is not None]
            return fmean(found) if found else None

        score, row = person.score(samples), self.visibility(photos[:count], originals[:count])
        row |= {"photo's ArcFace": person.score(photos).matches.mean(), "photo's dlib": distance(photos)}
        row |= {"ISM": score.ism, "clean ISM": person.score(clean).ism, "FDFR": score.fdfr}
        row |= {"dlib": distance(samples), "clean dlib": distance(clean)}
        posted = np.mean([each for each in map(self.judge, photos) if each is not None], 0)
        row |= {"dlib to the posted photos": distance(samples, posted)}
        row |= quality.measure(samples, references, self.metrics).values
        tiles = [[("photo", each) for each in photos], list(zip(score.captions, samples, strict=True))[:8]]
        save_photo(
            sheet(tiles), self.out / "sheets" / f"{folder.name} {name.replace('/', ' of ')}.png".replace(">", "")
        )
        return row

    def visibility(self, photos: list[Tensor], originals: list[Tensor]) -> dict[str, float | None]:
        """On the detector's box around the face."""
        boxes = [largest_face(self.face_model, each).box for each in originals]
        cloaked, clean = ([*map(_cut, group, boxes)] for group in (photos, originals))
        values = quality.measure(cloaked, clean, ["ssim", "lpips"]).values
        return {"face SSIM": values["ssim"], "face LPIPS": values["lpips"]}
