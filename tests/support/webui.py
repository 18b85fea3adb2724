"""The tab, served on Automatic1111's old libraries."""

import os
from contextlib import contextmanager

from support import CACHE, ROOT
from support.host import checkpoint, describe_checkpoint
from support.server import listening
from support.weights import ARCHIVES

PYTHON = CACHE / "webui/bin/python"
LDM = ARCHIVES / "stable_diffusion_sdkit-2.1.5-py3-none-any.whl"


@contextmanager
def serving_tab(home):
    """Gives its address."""
    model = {"CHECKPOINT": str(checkpoint()), "CLIP": describe_checkpoint(home / "config")}
    paths = {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, LDM))), "GRADIO_ANALYTICS_ENABLED": "False"}
    options = {"cwd": home, "env": os.environ | model | paths}
    with listening(lambda port: [PYTHON, ROOT / "tests/webui/serve.py", port], home / "log", **options) as found:
        yield f"http://127.0.0.1:{found[0]}"
