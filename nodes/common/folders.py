"""Places in ComfyUI's folders. A workflow may come from a stranger, so no name leads out of them."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import folder_paths
from comfy_api.latest import io, ui

from ...myopia_core.errors import MyopiaError

POSTED = "cloaked"  # Save Photos' folder, unless it is given another


def inputs() -> Path:
    return Path(folder_paths.get_input_directory()).resolve()


def outputs() -> Path:
    return Path(folder_paths.get_output_directory()).resolve()


def temporary() -> Path:
    """The host empties it when it starts."""
    return Path(folder_paths.get_temp_directory())


def cache(name: str) -> Path:
    return Path(folder_paths.models_dir, "myopia", name)


def _inside(root: Path, name: str) -> Path | None:
    # Resolving a network path would already contact its server, so drives and roots are refused first.
    path = None if Path(name).anchor or "\0" in name else (root / name).resolve()
    return path if path and path.is_relative_to(root) else None


def input_path(name: str) -> Path:
    if not (path := _inside(inputs(), name)):
        raise MyopiaError(f"{name!r} is not inside the input folder.")
    return path


def output_stem(prefix: str) -> Path:
    if not (stem := _inside(outputs(), prefix)) or stem == outputs():
        raise MyopiaError(f"{prefix!r} is not a name inside the output folder.")
    return stem


def numbered(stem: Path, suffix: str = "") -> Iterator[Path]:
    return (stem.with_name(f"{stem.name}_{number:05}{suffix}") for number in count(1))


def private_folder(prefix: str) -> Path:
    """A new numbered folder, for what shows or teaches an uncloaked face."""
    if output_stem(prefix).relative_to(outputs()).parts[0].casefold() == POSTED:
        raise MyopiaError(
            f"output/{POSTED} is for photos that are safe to post. Choose another folder than {prefix!r}."
        )
    return next(path for path in numbered(output_stem(prefix)) if not path.exists())


def shown(path: Path) -> Any:
    """A saved picture, for the page to show."""
    return ui.SavedResult(path.name, "/".join(path.relative_to(outputs()).parts[:-1]), io.FolderType.output)


def described(path: Path) -> str:
    return f"output/{path.relative_to(outputs()).as_posix()}"
