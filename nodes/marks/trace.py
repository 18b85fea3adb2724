"""The Trace node."""

from typing import Any

from comfy_api.latest import io

from ...myopia_core.errors import MyopiaError
from ..common.album import Photos, album_in, albums_in, photos_input, sources_in
from ..common.display import card, progress_bar
from ..common.inputs import CATEGORY, KEY, singles

NO_ID = -1


class MyopiaTrace(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaTrace",
            display_name="Trace Mark",
            category=CATEGORY,
            description="Looks for your key's mark in pictures that may have been edited, and reads its id.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("images", "The pictures that may have come from your photos."),
                KEY.Input("key", tooltip="From Mark Key: the key that the photos were marked with."),
                photos_input("original", "One photo, as it was before marking. More can be found.", optional=True),
            ],
            outputs=[
                io.Boolean.Output("found", display_name="found", is_output_list=True, tooltip="For each picture."),
                io.Int.Output("id", display_name="id", is_output_list=True, tooltip=f"{NO_ID} if it cannot be read."),
                io.Float.Output("p", display_name="p", is_output_list=True, tooltip="The chance of a false alarm."),
                io.String.Output("summary", display_name="summary", tooltip="What was found in each picture."),
            ],
        )

    @classmethod
    def execute(cls, images: Photos, original: Photos | None = None, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.jobs.trace import trace_album

        originals = sources_in(original)
        if len(originals) > 1:
            raise MyopiaError(f"original takes one photo, and was given {len(originals)}.")
        traced = trace_album(singles(rest)["key"].load(), album_in(images), next(iter(originals), None), progress_bar())
        # Lists with a picture missing would no longer line up with its batch.
        if not traced.files or (traced.failures and not albums_in(images)):
            raise MyopiaError("\n".join(traced.failure_lines))

        findings = [each.finding for each in traced.files]
        lines = [*traced.failure_lines, *traced.lines()]
        return io.NodeOutput(
            [each.found for each in findings],
            [NO_ID if each.id is None else each.id for each in findings],
            [each.p for each in findings],
            "\n".join([traced.headline, *lines]),
            ui=card(traced.headline, lines, "good" if traced.found else ""),
        )
