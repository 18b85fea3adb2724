"""The Crop Heads node."""

from typing import Any

from comfy_api.latest import io

from ...myopia_core.errors import MyopiaError
from ..common.album import Photos, as_batch, photos_input, reference_sources, sources_in
from ..common.display import card, previews, progress_bar
from ..common.inputs import CATEGORY, FACE_MODEL, scoring_model, singles


class MyopiaCropHeads(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaCropHeads",
            display_name="Crop Heads",
            category=CATEGORY,
            description="Cuts one person's head out of each photo, as an attacker would before training.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("images", "The photos, clean or cloaked."),
                photos_input("reference", "Clean photos of the person."),
                FACE_MODEL.Input("face_model", optional=True, tooltip="From Face Model. Left open, the default."),
                photos_input(
                    "originals",
                    "For cloaked photos, in which a recogniser does not know the person: their originals.",
                    optional=True,
                ),
            ],
            outputs=[
                io.Image.Output(
                    "heads", display_name="images", is_output_list=True, tooltip="Square, at the photo's resolution."
                )
            ],
        )

    @classmethod
    def execute(cls, images: Photos, reference: Photos, originals: Photos | None = None, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.jobs.crop import crop_heads
        from ...myopia_core.jobs.sources import Mention

        photos = sources_in(images), reference_sources(reference), sources_in(originals)
        outcomes = crop_heads(*photos, scoring_model(singles(rest)), lambda _, head: head, progress_bar())
        heads = [each for each in outcomes if not isinstance(each, Mention)]
        missed = [f"{each.name} was NOT cropped: {each.reason}" for each in outcomes if isinstance(each, Mention)]
        if not heads:
            raise MyopiaError("\n".join(missed))
        on_node = card(f"Cropped {len(heads)} of {len(outcomes)}.", missed, "mixed" if missed else "good")
        return io.NodeOutput([as_batch([each]) for each in heads], ui=previews(heads) | on_node)
