"""The attack that a full check makes: one attacker, with the same seeds, on each set of photos."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from torch import Tensor

from ..backbone.base import Backbone
from ..backbone.fingerprint import model_digest
from ..digests import digest
from ..faces.crop import head_crop
from ..faces.face import Face
from ..imaging.lazy import Lazy
from ..imaging.tensors import shrunk_levels, size_of, visible_rgb
from ..probe.launder import launder
from ..probe.probe import generate, probe, settle
from ..probe.settings import DEFAULT_LAUNDRY, LAUNDRIES, LaunderSettings, ProbeSettings
from ..progress import Callback
from ..report.evidence import RUNS, Run, Training
from .pairs import Pair
from .samples import RunFolders
from .settings import CheckSettings
from .timetable import Timetable

OWN_LAUNDERING = "your own"
SAMPLING_SHARE = 0.2  # Sampling the untrained model takes about this share of a run's time.


@dataclass(frozen=True, kw_only=True)
class Attack:
    attacker: ProbeSettings = field(default_factory=ProbeSettings)
    laundry: LaunderSettings = LAUNDRIES[DEFAULT_LAUNDRY]
    settings: CheckSettings = field(default_factory=CheckSettings)
    seed: int = 0


@dataclass(frozen=True)
class Shot:
    """A pair of photos, and the person's place in both."""

    pair: Pair
    face: Face

    def as_trained_on(self, cloaked: bool, whole: bool, longest_side: int = 0) -> Tensor:
        """An original that was shrunk for cloaking is shrunk here too, so that the copies differ by the cloak alone."""
        photo = self.pair.cloaked.values()
        longest = min(max(size_of(photo)), longest_side or max(size_of(photo)))
        photo = shrunk_levels(photo if cloaked else self.pair.clean.values(), longest)
        return visible_rgb(photo) if whole else head_crop(photo, self.face)


@dataclass(frozen=True)
class TrainingSet:
    make: Callable[[], Sequence[Tensor]]
    laundering: str = "none"


@dataclass(frozen=True)
class PlannedAttack:
    attack: Attack
    shots: Sequence[Shot]
    laundered: Sequence[Shot]  # Any that the user has laundered their own way.


def _training_sets(plan: PlannedAttack, backbone: Backbone) -> dict[str, TrainingSet]:
    """Returns each run's photos by its key in RUNS."""
    attack, shots, laundered = plan.attack, plan.shots, plan.laundered
    whole, laundry = attack.settings.whole_photos, attack.laundry

    def photos(group: Sequence[Shot], clean: int) -> Lazy:
        """The first `clean` of them are the originals."""
        return Lazy(partial(shot.as_trained_on, index >= clean, whole) for index, shot in enumerate(group))

    def washed(cloaked: bool) -> list[Tensor]:
        """A site shrinks the whole photo, and an attacker purifies only the crop."""
        crops = (shot.as_trained_on(cloaked, whole, laundry.longest_side) for shot in shots)
        return [launder(each, laundry, seed=attack.seed, backbone=backbone) for each in crops]

    sets = {"clean": TrainingSet(partial(photos, shots, len(shots))), "cloaked": TrainingSet(partial(photos, shots, 0))}
    if laundered:
        sets["clean_laundered"] = TrainingSet(partial(photos, laundered, len(laundered)), OWN_LAUNDERING)
        sets["laundered"] = TrainingSet(partial(photos, laundered, 0), OWN_LAUNDERING)
    elif laundry != LaunderSettings():
        sets["clean_laundered"] = TrainingSet(partial(washed, False), str(laundry))
        sets["laundered"] = TrainingSet(partial(washed, True), str(laundry))
    if attack.settings.clean_share:
        clean = min(max(1, round(attack.settings.clean_share * len(shots))), len(shots) - 1)
        sets["mixed"] = TrainingSet(partial(photos, shots, clean))
    return sets


def attack_runs(
    backbone: Backbone, plan: PlannedAttack, folders: RunFolders, class_images: Path, callback: Callback
) -> Iterator[tuple[str, Run]]:
    """Makes each run when it is asked for: the clean one, the untrained model's, and then the rest."""
    settings, seed = settle(backbone, plan.attack.attacker), plan.attack.seed
    sets = _training_sets(plan, backbone)
    attacker = model_digest(backbone, settings.captions[0]), settings, seed
    timetable = Timetable(callback, len(sets) + SAMPLING_SHARE)

    def trained(photos: Sequence[Tensor]) -> Run:
        probed = probe(backbone, photos, settings, cache=class_images, seed=seed, callback=timetable)
        return Run(probed.samples, probed.losses)

    def untrained() -> Run:
        return Run(generate(backbone, settings, seed, timetable))

    for number, (name, training_set) in enumerate(sets.items(), 1):
        timetable.begin(f"Run {number} of {len(sets)}: {RUNS[name].lower()}.", 1)
        photos = training_set.make()
        training = Training(backbone.name, seed, settings, len(photos), training_set.laundering)
        key = digest(attacker, [digest(each) for each in photos])
        yield name, folders.kept(name, key, partial(trained, photos), training)
        if name == "clean":
            timetable.begin("Sampling the model before training.", SAMPLING_SHARE)
            yield "untrained", folders.kept("untrained", digest(attacker), untrained)
