"""The DreamBooth Probe node and its settings."""

from collections.abc import Mapping
from typing import Any

from comfy_api.latest import io
from comfy_execution.graph_utils import ExecutionBlocker

from ...myopia_core.probe.settings import ProbeSettings
from ..common.album import Photos, as_batch, photos_in, photos_input
from ..common.display import curve, previews, progress_bar
from ..common.folders import cache, receipts
from ..common.inputs import CATEGORY, PROBE_SETTINGS, seed_widget, singles, widgets

ON_THE_NODE = ("method", "prompts")


def attacker_in(given: Mapping[str, Any]) -> ProbeSettings:
    return ProbeSettings(**{name: given[name] for name in ON_THE_NODE if name in given}, **given.get("settings", {}))


class MyopiaProbeSettings(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaProbeSettings",
            display_name="Probe Settings",
            category=CATEGORY,
            description="How the attacker trains and samples. Connect one to every Probe that you compare.",
            inputs=widgets({name: each for name, each in ProbeSettings.declared().items() if name not in ON_THE_NODE}),
            outputs=[PROBE_SETTINGS.Output("settings", display_name="settings", tooltip="For Full Check or Probe.")],
        )

    @classmethod
    def execute(cls, **options: Any) -> io.NodeOutput:
        ProbeSettings(**options)  # refuses a bad value here, where it was typed
        return io.NodeOutput(options)


class MyopiaDreamBoothProbe(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaDreamBoothProbe",
            display_name="DreamBooth Probe",
            category=CATEGORY,
            description="Trains on the photos as an attacker would, and samples the result. The model is not changed.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                io.Model.Input("model", tooltip="What the attacker starts from."),
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                photos_input("images", "All the training photos, as Crop Heads gives them."),
                *widgets({name: ProbeSettings.declared()[name] for name in ON_THE_NODE}),
                seed_widget(),
                PROBE_SETTINGS.Input("settings", optional=True, tooltip="From Probe Settings."),
            ],
            outputs=[
                io.Image.Output("samples", display_name="samples", tooltip="Prompt by prompt."),
                io.Model.Output("trained_model", display_name="model", tooltip="The trained model, for any sampler."),
                io.Clip.Output("trained_clip", display_name="clip", tooltip="The trained text encoder."),
                io.LoraModel.Output("lora", display_name="lora", tooltip="With kohya's keys, for Save LoRA Weights."),
                io.LossMap.Output("loss", display_name="loss", tooltip="For Report, or Plot Loss Graph."),
            ],
        )

    @classmethod
    def execute(cls, images: Photos, **rest: Any) -> io.NodeOutput:
        from ...myopia_core.jobs.probe import probe_photos
        from ..adapter.backbone import borrowed_to_train
        from ..adapter.trainable import with_training

        given = singles(rest)
        settings, photos = attacker_in(given), photos_in(images)
        with borrowed_to_train(given["vae"], given["model"], given["clip"], settings) as backbone:
            probed, run = probe_photos(
                backbone, photos, settings, cache("class-images"), receipts(), given["seed"], progress_bar()
            )
            model, clip = with_training(given["model"], given["clip"], probed.trained)
        lora = probed.lora() or ExecutionBlocker(f"The {settings.method} method makes no LoRA.")
        shown = previews(probed.samples) | curve(probed.losses)
        return io.NodeOutput(as_batch(probed.samples), model, clip, lora, run.record(), ui=shown)
