"""The Launder node."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

from comfy_api.latest import io

from ...myopia_core.options import CAPTION
from ...myopia_core.probe.settings import DEFAULT_LAUNDRY, LAUNDRIES, LAUNDRY_HELP, LaunderSettings
from ...myopia_core.progress import part
from ..common.album import Photos, batched_like, naming_photo, photos_in, photos_input
from ..common.display import previews, progress_bar
from ..common.folders import private_folder, receipts
from ..common.inputs import CATEGORY, overrides, overriding_widgets, seed_widget, singles, widget


class MyopiaLaunder(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaLaunder",
            display_name="Launder",
            category=CATEGORY,
            description="Does to photos what sites and attackers do before training, with real codecs.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("images", "The photos."),
                io.Combo.Input("preset", options=list(LAUNDRIES), default=DEFAULT_LAUNDRY, tooltip=LAUNDRY_HELP),
                seed_widget(),
                io.String.Input(
                    "export_to",
                    default="",
                    tooltip="Also write a training folder with captions, under this name in the output folder.",
                ),
                widget("caption", CAPTION),
                *overriding_widgets(LAUNDRIES),
                io.Model.Input("model", optional=True, tooltip="For purification."),
                io.Clip.Input("clip", optional=True, tooltip="For purification."),
                io.Vae.Input("vae", optional=True, tooltip="For purification."),
            ],
            outputs=[
                io.Image.Output(
                    "laundered", display_name="images", is_output_list=True, tooltip="For a Probe to train on."
                )
            ],
        )

    @classmethod
    def execute(cls, images: Photos, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.jobs.records import note_laundering
        from ...myopia_core.probe.launder import export, launder, require_model
        from ..adapter.backbone import borrowed

        given = singles(rest)
        photos = photos_in(images)
        callback = progress_bar()
        done = []
        settings = replace(LAUNDRIES[given["preset"]], **overrides(LaunderSettings, given))
        require_model(settings, given.get("model"))
        folder = private_folder(given["export_to"]) if given["export_to"] else None
        parts = (given.get(name) for name in ("vae", "model", "clip"))
        with borrowed(*parts) if settings.purify else nullcontext() as backbone:
            for index, photo in enumerate(photos):
                with naming_photo(index, len(photos)):
                    watch = part(callback, index, len(photos))
                    done.append(launder(photo, settings, seed=given["seed"], backbone=backbone, callback=watch))
                note_laundering(done[-1], str(settings), receipts())
                if folder:
                    export(done[-1], given["caption"], folder / f"{index + 1:04}.png")
        return io.NodeOutput(batched_like(images, done), ui=previews(done))
