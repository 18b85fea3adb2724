"""Times each feature through the core, the command line and a ComfyUI server, on a small and a large photo.

PYTHONPATH=tests python benchmarks/interfaces.py PORTRAIT LARGE_PHOTO

Protect runs two steps at 256 px on the built-in prior, with the face model: its row shows what each interface adds.
The command's time includes starting Python and loading models. The node's includes Load Image and the previews, with
models already loaded. The server is the one that `make test` sets up.
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone
from myopia_core.cloak.frame import mask_pictures
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS, MaskSettings
from myopia_core.photos import load_photo, save_photo
from myopia_core.probe.launder import launder
from myopia_core.probe.settings import LAUNDRIES
from myopia_core.score.faces import FaceModel
from myopia_core.score.identity import Person
from myopia_core.score.quality import measure
from support.graphs import VAE, loader, node, with_defaults
from support.server import serving
from support.weights import face_pack


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> str:
    started = time.perf_counter()
    result = work(*arguments, **options)
    assert getattr(result, "ending", "success") == "success", result.error
    return f"{time.perf_counter() - started:.2f}"


def features(server: Any, file: Path, out: Path) -> dict[str, tuple[Callable[[], Any], list[Any] | None, Any]]:
    """For each feature: the core's call, the command's arguments, and the node's prompt."""
    photo, faces, image = load_photo(file), FaceModel(face_pack()), ["photo", 0]
    settings = replace(PRESETS["balanced"], steps=2, size=256)
    protect = Protector(load_backbone(None, place("cpu", "fp32")), settings, face_model=faces)

    def prompt(kind: str, **inputs: Any) -> dict[str, Any]:
        return {
            **loader(),
            "photo": node("LoadImage", image=file.name),
            "faces": node("MyopiaFaceModel", name=face_pack().name),
            "settings": with_defaults(server, "MyopiaSettings", steps=2, size=256),
            "node": with_defaults(server, kind, images=image, **inputs),
            "output": node("PreviewAny", source=["node", 0]),
        }

    cloaking = prompt("MyopiaProtect", vae=VAE, settings=["settings", 0], face_model=["faces", 0])
    cloaking["output"] = with_defaults(server, "MyopiaSavePhotos", images=["node", 0])
    return {
        "protect": (
            lambda: save_photo(protect(load_photo(file)).image, out / "core.png"),
            [
                "protect",
                file,
                "--out",
                out,
                "--steps",
                2,
                "--size",
                256,
                "--precision",
                "fp32",
                "--face-model",
                face_pack(),
            ],
            cloaking,
        ),
        "mask": (
            lambda: mask_pictures(photo, MaskSettings(), 512),
            ["mask", file, "--out", out / "mask.png"],
            prompt("MyopiaJNDMask"),
        ),
        "launder": (
            lambda: launder(photo, LAUNDRIES["upload"]),
            ["launder", file, "--out", out],
            prompt("MyopiaLaunder"),
        ),
        "score": (
            lambda: Person(faces, [photo]).score([photo]),
            ["score", file, "--reference", file, "--face-model", face_pack()],
            prompt("MyopiaISMScore", reference=image, face_model=["faces", 0]),
        ),
        "ssim": (
            lambda: measure([photo], [photo], ["ssim"]),
            None,
            prompt("MyopiaImageQuality", reference=image, psnr=False, lpips=False, brisque=False),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="the first is run twice, and its first run is a warm-up")
    files, myopia = parser.parse_args().photos, Path(sys.executable).with_name("myopia")
    quiet = {"check": True, "capture_output": True}
    print("myopia --help:", seconds(subprocess.run, [myopia, "--help"], **quiet))
    with TemporaryDirectory() as folder, serving(Path(folder), "--cpu") as server:
        for index, source in enumerate([files[0], *files]):
            file = server.base / f"input/{index}{source.suffix}"
            file.write_bytes(source.read_bytes())
            print(f"{source.name if index else 'warm-up'}: core, command, node")
            for name, (call, arguments, prompt) in features(server, file, server.base / "out").items():
                command = [myopia, *map(str, arguments), "--overwrite"] if arguments and index else None
                row = seconds(call), command and seconds(subprocess.run, command, **quiet), seconds(server.run, prompt)
                print(f"  {name}:", *row, flush=True)


if __name__ == "__main__":
    main()
