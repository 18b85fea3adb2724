"""Saying what a long job is doing, and when it will end."""

import time
from dataclasses import replace

from ..progress import Callback, Progress

TIMED_SECONDS = 5  # The work is watched for this long before the time that is left is worked out.


class Timetable:
    """The callback for each stage of a job in turn. `total` is the sum of the stages' lengths, in any unit."""

    def __init__(self, callback: Callback, total: float) -> None:
        self._callback = callback
        self._total = total
        self._start = 0.0  # Of the stage, as is the length.
        self._length = 0.0
        self._doing = self._note = ""
        self._last: tuple[float, float] | None = None  # The time of the stage's last step, and the work done by then.
        self._timed_seconds = self._timed_work = 0.0

    def begin(self, doing: str, length: float) -> None:
        self._start += self._length
        self._doing, self._length, self._last = doing, length, None
        self._announce(self._start)
        self(Progress(0))

    def _announce(self, done: float) -> None:
        self._note = self._doing
        if self._is_timed:
            seconds = (self._total - done) * self._timed_seconds / self._timed_work
            end = time.strftime("%H:%M", time.localtime(time.time() + seconds))
            self._note += f" About {max(1, round(seconds / 60))} min are left, until {end}."

    @property
    def _is_timed(self) -> bool:
        return self._timed_seconds > TIMED_SECONDS and self._timed_work > 0

    def __call__(self, progress: Progress) -> None:
        now, done = time.monotonic(), self._start + self._length * progress.fraction
        if self._last:
            was_timed = self._is_timed
            self._timed_seconds += now - self._last[0]
            self._timed_work += done - self._last[1]
            if not was_timed:
                self._announce(done)
        if progress.fraction:  # What comes before the first step is no guide to the rest.
            self._last = now, done
        self._callback(replace(progress, fraction=done / self._total, note=self._note))
