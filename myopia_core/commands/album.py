"""Working through photos one at a time, so that a bad one costs only itself."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..errors import MyopiaError
from ..files import distinct_stems
from ..progress import Callback, Progress, part
from .common import Outcome, progress_bar
from .launch import gathered

#: Takes a source to its target, and returns what there is to say, as data and as text.
Work = Callable[[Path, Path, Callback], tuple[dict[str, Any], str]]


def targets_for(sources: Sequence[Path], folder: Path, suffix: str = ".png") -> list[Path]:
    return [folder / f"{stem}{suffix}" for stem in distinct_stems(sources)]


def each_photo(
    pairs: Sequence[tuple[Path, Path]], work: Work, verb: str, heading: str, data: dict[str, Any]
) -> Outcome:
    """`pairs` are this process's sources with their targets. The outcome is that of all processes."""
    results = []
    with progress_bar(verb.capitalize()) as callback:
        for index, (source, target) in enumerate(pairs):
            try:
                facts, line = work(source, target, part(callback, index, len(pairs)))
                results.append(
                    ({"source": str(source), "output": str(target), **facts}, f"{source} -> {target}: {line}")
                )
            except MyopiaError as error:
                results.append(({"source": str(source), "error": str(error)}, ""))
        callback(Progress(1))
    results = gathered(results)
    done, failed = ([facts for facts, line in results if bool(line) == wanted] for wanted in (True, False))
    return Outcome(
        data | {"photos": done, "failures": failed},
        "\n".join(
            [heading, *(line for _, line in results if line), f"{verb.capitalize()} {len(done)} of {len(results)}."]
        ),
        [f"{each['source']} was NOT {verb}: {each['error']}" for each in failed],
    )
