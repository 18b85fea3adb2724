"""The Save Photos node."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ...myopia_core.imaging.formats import Format
from ...myopia_core.progress import part
from ..common.album import ALBUM, NodeAlbum, Photos, photos_input
from ..common.display import card, progress_bar
from ..common.folders import POSTED, described, posted_place, receipts, require_not_posted, saved_result
from ..common.inputs import CATEGORY, singles, widget

if TYPE_CHECKING:
    from ...myopia_core.jobs.results import AlbumResult


def _named(result: AlbumResult, names: Iterator[str]) -> AlbumResult:
    """A photo that came as an IMAGE has no name of its own, and takes the next of `names`."""
    photos = [
        each if each.source.file else replace(each, source=replace(each.source, name=next(names)))
        for each in result.photos
    ]
    return replace(result, photos=photos)


class MyopiaSavePhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaSavePhotos",
            display_name="Save Photos",
            category=CATEGORY,
            description="Saves the cloaked photos that are ready to post, and puts the rest aside for review.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("images", "Protect's or Mark's album or images, unchanged. Anything else is refused."),
                io.String.Input(
                    "filename_prefix",
                    default=f"{POSTED}/photo",
                    tooltip="Folder and name inside the output folder. An album's photos keep their own names. "
                    "No file is lost.",
                ),
                *(widget(name, option, optional=True) for name, option in Format.declared().items()),
            ],
            outputs=[ALBUM.Output("album", display_name="saved", tooltip="The files that are ready, for a check.")],
        )

    @classmethod
    def execute(cls, images: Photos, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.jobs.album import export_album
        from ...myopia_core.jobs.destination import Destination
        from ...myopia_core.jobs.results import joined
        from ...myopia_core.jobs.sources import Album, Source
        from ..common.provenance import cloakings_of

        options = singles(rest)
        root, subfolder, stem = posted_place(options.pop("filename_prefix"))
        cloakings = cloakings_of(images)
        if any(each.result.meant == "marked" for each in cloakings):
            require_not_posted(root / subfolder, "Mark adds no cloak, so set filename_prefix to marked/photo.")
        destination = Destination(root, Format(**options), receipts(), subfolder=subfolder)
        names, callback = destination.unused_names(stem), progress_bar()
        result = joined(
            export_album(_named(each.result, names), each.inspector, destination, part(callback, index, len(cloakings)))
            for index, each in enumerate(cloakings)
        )
        lines = [*result.directions(destination, described), *result.failure_lines, *result.other_lines]
        on_node = card(result.headline, lines, result.tone)
        files = [Source(each.output, each.output.relative_to(root).as_posix()) for each in result.ready]
        saved = NodeAlbum(Album(files)) if files else ExecutionBlocker("No photo is ready to post, so none is checked.")
        return io.NodeOutput(saved, ui=on_node | {"images": [saved_result(each.output) for each in result.ready]})
