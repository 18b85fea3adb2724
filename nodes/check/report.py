"""The Report and Quick Check nodes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from comfy_api.latest import io
from torch import Tensor

from ...myopia_core.errors import MyopiaError
from ...myopia_core.score.settings import REPORT_FILES
from ..common.album import Photos, as_batch, photos_in, photos_input, references_in
from ..common.display import card, progress_bar
from ..common.folders import described, private_folder, saved_result
from ..common.inputs import CATEGORY, FACE_MODEL, scoring_model, singles

if TYPE_CHECKING:
    from ...myopia_core.report.findings import Evidence

TRAINED = ("clean", "cloaked", "laundered")


def _shared_inputs() -> list[Any]:
    return [
        FACE_MODEL.Input("face_model", tooltip="From Face Model."),
        io.String.Input(
            "folder_prefix",
            default="private-reports/report",
            tooltip="Where in the output folder the picture, page and JSON go. They show uncloaked faces.",
        ),
        FACE_MODEL.Input("second_face_model", optional=True, tooltip="Another recogniser. The worse verdict stands."),
        FACE_MODEL.Input(
            "optimised_against",
            optional=True,
            tooltip="The face model that Protect used, whose score cannot alone give 'protected'. Left open it is "
            "taken to be face_model and Protect's defaults, unless the cloaked photos do not fool them.",
        ),
    ]


def _outputs() -> list[Any]:
    return [
        io.Image.Output("picture", display_name="picture", tooltip="The report as one picture. Keep it private."),
        io.String.Output(
            "verdict", display_name="verdict", tooltip="protected, weakened, not protected or inconclusive."
        ),
        io.String.Output("summary", display_name="summary", tooltip="The report in words, and where its files are."),
    ]


def _reported(evidence: Evidence, references: Sequence[Tensor], given: Mapping[str, Any]) -> io.NodeOutput:
    from ...myopia_core.report.findings import assess
    from ...myopia_core.report.page import save_report
    from ...myopia_core.score.identity import Person

    folder = private_folder(given["folder_prefix"])
    trained_on = evidence.photos.get("clean", ()) if evidence.runs else ()
    people = [
        Person(scoring_model(given, key), references, trained_on)
        for key in ("face_model", "second_face_model")
        if key in given
    ]
    report = assess(evidence, people, given.get("optimised_against"), progress_bar())
    picture, summary = save_report(report, folder), f"{report}\nThe files are in {described(folder)}."
    on_node = card(report.verdict, [*report.paragraphs(), f"The files are in {described(folder)}."], report.verdict)
    on_node["images"] = [saved_result(folder / REPORT_FILES[0])]
    return io.NodeOutput(as_batch([picture]), report.verdict, summary, ui=on_node)


def _conditions(losses: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """What our own probes say of themselves. Raises if they were not the same attacker."""
    probes = {name: loss for name, loss in losses.items() if "attacker" in loss}
    attackers = [loss["attacker"] for loss in probes.values()]
    if differing := sorted({key for each in attackers for key in each if each[key] != attackers[0][key]}):
        raise MyopiaError(f"The probes differ in {', '.join(differing)}. Give them all the same settings.")
    return [f"{name.capitalize()} run, {loss['summary']}" for name, loss in probes.items()]


class MyopiaReport(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaReport",
            display_name="Report",
            category=CATEGORY,
            description="Says whether the cloak worked, from samples of a Probe or of any other trainer.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("clean_samples", "From a model trained on the clean photos."),
                photos_input("cloaked_samples", "From one trained on the cloaked photos, with the same seeds."),
                photos_input("reference", "Other clean photos of the person, which were not trained on."),
                *_shared_inputs(),
                photos_input("laundered_samples", "From one trained on laundered photos.", optional=True),
                photos_input("untrained_samples", "From the base model.", optional=True),
                *(io.LossMap.Input(f"{name}_loss", optional=True, tooltip=f"Of the {name} run.") for name in TRAINED),
                photos_input("clean_photos", "The training photos. Copies are no references.", optional=True),
                photos_input("cloaked_photos", "Their cloaked copies, for their own likeness.", optional=True),
                io.Vae.Input("vae", optional=True, tooltip="For the photos' likeness after its round trip."),
            ],
            outputs=_outputs(),
        )

    @classmethod
    def execute(cls, reference: Photos, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.report.findings import RUNS, Evidence, Run, photo_evidence
        from ...myopia_core.score.pairs import pair_photos
        from ..adapter.backbone import round_trip

        samples = {name: photos_in(rest.pop(f"{name}_samples", None)) for name in RUNS}
        clean, cloaked = (photos_in(rest.pop(f"{name}_photos", None)) for name in ("clean", "cloaked"))
        given, photos = singles(rest), {}
        if bool(clean) != bool(cloaked):
            raise MyopiaError("Connect both clean_photos and cloaked_photos, or neither.")
        if clean:
            photos = photo_evidence(
                *pair_photos(clean, cloaked)[:2], round_trip(given["vae"]) if "vae" in given else None
            )
        losses = {name: given.get(f"{name}_loss", {}) for name in RUNS}
        runs = {name: Run(images, losses[name].get("loss", ())) for name, images in samples.items() if images}
        return _reported(Evidence(runs, photos, _conditions(losses)), references_in(reference), given)


class MyopiaQuickCheck(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaQuickCheck",
            display_name="Quick Check",
            category=CATEGORY,
            description="With no training: how recognisable the cloaked photos are, and what the VAE keeps of them.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("clean_photos", "The originals."),
                photos_input("cloaked_photos", "Their cloaked copies."),
                io.Vae.Input("vae", tooltip="The VAE that an attacker would train through."),
                *_shared_inputs(),
                photos_input("reference", "Other photos of the person, or else the originals.", optional=True),
            ],
            outputs=_outputs(),
        )

    @classmethod
    def execute(
        cls,
        clean_photos: Photos,
        cloaked_photos: Photos,
        reference: Photos | None = None,
        **rest: Any,
    ) -> io.NodeOutput:
        from ...myopia_core.report.findings import Evidence, photo_evidence
        from ...myopia_core.score.pairs import pair_photos
        from ..adapter.backbone import round_trip

        given, clean = singles(rest), photos_in(clean_photos)
        photos = photo_evidence(*pair_photos(clean, photos_in(cloaked_photos))[:2], round_trip(given["vae"]))
        return _reported(Evidence(photos=photos), references_in(reference) or clean, given)
