"""The Report and Quick Check nodes."""

from typing import Any

from comfy_api.latest import io

from ..common.album import Photos, photos_in, photos_input
from ..common.display import progress_bar
from ..common.folders import private_folder
from ..common.inputs import CATEGORY, singles
from .common import report_inputs, report_outputs, reported, started_check

ROUND_TRIP_SIZE = 512
VAE_NAME = "the VAE that was connected"


def _loss_input(run: str) -> Any:
    return io.LossMap.Input(f"{run}_loss", optional=True, tooltip="From a Probe, it also says how the run was made.")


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
                *report_inputs(),
                photos_input("laundered_samples", "From one trained on laundered cloaked photos.", optional=True),
                photos_input("untrained_samples", "From the base model.", optional=True),
                *map(_loss_input, ("clean", "cloaked", "laundered")),
                photos_input("clean_photos", "The originals. Copies of them are no references.", optional=True),
                photos_input("cloaked_photos", "Their cloaked copies. Two answers of three need them.", optional=True),
                io.Vae.Input("vae", optional=True, tooltip="For the photos' likeness after its round trip."),
                photos_input(
                    "clean_laundered_samples",
                    "From one trained on clean photos that were laundered alike: the laundered run's baseline.",
                    optional=True,
                ),
                _loss_input("clean_laundered"),
                photos_input("mixed_samples", "From one trained on both clean and cloaked photos.", optional=True),
                _loss_input("mixed"),
            ],
            outputs=report_outputs(),
        )

    @classmethod
    def execute(
        cls, reference: Photos, clean_photos: Photos | None = None, cloaked_photos: Photos | None = None, **rest: Any
    ) -> io.NodeOutput:
        from ...myopia_core.report.evidence import RUNS, Run
        from ..adapter.autoencoder import round_trip

        samples = {name: photos_in(rest.pop(f"{name}_samples", None)) for name in RUNS}
        given = singles(rest)
        records = {name: given.get(f"{name}_loss", {"loss": []}) for name in RUNS}
        runs = {name: Run.from_record(images, records[name]) for name, images in samples.items() if images}
        folder = private_folder(given["folder_prefix"])
        check = started_check(given, clean_photos, cloaked_photos, reference, trained=True)
        check.add_runs(runs, progress_bar())
        if "vae" in given:
            check.add_round_trip(round_trip(given["vae"]), ROUND_TRIP_SIZE, VAE_NAME, progress_bar())
        return reported(check, folder)


class MyopiaQuickCheck(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaQuickCheck",
            display_name="Quick Check",
            category=CATEGORY,
            description="Says, with no training, whether face swaps and other one-photo tools still know you.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                photos_input("clean_photos", "The originals."),
                photos_input("cloaked_photos", "Their cloaked copies."),
                io.Vae.Input("vae", optional=True, tooltip="Also shows what this VAE keeps of each face."),
                *report_inputs(),
                photos_input("reference", "Other photos of the person. Without them, every face.", optional=True),
            ],
            outputs=report_outputs(),
        )

    @classmethod
    def execute(
        cls, clean_photos: Photos, cloaked_photos: Photos, reference: Photos | None = None, **rest: Any
    ) -> io.NodeOutput:
        from ..adapter.autoencoder import round_trip

        given = singles(rest)
        folder = private_folder(given["folder_prefix"])
        check = started_check(given, clean_photos, cloaked_photos, reference, trained=False)
        if "vae" in given:
            check.add_round_trip(round_trip(given["vae"]), ROUND_TRIP_SIZE, VAE_NAME, progress_bar())
        return reported(check, folder)
