import json
from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from myopia_core.backbone.base import Autoencoder
from myopia_core.backbone.prior import STATISTICS, PriorBackbone
from myopia_core.backbone.prior_statistics import fit, frequency_bands
from myopia_core.backbone.randomness import RandomSource
from myopia_core.errors import MyopiaError
from myopia_core.imaging.dct import dct_matrix
from myopia_core.imaging.tensors import resize
from support.photos import face, stranger

CPU = torch.device("cpu")


def drawn_from_shipped(count):
    shipped = {key: torch.tensor(value) for key, value in json.loads(STATISTICS.read_text()).items()}
    roots = torch.linalg.cholesky(shipped["covariance"])[frequency_bands(64, 64)]
    spectra = torch.einsum("hwck,bkhw->bchw", roots, RandomSource(0, CPU).normal(count, 4, 64, 64))
    return shipped["mean"].view(-1, 1, 1) + dct_matrix(64).T @ spectra @ dct_matrix(64)


def patch_vae(channels=16, downscale=8, seed=0):
    """An encoder that projects each square of pixels at random. Its `calls` count the pictures that it has read."""
    network = torch.nn.Conv2d(3, channels, downscale, downscale, bias=False).requires_grad_(False)
    network.weight.copy_(RandomSource(seed, CPU).normal(*network.weight.shape))
    network.calls = 0

    def encode(pixels):
        network.calls += len(pixels)
        return network(pixels) + 40

    def decode(latents):
        return functional.conv_transpose2d(latents - 40, network.weight, stride=downscale)

    return Autoencoder(network, encode, decode, CPU, torch.float32, channels, 1.0, downscale=downscale)


def error_against_rescaling(prior, photo):
    """The prior's squared error at high noise, as a share of that of the best plain rescaling about the mean."""
    latents, t = prior.vae.encode(photo[None]), torch.tensor([700])
    noisy = prior.schedule.add_noise(latents, RandomSource(0, CPU).normal(8, *latents.shape[1:]), t)
    centred, observed = latents - latents.mean(), noisy - noisy.mean()
    rescaled = observed * (observed * centred).sum() / observed.square().sum()
    estimate = prior.denoise(noisy, t, prior.condition("", photo.shape[1:]))
    return (estimate - latents).square().mean() / (rescaled - centred).square().mean()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    return tmp_path / "myopia-priors"


def test_fitting_recovers_the_statistics_that_latents_were_drawn_from():
    fitted, shipped = fit(drawn_from_shipped(300)), json.loads(STATISTICS.read_text())
    torch.testing.assert_close(fitted["mean"], torch.tensor(shipped["mean"]), atol=0.05, rtol=0)
    error = (fitted["covariance"] - torch.tensor(shipped["covariance"])).norm(dim=(1, 2))
    assert (error < 0.25 * fitted["covariance"].norm(dim=(1, 2))).all()
    assert STATISTICS.stat().st_size < 16_000


@pytest.mark.parametrize("step", [300, 900])
def test_its_error_is_orthogonal_to_its_estimate_as_the_best_linear_denoisers_is(prior, step):
    latents, t = drawn_from_shipped(200), torch.tensor([step])
    noisy = prior.schedule.add_noise(latents, RandomSource(1, CPU).normal(*latents.shape), t)
    estimate = prior.denoise(noisy, t, prior.condition("", (512, 512)))
    assert abs(torch.cosine_similarity((latents - estimate).flatten(), estimate.flatten(), 0)) < 0.01


def test_it_denoises_a_real_face_better_than_the_best_plain_rescaling(prior):
    assert error_against_rescaling(prior, face(256, 192)) < 0.7


def test_the_sd_vae_keeps_its_shipped_statistics_on_whatever_scale_it_comes(prior, cache):
    again = PriorBackbone(replace(prior.vae, scale=1.0, shift=0.5))
    assert (again.vae.scale, again.vae.shift, again.native_size) == (0.18215, 0, 512)
    assert not cache.exists()


@pytest.mark.parametrize(("channels", "downscale"), [(4, 8), (16, 8), (128, 16), (32, 32), (64, 64)])
def test_a_prior_fitted_for_any_vae_denoises_a_face_that_it_never_saw(cache, channels, downscale):
    prior, photo = PriorBackbone(patch_vae(channels, downscale)), resize(stranger(), (448, 320))
    assert prior.multiple == downscale
    assert 0.5 < prior.vae.encode(photo[None]).std() < 2
    assert error_against_rescaling(prior, photo) < 0.8


def test_a_vae_is_fitted_once_for_its_weights_whatever_its_scale(cache):
    first, again, other = patch_vae(), replace(patch_vae(), scale=torch.rand(16, 1, 1), shift=3.0), patch_vae(seed=1)
    priors = [PriorBackbone(each) for each in (first, again, other)]
    assert first.network.calls == other.network.calls > 0 == again.network.calls
    assert priors[0].vae.scale == priors[1].vae.scale != priors[2].vae.scale
    assert len(list(cache.iterdir())) == 2


@pytest.mark.parametrize("damage", [lambda old: b"", lambda old: old[:500], lambda old: old[:-9] + bytes(9)])
def test_a_damaged_cache_is_fitted_again_and_mended(cache, damage):
    PriorBackbone(patch_vae())
    [file] = cache.iterdir()
    whole = file.read_bytes()
    file.write_bytes(damage(whole))
    PriorBackbone(patch_vae())
    assert file.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_one_fit_in_a_process(cache):
    cache.touch()  # A file in the folder's place stops even the superuser.
    first, again = patch_vae(seed=2), patch_vae(seed=2)
    assert PriorBackbone(first).vae.scale == PriorBackbone(again).vae.scale
    assert first.network.calls > 0 == again.network.calls


@pytest.mark.parametrize("weight", [torch.nan, 0.0])
def test_a_broken_vae_is_refused_and_leaves_no_cache(cache, weight):
    vae = patch_vae()
    vae.network.weight.fill_(weight)
    with pytest.raises(MyopiaError, match="NaN, infinite or constant"):
        PriorBackbone(vae)
    assert not cache.exists()
