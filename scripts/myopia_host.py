"""The entry point of Automatic1111, Forge and Forge Neo. With myopia_models/, it is all that the tab knows of them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from modules import call_queue, devices, paths, script_callbacks, sd_models, shared

from myopia_core.backbone.base import Backbone
from myopia_core.jobs.settings import ModelChoice
from scripts.myopia_tab import build

ADAPTER = import_module(f"scripts.myopia_models.{'forge' if hasattr(sd_models, 'forge_model_reload') else 'automatic'}")


class WebUI:
    outputs = Path(paths.data_path, "outputs", "myopia")

    @contextmanager
    def job(self) -> Iterator[ModelChoice]:
        with call_queue.queue_lock:
            shared.state.begin(job="MYOPIA")
            try:
                yield ModelChoice(device=str(devices.device))
            finally:
                gc.collect()
                shared.state.end()

    def backbone(self, training: bool) -> Backbone:
        return ADAPTER.backbone(training)

    def interrupt(self) -> None:
        shared.state.interrupt()

    def interrupted(self) -> bool:
        return shared.state.interrupted


script_callbacks.on_ui_tabs(lambda: [(build(WebUI()), "MYOPIA", "myopia")])
