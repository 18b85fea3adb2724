"""The Load Photos and Unpack Album nodes."""

from pathlib import Path

from comfy_api.latest import io

from ...myopia_core.errors import MyopiaError
from ...myopia_core.photos import photos_inside
from ..common.album import ALBUM, Album, Entry, as_batch, photos_in
from ..common.folders import input_path, inputs
from ..common.inputs import CATEGORY


def _files(folder: str) -> list[Path]:
    if not input_path(folder).is_dir():
        raise MyopiaError(f"There is no folder {folder!r} in the input folder. Upload photos, or pick another.")
    if not (files := photos_inside(input_path(folder))):
        raise MyopiaError(f"There are no photos in input/{folder}. Upload some, or pick another folder.")
    for file in files:
        input_path(str(file.relative_to(inputs())))  # it may be a link
    return files


class MyopiaLoadPhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        nested = (each for depth in ("[!.]*", "[!.]*/[!.]*") for each in inputs().glob(depth) if each.is_dir())
        return io.Schema(
            node_id="MyopiaLoadPhotos",
            display_name="Load Photos",
            category=CATEGORY,
            description="A folder of photos of any size, HEIC too, as an album. The workflow holds no file name.",
            inputs=[
                io.Combo.Input(
                    "folder",
                    options=[".", *sorted(each.relative_to(inputs()).as_posix() for each in nested)],
                    default=".",
                    tooltip="A folder inside ComfyUI's input folder. A dot is that folder itself.",
                )
            ],
            outputs=[ALBUM.Output("album", display_name="album", tooltip="For any photo input of this pack.")],
        )

    @classmethod
    def validate_inputs(cls, folder: str | None) -> bool | str:
        """Stands in for the host's check against the list, which a new upload may not be in."""
        try:
            return folder is None or bool(_files(str(folder)))  # a linked value is not known yet
        except MyopiaError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, folder: str | None) -> object:
        if folder is None:
            return float("nan")
        return hash(tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in _files(folder)))

    @classmethod
    def execute(cls, folder: str) -> io.NodeOutput:
        entries = [Entry(file, file.name) for file in _files(folder)]
        return io.NodeOutput(Album(entries), ui={"myopia_note": [f"Photos in this album: {len(entries)}"]})


class MyopiaUnpackAlbum(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaUnpackAlbum",
            display_name="Unpack Album",
            category=CATEGORY,
            description="Loads a whole album as IMAGEs, for other packs' nodes. A phone photo takes 150 MB.",
            inputs=[ALBUM.Input("album", tooltip="From Load Photos or Protect.")],
            outputs=[io.Image.Output("images", display_name="images", is_output_list=True, tooltip="In sRGB.")],
        )

    @classmethod
    def execute(cls, album: Album) -> io.NodeOutput:
        from ...myopia_core.imaging.tensors import visible_rgb

        return io.NodeOutput([as_batch([visible_rgb(photo)]) for photo in photos_in([album])])
