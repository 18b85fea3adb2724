"""The MYOPIA Protect node."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker
from torch import Tensor, inference_mode

from ...myopia_core.cloak.settings import DEFAULT_PRESET, PRESETS, CloakSettings
from ...myopia_core.errors import MyopiaError
from ...myopia_core.imaging.lazy import Lazy
from ...myopia_core.jobs.settings import AlbumSettings
from ..common.album import (
    ALBUM,
    NodeAlbum,
    Photos,
    album_in,
    albums_in,
    batched_like,
    photos_input,
    reference_sources,
)
from ..common.display import progress_bar
from ..common.folders import WORK, face_packs, outputs, receipts
from ..common.inputs import CATEGORY, EOT, FACE_MODEL, JND, KEY, MORE_MODELS, SETTINGS, seed_widget, singles, widget

if TYPE_CHECKING:
    from ...myopia_core.backbone.base import Autoencoder, Backbone
    from ...myopia_core.jobs.sources import Album
    from ..common.provenance import Cloaking

#: Saved workflows hold widgets by position, and these stand before `faces`.
BEFORE_FACES = ("long_edge", "pass_through", "reference_face")


def _regions(masks: list[Tensor] | None, count: int) -> list[Tensor] | list[None]:
    if masks is None:
        return [None] * count
    regions = [mask for batch in masks for mask in batch.reshape(-1, *batch.shape[-2:])]
    if len(regions) not in (1, count):
        raise MyopiaError(f"There are {len(regions)} masks for {count} photos. Give one for each, or one for all.")
    return regions * (count // len(regions))


def _album(images: Photos, masks: list[Tensor] | None, clicks: str) -> Album:
    from .panel import with_clicks

    album = album_in(images)
    sources = with_clicks(album.sources, clicks)
    sources = [replace(each, mask=mask) for each, mask in zip(sources, _regions(masks, len(sources)), strict=True)]
    return replace(album, sources=sources)


def _settings(given: Mapping[str, Any]) -> CloakSettings:
    preset = PRESETS[given["preset"]]
    linked = {"mask": given.get("jnd_mask", preset.mask), "eot": given.get("eot", preset.eot)}
    return preset.changed(linked | given.get("settings", {}))


@contextmanager
def _models(
    given: Mapping[str, Any], needed: bool
) -> Iterator[tuple[Backbone | None, Sequence[Backbone | Autoencoder]]]:
    """Borrows the host's models, unless the cloak has no use for any. Either way, gradients can be taken inside."""
    from ..adapter.backbone import borrowed_together

    if not (needed or given.get("more_models")):
        with inference_mode(False):
            yield None, ()
    elif "vae" in given:
        first = given["vae"], given.get("model"), given.get("clip")
        with borrowed_together(first, given.get("more_models", ())) as borrowed:
            yield borrowed
    else:
        raise MyopiaError(
            "Connect a VAE. Only the preset fast does without, if it has a face model and no other models."
        )


def _as_images(images: Photos, cloaking: Cloaking) -> tuple[list[Any], list[Any]]:
    """Returns the cloaked photos and their cloaks, in the batches that they came in, and never an uncloaked one."""
    from ...myopia_core.cloak.frame import amplify
    from ...myopia_core.imaging.tensors import visible_rgb
    from ...myopia_core.photos import load_photo

    photos = cloaking.result.photos
    refusals = [f"{each.source.name}: {each.report}" for each in photos if not each.report.peak]
    if albums_in(images):
        refusals = ["Protect was given an album: use its album output, or Unpack Album on that."]
    if refusals:
        blocked = [ExecutionBlocker("\n".join(refusals))]
        return blocked, blocked
    cloaked, cloaks = [], []
    for index, each in enumerate(photos):
        cloaked.append(cloaking.vouch_for(index, load_photo(each.output)))
        original = each.source.read().shrunk(max(each.report.width, each.report.height))
        cloaks.append(amplify(cloaked[-1][:3] - visible_rgb(original.values)))
    return batched_like(images, cloaked), batched_like(images, cloaks)


