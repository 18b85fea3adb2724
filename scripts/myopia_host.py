"""Automatic1111's and Forge's entry point, and all that the tab knows of them.

Both hosts rewrite their networks' layers for inference, each in its own way. So the tab leaves their copy alone: it
has the host move it off the device, and reads the same checkpoint file as the command line does.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modules import call_queue, devices, paths, script_callbacks, sd_models, shared

from myopia_core.errors import MyopiaError
from myopia_core.jobs.settings import ModelChoice
from scripts.myopia_tab import build

# Forge ships these, so that nothing has to be downloaded to read a checkpoint.
CONFIGS = {
    "sd1": "runwayml/stable-diffusion-v1-5",
    "sd2": "stabilityai/stable-diffusion-2-1",
    "sdxl": "stabilityai/stable-diffusion-xl-base-1.0",
    "sd3": "stabilityai/stable-diffusion-3-medium-diffusers",
}


class WebUI:
    outputs = Path(paths.data_path, "outputs", "myopia")

    @contextmanager
    def job(self, with_model: bool) -> Iterator[ModelChoice]:
        with call_queue.queue_lock:
            shared.state.begin(job="MYOPIA")
            try:
                yield self._take_model() if with_model else ModelChoice()
            finally:
                gc.collect()
                shared.state.end()
                if with_model and sd_models.model_data.sd_model:
                    sd_models.send_model_to_device(sd_models.model_data.sd_model)

    def _take_model(self) -> ModelChoice:
        if not sd_models.checkpoints_list:
            raise MyopiaError("The WebUI has no checkpoint.")
        sd_models.unload_model_weights()
        folders = {family: Path(paths.script_path, "backend/huggingface", name) for family, name in CONFIGS.items()}
        return ModelChoice(
            model=sd_models.select_checkpoint().filename,
            config={family: str(folder) for family, folder in folders.items() if folder.is_dir()},
            device=str(devices.device),
        )

    def interrupt(self) -> None:
        shared.state.interrupt()

    def interrupted(self) -> bool:
        return shared.state.interrupted


script_callbacks.on_ui_tabs(lambda: [(build(WebUI()), "MYOPIA", "myopia")])
