"""The JND Mask node."""

from typing import Any

import torch
from comfy_api.latest import io

from ...myopia_core.cloak.settings import CloakSettings, MaskSettings
from ..common.album import Photos, batched_like, glimpses_in, naming_photo, photos_input
from ..common.display import previews
from ..common.inputs import CATEGORY, JND, singles, widgets


class MyopiaJNDMask(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaJNDMask",
            display_name="JND Mask",
            category=CATEGORY,
            description="Finds where a photo hides change from the eye (its just-noticeable difference).",
            is_input_list=True,
            has_intermediate_output=True,
            inputs=[
                photos_input("images", "The photos to show the mask on."),
                *widgets(MaskSettings.declared()),
            ],
            outputs=[
                JND.Output(
                    "jnd_mask",
                    display_name="jnd_mask",
                    tooltip="For Protect, which masks each of its photos this way at its working size.",
                ),
                io.Mask.Output(
                    "mask", display_name="mask", is_output_list=True, tooltip="White where any colour may be cloaked."
                ),
                io.Image.Output(
                    "heat_map", display_name="heat_map", is_output_list=True, tooltip="Bright areas hide the most."
                ),
            ],
        )

    @classmethod
    def execute(cls, images: Photos, **options: Any) -> io.NodeOutput:
        from ...myopia_core.cloak.frame import mask_pictures

        settings = MaskSettings(**singles(options))
        photos = glimpses_in(images)
        masks, heat_maps = [], []
        for index, photo in enumerate(photos):
            with naming_photo(index, len(photos)):
                mask, heat_map = mask_pictures(photo, settings, CloakSettings.size)
            masks.append(mask)
            heat_maps.append(heat_map)
        return io.NodeOutput(
            settings,
            [batch.amax(-1) for batch in batched_like(images, masks)],
            batched_like(images, heat_maps),
            ui=previews(torch.cat(pair, 2) for pair in zip(heat_maps, masks, strict=True)),
        )
