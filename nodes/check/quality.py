"""The Image Quality node."""

import math
from typing import Any

from comfy_api.latest import io

from ...myopia_core.score.settings import VARIANTS
from ..common.album import Photos, photos_in, photos_input
from ..common.display import card, progress_bar
from ..common.inputs import CATEGORY, singles


class MyopiaImageQuality(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaImageQuality",
            display_name="Image Quality",
            category=CATEGORY,
            description="How visible a cloak is (SSIM, PSNR, LPIPS), and how natural samples look (BRISQUE, FID).",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("images", "Cloaked photos, or samples."),
                *(io.Boolean.Input(name, default=name != "fid", tooltip=text) for name, text in VARIANTS.items()),
                photos_input(
                    "reference",
                    "The originals in the same order, for SSIM, PSNR and LPIPS; any real photos, for FID.",
                    optional=True,
                ),
            ],
            outputs=[
                *(
                    io.Float.Output(f"mean_{name}", display_name=name, tooltip=f"{text}. NaN when it is not measured.")
                    for name, text in VARIANTS.items()
                ),
                io.String.Output("summary", display_name="summary", tooltip="Each value, with its variant."),
            ],
        )

    @classmethod
    def execute(cls, images: Photos, reference: Photos | None = None, **switches: Any) -> io.NodeOutput:
        from ...myopia_core.score.quality import measure

        metrics = [name for name, wanted in singles(switches).items() if wanted]
        quality = measure(photos_in(images), photos_in(reference), metrics, progress_bar())
        values = [quality.values.get(name, math.nan) for name in VARIANTS]
        headline = ", ".join(f"{name.upper()} {value:.3g}" for name, value in quality.values.items())
        return io.NodeOutput(*values, str(quality), ui=card(headline or "Nothing was measured.", quality.notes))
