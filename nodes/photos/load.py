"""The Load Photos and Unpack Album nodes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from comfy_api.latest import io

from ...myopia_core.errors import MyopiaError
from ..common.album import ALBUM, NodeAlbum, as_batch, photos_in
from ..common.display import shown
from ..common.folders import input_path, inputs
from ..common.inputs import CATEGORY

if TYPE_CHECKING:
    from ...myopia_core.jobs.sources import Album

NOTHING = "(upload or choose)"


def _album(folder: str) -> Album:
    """The input folder's own subfolders are other albums, so only there does it not go deeper."""
    from ...myopia_core.jobs.sources import find_album

    if folder == NOTHING:
        raise MyopiaError("Add photos first: press New album on each Load Photos node, or choose a folder there.")
    path = input_path(folder)
    if not path.is_dir():
        raise MyopiaError(f"There is no folder {folder!r} in the input folder. Upload photos, or pick another.")
    try:
        album = find_album([path], deep=path != inputs())
    except MyopiaError as error:
        raise MyopiaError(f"There are no photos in input/{folder}. Upload some, or pick another folder.") from error
    for file in album.files:
        input_path(str(file.relative_to(inputs())))  # It may be a link.
    return album


class MyopiaLoadPhotos(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        nested = (each for depth in ("[!.]*", "[!.]*/[!.]*") for each in inputs().glob(depth) if each.is_dir())
        return io.Schema(
            node_id="MyopiaLoadPhotos",
            display_name="Load Photos",
            category=CATEGORY,
            description="One photo or a folder of them, HEIC too, as an album. The workflow holds no file name.",
            has_intermediate_output=True,
            inputs=[
                io.Combo.Input(
                    "folder",
                    options=[NOTHING, ".", *sorted(each.relative_to(inputs()).as_posix() for each in nested)],
                    default=NOTHING,
                    tooltip="A folder inside ComfyUI's input folder, with its subfolders. A dot is the input folder.",
                )
            ],
            outputs=[ALBUM.Output("album", display_name="album", tooltip="For any photo input of this pack.")],
        )

    @classmethod
    def validate_inputs(cls, folder: str | None) -> bool | str:
        """Stands in for the host's check against the list, which a new upload may not be in.

        All other mistakes wait for the run, since the page shows those errors in our own words.
        """
        try:
            return folder is None or bool(input_path(str(folder)))  # A linked value is not known yet.
        except MyopiaError as error:
            return str(error)

    @classmethod
    def fingerprint_inputs(cls, folder: str | None) -> object:
        try:
            album = _album(folder or NOTHING)
        except MyopiaError:
            return float("nan")
        return hash((*album.others, *((file, file.stat().st_size, file.stat().st_mtime_ns) for file in album.files)))

    @classmethod
    def execute(cls, folder: str) -> io.NodeOutput:
        album = _album(folder)
        note = f"Photos in this album: {len(album.sources)}."
        if album.others:
            note += f" Other files: {len(album.others)}."
        value = NodeAlbum(album, whole_input=input_path(folder) == inputs())
        return io.NodeOutput(value, ui=shown({"myopia_note": [note]}))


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
    def execute(cls, album: NodeAlbum) -> io.NodeOutput:
        from ...myopia_core.imaging.tensors import visible_rgb

        images = [visible_rgb(photo) for photo in photos_in([album])]
        if album.cloaking:
            files = [each.output for each in album.cloaking.result.photos]
            for file, image in zip(album.album.files, images, strict=True):
                album.cloaking.vouch_for(files.index(file), image)
        return io.NodeOutput([as_batch([image]) for image in images])
