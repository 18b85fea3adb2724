"""Adds what the host lacks, and leaves what it has. Run it with the Python of ComfyUI, Automatic1111 or Forge."""

import subprocess
import sys
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

# By the module that each package provides. OpenCV and ONNX Runtime come in several builds that overwrite each other,
# so pip cannot tell that one is already there.
PACKAGES = {
    "cv2": "opencv-python-headless",
    "kornia": "kornia",
    "onnx": "onnx",
    "onnx2torch": "onnx2torch",
    "onnxruntime": "onnxruntime",
    "pillow_heif": "pillow-heif",
    "piq": "piq",
    "skimage": "scikit-image",
    "torchmetrics": "torchmetrics",
}
if find_spec("gradio"):  # a WebUI. Later versions do not run with Automatic1111's transformers
    PACKAGES["diffusers"] = "diffusers==0.31.0"


def pip_install(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "install", "--only-binary=:all:", *arguments], check=True)


if missing := [package for module, package in PACKAGES.items() if find_spec(module) is None]:
    with TemporaryDirectory() as folder:
        installed = Path(folder, "installed.txt")  # as constraints, so that pip changes none of them
        names = {each.metadata["Name"] for each in distributions()} - {None}
        installed.write_text("\n".join(f"{name}=={version(name)}" for name in names), encoding="utf-8")
        pip_install(*missing, "--constraint", str(installed))
if find_spec("insightface") is None:
    pip_install("--no-deps", "insightface>=2")  # it would bring its own builds of both
