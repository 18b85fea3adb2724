"""The check, for every host. All that can be known to be wrong is refused before anything is trained."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..backbone.base import Backbone
from ..errors import MyopiaError
from ..faces.model import FaceModel
from ..progress import Callback, Progress, part, silent
from ..report.check_report import CheckReport
from ..report.evidence import RUNS, Evidence, Run, require_same_attacker
from ..report.findings import Finding
from ..report.verdict import FEWEST_SAMPLES, unlearned
from ..score.faces import Sighting, all_sightings
from .attack import Attack, PlannedAttack, Shot, attack_runs
from .following import RoundTrip, followed, through_vae
from .independence import recognisers_of
from .pairs import paired
from .receipts import Receipts
from .samples import RunFolders
from .sources import Source
from .subject import find_subject

ANYWAY = "To train all the same, turn on the setting 'anyway'."


@dataclass(frozen=True, kw_only=True)
class CheckInputs:
    """The first of the face models finds the faces and tells people apart. All of them judge."""

    face_models: Sequence[FaceModel]
    receipts: Receipts
    optimised_against: FaceModel | None = None
    clean: Sequence[Source] = ()
    cloaked: Sequence[Source] = ()
    references: Sequence[Source] = ()


class Check:
    """Making one reads the photos. `trained` says that they were, or will be, trained on.

    `add_round_trip`, `add_runs`, and `plan` followed by `train`, each add to the evidence. `report` judges it.
    """

    def __init__(self, inputs: CheckInputs, *, trained: bool, callback: Callback = silent) -> None:
        self._inputs = inputs
        self._model = inputs.face_models[0]
        self._subject = find_subject(
            self._model, inputs.clean, inputs.cloaked, inputs.references, trained=trained, callback=callback
        )
        photos = []
        for pair, faces in self._subject.faces.items():
            callback(Progress(0))
            photos.append(followed(self._model, pair, faces))
        self._evidence = Evidence(photos)
        self._recognisers = recognisers_of(
            inputs.face_models,
            inputs.optimised_against,
            inputs.cloaked,
            self._subject.person,
            self._evidence.appearances,
            inputs.receipts,
        )
        self._sample_faces: dict[str, list[list[Sighting]]] = {}

    def _note(self, condition: str) -> None:
        self._evidence = replace(self._evidence, conditions=[*self._evidence.conditions, condition])

    def add_round_trip(self, round_trip: RoundTrip, size: int, vae_name: str, callback: Callback = silent) -> None:
        """Adds what a VAE keeps of each head. `size` is the one that its model trains at."""
        photos = []
        for index, photo in enumerate(self._evidence.photos):
            callback(Progress(index / len(self._evidence.photos)))
            photos.append(through_vae(self._model, photo, round_trip, size))
        self._evidence = replace(self._evidence, photos=photos)
        self._note(f"The round trip went through {vae_name}.")

    def add_runs(self, runs: Mapping[str, Run], callback: Callback = silent) -> None:
        """Takes runs by their keys in RUNS, and finds the faces in their samples."""
        person = self._subject.person
        assert person is not None
        require_same_attacker(runs)
        for index, (name, run) in enumerate(runs.items()):
            watch = part(callback, index, len(runs))
            self._sample_faces[name] = []
            for number, sample in enumerate(run.samples):
                watch(Progress(number / len(run.samples)))
                self._sample_faces[name].append(person.candidates_in(sample))
        known = {**self._evidence.runs, **runs}
        self._evidence = replace(self._evidence, runs={name: known[name] for name in RUNS if name in known})

    def plan(
        self, attack: Attack, laundered_clean: Sequence[Source] = (), laundered_cloaked: Sequence[Source] = ()
    ) -> PlannedAttack:
        """Refuses an attack that could not give a verdict. Photos that the user laundered replace our laundering."""
        faces, held_out = self._subject.faces, self._subject.held_out
        shots = [Shot(pair, each.face) for pair in faces if pair.clean not in held_out for each in faces[pair]]
        if attack.settings.clean_share and len(shots) < 2:
            raise MyopiaError("A mix of clean and cloaked photos needs two photos of the person to train on.")
        if not attack.settings.anyway:
            self._require_verdict_possible(attack)
        own = self._own_laundering(laundered_clean, laundered_cloaked) if laundered_clean or laundered_cloaked else []
        for group in filter(None, (shots, own)):
            attack.attacker.captions_for(len(group))
        return PlannedAttack(attack, shots, own)

    def _require_verdict_possible(self, attack: Attack) -> None:
        count = attack.attacker.samples * len(attack.attacker.prompt_list)
        if count < FEWEST_SAMPLES:
            raise MyopiaError(f"A verdict needs {FEWEST_SAMPLES} samples, not {count}. Raise samples. {ANYWAY}")
        if not any(each.independent for each in self._recognisers):
            raise MyopiaError(
                f"No recogniser here can vouch for the cloak: {'; '.join(map(str, self._recognisers))}. "
                f"Add a face model of another family. {ANYWAY}"
            )

    def _own_laundering(self, clean: Sequence[Source], cloaked: Sequence[Source]) -> list[Shot]:
        person = self._subject.person
        if not (clean and cloaked):
            raise MyopiaError("Launder the clean photos too, in the same way, and give both: they are the baseline.")
        if not (person and self._inputs.references):
            raise MyopiaError("Photos that you laundered yourself are all trained on, so give references too.")
        found = {pair: person.among(all_sightings(self._model, pair.clean.values())) for pair in paired(clean, cloaked)}
        if not any(found.values()):
            raise MyopiaError("After your laundering the person cannot be found even in the clean photos.")
        return [Shot(pair, each.face) for pair, each in found.items() if each]

    def train(
        self, plan: PlannedAttack, backbone: Backbone, out: Path, class_images: Path, callback: Callback = silent
    ) -> None:
        """Makes the runs, and saves them under `out`. It stops if the clean photos do not teach the face."""
        settings = plan.attack.settings
        folders = RunFolders(out, self._inputs.receipts)
        for name, run in attack_runs(backbone, plan, folders, class_images, callback):
            self.add_runs({name: run})
            if name == "untrained" and not (settings.anyway or self._has_learned()):
                break
        for file in folders.files(but_for=self._evidence.runs):
            file.unlink()
        self._note(f"The attacker was given {'whole photos' if settings.whole_photos else 'crops of your head'}.")

    def _findings(self) -> list[Finding]:
        samples = {name: self._sample_faces[name] for name in self._evidence.runs}
        person, appearances = self._subject.person, self._evidence.appearances
        return [Finding.of(each, person, appearances, samples) for each in self._recognisers]

    def _has_learned(self) -> bool:
        scores = [each.runs for each in self._findings()]
        return not all(unlearned(each["clean"].matches, each["untrained"].matches) for each in scores)

    def report(self) -> CheckReport:
        return CheckReport(self._evidence, self._subject.person, self._findings())
