import io

import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import gaussian_blur

from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.eot import TRANSFORMS, augment, example
from myopia_core.cloak.settings import PRESETS, Transform
from myopia_core.imaging.jpeg import jpeg
from myopia_core.imaging.tensors import from_pil, to_pil
from support.photos import face

CPU = torch.device("cpu")


@pytest.mark.parametrize("quality", [10, 30, 50, 70])
def test_jpeg_does_what_libjpeg_does(quality):
    photo, file = face(101, 75), io.BytesIO()
    to_pil(photo).save(file, "JPEG", quality=quality)
    real = from_pil(Image.open(file))
    assert (jpeg(photo[None], quality)[0] - real).abs().mean() < 0.3 * (photo - real).abs().mean()


def test_blur_is_one_of_the_authors_four_kernels():
    images, rng = face()[None], RandomSource(0, CPU)
    kernels = {size: gaussian_blur(images, [size, size], [1.0, 1.0]) for size in (1, 3, 5, 7)}
    drawn = [augment(images, [Transform("blur", 1, 1)], rng) for _ in range(30)]
    matches = [[size for size, each in kernels.items() if torch.allclose(each, draw, atol=1e-5)] for draw in drawn]
    assert {size for [size] in matches} == set(kernels)


def test_the_papers_transforms_pass_the_gradient_straight_through_at_their_rate():
    images, rng, changed = face(16, 16)[None].requires_grad_(), RandomSource(0, CPU), 0
    for _ in range(400):
        drawn = augment(images, PRESETS["paper"].eot, rng)
        changed += not torch.allclose(drawn, images)
        assert torch.equal(torch.autograd.grad(drawn.sum(), images)[0], torch.ones_like(images))
    assert changed / 400 == pytest.approx(1 - 0.7 * (1 - 0.3 * 0.75), abs=0.06)  # a quarter of blurs have kernel 1


@pytest.mark.parametrize("name", Transform.declared()["transform"].choices)
def test_each_transform_keeps_the_shape_has_a_gradient_and_grows_with_strength(name):
    assert name in TRANSFORMS
    images, damage = face(37, 53)[None].requires_grad_(), []
    for strength in (0.05, 2):
        drawn = torch.cat(
            [augment(images, [Transform(name, strength, 1)], RandomSource(seed, CPU)) for seed in range(6)]
        )
        assert drawn.shape == (6, 3, 37, 53)
        assert torch.autograd.grad(drawn.sum(), images)[0].any()
        damage.append((drawn - images).abs().mean())
    assert 2 * damage[0] < damage[1]


def test_an_example_shows_rare_transforms_and_not_impossible_ones():
    assert not torch.equal(example(face(), [Transform("jpeg", 1, 0.001)], 0), face())
    assert torch.equal(example(face(), [Transform("jpeg", 1, 0)], 0), face())
