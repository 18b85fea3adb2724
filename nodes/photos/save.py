"""The Save Photos node."""

from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

from comfy_api.latest import io, ui

from ...myopia_core.errors import MyopiaError
from ...myopia_core.files import write_bytes
from ...myopia_core.imaging.formats import Format
from ...myopia_core.progress import Progress
from ..common.album import Album, Entry, entries_in, failures_in, photos_input
from ..common.display import progress_bar
from ..common.folders import POSTED, numbered, output_stem, shown
from ..common.inputs import CATEGORY, widget


def _paths_for(entry: Entry, stem: Path, suffix: str) -> Iterator[Path]:
    if not entry.name:
        return numbered(stem, suffix)
    return (stem.with_name(f"{Path(entry.name).stem}{end}{suffix}") for end in chain([""], map("-{}".format, count(2))))


def _save(entry: Entry, stem: Path, chosen: Format, taken: list[Path]) -> Path:
    """No file is replaced. A named photo that an earlier run saved is not saved twice."""
    from ...myopia_core.imaging.encoding import encode

    original = entry.original.values() if entry.original and chosen.format != "png" else None
    content = encode(entry.read(), chosen, original)
    for path in _paths_for(entry, stem, chosen.suffix):
        if not path.exists():
            write_bytes(content, path)
            break
        if entry.name and path not in taken and path.read_bytes() == content:
            break
    return path


class MyopiaSavePhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaSavePhotos",
            display_name="Save Photos",
            category=CATEGORY,
            description="Saves files that hold pixels only. Save Image embeds the workflow, seed and source's name.",
            is_output_node=True,
            inputs=[
                photos_input("images", "The cloaked photos. For jpeg and webp, use Protect's album."),
                io.String.Input(
                    "filename_prefix",
                    default=f"{POSTED}/photo",
                    tooltip="Folder and name inside the output folder. An album's photos keep their own names. "
                    "No file is replaced.",
                ),
                *(widget(name, option, optional=True) for name, option in Format.declared().items()),
            ],
        )

    @classmethod
    def execute(cls, images: Any, filename_prefix: str, **options: Any) -> io.NodeOutput:
        entries, failures, saved = entries_in([images]), failures_in([images]), list[Path]()
        stem, chosen, callback = output_stem(filename_prefix), Format(**options), progress_bar()
        if isinstance(images, Album) and not all(entry.original for entry in entries):
            raise MyopiaError("This album has not been through Protect, so nothing was saved. Is Protect bypassed?")
        for index, entry in enumerate(entries):
            try:
                saved.append(_save(entry, stem, chosen, saved))
            except MyopiaError as error:
                failures.append(f"{entry.name or f'Photo {index + 1}'} was NOT saved: {error}")
            callback(Progress((index + 1) / len(entries)))
        if failures:
            raise MyopiaError("\n".join([*failures, f"Saved {len(saved)} of {len(saved) + len(failures)}."]))
        return io.NodeOutput(ui=ui.SavedImages([shown(path) for path in saved]))
