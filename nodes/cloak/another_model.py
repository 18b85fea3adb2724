"""The Another Model node."""

from typing import Any

from comfy_api.latest import io

from ..common.inputs import CATEGORY, MORE_MODELS


class MyopiaAnotherModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaAnotherModel",
            display_name="Another Model",
            category=CATEGORY,
            description="One more model or VAE for the cloak to be optimised against, since the attacker picks theirs.",
            inputs=[
                io.Vae.Input("vae", tooltip="Alone, it serves the face layer, which needs no more than a VAE."),
                io.Model.Input("model", optional=True, tooltip="With its clip, it serves the noise too."),
                io.Clip.Input("clip", optional=True, tooltip="The model's text encoder."),
                MORE_MODELS.Input("more_models", optional=True, tooltip="An earlier Another Model."),
            ],
            outputs=[MORE_MODELS.Output("models", display_name="more_models", tooltip="For Protect, or the next one.")],
        )

    @classmethod
    def execute(cls, vae: Any, model: Any = None, clip: Any = None, more_models: Any = ()) -> io.NodeOutput:
        return io.NodeOutput((*more_models, (vae, model, clip)))
