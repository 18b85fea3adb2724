"""The Face Model and ISM Score nodes."""

import math
from typing import Any

from comfy_api.latest import io

from ...myopia_core.errors import MyopiaError
from ...myopia_core.faces.packs import DEFAULT_SET, JOIN, LICENCE, NONE, PACKS
from ..common.album import Photos, as_batch, photos_input, reference_sources, sources_in
from ..common.display import card, previews, progress_bar
from ..common.folders import face_packs
from ..common.inputs import CATEGORY, FACE_MODEL, scoring_model, singles


def _names() -> list[str]:
    present = {each.name for each in face_packs().glob("[!.]*") if each.is_dir()}
    return [DEFAULT_SET, *PACKS, *sorted(present - {*PACKS, NONE}), NONE]


class MyopiaFaceModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        tooltip = "A folder in models/insightface/models. The listed packs are downloaded when missing. "
        tooltip += f"'{NONE}' cloaks with the noise only. {LICENCE}"
        return io.Schema(
            node_id="MyopiaFaceModel",
            display_name="Face Model",
            category=CATEGORY,
            description=f"Loads a face detector and recogniser in InsightFace's format. {LICENCE}",
            inputs=[
                io.Combo.Input("name", options=_names(), default=DEFAULT_SET, tooltip=tooltip),
                FACE_MODEL.Input("also", optional=True, tooltip="Another Face Model, for Protect to work against too."),
            ],
            outputs=[FACE_MODEL.Output("face_model", display_name="face_model", tooltip="For Protect and the checks.")],
        )

    @classmethod
    def execute(cls, name: str, also: Any = None) -> io.NodeOutput:
        from ...myopia_core.faces.model import FaceModel
        from ...myopia_core.faces.packs import downloaded_pack

        if name not in _names():  # the host does not check a name that comes over a link
            raise MyopiaError(f"There is no face model called {name!r} in models/insightface/models.")
        if name == NONE:
            return io.NodeOutput(also)
        packs = name.split(JOIN) if name == DEFAULT_SET else [name]
        first, *more = (FaceModel(downloaded_pack(each, face_packs())) for each in packs)
        others = [*more, also] if also else more
        return io.NodeOutput(first.with_encoders(encoder for each in others for encoder in each.encoders))


class MyopiaISMScore(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaISMScore",
            display_name="ISM Score",
            category=CATEGORY,
            description="How much images look like one person. Strangers score about 0, real photos 0.5 or more.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("images", "Any images. In each, the face that is most like the person is scored."),
                photos_input("reference", "Clean photos of the person."),
                FACE_MODEL.Input("face_model", optional=True, tooltip="From Face Model. Left open, the default."),
            ],
            outputs=[
                io.Float.Output("ism", display_name="ism", tooltip="Mean likeness of the faces. NaN if there is none."),
                io.Float.Output("fdfr", display_name="fdfr", tooltip="The share of images with no face."),
                io.Image.Output(
                    "sheet", display_name="sheet", tooltip="Each image with its score, and the references."
                ),
                io.Float.Output(
                    "each", display_name="per_image", is_output_list=True, tooltip="Each image's; NaN for no face."
                ),
                io.String.Output("summary", display_name="summary", tooltip="The scores with their 95% interval."),
            ],
        )

    @classmethod
    def execute(cls, images: Photos, reference: Photos, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.jobs.score import score_images

        model = scoring_model(singles(rest))
        scored = score_images(sources_in(images), reference_sources(reference), model, progress_bar())
        score, sheet = scored.score, scored.sheet()
        ism, *each = (math.nan if value is None else value for value in (score.ism, *score.similarities))
        summary = "\n".join([str(score), *scored.lines()])
        shown = previews([sheet], max(sheet.shape)) | card(str(score), scored.lines())
        return io.NodeOutput(ism, score.fdfr, as_batch([sheet]), each, summary, ui=shown)
