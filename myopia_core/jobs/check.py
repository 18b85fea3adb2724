"""Checking folders of photos or of samples, and writing the report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..errors import MyopiaError
from ..faces.model import FaceModel
from ..files import require_writable
from ..photos import find_photos, load_photos
from ..probe.settings import LaunderSettings, ProbeSettings
from ..progress import Callback, silent
from ..report.findings import RUNS, CheckReport, Evidence, assess, photo_evidence
from ..report.page import save_report
from ..score.identity import Person
from ..score.pairs import pair_photos
from ..score.settings import REPORT_FILES
from .evidence import full_evidence, quick_evidence, split_photos
from .models import checking_face_models, load_face_model, load_model
from .receipts import Receipts, cache_folder
from .safety import require_free, require_private
from .samples import earlier_run, kept_run, load_run
from .settings import ModelChoice
from .sources import Album, find_album


@dataclass(frozen=True, kw_only=True)
class ReportRequest:
    out: Path
    references: Sequence[Path] = ()
    face_models: Sequence[str] = ()
    optimised_against: str | None = None
    overwrite: bool = False

    def load_face_models(self) -> tuple[list[FaceModel], FaceModel | None]:
        """Returns those that score, and the one that the cloak was optimised against."""
        used = load_face_model(self.optimised_against) if self.optimised_against else None
        return checking_face_models(self.face_models), used


def _albums(clean: Path, cloaked: Path, request: ReportRequest) -> tuple[Album, Album]:
    """One of the folders may hold the other, the references or the report."""
    require_private(request.out, [cloaked])
    skipping = [clean, cloaked, request.out, *filter(Path.is_dir, request.references)]
    return find_album([clean], skipping=skipping), find_album([cloaked], skipping=skipping)


def check_files(
    clean: Path,
    cloaked: Path,
    request: ReportRequest,
    models: ModelChoice,
    *,
    attacker: ProbeSettings | None,
    laundry: LaunderSettings,
    seed: int = 0,
    callback: Callback = silent,
) -> CheckReport:
    """Runs the full check, or the quick one if there is no `attacker`."""
    if attacker and not models.model:
        raise MyopiaError("The full check trains a model: give --model, or use --quick.")
    originals, copies = _albums(clean, cloaked, request)
    references = load_photos(request.references)
    earlier = [file for name in RUNS for file in earlier_run(request.out / f"{name}-samples")]
    inputs = originals.files + copies.files + find_photos(request.references)
    require_free([request.out / name for name in REPORT_FILES] + earlier, inputs, request.overwrite)
    require_writable(request.out)
    face_models, used = request.load_face_models()

    if attacker is None:
        people = [Person(model, references or originals.photos) for model in face_models]
        paired_clean, paired_cloaked, _ = pair_photos(originals.photos, copies.photos)
        return _reported(quick_evidence(load_model(models), paired_clean, paired_cloaked), people, used, request.out)

    split = split_photos(originals.photos, copies.photos, references)
    people = [Person(model, split.references, split.clean) for model in face_models]  # Bad references fail here.
    evidence = full_evidence(
        load_model(models),
        split,
        attacker,
        laundry,
        cache=cache_folder("class-images"),
        seed=seed,
        callback=callback,
        kept=partial(kept_run, request.out, Receipts()),
    )
    for name in RUNS.keys() - evidence.runs.keys():
        for file in earlier_run(request.out / f"{name}-samples"):
            file.unlink()
    return _reported(evidence, people, used, request.out)


def report_on_samples(samples: dict[str, Path], photos: Sequence[Path], request: ReportRequest) -> CheckReport:
    """`samples` has a folder for some keys of RUNS. `photos` is empty, or the clean and the cloaked training photos."""
    require_private(request.out)
    require_free([request.out / name for name in REPORT_FILES], [], request.overwrite)
    runs = {name: load_run(samples[name]) for name in RUNS if name in samples}
    references = load_photos(request.references)
    paired = {}
    if photos:
        originals, copies = _albums(photos[0], photos[1], request)
        clean, cloaked, _ = pair_photos(originals.photos, copies.photos)
        paired = photo_evidence(clean, cloaked, None)
    face_models, used = request.load_face_models()
    people = [Person(model, references, paired.get("clean", ())) for model in face_models]
    return _reported(Evidence(runs, paired), people, used, request.out)


def _reported(evidence: Evidence, people: list[Person], used: FaceModel | None, out: Path) -> CheckReport:
    report = assess(evidence, people, used)
    save_report(report, out)
    return report