class MyopiaProtect(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        options = AlbumSettings.declared()
        return io.Schema(
            node_id="MyopiaProtect",
            display_name="MYOPIA Protect",
            category=CATEGORY,
            description="Cloaks the faces in photos, to make them poor training data for DreamBooth and LoRA.",
            is_input_list=True,
            has_intermediate_output=True,
            inputs=[
                photos_input(
                    "images", "The photos, of any size. Load Photos keeps their names, colours and transparency."
                ),
                io.Vae.Input("vae", optional=True, tooltip="The checkpoint's VAE. The preset fast does without."),
                io.Combo.Input(
                    "preset",
                    options=list(PRESETS),
                    default=DEFAULT_PRESET,
                    tooltip="From subtle to strong, the face is retouched more and protected more. fast is the "
                    "retouching alone, for CPUs. noise leaves the features as they are, and fools no recogniser. "
                    "paper is the authors' recipe.",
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
                    tooltip="Paint whom to cloak, or a face that was missed. One for all photos, or one for each.",
                ),
                photos_input(
                    "references",
                    "Photos of whom to cloak. Without them, every face.",
                    optional=True,
                ),
                SETTINGS.Input("settings", optional=True, tooltip="From MYOPIA Settings. Changes the preset."),
                FACE_MODEL.Input(
                    "face_model",
                    optional=True,
                    tooltip="From Face Model. Left open, the default set is downloaded and used.",
                ),
                MORE_MODELS.Input("more_models", optional=True, tooltip="From Another Model. Each adds its own time."),
                *(widget(name, options[name], optional=True) for name in BEFORE_FACES),
                io.String.Input(
                    "faces", default="", optional=True, tooltip="The faces that were clicked in this node's panel."
                ),
                *(widget(name, each, optional=True) for name, each in options.items() if name not in BEFORE_FACES),
                io.ClipVision.Input(
                    "clip_vision",
                    optional=True,
                    tooltip="From Load CLIP Vision. The face layer then works against adapters that read it too.",
                ),
                KEY.Input("key", optional=True, tooltip="From Mark Key. Each photo is then marked too, with the id."),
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
        from ...myopia_core.cloak.protect import Protector
        from ...myopia_core.jobs.album import protect_album
        from ...myopia_core.jobs.mark import marker_for
        from ...myopia_core.jobs.models import face_model_for, licence_notes
        from ...myopia_core.jobs.reading_back import Inspector
        from ...myopia_core.jobs.work_folder import WorkFolder
        from ..adapter.modes import host_device
        from ..adapter.vision import with_clip_vision
        from ..common.provenance import Cloaking
        from .panel import album_panel

        given = singles(rest)
        settings = _settings(given)
        options = AlbumSettings(**{name: given[name] for name in AlbumSettings.declared() if name in given})
        marker = marker_for(given["key"].load() if "key" in given else None, options.id)
        album = _album(images, mask, given.get("faces", ""))
        reference_photos = Lazy(each.pixels for each in reference_sources(references))
        face_model = given.get("face_model")
        if "face_model" not in given:
            face_model = face_model_for(None, settings, packs=face_packs())

        with _models(given, settings.needs_model(face_model is not None)) as (backbone, others):
            if "clip_vision" in given:
                face_model = with_clip_vision(face_model, given["clip_vision"])
            protector = Protector(
                backbone,
                settings,
                seed=given["seed"],
                references=reference_photos,
                reference_face=options.reference_face,
                face_model=face_model,
                others=others,
                device=host_device(),
            )
            notes = [f"Preset {given['preset']}, {protector}.", *licence_notes(face_model)]
            store = WorkFolder(outputs() / WORK, receipts())
            result = protect_album(
                protector, album, store, options, marker=marker, notes=notes, callback=progress_bar()
            )
            # A batch with a photo missing would no longer line up with others.
            if not result.photos or (result.failures and not albums_in(images)):
                raise MyopiaError("\n".join(result.failure_lines))
            panel = album_panel(result, backbone.vae if backbone else None)

        cloaking = Cloaking(result, Inspector(protector.judge, marker))
        summary = "\n".join([result.headline, *result.lines()])
        return io.NodeOutput(*_as_images(images, cloaking), summary, NodeAlbum(result.changed, cloaking), ui=panel)
