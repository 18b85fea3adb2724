"""Times each feature through the core, a ComfyUI node, the command line and the tab, on a small and a large photo.

PYTHONPATH=tests python benchmarks/interfaces.py PORTRAIT LARGE_PHOTO [--feature NAME]...

The core and the node start from a tensor, with models loaded, and the node's time includes its previews. The command's
time includes starting Python, loading models, and reading and writing files. The tab's is from the
button to the summary. The servers are those of `make test`.
"""

import argparse
import itertools
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch import Tensor

from myopia_core.backbone.base import Backbone
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone
from myopia_core.cloak.eot import example
from myopia_core.cloak.frame import mask_pictures
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS, MaskSettings, Transform
from myopia_core.faces.model import FaceModel
from myopia_core.imaging.formats import Format
from myopia_core.jobs.album import export_album, protect_album
from myopia_core.jobs.check import Check, CheckInputs
from myopia_core.jobs.crop import crop_heads
from myopia_core.jobs.destination import Destination
from myopia_core.jobs.reading_back import Inspector
from myopia_core.jobs.receipts import Receipts
from myopia_core.jobs.settings import AlbumSettings
from myopia_core.jobs.sources import Album, Source
from myopia_core.jobs.work_folder import WorkFolder
from myopia_core.marks.keys import create_key
from myopia_core.marks.photo.mark import Marker, Tracer
from myopia_core.photos import load_photo
from myopia_core.probe.launder import launder
from myopia_core.probe.probe import probe
from myopia_core.probe.settings import LAUNDRIES, ProbeSettings
from myopia_core.report.evidence import Run
from myopia_core.report.page import save_report
from myopia_core.score.identity import Person
from myopia_core.score.quality import measure
from support.browser import page_at
from support.graphs import CLIP, MODEL, VAE, cloaking, loader, node, with_defaults
from support.host import checkpoint, describe_checkpoint
from support.quick import NOISE
from support.server import serving
from support.webui import Form, serving_tab
from support.weights import face_pack

ATTACK = {"steps": 20, "batch": 1, "size": 128, "samples": 1, "sampler_steps": 2}
TO_SAVE = NOISE | {"cover": "whole"}
COPIES = itertools.count()
#: The form, its fields for photos, its button, and words that its summary ends up with.
FORMS = {
    "protect": ("Protect", ["Photos"], "Cloak", "of 1 ready"),
    "probe": ("Probe", ["Training photos"], "Train and sample", "They are in"),
    "score": ("Score", ["Images to score", "Clean photos of the person"], "Score them", "ISM "),
    "mask": ("JND mask", ["One photo"], "Show the mask", "covers"),
    "mark": ("Mark", ["Photos"], "Mark, with no cloak", "of 1 ready"),
    "trace": ("Trace", ["Pictures to trace"], "Look for the mark", "The mark is in"),
    "eot": ("EoT", ["One photo"], "Show one draw", "jpeg"),
}


