"""Working through photos one at a time, so that a bad one costs only itself."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from ..errors import MyopiaError
from ..progress import Callback, Progress, part
from .common import Outcome, progress_bar

#: Takes a source to its target, and returns what there is to say, as data and as text.
Work = Callable[[Path, Path, Callback], tuple[dict[str, Any], str]]


def targets_for(sources: Sequence[Path], folder: Path) -> list[Path]:
    """<stem>.png, numbered when an earlier photo has that stem. Case is ignored, as many file systems ignore it."""
    own = {source.stem.casefold() for source in sources}
    stems: dict[str, str] = {}
    for source in sources:
        stem = source.stem
        if stem.casefold() in stems:
            numbered = (f"{source.stem}-{number}" for number in count(2))
            stem = next(each for each in numbered if each.casefold() not in own and each.casefold() not in stems)
        stems[stem.casefold()] = stem
    return [folder / f"{stem}.png" for stem in stems.values()]


def each_photo(
    sources: Sequence[Path], targets: Sequence[Path], work: Work, verb: str, heading: str, data: dict[str, Any]
) -> Outcome:
    done, failed, lines = [], [], [heading]
    with progress_bar(verb.capitalize()) as callback:
        for index, (source, target) in enumerate(zip(sources, targets, strict=True)):
            try:
                facts, line = work(source, target, part(callback, index, len(sources)))
            except MyopiaError as error:
                failed.append({"source": str(source), "error": str(error).removeprefix(f"{source}: ")})
                continue
            done.append({"source": str(source), "output": str(target), **facts})
            lines.append(f"{source} -> {target}: {line}")
        callback(Progress(1))
    return Outcome(
        data | {"photos": done, "failures": failed},
        "\n".join([*lines, f"{verb.capitalize()} {len(done)} of {len(sources)}."]),
        [f"{each['source']} was NOT {verb}: {each['error']}" for each in failed],
    )
