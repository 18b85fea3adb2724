"""Album runs that are killed, shared among processes, or short of disk, memory or network."""

import errno
import json
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
from PIL import Image

from myopia_core.cli import main
from myopia_core.imaging.colour import described_profile
from myopia_core.imaging.tensors import to_pil
from myopia_core.photos import save_photo
from support.photos import P3, cat, face, portrait
from support.quick import NOISE, READY, flags

BIN = Path(sys.executable).parent
NAMES = ["a.png", "b é.png", "c 写真.png", "d.png", "e.png"]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(NAMES):
        save_photo(face(64 + index, 64), Path("in", name))


@pytest.fixture
def protect(tiny_folder):
    return ["protect", "in", "--model", str(tiny_folder), "--steps", "2", "--size", "64", "--face-model", "none"]


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def resumed(capsys, *arguments):
    capsys.readouterr()
    assert main([*arguments, "--json"]) == 0
    return [each["resumed"] for each in json.loads(capsys.readouterr().out)["photos"]]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes(protect, capsys, how):
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits deafness to it
    process = subprocess.Popen([BIN / "myopia", *protect, "--out", "out"], stderr=subprocess.PIPE, preexec_fn=heed)
    while not Path("out", NAMES[1]).exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(how)
    errors = process.communicate()[1]
    assert how == signal.SIGKILL or (process.returncode == 130 and b"Traceback" not in errors)
    kept = contents("out")
    assert resumed(capsys, *protect, "--out", "out") == [name in kept for name in NAMES] and len(kept) < len(NAMES)
    assert sorted(contents("out")) == NAMES and contents("out")[NAMES[0]] == kept[NAMES[0]]


def test_no_other_file_is_mistaken_for_done(protect, capsys, monkeypatch):
    protect += ["--out", "out"]
    assert not any(resumed(capsys, *protect)) and all(resumed(capsys, *protect))
    save_photo(cat(), Path("in", NAMES[0]))
    Path("out", NAMES[1]).write_bytes(Path("in", NAMES[1]).read_bytes())
    assert resumed(capsys, *protect, "--overwrite") == [False, False, True, True, True]
    protect[1] = f"in/{NAMES[-1]}"
    for change in (["--seed", "1"], ["--steps", "3"], ["--reference", "in/a.png"], ["--precision", "fp16"]):
        protect += change
        assert resumed(capsys, *protect) == [False]
    assert resumed(capsys, *protect) == [True]
    monkeypatch.setattr("myopia_core.jobs.album.release", lambda: "the next one")
    assert resumed(capsys, *protect) == [False]
    assert sorted(contents("out")) == NAMES


def test_only_the_photos_that_were_added_are_cloaked(protect, capsys):
    protect += ["--out", "out"]
    resumed(capsys, *protect)
    before = contents("out")
    save_photo(cat(), Path("in/a new one.png"))
    assert resumed(capsys, *protect) == [False, True, True, True, True, True]
    assert contents("out").items() > before.items() and not Path("out-replaced").exists()


def test_the_cache_holds_no_picture_name_or_embedding(protect, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", "cache")
    assert main([*protect[:-2], *flags(NOISE), "--out", "out", "--reference", "in/a.png"]) == 0
    texts = [file.read_text() for file in Path("cache").rglob("*") if file.is_file()]
    assert len(texts) >= len(NAMES) and all(len(text) < 1500 and ".png" not in text for text in texts)


def test_two_processes_give_the_bytes_of_one_with_no_network_and_one_summary(prior, monkeypatch):
    """On the real VAE and face model, whose rounding depends on the number of threads."""
    for name in NAMES[3:]:
        Path("in", name).unlink()
    Path("in/b broken.jpg").write_text("not a photo")
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    protect = ["-m", "myopia_core", "protect", "in", *flags(READY), "--json", "--out"]
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        watched = os.environ | dict.fromkeys(("https_proxy", "http_proxy", "HTTPS_PROXY", "HF_ENDPOINT"), address)
        one = subprocess.run([sys.executable, *protect, "one"], capture_output=True, env=watched)
        assert not select.select([proxy], [], [], 0)[0]
    launcher = [BIN / "torchrun", "--nproc-per-node", "2", "--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    two = subprocess.run([*launcher, "--local-addr", "127.0.0.1", *protect, "two"], capture_output=True)
    assert one.returncode == two.returncode == 1 and two.stderr.count(b"broken.jpg was NOT cloaked") == 1
    assert [Path(each["output"]).name for each in json.loads(two.stdout)["photos"]] == NAMES[:3]
    assert contents("one") == contents("two")


def test_with_no_network_a_missing_model_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        offline = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HUB_CACHE": "empty"}
        done = subprocess.run([BIN / "myopia", "protect", "in", "--out", "out"], capture_output=True, env=offline)
    assert done.returncode == 1 and b"Traceback" not in done.stderr
    assert b"Cannot load stabilityai/sd-vae-ft-mse" in done.stderr and b"cannot be reached" in done.stderr


def test_a_file_that_cannot_be_written_is_named_and_leaves_no_piece_of_it(protect, capsys):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        code = main([*protect, "--out", "out"])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    errors = capsys.readouterr().err
    assert code == 1 and not contents("out")
    assert all(f"{name} was NOT cloaked: Cannot write to out/{name}: File too large" in errors for name in NAMES)


def test_a_full_disk_ends_the_run_while_the_next_photo_is_cloaked(protect, capsys, monkeypatch):
    write, refused = Path.write_bytes, []

    def to_a_full_disk(path, content):
        if content and path.parent.name == "out":
            refused.append(path)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", to_a_full_disk)
    assert main([*protect, "--out", "out"]) == 1
    assert "Cannot write to out/a.png: No space left" in capsys.readouterr().err and len(refused) <= 2


def test_a_read_only_folder_is_refused_before_a_model_loads(capsys, tmp_path):
    arguments = ["protect", "in", "--out", "locked", "--model", "unused"]
    main([*arguments[:3], "warm", *arguments[4:]])  # imports what another user could not read
    Path("locked").mkdir(0o555)
    tmp_path.chmod(0o755)
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        code = main(arguments)
    finally:
        os.seteuid(user)
    assert code == 1 and "Cannot write to locked: Permission denied" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("target", "profile", "name", "gigabytes"),
    [("large.png", None, "png", 2.75), ("large.jpg", described_profile(P3), "jpeg", 3.5)],
    ids=["plain", "wide gamut as jpeg"],
)
def test_a_48_megapixel_photo_is_cloaked_within_a_memory_cap(protect, target, profile, name, gigabytes):
    large = to_pil(cat(600, 800)).resize((8000, 6000))
    large.paste(to_pil(portrait()).resize((2400, 2400)), (3000, 1500))
    large.paste((0, 255, 0), (0, 0, 800, 800))
    large.save("large.jpg", icc_profile=profile)
    command = [BIN / "myopia", "protect", "large.jpg", *protect[2:4], *flags(READY), "--out", "out", "--format", name]
    process, peak = psutil.Popen(command), 0
    while process.poll() is None:  # the system's own figure would include this process's
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    assert process.returncode == 0
    written = Image.open(Path("out", target))
    assert written.size == (8000, 6000) and ("icc_profile" in written.info) == bool(profile)
    assert 2**30 < peak < gigabytes * 2**30
