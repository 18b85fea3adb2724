"""Places in ComfyUI's output folder. A workflow may come from a stranger, so no name leads out of it."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io, ui

from ..myopia_core.errors import MyopiaError


def _output() -> Path:
    return Path(folder_paths.get_output_directory()).resolve()


def free_paths(prefix: str, suffix: str = "") -> Iterator[Path]:
    """Numbered paths that nothing has yet."""
    stem = (_output() / prefix).resolve()
    if _output() not in stem.parents:
        raise MyopiaError(f"{prefix!r} is not a name inside the output folder.")
    numbered = (stem.with_name(f"{stem.name}_{number:05}{suffix}") for number in count(1))
    return (path for path in numbered if not path.exists())


def shown(path: Path) -> Any:
    """A saved picture, for the page to show."""
    return ui.SavedResult(path.name, "/".join(path.relative_to(_output()).parts[:-1]), io.FolderType.output)


def described(path: Path) -> str:
    return f"output/{path.relative_to(_output()).as_posix()}"
