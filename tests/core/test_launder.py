import io
import random

import pytest
import torch
from PIL import Image

from myopia_core.errors import MyopiaError
from myopia_core.imaging.tensors import from_pil, quantise, to_pil
from myopia_core.probe.launder import _window, launder
from myopia_core.probe.settings import LAUNDRIES, LaunderSettings
from support.photos import face, portrait


def laundered(photo, backbone=None, seed=0, **settings):
    return launder(photo, LaunderSettings(**settings), backbone=backbone, seed=seed)


def with_noise(photo):
    return quantise(photo + torch.randn(photo.shape, generator=torch.Generator().manual_seed(1)) * 6 / 255)


def test_no_laundering_changes_nothing():
    assert torch.equal(launder(face(50, 70), LAUNDRIES["none"]), face(50, 70))


@pytest.mark.parametrize("codec", ["jpeg", "webp"])
def test_codecs_are_the_real_ones(codec):
    file = io.BytesIO()
    to_pil(face()).save(file, codec, quality=40)
    assert torch.equal(laundered(face(), **{codec: 40}), from_pil(Image.open(file)))


def test_sizes():
    assert laundered(face(300, 200), longest_side=150).shape == (3, 150, 100)
    assert laundered(face(100, 80), longest_side=150, resize=0.5).shape == (3, 50, 40)
    assert launder(face(3000, 2000), LAUNDRIES["upload"]).shape == (3, 1733, 1156)
    with pytest.raises(MyopiaError, match="6 x 6 pixels"):
        laundered(face(), resize=0.1)


def test_a_crop_is_inside_the_photo_and_off_the_vaes_grid():
    draw = random.Random(0)
    for length in (draw.randint(16, 4000) for _ in range(500)):
        start, end = _window(length, draw.uniform(0.001, 0.5), draw)
        assert start % 8 and 0 < start < end <= length


def test_greyscale_and_noise():
    grey = laundered(face(), greyscale=1)
    assert torch.equal(grey[0], grey[2])
    flat = quantise(torch.full((3, 64, 64), 0.5))
    assert float((laundered(flat, noise=5) - flat).std()) * 255 == pytest.approx(5, rel=0.05)
    assert torch.equal(laundered(flat, noise=5), laundered(flat, noise=5))
    assert not torch.equal(laundered(flat, noise=5), laundered(flat, noise=5, seed=1))


@pytest.mark.parametrize("step", [{"blur": 1.0}, {"filter": 32}])
def test_smoothing_removes_fine_noise_and_keeps_the_photo(step):
    photo = face(256, 256)
    clean, noisy = laundered(photo, **step), laundered(with_noise(photo), **step)
    assert (noisy - clean).std() < 0.7 * (with_noise(photo) - photo).std()
    assert (clean - photo).abs().mean() < 5 / 255


def test_purification_keeps_the_picture_and_changes_it_more_as_it_grows(prior, monkeypatch):
    monkeypatch.setattr(prior, "native_size", 128)
    small = laundered(portrait(), resize=0.5)
    light, heavy = ((laundered(portrait(), prior, purify=each) - small).abs().mean() for each in (0.05, 0.5))
    assert 0 < light < heavy and light < 0.06
    with pytest.raises(MyopiaError, match="needs a model"):
        launder(face(), LAUNDRIES["determined"])