def seconds(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def saving(photo: Tensor, prior: Backbone, out: Path) -> Callable[[], Any]:
    """Only a cloaked photo can be saved. This cloaks it as cheaply as can be, and gives the call that exports it."""
    receipts = Receipts(out / "receipts")
    protector = Protector(prior, PRESETS["fast"].changed(TO_SAVE))
    album = Album([Source(photo, "photo.png")])
    cloaked = protect_album(protector, album, WorkFolder(out / "work", receipts), AlbumSettings())
    return lambda: export_album(
        cloaked, Inspector(protector.judge), Destination(out / f"saved{next(COPIES)}", Format(), receipts)
    )


def features(file: Path, out: Path, config: str) -> dict[str, tuple[Callable[[], Any], str, dict[str, Any], list[Any]]]:
    """For each: the core's call, the node with its inputs, and the command's arguments."""
    photo, faces, cpu = load_photo(file), FaceModel(face_pack()), place("cpu", "fp32")
    prior, model = load_backbone(None, cpu), load_backbone(str(checkpoint()), cpu, config)
    image, face_model = {"images": ["photo", 0]}, {"face_model": ["faces", 0]}
    with_faces, attack = ["--face-model", face_pack()], [f"--{k.replace('_', '-')}={v}" for k, v in ATTACK.items()]

    key = create_key(key_file := out / "me.key")
    sources = [Source(photo, "photo")]
    judging = CheckInputs(face_models=[faces], receipts=Receipts(out / "receipts"))

    def quick_check() -> None:
        check = Check(replace(judging, clean=sources, cloaked=sources), trained=False)
        check.add_round_trip(prior.vae.round_trip, prior.native_size, "the VAE")
        save_report(check.report(), out)

    def report() -> None:
        check = Check(replace(judging, references=sources), trained=True)
        check.add_runs({"clean": Run([photo]), "cloaked": Run([photo])})
        save_report(check.report(), out)

    return {
        "protect": (
            lambda: Protector(None, PRESETS["fast"], face_model=faces)(photo),
            "MyopiaProtect",
            image | face_model | {"preset": "fast"},
            ["protect", file, "--out", out / "cloaked", "--preset", "fast", *with_faces],
        ),
        "probe": (
            partial(probe, model, [photo], replace(ProbeSettings(), **ATTACK), cache=out),
            "MyopiaDreamBoothProbe",
            image | {"model": MODEL, "clip": CLIP, "vae": VAE, "settings": ["attack", 0]},
            ["probe", file, "--out", out, "--model", checkpoint(), "--model-config", config, *attack],
        ),
        "quick check": (
            quick_check,
            "MyopiaQuickCheck",
            face_model | {"clean_photos": ["photo", 0], "cloaked_photos": ["photo", 0], "vae": VAE},
            ["check", file, file, "--quick", "--out", out, *with_faces],
        ),
        "report": (
            report,
            "MyopiaReport",
            face_model | {name: ["photo", 0] for name in ("clean_samples", "cloaked_samples", "reference")},
            ["report", file, file, "--reference", file, "--out", out, *with_faces],
        ),
        "crop": (
            partial(crop_heads, sources, sources, [], faces, lambda _, head: head),
            "MyopiaCropHeads",
            image | face_model | {"reference": ["photo", 0]},
            ["crop", file, "--reference", file, "--out", out / "heads", *with_faces],
        ),
        "score": (
            lambda: Person(faces, [photo]).score([photo]),
            "MyopiaISMScore",
            image | face_model | {"reference": ["photo", 0]},
            ["score", file, "--reference", file, *with_faces],
        ),
        "mask": (
            partial(mask_pictures, photo, MaskSettings(), 512),
            "MyopiaJNDMask",
            image,
            ["mask", file, "--out", out / "m.png"],
        ),
        "eot": (
            partial(example, photo, [Transform()], 0),
            "MyopiaEoTAugment",
            image,
            ["eot", file, "--eot=jpeg", "--out", out / "e.png"],
        ),
        "launder": (
            partial(launder, photo, LAUNDRIES["upload"]),
            "MyopiaLaunder",
            image,
            ["launder", file, "--out", out],
        ),
        "mark": (
            partial(Marker(key, 0), photo),
            "MyopiaMark",
            image | {"key": ["key", 0]},
            ["mark", file, "--key", key_file, "--out", out / "marked"],
        ),
        "trace": (  # The photo has no mark, so this is the whole search.
            partial(Tracer(key), photo),
            "MyopiaTrace",
            image | {"key": ["key", 0]},
            ["trace", file, "--key", key_file],
        ),
        "ssim": (
            partial(measure, [photo], [photo], ["ssim"]),
            "MyopiaImageQuality",
            image | {"reference": ["photo", 0], "psnr": False, "lpips": False, "brisque": False},
            [],
        ),
        "save": (saving(photo, prior, out), "MyopiaSavePhotos", {"images": ["protect", 3]}, []),
    }


def node_seconds(server: Any, file: Path, kind: str, inputs: dict[str, Any]) -> float:
    copy = next(COPIES)
    name = f"{copy}{file.suffix}"  # or the host would answer from its cache
    if kind == "MyopiaProtect":
        inputs = inputs | {"seed": copy}  # or Protect would find the photo in its work folder
    if kind == "MyopiaMark":
        inputs = inputs | {"id": copy}
    (server.base / "input" / name).write_bytes(file.read_bytes())
    prompt = {
        **loader(),
        "photo": node("LoadImage", image=name),
        "faces": node("MyopiaFaceModel", name=face_pack().name),
        "key": node("MyopiaKey", name="mine", create=True),
        "attack": with_defaults(server, "MyopiaProbeSettings", **ATTACK),
        "node": with_defaults(server, kind, **inputs),
    }
    if kind == "MyopiaSavePhotos":
        prompt |= cloaking(TO_SAVE, images=["photo", 0])
    else:
        prompt["end"] = node("PreviewAny", source=["node", 0])
    run = server.run(prompt)
    assert run.ending == "success", run.error
    return run.seconds("node")


def tab_seconds(page: Any, file: Path, feature: str) -> float:
    title, uploads, button, ending = FORMS[feature]
    form = Form(page, title)
    for label in uploads:
        form.upload(label, {file.name: file.read_bytes()})
    if feature == "protect":
        form.choose("preset", "fast")
        form.fill(seed=next(COPIES))
    if feature == "mark":
        form.fill(key="mine", id=next(COPIES))
        form.field("create").check()
    if feature == "trace":
        form.fill(key="mine")
    if feature == "probe":
        form.fill(**ATTACK)
    page.wait_for_timeout(1000)  # A form shows its last result again after a reload.
    form.summary.evaluate("summary => summary.value = ''")
    return seconds(partial(form.press, button, ending))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--feature", action="append")
    args, myopia = parser.parse_args(), Path(sys.executable).with_name("myopia")

    def command_seconds(*arguments: Any) -> float:
        return seconds(partial(subprocess.run, [myopia, *map(str, arguments)], check=True, capture_output=True))

    print(f"myopia --help: {command_seconds('--help'):.2f}")
    os.environ["MYOPIA_FACE_MODEL"] = str(face_pack())
    with (
        TemporaryDirectory() as folder,
        serving(Path(folder), "--cpu") as server,
        TemporaryDirectory() as home,
        serving_tab(Path(home)) as address,
        page_at(address) as page,
    ):
        print("start-up:", *(line for line in (server.base / "log.txt").read_text().splitlines() if "/myopia" in line))
        config = describe_checkpoint(server.base / "config")
        for index, file in enumerate(args.photos):
            print(f"{file.name}: core, node, command, tab")
            for name, (call, kind, inputs, arguments) in features(file, server.base / f"out{index}", config).items():
                if name in (args.feature or [name]):
                    tries = 1 if index or name == "quick check" else 2  # the first use pays for imports
                    row = [min(seconds(call) for _ in range(tries))]
                    row += [min(node_seconds(server, file, kind, inputs) for _ in range(tries))]
                    overwrite = [] if name == "trace" else ["--overwrite"]
                    row += [command_seconds(*arguments, *overwrite)] if arguments else []
                    row += [min(tab_seconds(page, file, name) for _ in range(tries))] if name in FORMS else []
                    print(f"  {name}:", *(f"{each:.2f}" for each in row), flush=True)


if __name__ == "__main__":
    main()
