"""Albums in a real ComfyUI server."""

import itertools
import shutil

import pillow_heif
import psutil
import pytest
import torch
from PIL import Image

from myopia_core.imaging.tensors import to_pil
from myopia_core.photos import load_photo, save_photo
from support.graphs import cloaking, node, with_defaults
from support.photos import cat, face, portrait
from support.quick import NOISE

FRESH = itertools.count(5000)


@pytest.fixture
def folder(server):
    pillow_heif.register_heif_opener()
    folder = server.base / f"input/album {next(FRESH)}"
    save_photo(face(70, 90), folder / "me.png")
    to_pil(face(80, 64)).save(folder / "me.JPG")
    to_pil(cat(64, 100)).save(folder / "猫 é.HEIC")
    for name in (".DS_Store", "._me.png", "Thumbs.db", "me.txt"):
        (folder / name).write_text("not a photo")
    return folder


def graph(folder, steps=2, slot=3, **save):
    return {
        **cloaking(NOISE | {"steps": steps}, images=["load", 0], seed=int(folder.name[6:])),
        "load": node("MyopiaLoadPhotos", folder=folder.name),
        "summary": node("PreviewAny", source=["protect", 2]),
        "save": node("MyopiaSavePhotos", images=["protect", slot], filename_prefix=f"{folder.name}/x", **save),
    }


def posted(server, folder):
    return {file.name: Image.open(file).size for file in (server.base / "output" / folder.name).glob("*")}


def waiting(server):
    return set(server.base.glob("output/private-work/*.png"))


def test_an_album_keeps_names_and_sizes_and_an_added_file_is_noticed(server, folder):
    [first, *_] = server.files(server.run(graph(folder)), "save")
    assert posted(server, folder) == {"me.png": (64, 80), "me-2.png": (90, 70), "猫 é.png": (100, 64)}
    assert 0 < (load_photo(first) - load_photo(folder / "me.JPG")).abs().mean() < 0.05
    assert "protect" in server.run(graph(folder)).cached
    save_photo(cat(), folder / "new.png")
    assert len(server.files(server.run(graph(folder)), "save")) == len(posted(server, folder)) == 4


def test_an_album_gets_the_cloak_that_an_image_gets(server, folder):
    single = graph(folder, slot=0) | {"load": node("LoadImage", image="single.png")}
    shutil.copy(folder / "me.png", server.base / "input/single.png")
    [alone], [_, among, _] = (server.files(server.run(each), "save") for each in (single, graph(folder)))
    assert torch.equal(load_photo(alone), load_photo(among))


def test_cancelling_keeps_the_finished_photos_and_the_next_run_goes_on(server, folder):
    def cancel_in_the_last(progress):
        if progress["node"] == "protect" and 0.67 < progress["value"] / progress["max"] < 0.75:
            server.interrupt()

    before = waiting(server)
    assert server.run(graph(folder, steps=8), cancel_in_the_last).ending == "interrupted"
    kept = [file.read_bytes() for file in waiting(server) - before]
    run = server.run(graph(folder, steps=8))
    assert len(kept) == 2 and {file.read_bytes() for file in server.files(run, "save")} > set(kept)
    assert run.outputs["summary"]["text"][0].count("already done") == 2


def test_a_bad_photo_is_named_and_the_rest_are_shown_and_saved(server, folder):
    (folder / "cut.png").write_bytes((folder / "me.png").read_bytes()[:3000])
    run = server.run(graph(folder, format="jpeg"))
    assert len(server.files(run, "save")) == 3
    [album], [card] = run.outputs["protect"]["myopia_album"], run.outputs["save"]["myopia_card"]
    assert len(album["photos"]) == 3
    for shown in (album, card):
        assert shown["headline"].startswith("3 of 4 ready") and shown["tone"] == "mixed"
        assert "cut.png was NOT cloaked: cannot be read" in "".join(shown["lines"])
        assert "me.txt was left" in "".join(shown["lines"])
    assert set(posted(server, folder)) == {"me.jpg", "me-2.jpg", "猫 é.jpg"}


