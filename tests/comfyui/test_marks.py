"""Keys, Mark and Trace in a real ComfyUI server."""

import pytest
import requests

from myopia_core.marks.keys import load_key
from myopia_core.marks.photo.mark import Tracer
from myopia_core.photos import load_photo, save_photo
from support.graphs import cloaking, node
from support.photos import cat, portrait
from support.quick import NOISE

KEY = {"key": node("MyopiaKey", name="studio", create=True)}
ALBUM = {"album": node("MyopiaLoadPhotos", folder="to mark")}


@pytest.fixture(scope="module", autouse=True)
def inputs(server):
    save_photo(portrait(), server.base / "input/to mark/me.png")
    save_photo(cat(200, 300), server.base / "input/pet to mark.png")


def key_file(server):
    return server.base / "user/__myopia/keys/studio.key"


def test_a_marked_image_is_saved_and_traced_and_its_key_is_nowhere_to_be_had(server):
    prompt = KEY | {
        "photo": node("LoadImage", image="pet to mark.png"),
        "mark": node("MyopiaMark", images=["photo", 0], key=["key", 0], id=2**32 - 1),
        "save": node("MyopiaSavePhotos", images=["mark", 0], filename_prefix="marked/pet"),
        "stock": node("SaveImage", images=["mark", 0], filename_prefix="stock"),
        "flip": node("ImageFlip", image=["mark", 0], flip_method="y-axis: horizontally"),
        "trace": node("MyopiaTrace", images=["flip", 0], key=["key", 0], original=["photo", 0]),
        "id": node("PreviewAny", source=["trace", 1]),
        "printed": node("PreviewAny", source=["key", 0]),
    }
    run = server.run(prompt)
    [file], key = server.files(run, "save"), load_key(key_file(server))
    assert Tracer(key)(load_photo(file)).id == 2**32 - 1 and run.outputs["id"]["text"] == [str(2**32 - 1)]
    assert "no cloak added" in run.outputs["save"]["myopia_card"][0]["headline"]

    public = [server.get("/history").content, server.get("/object_info/MyopiaKey").content]
    public += [each.read_bytes() for each in (server.base / "log.txt", *server.files(run, "stock"))]
    for path in ("/userdata/keys%2Fstudio.key", "/userdata/..%2F__myopia%2Fkeys%2Fstudio.key"):
        for user in ("default", "__myopia"):
            public.append(requests.get(server.url + path, headers={"comfy-user": user}, timeout=60).content)
    forms = key.secret.hex(), repr(key.secret)[2:-1]
    assert not any(form.encode() in each for each in public for form in forms)


def test_photos_with_no_cloak_are_not_saved_among_the_cloaked(server):
    mark = node("MyopiaMark", images=["album", 0], key=["key", 0], id=1)
    save = node("MyopiaSavePhotos", images=["mark", 2], filename_prefix="cloaked/by mistake/photo")
    assert "Mark adds no cloak" in server.run(KEY | ALBUM | {"mark": mark, "save": save}).error
    assert not (server.base / "output/cloaked/by mistake").exists()


def test_protect_marks_its_album_and_a_jpeg_of_it_is_read_back(server):
    save = node("MyopiaSavePhotos", images=["protect", 3], filename_prefix="cloaked/keyed/photo", format="jpeg")
    prompt = KEY | ALBUM | cloaking(NOISE, images=["album", 0], key=["key", 0], id=41) | {"save": save}
    [file] = server.files(server.run(prompt), "save")
    assert file.name == "me.jpg" and Tracer(load_key(key_file(server)))(load_photo(file)).id == 41


@pytest.mark.parametrize(("name", "create", "message"), [("studoi", False, "no key named"), ("../x", True, "name has")])
def test_a_wrong_name_makes_no_key(server, name, create, message):
    trace = node("MyopiaTrace", images=["album", 0], key=["key", 0])
    assert message in server.run(ALBUM | {"key": node("MyopiaKey", name=name, create=create), "trace": trace}).error
    assert not [*server.base.glob("user/**/studoi.key"), *server.base.glob("user/**/x.key")]
