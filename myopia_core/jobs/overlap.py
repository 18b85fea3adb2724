"""Going through an album so that a bad photo costs only itself, and the device never waits for a file."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import partial
from threading import Event
from typing import TypeVar

from ..errors import MyopiaError, naming_lack_of_memory
from ..files import WriteError
from ..progress import Callback, Progress, part
from .sources import Mention, Source

T = TypeVar("T")
Loaded = TypeVar("Loaded")
WATCH_EVERY = 0.2  # Seconds. The callback is how a host cancels, so it is also called while a photo loads.


def _outcome(source: Source, work: Callable[[], T]) -> T | Mention:
    """Turns what goes wrong with a photo into its outcome. A full disk ends the run."""
    try:
        with naming_lack_of_memory():
            return work()
    except (MyopiaError, OSError) as error:
        if isinstance(error, WriteError) and error.disk_is_full:
            raise
        return Mention(source.name, str(error), source.file)


def each_photo(
    sources: Sequence[Source], work: Callable[[Source, Callback], T], callback: Callback
) -> list[T | Mention]:
    """Does the work for one photo after another."""
    outcomes = []
    for index, source in enumerate(sources):
        outcomes.append(_outcome(source, partial(work, source, part(callback, index, len(sources)))))
        callback(Progress((index + 1) / len(sources)))
    return outcomes


def each_photo_overlapped(
    sources: Sequence[Source],
    load: Callable[[Source, Callback], Loaded],
    work: Callable[[Loaded, Callback], Callable[[], T]],
    callback: Callback,
) -> list[T | Mention]:
    """Does the work in this thread, while one other loads the next photo and saves the last.

    `work` returns the call that saves its result. A run that is cancelled still saves what was finished.
    """
    stopped = Event()
    saves: list[Future[T | Mention]] = []

    def until_stopped(_: Progress) -> None:
        if stopped.is_set():
            raise CancelledError

    def until_disk_is_full(progress: Progress) -> None:
        while saves and saves[0].done():
            saves.pop(0).result()
        callback(progress)

    with ThreadPoolExecutor(1, "myopia-files") as files:
        loads = (files.submit(load, each, until_stopped) for each in sources)
        ahead = next(loads, None)

        def work_on_next(source: Source, watch: Callback) -> Future[T | Mention]:
            nonlocal ahead
            loading, ahead = ahead, next(loads, None)
            assert loading is not None
            while wait([loading], WATCH_EVERY).not_done:
                watch(Progress(0))
            save = work(loading.result(), watch)
            saves.append(files.submit(_outcome, source, save))
            return saves[-1]

        try:
            outcomes = each_photo(sources, work_on_next, until_disk_is_full)
        finally:
            stopped.set()
    return [each if isinstance(each, Mention) else each.result() for each in outcomes]
