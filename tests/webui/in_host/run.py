"""Checks the adapter inside a real WebUI, against the checkpoint and VAE that are selected there.

Install the extension and pytest in that WebUI. Then, in its folder and with its Python:

    python extensions/myopia/tests/webui/in_host/run.py [the WebUI's flags]

Pytest's own flags go in $PYTEST_ADDOPTS.
"""

import os
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path[0] = str(Path.cwd())

import webui  # noqa: E402, F401
from modules import initialize, script_callbacks, sd_models, ui  # noqa: E402

if not hasattr(sd_models, "forge_model_reload"):  # Forge has done this on import.
    initialize.initialize()
script_callbacks.before_ui_callback()
ui.create_ui()
sys.path.append(str(HERE.parents[2]))  # Automatic1111 has the extension there only while it loads its scripts.
os._exit(pytest.main([str(HERE / "check_model.py"), "--noconftest", "-p", "no:cacheprovider"]))
