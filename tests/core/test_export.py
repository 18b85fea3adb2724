"""What an export may keep of a photo's metadata, and its size."""

from pathlib import Path

import pytest
from PIL import Image

from myopia_core.imaging.credits import ARTIST, COPYRIGHT, Credits, credits_of
from myopia_core.imaging.tensors import resize, to_pil
from myopia_core.photos import save_photo
from support.commands import statuses
from support.photos import couple, face
from support.quick import NOISE, READY, flags

NOISE_ALONE = [*flags(NOISE), "--face-model", "none"]


@pytest.mark.parametrize("name", ["png", "jpeg", "webp"])
def test_keep_credits_keeps_the_creator_and_the_copyright_and_nothing_else(myopia, name):
    exif = Image.Exif()
    exif.update({ARTIST: "Zoë Ng".encode(), COPYRIGHT: "© Zoë Ng".encode(), 0x0110: "Secret camera"})
    exif.get_ifd(0x8825)[1] = "N"  # GPS
    to_pil(face()).convert("L").save("me.jpg", exif=exif)  # Grey, because WebP drops fine coloured noise.
    protect = ["protect", "me.jpg", *NOISE_ALONE, "--format", name, "--quality", 100]
    [kept] = myopia(*protect, "--out", "kept", "--keep-credits")["photos"]
    written = Image.open(kept["output"])
    assert credits_of(written) == Credits("Zoë Ng", "© Zoë Ng") and set(written.getexif()) == {ARTIST, COPYRIGHT}
    [bare] = myopia(*protect, "--out", "bare")["photos"]
    assert b"Zo\xc3\xab" not in Path(bare["output"]).read_bytes()


def test_credits_are_also_read_from_xmp(myopia):
    xmp = b'<x xmlns:dc="http://purl.org/dc/elements/1.1/"><dc:creator>Ann</dc:creator><dc:title>Secret</dc:title></x>'
    to_pil(face()).save("me.jpg", xmp=xmp)
    myopia("protect", "me.jpg", "--out", "out", *NOISE_ALONE, "--keep-credits")
    assert credits_of(Image.open("out/me.png")) == Credits("Ann") and b"Secret" not in Path("out/me.png").read_bytes()


def test_long_edge_shrinks_a_photo_before_it_is_cloaked_and_enlarges_none(myopia):
    save_photo(resize(couple(), (512, 960)), Path("in/large.png"))
    save_photo(face(70, 90), Path("in/small.png"))
    protect = ["protect", "in", "--out", "out", *flags(READY), "--exclude", "large:2"]
    large, _ = myopia(*protect, "--long-edge", 480)["photos"]
    assert [Image.open(f"out/{name}.png").size for name in ("large", "small")] == [(480, 256), (90, 70)]
    assert statuses(large) == ["cloaked", "not cloaked"] and large["faces"][1]["box"][2] < 480
