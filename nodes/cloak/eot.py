"""The EoT Augment node."""

from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ...myopia_core.cloak.settings import Transform
from ..common.album import Photos, batched_like, glimpses_in, photos_input
from ..common.display import previews
from ..common.inputs import CATEGORY, EOT, seed_widget, singles, widgets


class MyopiaEoTAugment(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaEoTAugment",
            display_name="EoT Augment",
            category=CATEGORY,
            description="Adds one kind of damage for the cloak to be optimised through. Chain several for a set.",
            is_input_list=True,
            has_intermediate_output=True,
            inputs=[
                *widgets(Transform.declared()),
                seed_widget(),
                EOT.Input("eot", optional=True, tooltip="An earlier EoT Augment, whose transforms come first."),
                photos_input("images", "Photos to show the whole set on.", optional=True),
            ],
            outputs=[
                EOT.Output("set", display_name="eot", tooltip="For Protect, or the next EoT Augment."),
                io.Image.Output(
                    "augmented",
                    display_name="images",
                    is_output_list=True,
                    tooltip="The photos after one draw in which every transform that can happen does.",
                ),
            ],
        )

    @classmethod
    def execute(cls, images: Photos | None = None, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.cloak.eot import example

        given = singles(rest)
        transforms = (*given.get("eot", ()), Transform(**{name: given[name] for name in Transform.declared()}))
        if images is None:
            return io.NodeOutput(transforms, [ExecutionBlocker("Connect images to EoT Augment to get images from it.")])
        examples = [example(photo, transforms, given["seed"]) for photo in glimpses_in(images)]
        return io.NodeOutput(transforms, batched_like(images, examples), ui=previews(examples))
