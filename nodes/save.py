"""The Save Photos node."""

from comfy_api.latest import io, ui
from torch import Tensor

from ..myopia_core.images import as_rgb, with_alpha_of
from ..myopia_core.photos import save_photo
from .inputs import CATEGORY, photos_in
from .outputs import free_paths, shown


class MyopiaSavePhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaSavePhotos",
            display_name="Save Photos",
            category=CATEGORY,
            description="Saves PNGs that hold pixels only. Save Image embeds the workflow, seed and source's name.",
            is_output_node=True,
            inputs=[
                io.Image.Input("images", tooltip="The cloaked photos."),
                io.String.Input(
                    "filename_prefix",
                    default="cloaked/photo",
                    tooltip="Folder and name inside the output folder. A number is added; no file is replaced.",
                ),
            ],
        )

    @classmethod
    def execute(cls, images: Tensor, filename_prefix: str) -> io.NodeOutput:
        saved = []
        for photo, path in zip(photos_in([images]), free_paths(filename_prefix, ".png"), strict=False):
            save_photo(with_alpha_of(photo, as_rgb(photo)), path)
            saved.append(shown(path))
        return io.NodeOutput(ui=ui.SavedImages(saved))
