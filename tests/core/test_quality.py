import lpips as reference_lpips
import numpy as np
import piq
import pytest
import torch
from PIL import Image
from scipy.linalg import sqrtm
from skimage import data
from skimage.metrics import peak_signal_noise_ratio
from torchvision.models import inception_v3

from myopia_core.errors import MyopiaError
from myopia_core.imaging.jpeg import jpeg
from myopia_core.imaging.tensors import from_pil, quantise
from myopia_core.score.quality import brisque, frechet_distance, measure
from support.photos import cat, face, portrait

PHOTO = portrait()
DAMAGED = quantise(jpeg(PHOTO[None], 15)[0])


def test_paired_measures_agree_with_other_implementations():
    values = measure([DAMAGED], [PHOTO], ["ssim", "psnr", "lpips"]).values
    assert values["ssim"] == pytest.approx(float(piq.ssim(DAMAGED[None], PHOTO[None], downsample=False)), abs=1e-4)
    assert values["psnr"] == pytest.approx(peak_signal_noise_ratio(PHOTO.numpy(), DAMAGED.numpy()), abs=1e-3)
    authors = reference_lpips.LPIPS(net="alex")(DAMAGED[None], PHOTO[None], normalize=True)
    assert 0.02 < values["lpips"] == pytest.approx(float(authors.detach()), abs=1e-5)


def test_brisque_keeps_its_value_and_rises_with_damage():
    assert brisque(from_pil(Image.fromarray(data.astronaut()))) == pytest.approx(2.86, abs=0.05)
    assert brisque(DAMAGED) > brisque(PHOTO) + 15


def test_the_frechet_distance_is_the_textbooks():
    draw = np.random.default_rng(0)
    a, b = draw.normal(size=(200, 12)), draw.normal(1, 2, (150, 12)) @ draw.normal(size=(12, 12))
    first, second = np.cov(a.T), np.cov(b.T)
    expected = ((a.mean(0) - b.mean(0)) ** 2).sum() + np.trace(first + second - 2 * sqrtm(first @ second).real)
    assert frechet_distance(torch.tensor(a), torch.tensor(b)) == pytest.approx(expected)
    assert frechet_distance(torch.tensor(a[:3]), torch.tensor(a[:3])) == pytest.approx(0, abs=1e-9)


def test_fid_says_when_it_has_too_few_samples():
    """On the real architecture with random weights: no package holds the trained ones."""
    weights = inception_v3(num_classes=1008, aux_logits=False, init_weights=False).state_dict()
    torch.save(weights, f"{torch.hub.get_dir()}/checkpoints/pt_inception-2015-12-05-6726825d.pth")
    faces, cats = [face(), portrait()], [cat(), cat(90, 70)]
    same, different = (measure(faces, each, ["fid"]) for each in (faces, cats))
    assert abs(same.values["fid"]) < 1e-3 * different.values["fid"]
    assert "FID on 2 images means nothing" in str(different)
    assert "fid" not in measure(faces[:1], cats, ["fid"]).values


@pytest.mark.parametrize(
    ("images", "reference", "metric", "message"),
    [
        ([face(), face()], [face()], "ssim", "2 images and 1 references"),
        ([face()], [face(64, 65)], "lpips", "same size"),
        ([face(20, 64)], [], "brisque", "at least 32"),
        ([torch.zeros(3, 64, 64)], [], "brisque", "no texture"),
    ],
)
def test_what_cannot_be_measured_is_an_error(images, reference, metric, message):
    with pytest.raises(MyopiaError, match=message):
        measure(images, reference, [metric])
