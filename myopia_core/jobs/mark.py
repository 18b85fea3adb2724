"""The mark job: mark each photo, read the mark back from the file that it becomes, and store that."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..cloak.result import CloakReport
from ..digests import digest
from ..errors import MyopiaError
from ..imaging.decoding import Photo
from ..imaging.encoding import require_fits
from ..imaging.formats import Format
from ..imaging.tensors import size_of
from ..marks.keys import Key
from ..marks.photo.mark import Marker
from ..progress import Callback, silent
from .destination import Destination, Store
from .overlap import each_photo_overlapped
from .reading_back import Inspector
from .receipts import Receipts, release
from .results import AlbumResult, PhotoResult
from .safety import require_private
from .sources import Album, Source, find_album


def marker_for(key: Key | None, id: int) -> Marker | None:
    """Returns what marks an album before its cloak, if a mark is wanted."""
    if id and not key:
        raise MyopiaError(f"The id {id} is for a mark, and there is no key. Give a key, or set id to 0.")
    return Marker(key, id) if key else None


def mark_album(marker: Marker, album: Album, store: Store, callback: Callback = silent) -> AlbumResult:
    """Marks the photos that the store does not hold yet. It adds no cloak."""
    store.plan(album.sources)
    inspect = Inspector(marker=marker)

    def recipe_of(source: Source) -> str:
        return digest(release(), marker.fingerprint, source.digest)

    def load(source: Source, _: Callback) -> tuple[Source, Photo] | PhotoResult:
        return store.find(source, recipe_of(source)) or (source, source.read())

    def work(loaded: tuple[Source, Photo] | PhotoResult, _: Callback) -> Callable[[], PhotoResult]:
        if isinstance(loaded, PhotoResult):
            return lambda: loaded
        source, original = loaded
        require_fits(original.values, store.format)
        marked = replace(original, values=marker(original.values))
        height, width = size_of(marked.values)
        report = CloakReport(width, height, marked_only=True)
        return lambda: store.put(source, recipe_of(source), inspect(marked, original, report, store.format))

    outcomes = each_photo_overlapped(album.sources, load, work, callback)
    return AlbumResult([], [], [], album.others, "marked").with_outcomes(outcomes)


def mark_files(
    photos: Sequence[Path],
    marker: Marker,
    out: Path,
    format: Format,
    *,
    overwrite: bool = False,
    callback: Callback = silent,
) -> tuple[AlbumResult, Destination]:
    """Only the photos whose mark reads back reach `out`, which may not be a folder of cloaked photos."""
    require_private(out)
    destination = Destination.at(out, format, Receipts(), overwrite)
    album = find_album(photos, skipping=destination.folders)
    destination.require_usable(album.files)
    return mark_album(marker, album, destination, callback), destination
