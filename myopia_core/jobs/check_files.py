"""Checking folders of photos or of samples, for hosts that leave the loading of models to the core."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import MyopiaError
from ..files import require_writable
from ..progress import Callback, silent
from ..report.check_report import CheckReport
from ..report.page import save_report
from ..score.settings import REPORT_FILES
from .attack import Attack
from .check import Check, CheckInputs
from .models import Loader, checking_face_models, load_face_model, load_model
from .receipts import Receipts, cache_folder
from .safety import require_free, require_private
from .samples import RunFolders, load_run
from .settings import ModelChoice
from .sources import Source, find_album


@dataclass(frozen=True, kw_only=True)
class CheckRequest:
    out: Path
    clean: Sequence[Path] = ()
    cloaked: Sequence[Path] = ()
    references: Sequence[Path] = ()
    #: Both sets after a laundering of the user's own, for the full check.
    laundered_clean: Sequence[Path] = ()
    laundered_cloaked: Sequence[Path] = ()
    face_models: Sequence[str] = ()
    optimised_against: str | None = None
    overwrite: bool = False

    def photos(self, paths: Sequence[Path]) -> Sequence[Source]:
        """One of the folders may hold another, or the report."""
        laundered = [*self.laundered_clean, *self.laundered_cloaked]
        folders = filter(Path.is_dir, [*self.clean, *self.cloaked, *self.references, *laundered])
        return find_album(paths, skipping=[self.out, *folders]).sources

    def inputs(self, replaced: Sequence[Path] = ()) -> CheckInputs:
        """Makes sure that the report can be written, along with the `replaced` files, and loads the face models."""
        require_private(self.out, self.cloaked)
        clean, cloaked, references = map(self.photos, (self.clean, self.cloaked, self.references))
        files = [each.file for each in (*clean, *cloaked, *references) if each.file]
        require_free([*(self.out / name for name in REPORT_FILES), *replaced], files, self.overwrite)
        require_writable(self.out)
        return CheckInputs(
            face_models=checking_face_models(self.face_models),
            optimised_against=load_face_model(self.optimised_against) if self.optimised_against else None,
            receipts=Receipts(),
            clean=clean,
            cloaked=cloaked,
            references=references,
        )


def quick_check(
    request: CheckRequest, models: ModelChoice, callback: Callback = silent, *, load: Loader | None = None
) -> CheckReport:
    folders = RunFolders(request.out, Receipts())
    check = Check(request.inputs(folders.files()), trained=False, callback=callback)
    backbone = (load or load_model)(models)
    check.add_round_trip(backbone.vae.round_trip, backbone.native_size, f"the VAE of {backbone.name}", callback)
    return _saved(check.report(), request)


def full_check(
    request: CheckRequest,
    models: ModelChoice,
    attack: Attack,
    callback: Callback = silent,
    *,
    load: Loader | None = None,
) -> CheckReport:
    if not (models.model or load):
        raise MyopiaError("The full check trains a model: give --model, or use --quick.")
    inputs = request.inputs(RunFolders(request.out, Receipts()).files())
    check = Check(inputs, trained=True, callback=callback)
    plan = check.plan(attack, request.photos(request.laundered_clean), request.photos(request.laundered_cloaked))
    check.train(plan, (load or load_model)(models), request.out, cache_folder("class-images"), callback)
    return _saved(check.report(), request)


def check_samples(request: CheckRequest, samples: Mapping[str, Path], callback: Callback = silent) -> CheckReport:
    """`samples` has a folder for some keys of RUNS."""
    runs = {name: load_run(folder) for name, folder in samples.items()}
    check = Check(request.inputs(), trained=True, callback=callback)
    check.add_runs(runs, callback)
    return _saved(check.report(), request)


def _saved(report: CheckReport, request: CheckRequest) -> CheckReport:
    save_report(report, request.out)
    return report
