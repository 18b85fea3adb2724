"""The Mark node."""

from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ...myopia_core.errors import MyopiaError
from ...myopia_core.options import MARK_ID
from ..common.album import ALBUM, NodeAlbum, Photos, album_in, albums_in, batched_like, photos_input
from ..common.display import card, progress_bar
from ..common.folders import WORK, outputs, receipts
from ..common.inputs import CATEGORY, KEY, singles, widget


class MyopiaMark(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaMark",
            display_name="Mark Photos",
            category=CATEGORY,
            description="Gives photos an invisible mark with an id. It adds no cloak: for both, give Protect the key.",
            is_input_list=True,
            has_intermediate_output=True,
            inputs=[
                photos_input("images", "The photos, of any size. Load Photos keeps their names and colours."),
                KEY.Input("key", tooltip="From Mark Key."),
                widget("id", MARK_ID),
            ],
            outputs=[
                io.Image.Output(
                    "marked",
                    display_name="images",
                    is_output_list=True,
                    tooltip="The marked photos. Save them with Save Photos: Save Image embeds the workflow.",
                ),
                io.String.Output("summary", display_name="summary", tooltip="Whether each mark reads back."),
                ALBUM.Output("album", display_name="album", tooltip="The marked photos with their names."),
            ],
        )

    @classmethod
    def execute(cls, images: Photos, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.jobs.mark import mark_album
        from ...myopia_core.jobs.reading_back import Inspector
        from ...myopia_core.jobs.work_folder import WorkFolder
        from ...myopia_core.marks.photo.mark import Marker
        from ...myopia_core.photos import load_photo
        from ..common.provenance import Cloaking

        given = singles(rest)
        marker = Marker(given["key"].load(), given["id"])
        result = mark_album(marker, album_in(images), WorkFolder(outputs() / WORK, receipts()), progress_bar())
        # A batch with a photo missing would no longer line up with others.
        if not result.photos or (result.failures and not albums_in(images)):
            raise MyopiaError("\n".join(result.failure_lines))

        marking = Cloaking(result, Inspector(marker=marker))
        if albums_in(images):
            batches = [ExecutionBlocker("Mark was given an album: use its album output, or Unpack Album on that.")]
        elif result.for_review:
            batches = [ExecutionBlocker("\n".join(map(str, result.for_review)))]
        else:
            marked = (marking.vouch_for(index, load_photo(each.output)) for index, each in enumerate(result.photos))
            batches = batched_like(images, marked)
        summary = "\n".join([result.headline, *result.lines()])
        on_node = card(result.headline, result.lines(), result.tone)
        return io.NodeOutput(batches, summary, NodeAlbum(result.changed, marking), ui=on_node)
