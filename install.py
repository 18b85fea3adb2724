"""Adds what the host lacks, and leaves what it has. Run it with the Python of ComfyUI, Automatic1111 or Forge."""

import subprocess
import sys
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

if find_spec("torch") is None:
    sys.exit(f"{sys.executable} has no torch, so it is not the Python of ComfyUI or a WebUI. Run install.py with that.")

# It is run by its path, because ComfyUI's portable Python does not put a script's folder on sys.path.
DEPENDENCIES = run_path(str(Path(__file__).with_name("myopia_core") / "dependencies.py"))["dependencies"]()
# These go by the module that each package provides. OpenCV and ONNX Runtime come in several builds that overwrite each
# other, so pip cannot tell that one is already there.
PACKAGES = {each.module: each.requirement for each in DEPENDENCIES if not each.standalone}
PACKAGES["cv2"] = "opencv-python-headless"  # A host may run where there are no desktop libraries.
# These are installed without their own requirements. InsightFace would bring its own OpenCV and ONNX Runtime. The other
# two ask for torch, and pip would then stop at any of torch's own requirements that the host's pins do not meet.
BARE = {module: PACKAGES[module] for module in ("insightface", "piq", "torchmetrics")}
PACKAGES["lightning_utilities"] = "lightning-utilities"  # TorchMetrics needs it.
# Looked up by name, which passes over the "~name" folders that an interrupted pip leaves behind.
INSTALLED = {
    name: found.version
    for name in {each.metadata["Name"] for each in distributions()} - {None}
    if (found := next(iter(distributions(name=name)), None)) and found.version
}
if INSTALLED.get("protobuf") == "3.20.0":
    # The WebUIs' pin. Every onnx with a wheel for Python 3.11 asks for 3.20.2, and this one runs without it.
    BARE["onnx"] = "onnx==1.16.1"


def add(packages: dict[str, str], *flags: str) -> None:
    if missing := [package for module, package in packages.items() if find_spec(module) is None]:
        subprocess.run([sys.executable, "-m", "pip", "install", "--only-binary=:all:", *missing, *flags], check=True)


with TemporaryDirectory() as folder:
    constraints = Path(folder, "installed.txt")  # so that pip changes none of them
    constraints.write_text("\n".join(map("==".join, INSTALLED.items())), encoding="utf-8")
    add({module: package for module, package in PACKAGES.items() if module not in BARE}, "-c", str(constraints))
add(BARE, "--no-deps")