def test_an_album_gives_no_images(server, folder):
    assert "use its album output" in server.run(graph(folder, slot=0)).error
    assert not posted(server, folder)


def test_a_format_that_loses_the_cloak_is_for_review(server, folder):
    run = server.run(graph(folder, format="jpeg", quality=5))
    notes = [file.read_text() for file in server.base.glob(f"output/{folder.name}-review/*.txt")]
    assert len(notes) == 3 and all("keeps only" in each for each in notes)
    assert not server.files(run, "save") and not posted(server, folder)


def test_after_a_restart_only_the_new_photos_are_cloaked(server, restarted, folder):
    first = {file: file.stat().st_mtime_ns for file in server.files(server.run(graph(folder)), "save")}
    save_photo(cat(), folder / "new.png")
    before = waiting(server)
    run = restarted.run(graph(folder))
    assert len(restarted.files(run, "save")) == len(posted(server, folder)) == 4
    assert run.outputs["summary"]["text"][0].count("already done") == 3 and len(waiting(server) - before) == 1
    assert {file: file.stat().st_mtime_ns for file in first} == first


def test_other_nodes_take_an_album(server, folder):
    save_photo(portrait(), folder / "one/her.png")
    album, faces = ["load", 0], node("MyopiaFaceModel", name="test-faces")
    run = server.run(
        {
            "load": node("MyopiaLoadPhotos", folder=f"{folder.name}/one"),
            "faces": faces,
            "score": node("MyopiaISMScore", images=album, reference=album, face_model=["faces", 0]),
            "launder": with_defaults(server, "MyopiaLaunder", images=album),
            "mask": with_defaults(server, "MyopiaJNDMask", images=album),
            "shown": node("PreviewImage", images=["mask", 2]),
        }
    )
    assert run.outputs["score"]["myopia_card"][0]["headline"].startswith(("ISM 0.99", "ISM 1.00"))
    assert [len(server.files(run, name)) for name in ("launder", "shown")] == [1, 1]


@pytest.mark.parametrize("name", ["../private", "{base}/private", "linked", "holds a link"])
def test_load_photos_stays_in_the_input_folder(server, name):
    save_photo(face(), server.base / "private/me.png")
    for link, target in (("linked", "private"), ("holds a link/me.png", "private/me.png")):
        (server.base / "input" / link).parent.mkdir(exist_ok=True)
        (server.base / "input" / link).unlink(missing_ok=True)
        (server.base / "input" / link).symlink_to(server.base / target)
    load = node("MyopiaLoadPhotos", folder=name.format(base=server.base))
    prompt = {"load": load, "shown": node("PreviewAny", source=["load", 0])}
    if name == "holds a link":  # the folder's files are looked at only in the run
        assert "not inside the input folder" in server.run(prompt).error
    else:
        with pytest.raises(AssertionError, match="not inside the input folder"):  # the host does not queue it
            server.run(prompt)


def test_a_training_folder_is_not_put_among_the_photos_to_post(server, folder):
    launder = with_defaults(server, "MyopiaLaunder", images=["load", 0], export_to="Cloaked/set")
    assert (
        "safe to post" in server.run({"load": node("MyopiaLoadPhotos", folder=folder.name), "launder": launder}).error
    )


def test_many_runs_do_not_grow_the_host(server, folder):
    save_photo(face(400, 400), folder.parent / "fifty.png")
    prompt, sizes = graph(folder, steps=1, slot=0) | {"load": node("LoadImage", image="fifty.png")}, []
    prompt["settings"]["inputs"] |= {"surrogate_steps": 1, "rounds": 1}
    prompt["protect"]["inputs"] |= {"model": ["checkpoint", 0], "clip": ["checkpoint", 1]}
    for seed in range(20):
        prompt["protect"]["inputs"]["seed"] = seed
        assert server.run(prompt).ending == "success"
        sizes.append(psutil.Process(server.pid).memory_info().rss / 2**20)
    assert min(sizes[-4:]) < max(sizes[3:7]) + 100, sizes  # the host itself caches 4 MB of outputs a run
