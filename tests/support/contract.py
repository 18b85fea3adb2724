"""What the core relies on in a backbone. Every adapter's tests subclass this and supply a `backbone` fixture."""

from dataclasses import replace

import pytest
import torch

from myopia_core.backbone.base import denoising_loss
from myopia_core.backbone.lora import attach_adapters, parameters_of
from myopia_core.backbone.memory import Plan, denoiser_bytes, encoder_bytes
from myopia_core.backbone.randomness import RandomSource
from myopia_core.backbone.sampling import sample
from myopia_core.backbone.training import DenoisingLoss, Example, Trainer
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.probe.settings import ProbeSettings
from support.photos import cat, digest, face

SIZE = (48, 64)
PROMPT = "a photo of sks person"
WITH_SURROGATE = replace(PRESETS["paper"], steps=2, size=64, rounds=1, surrogate_steps=1, class_images=0)
DISTILLED = replace(WITH_SURROGATE, gradient="distilled", surrogate_steps=0)
ATTACKER = ProbeSettings(
    steps=2, batch=1, size=64, prompts=PROMPT, samples=1, sampler_steps=2, guidance=2, class_images=0, rate=0.01, rank=4
)


def loss_on(backbone, latents, levels=(0.6,)):
    t = torch.tensor([int(level * (len(backbone.schedule) - 1)) for level in levels], device=latents.device)
    draw = RandomSource(1, latents.device).normal(len(t), *latents.shape[1:])
    return denoising_loss(backbone, latents, draw, t, backbone.condition(PROMPT, SIZE)).mean()


class BackboneContract:
    @pytest.fixture
    def latents(self, backbone):
        return backbone.vae.encode(face(*SIZE)[None])

    def test_encoding_is_repeatable_and_decodes_to_the_same_size(self, backbone, latents):
        assert latents.shape == (1, backbone.vae.channels, *(side // backbone.vae.downscale for side in SIZE))
        assert latents.dtype == torch.float32
        assert not latents.requires_grad
        assert torch.equal(latents, backbone.vae.encode(face(*SIZE)[None]))
        decoded = backbone.vae.decode(latents)
        assert decoded.shape == (1, 3, *SIZE)
        assert 0 <= decoded.min() < decoded.max() <= 1

    def test_schedule_runs_from_clean_to_noise(self, backbone):
        signal, noise = backbone.schedule.signal, backbone.schedule.noise
        assert (noise.diff() >= 0).all()
        assert noise[0] < 0.05 < 0.95 < signal[0]
        assert signal[-1] < 0.1 < 0.99 < noise[-1]

    def test_items_of_a_batch_are_denoised_separately(self, backbone):
        noisy = backbone.vae.encode(torch.stack([face(*SIZE), cat(*SIZE)]))
        t, condition = torch.tensor([0, len(backbone.schedule) - 1]), backbone.condition(PROMPT, SIZE)
        apart = torch.cat([backbone.denoise(noisy[i : i + 1], t[i : i + 1], condition) for i in range(2)])
        torch.testing.assert_close(backbone.denoise(noisy, t, condition), apart, atol=2e-3, rtol=1e-3)

    def test_gradient_matches_a_finite_difference(self, backbone):
        def loss(images):
            return loss_on(backbone, backbone.vae.encode(images))

        images = face(*SIZE)[None].requires_grad_()
        [gradient] = torch.autograd.grad(loss(images), images)
        direction = gradient.sign() + RandomSource(2, images.device).normal(*images.shape)
        slope = float((gradient * direction).sum())
        with torch.no_grad():
            step = 5e-4 * float(loss(images)) / slope  # well above fp32's rounding
            far, near = (
                (loss(images + h * direction) - loss(images - h * direction)) / 2 / h for h in (step, step / 2)
            )
        assert slope == pytest.approx(float(4 * near - far) / 3, rel=0.005)  # Richardson's extrapolation

    def test_a_fork_learns_and_leaves_the_original_alone(self, backbone, latents):
        if not backbone.networks:
            pytest.skip("nothing to train")
        weights, before = digest(*backbone.fork().networks.values()), loss_on(backbone, latents, (0.2, 0.5, 0.8))
        fork, rng = backbone.fork(), RandomSource(0, latents.device)
        groups = [(parameters_of(attach_adapters(network, 4, rng)), 1e-3) for network in fork.networks.values()]
        trainer = Trainer(DenoisingLoss(fork, None, rng), groups, rng.device)
        for _ in range(6):
            trainer.step(Example(latents.expand(2, -1, -1, -1), PROMPT))
        assert loss_on(fork, latents, (0.2, 0.5, 0.8)) < before
        for parameters, _ in groups:
            assert all(each.dtype == torch.float32 and not each.requires_grad for each in parameters)
            assert any(up.any() for up in parameters[1::2])
        assert loss_on(backbone, latents, (0.2, 0.5, 0.8)) == before
        assert digest(*backbone.fork().networks.values()) == weights

    def test_recomputing_keeps_less_and_gives_the_same_gradient(self, backbone):
        gradients, kept = [], []
        for plan in (Plan(), Plan(recompute=True)):
            images = face(*SIZE)[None].requires_grad_()
            with plan.applied():
                gradients += torch.autograd.grad(loss_on(backbone, backbone.vae.encode(images)), images)
                kept.append(
                    [encoder_bytes(backbone.vae, 32), *[denoiser_bytes(backbone, 64) for _ in [*backbone.networks][:1]]]
                )
        assert torch.equal(*gradients)
        encoder, *denoiser = (less.total / more.total for more, less in zip(*kept, strict=True))
        assert encoder < 0.75 and max(denoiser, default=0) < 0.6

    def test_sampling_follows_the_prompt(self, backbone, latents):
        start, empty = RandomSource(0, latents.device).normal(*latents.shape), backbone.condition("", SIZE)
        man, woman = (sample(backbone, start, backbone.condition(p, SIZE), empty, steps=2) for p in ("man", "woman"))
        assert man.isfinite().all()
        assert torch.equal(man, woman) == (not backbone.networks)

    def test_protects_a_photo_of_an_odd_size(self, backbone):
        photo = face(51, 77)
        settings = replace(PRESETS["balanced"], steps=2, size=64, rounds=1, surrogate_steps=1)
        cloaked = Protector(backbone, settings)(photo)
        assert cloaked.image.shape == photo.shape
        assert 0.2 < cloaked.report.rms < 10
