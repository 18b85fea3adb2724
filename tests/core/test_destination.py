"""Nothing in a folder to post is lost, and nothing private gets into one."""

import errno
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from PIL import Image

from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.files import write_new
from myopia_core.imaging.formats import Format
from myopia_core.jobs.album import protect_album
from myopia_core.jobs.destination import Destination
from myopia_core.jobs.receipts import Receipts
from myopia_core.jobs.settings import AlbumSettings
from myopia_core.jobs.sources import find_album
from myopia_core.photos import save_photo
from support.commands import names_in
from support.photos import cat, face
from support.pipelines import tiny_backbone
from support.quick import NOISE, WEAK, flags


@pytest.fixture
def posted(myopia):
    save_photo(face(), Path("in/me.png"))
    save_photo(cat(), Path("in/pet.png"))
    myopia("protect", "in", "--out", "cloaked", *flags(NOISE), "--face-model", "none")


def test_two_runs_that_write_the_same_names_at_the_same_moment_lose_nothing(tmp_path):
    together = Barrier(2, timeout=60)

    class InStep(Destination):
        def put(self, *arguments):
            together.wait()
            return super().put(*arguments)

    def run(protector, side):
        for name in "abc":
            save_photo(face(side, side), tmp_path / f"{side}/{name}.png")
        destination = InStep(tmp_path / "out", Format(), Receipts(tmp_path / "receipts"))
        return protect_album(protector, find_album([tmp_path / str(side)]), destination, AlbumSettings())

    protectors = [Protector(tiny_backbone(), PRESETS["fast"].changed(NOISE)) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        albums = list(pool.map(run, protectors, (64, 72)))
    assert [[Image.open(each.output).width for each in album.ready] for album in albums] == [[64] * 3, [72] * 3]
    assert len(names_in(tmp_path / "out")) == len(names_in(tmp_path / "out-proof")) == 6


@pytest.mark.parametrize("hard_links", [True, False])
def test_of_many_writers_of_one_name_exactly_one_wins(tmp_path, monkeypatch, hard_links):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if not hard_links:
        monkeypatch.setattr(Path, "hardlink_to", unsupported)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda number: write_new(bytes([number]), tmp_path / "a"), range(32)))
    assert won.count(True) == 1 and (tmp_path / "a").read_bytes() == bytes([won.index(True)])
    assert names_in(tmp_path) == ["a"]


def test_nothing_private_goes_into_a_folder_to_post_at_any_depth(myopia, posted):
    Path("link").symlink_to("cloaked")
    for out in ("cloaked", "cloaked/report", "cloaked/a/b", "link/report", "in/../cloaked/report"):
        for command in (
            ["check", "in", "cloaked", "--quick", "--out", out],
            ["check", "in", "in", "--quick", "--out", out],
            ["report", "in", "in", "--reference", "in", "--out", out],
            ["probe", "in", "--model", "unused", "--out", out],
            ["launder", "in", "--out", out],
            ["faces", "in", "--out", out],
            ["score", "in", "--reference", "in", "--sheet", f"{out}/sheet.png"],
            ["mask", "in/me.png", "--out", f"{out}/mask.png"],
            ["eot", "in/me.png", "--out", f"{out}/eot.png"],
        ):
            assert "holds cloaked photos to post" in myopia.refusal(*command)
    assert names_in("cloaked") == ["me.png", "pet.png"]


def test_a_folder_is_for_posting_until_its_last_cloaked_photo_is_gone(myopia, posted):
    mask = ["mask", "in/me.png", "--out", "cloaked/mask.png"]
    Path("cloaked/pet.png").unlink()
    assert "holds cloaked photos to post" in myopia.refusal(*mask)
    Path("cloaked/me.png").unlink()
    myopia(*mask)


def test_a_run_into_a_subfolder_keeps_its_review_and_proofs_outside_the_folder_to_post(myopia, posted):
    myopia("protect", "in/me.png", "--out", "cloaked/more", *flags(WEAK), code=1)
    assert names_in("cloaked") == ["me.png", "pet.png"]
    assert names_in("cloaked-review") == ["more/me.png", "more/me.txt"]
