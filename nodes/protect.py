"""The MYOPIA Protect node."""

from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS
from ..myopia_core.errors import MyopiaError
from ..myopia_core.progress import part
from .display import previews, progress_bar
from .inputs import (
    CATEGORY,
    EOT,
    FACE_MODEL,
    JND,
    SETTINGS,
    batched_like,
    naming_photo,
    photos_in,
    seed_widget,
    singles,
)


def _regions(masks: list[Tensor] | None, count: int) -> list[Tensor] | list[None]:
    if masks is None:
        return [None] * count
    regions = [mask for batch in masks for mask in batch.reshape(-1, *batch.shape[-2:])]
    if len(regions) not in (1, count):
        raise MyopiaError(f"There are {len(regions)} masks for {count} photos. Give one for each, or one for all.")
    return regions * (count // len(regions))


class MyopiaProtect(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaProtect",
            display_name="MYOPIA Protect",
            category=CATEGORY,
            description="Cloaks the faces in photos, to make them poor training data for DreamBooth and LoRA.",
            is_input_list=True,
            inputs=[
                io.Image.Input("images", tooltip="The photos, of any size. Large ones need a face model or a mask."),
                io.Vae.Input("vae", tooltip="The checkpoint's VAE. With no model, that of SD 1.x or 2.x."),
                io.Combo.Input(
                    "preset",
                    options=list(PRESETS),
                    default=DEFAULT_PRESET,
                    tooltip="From subtle to strong, the cloak shows more and protects more. fast is for CPUs. "
                    "paper is the authors' recipe, with no identity term and 33 times the steps.",
                ),
                seed_widget(),
                io.Model.Input(
                    "model",
                    optional=True,
                    tooltip="What the attacker is expected to train on. Without it, a built-in approximation.",
                ),
                io.Clip.Input("clip", optional=True, tooltip="The model's text encoder. Connect it with the model."),
                JND.Input("jnd_mask", optional=True, tooltip="From JND Mask. Replaces the preset's mask settings."),
                EOT.Input("eot", optional=True, tooltip="From EoT Augment. Replaces the preset's transforms."),
                io.Mask.Input(
                    "mask",
                    optional=True,
                    tooltip="Paint whom to cloak: it stays in the white part. One for all, or one each.",
                ),
                io.Image.Input(
                    "references",
                    optional=True,
                    tooltip="Photos of whom to cloak, which the surrogate also learns. Without them, every face.",
                ),
                SETTINGS.Input("settings", optional=True, tooltip="From MYOPIA Settings. Changes the preset."),
                FACE_MODEL.Input(
                    "face_model",
                    optional=True,
                    tooltip="From Face Model. Finds the faces and adds the identity term, which does most of the work.",
                ),
            ],
            outputs=[
                io.Image.Output(
                    "cloaked",
                    display_name="images",
                    is_output_list=True,
                    tooltip="The cloaked photos. Save them with Save Photos: Save Image embeds the workflow.",
                ),
                io.Image.Output(
                    "cloak",
                    display_name="cloak",
                    is_output_list=True,
                    tooltip="The cloak, amplified. Keep it private: with the cloaked photo it gives the original.",
                ),
                io.String.Output("summary", display_name="summary", tooltip="What was done to each face."),
            ],
        )

    @classmethod
    def execute(
        cls, images: list[Tensor], mask: list[Tensor] | None = None, references: list[Tensor] | None = None, **rest: Any
    ) -> io.NodeOutput:
        from ..myopia_core.cloak.frame import amplify
        from ..myopia_core.cloak.protect import Protector
        from .host import borrowed

        given = singles(rest)
        preset, photos, callback = PRESETS[given["preset"]], photos_in(images), progress_bar()
        settings = replace(
            preset,
            mask=given.get("jnd_mask", preset.mask),
            eot=given.get("eot", preset.eot),
            **given.get("settings", {}),
        )
        regions, cloaked, cloaks = _regions(mask, len(photos)), [], []
        with borrowed(given["vae"], given.get("model"), given.get("clip")) as backbone:
            protect = Protector(
                backbone,
                settings,
                seed=given["seed"],
                references=photos_in(references),
                face_model=given.get("face_model"),
            )
            lines = [f"Preset {given['preset']}, {protect}."]
            for index, photo in enumerate(photos):
                with naming_photo(index, len(photos)):
                    result = protect(photo, regions[index], part(callback, index, len(photos)))
                cloaked.append(result.image)
                cloaks.append(amplify(result.cloak))
                lines.append(f"Photo {index + 1}: {result.report}")
        return io.NodeOutput(
            batched_like(images, cloaked), batched_like(images, cloaks), "\n".join(lines), ui=previews(cloaks)
        )
