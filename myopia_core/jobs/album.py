"""The album job: cloak each photo, judge the file that it becomes, and store that. A bad photo costs only itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from ..cloak.choice import Survey
from ..cloak.protect import NothingToCloakError, Protector, skipped_faces
from ..cloak.result import CloakReport
from ..digests import digest
from ..imaging.decoding import Photo, decode
from ..imaging.encoding import require_fits
from ..imaging.tensors import require_image, size_of
from ..marks.photo.mark import Marker
from ..progress import Callback, part, silent
from .destination import Store
from .overlap import each_photo, each_photo_overlapped
from .reading_back import Inspector
from .receipts import release
from .results import AlbumResult, PhotoResult
from .settings import AlbumSettings
from .sources import Album, Source

T = TypeVar("T")
CANDIDATE_COST = 0.3  # In whole cloaks, for the progress bar.


class Team(Protocol):
    """The processes that share an album."""

    def share(self, items: Sequence[T], /) -> Sequence[T]:
        """Returns this process's photos."""

    def gather(self, share: list[T], /) -> list[T]:
        """Returns every process's outcomes, in the album's order."""


@dataclass(frozen=True)
class _Loaded:
    source: Source
    recipe: str  # A hash of all that its cloak depends on.
    earlier: PhotoResult | None  # What the store holds of it already.
    original: Photo
    marked: Photo  # The original, if there is no mark.
    survey: Survey


def protect_album(
    protector: Protector,
    album: Album,
    store: Store,
    settings: AlbumSettings,
    *,
    marker: Marker | None = None,
    notes: Sequence[str] = (),
    callback: Callback = silent,
    team: Team | None = None,
) -> AlbumResult:
    """Cloaks the photos that the store does not hold yet.

    A mark goes on first, so that the cloak is optimised with it in place.
    """
    store.plan(album.sources)
    fingerprint = protector.fingerprint, marker and marker.fingerprint
    inspect = Inspector(protector.judge, marker)

    def load(source: Source, watch: Callback) -> _Loaded | PhotoResult:
        choices = source.choice, source.mask, settings.long_edge, settings.pass_through
        recipe = digest(release(), fingerprint, source.digest, *choices)
        earlier = store.find(source, recipe)
        if earlier and not settings.candidates:
            return earlier
        original, survey = _surveyed(protector, source, settings, watch)
        require_fits(original.values, store.format)
        marked = replace(original, values=marker(original.values)) if marker else original
        return _Loaded(source, recipe, earlier, original, marked, survey)

    def save(loaded: _Loaded, photo: Photo, report: CloakReport) -> PhotoResult:
        if copy := store.find(loaded.source, loaded.recipe):  # The photo before this one may have been the same.
            return copy
        return store.put(loaded.source, loaded.recipe, inspect(photo, loaded.original, report, store.format))

    def work(loaded: _Loaded | PhotoResult, watch: Callback) -> Callable[[], PhotoResult]:
        if isinstance(loaded, PhotoResult):
            return lambda: loaded
        shares = 1 + CANDIDATE_COST * settings.candidates
        cloaked = loaded.earlier or _cloak(protector, loaded.marked, loaded.survey, settings, part(watch, 0, shares))
        rest = part(watch, 1, shares, shares - 1)
        candidates = protector.candidates(loaded.marked.values, loaded.survey, settings.candidates, rest)
        if isinstance(cloaked, PhotoResult):
            return lambda: replace(cloaked, candidates=candidates)
        return lambda: replace(save(loaded, *cloaked), candidates=candidates)

    outcomes = each_photo_overlapped(team.share(album.sources) if team else album.sources, load, work, callback)
    return AlbumResult(notes, [], [], album.others).with_outcomes(team.gather(outcomes) if team else outcomes)


def export_album(cloaked: AlbumResult, inspect: Inspector, store: Store, callback: Callback = silent) -> AlbumResult:
    """Copies finished photos to another store, in its format. A format that loses detail is judged again."""
    results = {each.source: each for each in cloaked.photos}
    store.plan(list(results))

    def export(source: Source, watch: Callback) -> PhotoResult:
        result = results[source]
        if earlier := store.find(source, result.recipe):
            return earlier
        original = source.read().shrunk(max(result.report.width, result.report.height))
        photo = replace(decode(result.output), credits=original.credits)
        return store.put(source, result.recipe, inspect(photo, original, result.report, store.format))

    return cloaked.with_outcomes(each_photo(list(results), export, callback))


def _surveyed(
    protector: Protector, source: Source, settings: AlbumSettings, callback: Callback
) -> tuple[Photo, Survey]:
    """Faces are found and numbered at the photo's own size, so that shrinking it changes no one's number."""
    full = source.read()
    require_image(full.values)
    photo = full.shrunk(settings.long_edge)
    return photo, protector.chooser.survey(
        full.values, source.choice, source.read_mask(), size_of(photo.values), callback
    )


def _cloak(
    protector: Protector, original: Photo, survey: Survey, settings: AlbumSettings, callback: Callback
) -> tuple[Photo, CloakReport]:
    """A photo in which there is nothing to cloak comes back as it was, with a report that says so."""
    try:
        cloaked = protector.cloak(original.values, survey, callback)
    except NothingToCloakError as error:
        report = skipped_faces(survey, size_of(original.values))
        if survey.absent and settings.pass_through:
            report = replace(report, passed_through=True)
        elif error.problem not in report.problems:
            report = report.with_problem(error.problem)
        return original, report
    return replace(original, values=cloaked.levels), cloaked.report
