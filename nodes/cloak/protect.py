"""The MYOPIA Protect node."""

from collections import Counter
from dataclasses import replace
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor

from ...myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS
from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.tensors import visible_rgb
from ...myopia_core.progress import part
from ..common.album import ALBUM, Album, Photos, batched_like, entries_in, failures_in, photos_in, photos_input
from ..common.display import preview, progress_bar
from ..common.inputs import CATEGORY, EOT, FACE_MODEL, JND, MORE_MODELS, SETTINGS, seed_widget, singles

MOST_VIEWS = 8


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
                photos_input("images", "The photos, of any size. Large ones need a face model or a mask."),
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
                photos_input(
                    "references",
                    "Photos of whom to cloak, which the surrogate also learns. Without them, every face.",
                    optional=True,
                ),
                SETTINGS.Input("settings", optional=True, tooltip="From MYOPIA Settings. Changes the preset."),
                FACE_MODEL.Input(
                    "face_model",
                    optional=True,
                    tooltip="From Face Model. Finds the faces and adds the identity term, which does most of the work.",
                ),
                MORE_MODELS.Input("more_models", optional=True, tooltip="From Another Model. Each adds its own time."),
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
                ALBUM.Output(
                    "album", display_name="album", tooltip="The cloaked photos with their names, for Save Photos."
                ),
            ],
        )

    @classmethod
    def execute(
        cls, images: Photos, mask: list[Tensor] | None = None, references: Photos | None = None, **rest: Any
    ) -> io.NodeOutput:
        from ...myopia_core.cloak.frame import amplify
        from ...myopia_core.cloak.protect import Protector
        from ...myopia_core.cloak.views import close_up
        from ..adapter.backbone import borrowed_together
        from .cloaking import cloak, handed_on

        given = singles(rest)
        preset, entries, callback = PRESETS[given["preset"]], entries_in(images), progress_bar()
        settings = replace(
            preset,
            mask=given.get("jnd_mask", preset.mask),
            eot=given.get("eot", preset.eot),
            **given.get("settings", {}),
        )
        regions, done, views, failures = _regions(mask, len(entries)), [], list[Any](), failures_in(images)
        first = given["vae"], given.get("model"), given.get("clip")
        with borrowed_together(first, given.get("more_models", ())) as (backbone, others):
            protect = Protector(
                backbone,
                settings,
                seed=given["seed"],
                references=photos_in(references),
                face_model=given.get("face_model"),
                others=others,
            )
            lines, statuses = [f"Preset {given['preset']}, {protect}."], Counter[str]()
            for index, entry in enumerate(entries):
                title = entry.name or f"Photo {index + 1}"
                try:
                    result, report = cloak(protect, entry, regions[index], part(callback, index, len(entries)))
                except MyopiaError as error:
                    if not entry.name:  # a batch with a photo missing would no longer line up with others
                        raise MyopiaError(f"{title} of {len(entries)}: {error}") from error
                    failures.append(f"{title} was NOT cloaked: {error}")
                    continue
                done.append(result)
                statuses.update(face.status for face in report.faces)
                lines.append(f"{title}: {report}")
                if len(views) < MOST_VIEWS:
                    pictures = close_up(entry.values(), result.values(), report, backbone.vae)
                    views.append({"title": title} | {name: preview(each) for name, each in pictures.items()})
        if not done:
            raise MyopiaError("\n".join(failures))
        album, summary = Album([handed_on(each) for each in done], failures), "\n".join(lines + failures)
        tally = f"Faces: {', '.join(f'{count} {status}' for status, count in statuses.items())}."
        shown = {"myopia_views": views, "myopia_note": ["\n".join([tally, *failures, *lines])]}
        if any(entry.name for entry in done):
            blocked = [ExecutionBlocker("Protect was given an album: use its album output, or Unpack Album on that.")]
            return io.NodeOutput(blocked, blocked, summary, album, ui=shown)
        cloaked = [each.pixels() for each in done]
        cloaks = (amplify(after[:3] - visible_rgb(each.pixels())) for each, after in zip(entries, cloaked, strict=True))
        return io.NodeOutput(batched_like(images, cloaked), batched_like(images, cloaks), summary, album, ui=shown)
