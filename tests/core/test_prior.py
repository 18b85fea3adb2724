import json

import pytest
import torch

from myopia_core.backbone.fit_prior import fit
from myopia_core.backbone.prior import STATISTICS, PriorBackbone
from myopia_core.backbone.randomness import RandomSource
from myopia_core.errors import MyopiaError
from myopia_core.imaging.dct import dct_matrix
from support.photos import face
from support.pipelines import tiny_backbone

CPU = torch.device("cpu")


def drawn_from(prior, count):
    mean, variances, axes, *_ = (each[0] for each in prior.condition("", (512, 512)).values())
    spectra = torch.einsum("hwck,bkhw->bchw", axes, RandomSource(0, CPU).normal(count, 4, 64, 64) * variances.sqrt())
    return mean + dct_matrix(64).T @ spectra @ dct_matrix(64)


def test_fitting_recovers_the_statistics_that_latents_were_drawn_from(prior):
    fitted, shipped = fit(drawn_from(prior, 300)), json.loads(STATISTICS.read_text())
    torch.testing.assert_close(fitted["mean"], torch.tensor(shipped["mean"]), atol=0.05, rtol=0)
    error = (fitted["covariance"] - torch.tensor(shipped["covariance"])).norm(dim=(1, 2))
    assert (error < 0.25 * fitted["covariance"].norm(dim=(1, 2))).all()
    assert STATISTICS.stat().st_size < 16_000


@pytest.mark.parametrize("step", [300, 900])
def test_its_error_is_orthogonal_to_its_estimate_as_the_best_linear_denoisers_is(prior, step):
    latents, t = drawn_from(prior, 200), torch.tensor([step])
    noisy = prior.schedule.add_noise(latents, RandomSource(1, CPU).normal(*latents.shape), t)
    estimate = prior.denoise(noisy, t, prior.condition("", (512, 512)))
    assert abs(torch.cosine_similarity((latents - estimate).flatten(), estimate.flatten(), 0)) < 0.01


def test_it_denoises_a_real_face_better_than_the_best_plain_rescaling(prior):
    latents, t = prior.vae.encode(face(256, 192)[None]), torch.tensor([700])
    noisy = prior.schedule.add_noise(latents, RandomSource(0, CPU).normal(8, *latents.shape[1:]), t)
    rescaled = noisy * (noisy * latents).sum() / noisy.square().sum()
    estimate = prior.denoise(noisy, t, prior.condition("", (256, 192)))
    assert (estimate - latents).square().mean() < 0.7 * (rescaled - latents).square().mean()


def test_another_vae_is_refused():
    with pytest.raises(MyopiaError, match="needs the VAE"):
        PriorBackbone(tiny_backbone().vae)
