"""The Save Photos node."""

from itertools import count
from pathlib import Path

import folder_paths
from comfy_api.latest import io, ui
from torch import Tensor

from ..myopia_core.errors import MyopiaError
from ..myopia_core.images import as_rgb, with_alpha_of
from ..myopia_core.photos import save_photo
from .inputs import CATEGORY, photos_in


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
        output = Path(folder_paths.get_output_directory()).resolve()
        prefix = (output / filename_prefix).resolve()
        if output not in prefix.parents:
            raise MyopiaError(f"filename_prefix must be a name inside the output folder, not {filename_prefix!r}.")
        numbered = (prefix.with_name(f"{prefix.name}_{number:05}.png") for number in count(1))
        free, saved = (path for path in numbered if not path.exists()), []
        for photo, path in zip(photos_in([images]), free, strict=False):
            save_photo(with_alpha_of(photo, as_rgb(photo)), path)
            saved.append(ui.SavedResult(path.name, "/".join(path.relative_to(output).parts[:-1]), io.FolderType.output))
        return io.NodeOutput(ui=ui.SavedImages(saved))
