import pytest
import torch
from PIL import Image
from skimage import data, feature

from myopia_core.cloak import jnd
from myopia_core.cloak.settings import MaskSettings
from myopia_core.imaging.jnd import _canny
from myopia_core.imaging.tensors import from_pil
from myopia_core.photos import load_photo
from support import SHARED
from support.photos import face


def mask_of(photo, **settings):
    return jnd.jnd_mask(jnd.jnd_map(photo), MaskSettings(**settings))


def sample_photo(name):
    return from_pil(Image.fromarray(getattr(data, name)()))


@pytest.mark.skipif(not SHARED.exists(), reason="the authors' masks are not part of the project")
@pytest.mark.parametrize("name", ["astronaut", "chelsea"])
def test_agrees_with_the_authors_mask(name):
    assert (mask_of(sample_photo(name)) == load_photo(SHARED / f"jnd/{name}.png").bool()).float().mean() >= 0.995


@pytest.mark.parametrize(("name", "share"), [("astronaut", 0.5885), ("chelsea", 0.5825)])
def test_covers_as_much_as_the_authors_mask(name, share):
    assert float(mask_of(sample_photo(name)).float().mean()) == pytest.approx(share, abs=0.001)


def test_edges_are_scikit_images():
    plane = data.camera().astype("float32")
    expected = feature.canny(plane, 2**0.5, 25, 60)
    assert (_canny(plane, 25, 60) != expected).sum() < 0.001 * expected.sum()


def test_texture_is_masked_in_and_smooth_areas_out():
    photo = torch.full((3, 96, 192), 0.5)
    photo[..., 96:] += 0.3 * (torch.rand(3, 96, 96, generator=torch.Generator().manual_seed(0)) - 0.5)
    mask = mask_of(photo)
    assert mask[:, 16:-16, 112:-16].all()
    assert not mask[:, 16:-16, 16:80].any()


@pytest.mark.filterwarnings("error")
def test_a_flat_channel_gets_no_mask_and_no_division_by_zero():
    photo = face()
    photo[2] = 0
    mask = mask_of(photo)
    assert mask[0].any() and not mask[2].any()


def test_threshold_shrinks_the_mask_and_dilation_grows_it():
    photo = face(128, 128)
    assert mask_of(photo, threshold=0.5).sum() < mask_of(photo).sum() < mask_of(photo, dilation=9).sum()
