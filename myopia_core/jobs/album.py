"""The album job: cloak each photo, judge the file that it becomes, and store that. A bad photo costs only itself."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from ..cloak.choice import Survey
from ..cloak.judge import Judge
from ..cloak.protect import NothingToCloakError, Protector, skipped_faces
from ..cloak.result import CloakReport, Problem
from ..digests import digest
from ..imaging.decoding import Photo, decode
from ..imaging.encoding import LEAST_KEPT, encode, kept_share, require_fits
from ..imaging.formats import Format
from ..imaging.tensors import require_image, size_of
from ..progress import Callback, part, silent
from .destination import Encoded, Store
from .overlap import each_photo, each_photo_overlapped
from .receipts import release
from .results import AlbumResult, PhotoResult
from .settings import AlbumSettings
from .sources import Album, Mention, Source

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
    survey: Survey


def protect_album(
    protector: Protector,
    album: Album,
    store: Store,
    settings: AlbumSettings,
    *,
    notes: Sequence[str] = (),
    callback: Callback = silent,
    team: Team | None = None,
) -> AlbumResult:
    """Cloaks the photos that the store does not hold yet."""
    store.plan(album.sources)
    fingerprint = protector.fingerprint

    def load(source: Source, watch: Callback) -> _Loaded | PhotoResult:
        choices = source.choice, source.mask, settings.long_edge, settings.pass_through
        recipe = digest(release(), fingerprint, source.digest, *choices)
        earlier = store.find(source, recipe)
        if earlier and not settings.candidates:
            return earlier
        original, survey = _surveyed(protector, source, settings, watch)
        require_fits(original.values, store.format)
        return _Loaded(source, recipe, earlier, original, survey)

    def save(loaded: _Loaded, photo: Photo, report: CloakReport) -> PhotoResult:
        if copy := store.find(loaded.source, loaded.recipe):  # The photo before this one may have been the same.
            return copy
        encoded = _encode(photo, loaded.original, report, store.format, protector.judge)
        return store.put(loaded.source, loaded.recipe, encoded)

    def work(loaded: _Loaded | PhotoResult, watch: Callback) -> Callable[[], PhotoResult]:
        if isinstance(loaded, PhotoResult):
            return lambda: loaded
        shares = 1 + CANDIDATE_COST * settings.candidates
        cloaked = loaded.earlier or _cloak(protector, loaded.original, loaded.survey, settings, part(watch, 0, shares))
        rest = part(watch, 1, shares, shares - 1)
        candidates = protector.candidates(loaded.original.values, loaded.survey, settings.candidates, rest)
        if isinstance(cloaked, PhotoResult):
            return lambda: replace(cloaked, candidates=candidates)
        return lambda: replace(save(loaded, *cloaked), candidates=candidates)

    outcomes = each_photo_overlapped(team.share(album.sources) if team else album.sources, load, work, callback)
    return _result(team.gather(outcomes) if team else outcomes, AlbumResult(notes, [], [], album.others))


def export_album(cloaked: AlbumResult, judge: Judge, store: Store, callback: Callback = silent) -> AlbumResult:
    """Copies finished photos to another store, in its format. A format that loses detail is judged again."""
    results = {each.source: each for each in cloaked.photos}
    store.plan(list(results))

    def export(source: Source, watch: Callback) -> PhotoResult:
        result = results[source]
        if earlier := store.find(source, result.recipe):
            return earlier
        original = source.read().shrunk(max(result.report.width, result.report.height))
        photo = replace(decode(result.output), credits=original.credits)
        return store.put(source, result.recipe, _encode(photo, original, result.report, store.format, judge))

    return _result(each_photo(list(results), export, callback), cloaked)


def _result(outcomes: Sequence[PhotoResult | Mention], so_far: AlbumResult) -> AlbumResult:
    photos = [each for each in outcomes if isinstance(each, PhotoResult)]
    failures = [each for each in outcomes if isinstance(each, Mention)]
    return replace(so_far, photos=photos, failures=[*so_far.failures, *failures])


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


def _encode(photo: Photo, original: Photo, report: CloakReport, chosen: Format, judge: Judge) -> Encoded:
    """A PNG in sRGB holds the very pixels that were judged. Any other file is read back and judged again."""
    content = encode(photo, chosen)
    encoders = judge.encoders if report.has_face_layer else ()
    if not report.peak or (chosen.format == "png" and not photo.wide):
        return Encoded(content, report, original.values, photo.values, encoders)
    saved = decode(io.BytesIO(content)).values
    report = judge(report, original.values, saved)
    kept = kept_share(original.values, photo.values, saved)
    if kept < LEAST_KEPT:
        reason = f"{chosen.format} at quality {chosen.quality} keeps only {kept:.0%} of the cloak."
        next_step = "Raise the quality, or use png." if chosen.quality < 100 else "Use png."
        report = report.with_problem(Problem(reason, next_step))
    return Encoded(content, report, original.values, saved, encoders)
