"""The Full Check node."""

from typing import Any

from comfy_api.latest import io

from ...myopia_core.jobs.settings import CheckSettings
from ...myopia_core.probe.settings import DEFAULT_LAUNDRY, LAUNDRIES, LAUNDRY_HELP, ProbeSettings
from ..attack.probe import attacker_in
from ..common.album import Photos, photos_input, sources_in
from ..common.display import progress_bar
from ..common.folders import cache, private_folder
from ..common.inputs import CATEGORY, PROBE_SETTINGS, seed_widget, singles, widget
from .common import report_inputs, report_outputs, reported, started_check


class MyopiaFullCheck(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="MyopiaFullCheck",
            display_name="Full Check",
            category=CATEGORY,
            description="Trains an attacker on your clean and cloaked photos, and says what you are safe from.",
            is_input_list=True,
            is_output_node=True,
            inputs=[
                io.Model.Input("model", tooltip="What the attacker starts from. It is not changed."),
                io.Clip.Input("clip", tooltip="The model's text encoder."),
                io.Vae.Input("vae", tooltip="The model's VAE."),
                photos_input("clean_photos", "The originals: five or more photos of one person."),
                photos_input("cloaked_photos", "Their cloaked copies, from Save Photos or Protect."),
                widget("method", ProbeSettings.declared()["method"]),
                io.Combo.Input("laundering", options=list(LAUNDRIES), default=DEFAULT_LAUNDRY, tooltip=LAUNDRY_HELP),
                seed_widget(),
                *report_inputs(),
                photos_input(
                    "reference", "Other photos of the person. Without them, some are kept from training.", optional=True
                ),
                PROBE_SETTINGS.Input("settings", optional=True, tooltip="From Probe Settings."),
                widget("prompts", ProbeSettings.declared()["prompts"], optional=True, force_input=True),
                photos_input("laundered_clean", "The originals after a purifier or upscaler.", optional=True),
                photos_input("laundered_cloaked", "The cloaked ones after it. They replace laundering.", optional=True),
                *(widget(name, each, optional=True) for name, each in CheckSettings.declared().items()),
            ],
            outputs=report_outputs(),
        )

    @classmethod
    def execute(
        cls,
        clean_photos: Photos,
        cloaked_photos: Photos,
        reference: Photos | None = None,
        laundered_clean: Photos | None = None,
        laundered_cloaked: Photos | None = None,
        **rest: Any,
    ) -> io.NodeOutput:
        from ...myopia_core.jobs.attack import Attack
        from ..adapter.backbone import borrowed_to_train

        given = singles(rest)
        attack = Attack(
            attacker=attacker_in(given),
            laundry=LAUNDRIES[given["laundering"]],
            settings=CheckSettings(**{name: given[name] for name in CheckSettings.declared() if name in given}),
            seed=given["seed"],
        )
        folder = private_folder(given["folder_prefix"])
        check = started_check(given, clean_photos, cloaked_photos, reference, trained=True)
        plan = check.plan(attack, sources_in(laundered_clean), sources_in(laundered_cloaked))
        with borrowed_to_train(given["vae"], given["model"], given["clip"], attack.attacker) as backbone:
            check.train(plan, backbone, folder, cache("class-images"), progress_bar())
        return reported(check, folder)
