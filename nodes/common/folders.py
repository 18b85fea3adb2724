"""Places in ComfyUI's folders. A workflow may come from a stranger, so no name leads out of them."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import folder_paths
from comfy_api.latest import io, ui

from ...myopia_core.errors import MyopiaError
from ...myopia_core.marks.keys import Keyring

if TYPE_CHECKING:
    from ...myopia_core.jobs.receipts import Receipts

WORK = "private-work"  # Where Protect keeps its photos, so that they outlast the server.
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


def face_packs() -> Path:
    """Returns the folder in which InstantID, PuLID, IP-Adapter and ReActor keep theirs."""
    return Path(folder_paths.models_dir, "insightface", "models")


def keyring() -> Keyring:
    """The keys are in a folder of a system user, which no address of the server reaches."""
    return Keyring.of_host(Path(folder_paths.get_system_user_directory("myopia"), "keys"))


def receipts() -> "Receipts":
    from ...myopia_core.jobs.receipts import Receipts

    return Receipts(cache("receipts"))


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


def posted_place(prefix: str) -> tuple[Path, Path, str]:
    """Splits Save Photos' prefix into the folder to post, a subfolder of that, and a stem.

    The output folder itself holds private things too, so a prefix with no folder gets the usual one.
    """
    *folders, stem = output_stem(prefix).relative_to(outputs()).parts
    root, *deeper = folders or [POSTED]
    return outputs() / root, Path(*deeper), stem


def require_not_posted(folder: Path, advice: str) -> None:
    """Keeps uncloaked faces out of the folders of cloaked photos."""
    from ...myopia_core.jobs.safety import posted_folder_around

    top = folder.relative_to(outputs()).parts[0]
    if top.casefold() == POSTED or posted_folder_around(folder, receipts()):
        raise MyopiaError(f"output/{top} is for photos that are safe to post. {advice}")


def private_folder(prefix: str) -> Path:
    """Returns a new numbered folder, for what shows or teaches an uncloaked face."""
    stem = output_stem(prefix)
    require_not_posted(stem, f"Choose another folder than {prefix!r}.")
    folders = (stem.with_name(f"{stem.name}_{number:05}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())


def saved_result(path: Path) -> Any:
    """A saved picture, for the page to show."""
    return ui.SavedResult(path.name, "/".join(path.relative_to(outputs()).parts[:-1]), io.FolderType.output)


def described(path: Path) -> str:
    return f"output/{path.relative_to(outputs()).as_posix()}"
