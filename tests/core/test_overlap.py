"""Loading and saving beside the work. Each test waits for an event that only a true overlap can set."""

import errno
from threading import Event

import pytest

from myopia_core.errors import MyopiaError
from myopia_core.files import WriteError
from myopia_core.jobs.overlap import each_photo_overlapped
from myopia_core.jobs.sources import Source
from myopia_core.progress import Progress, silent
from support.photos import face

SOURCES = [Source(face(), name) for name in "abcdef"]
PATIENCE = 30


def name_of(source, _):
    return source.name


def test_the_next_photo_loads_and_the_last_is_saved_during_the_work_and_no_more_is_held():
    loaded, saved = ({each.name: Event() for each in SOURCES} for _ in range(2))

    def work(name, _):
        if name == "c":
            assert loaded["d"].wait(PATIENCE) and saved["b"].wait(PATIENCE) and not loaded["e"].is_set()
        return lambda: saved[name].set() or name

    outcomes = each_photo_overlapped(SOURCES, lambda each, _: loaded[each.name].set() or each.name, work, silent)
    assert outcomes == list("abcdef")


def test_a_photo_that_fails_at_any_stage_costs_only_itself():
    def unless(name, bad):
        if name == bad:
            raise MyopiaError(f"{bad} is bad.")
        return name

    outcomes = each_photo_overlapped(
        SOURCES,
        lambda each, _: unless(each.name, "a"),
        lambda name, _: unless(name, "c") and (lambda: unless(name, "e")),
        silent,
    )
    assert outcomes[1::2] == list("bdf") and [each.name for each in outcomes[::2]] == list("ace")


def test_a_full_disk_ends_the_run_within_one_more_photo():
    worked = []

    def save():
        raise WriteError("The disk is full.") from OSError(errno.ENOSPC, "full")

    with pytest.raises(WriteError):
        each_photo_overlapped(
            SOURCES, name_of, lambda name, watch: watch(Progress(0)) or worked.append(name) or save, silent
        )
    assert len(worked) <= 2


def test_cancelling_stops_a_long_load_and_saves_what_was_finished():
    saved, loading = [], Event()

    def load(source, watch):
        while source.name == "b":
            loading.set()
            watch(Progress(0))
        return source.name

    def cancel(progress):
        if progress.fraction and loading.wait(PATIENCE):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        each_photo_overlapped(SOURCES, load, lambda name, _: lambda: saved.append(name), cancel)
    assert saved == ["a"]
