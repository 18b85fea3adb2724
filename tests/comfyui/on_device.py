"""What test_cuda.py runs in a ComfyUI that has $COMFYUI_FLAGS. It needs no downloads and no server."""

import importlib.util
import os
import sys
from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
from safetensors.torch import save_file

from myopia_core.backbone.memory import Plan
from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.protect import Protector
from myopia_core.probe.probe import generate, probe
from support import families
from support.contract import ATTACKER, DISTILLED, PROMPT, SIZE, WITH_SURROGATE, loss_on
from support.host import import_host
from support.photos import face

import_host(FLAGS := os.environ["COMFYUI_FLAGS"])
sys.modules["pack.nodes"] = importlib.util.module_from_spec(importlib.util.find_spec("pack.nodes"))  # Not its nodes.

import comfy.memory_management  # noqa: E402
import comfy.utils  # noqa: E402
from pack.nodes.adapter.backbone import borrowed, borrowed_to_train  # noqa: E402
from pack.nodes.adapter.trainable import with_training  # noqa: E402

WAN = "WAN21_T2V"
STORED = {"int8": families.in_int8, "fp8": lambda weights: families.in_fp8(weights, scaled=True)}


@pytest.fixture(scope="module", params=["sdxl", *families.TRANSFORMERS, f"{WAN} lora", f"{WAN} fp8", f"{WAN} int8"])
def parts(request, tmp_path_factory):
    """The denoiser comes from a bf16 file, which dynamic VRAM maps into memory."""
    family, _, form = request.param.partition(" ")
    file = tmp_path_factory.mktemp("model") / "model.safetensors"
    with patch.object(comfy.memory_management, "aimdo_enabled", False):  # Its layers have no weights until loaded.
        if family == "sdxl":
            vae, weights = families.random_vae(4), families.denoiser_weights(family)
            clip = families.small_model(family, dict(weights))[1]
        else:
            vae, weights = families.vae_of(family), families.transformer_weights(family)
            clip = families.text_encoder(family)
    save_file(STORED.get(form, dict)({name: each.bfloat16().cpu() for name, each in weights.items()}), file)
    weights = comfy.utils.load_torch_file(str(file))
    model = families.small_model(family, weights)[0] if family == "sdxl" else families.transformer(family, weights)
    assert model.is_dynamic() == ("--enable-dynamic-vram" in FLAGS)
    return vae, families.wan_with_lora(model) if form == "lora" else model, clip


def error(ours, expected):
    return float((ours.cpu() - expected.cpu()).norm() / expected.norm())


def noised(backbone):
    latents = backbone.vae.encode(face(*SIZE)[None])
    t = torch.tensor([len(backbone.schedule) * 3 // 5], device=latents.device)
    return latents, RandomSource(0, latents.device).normal(*latents.shape), t


@torch.inference_mode()
def test_the_host_and_the_twin_predict_as_the_sampler_does_before_and_after(parts):
    vae, model, clip = parts
    with borrowed(*parts) as backbone:
        latents, draw, t = noised(backbone)
        noisy = backbone.schedule.add_noise(latents, draw, t)
        hosted = backbone.denoise(noisy, t, backbone.condition(PROMPT, SIZE))
    assert (
        error(latents, model.model.process_latent_in(vae.encode(face(*SIZE)[None].movedim(1, -1))).flatten(1, -3))
        < 0.05
    )
    sampling = model.get_model_object("model_sampling")
    sigma = sampling.sigmas[int(t)].to(latents.device)
    sampled = model, clip, PROMPT, sampling.noise_scaling(sigma, draw, latents), sigma
    before = families.hosts_estimate(*sampled)
    with borrowed_to_train(*parts, ATTACKER) as twin:
        twinned = twin.denoise(noisy, t, twin.condition(PROMPT, SIZE))
    assert error(hosted, before) < 0.02
    assert error(twinned, before) < 0.05
    assert error(families.hosts_estimate(*sampled), before) < 1e-3


@torch.inference_mode()
def test_the_twins_gradient_is_the_same_with_recomputation(parts):
    gradients = []
    with borrowed_to_train(*parts, ATTACKER) as twin:
        for plan in (Plan(), Plan(recompute=True)):
            images = face(*SIZE)[None].requires_grad_()
            with plan.applied():
                gradients += torch.autograd.grad(loss_on(twin, twin.vae.encode(images)), images)
    assert error(*gradients) < 0.05


@torch.inference_mode()
def test_protect_cloaks_with_the_host_as_with_the_twin_and_with_the_vae_alone(parts):
    with borrowed_to_train(*parts, ATTACKER) as twin:
        expected = Protector(twin, DISTILLED)(face()).cloak.flatten()
    with borrowed(*parts) as backbone:
        protect = Protector(backbone, DISTILLED)
        assert protect.fingerprint and torch.cosine_similarity(protect(face()).cloak.flatten(), expected, 0) > 0.7
        report = Protector(backbone, WITH_SURROGATE)(face()).report
        assert report.rms > 0.2 and bool(report.surrogate_steps) == backbone.differentiable
    with borrowed(parts[0]) as prior:
        assert Protector(prior, DISTILLED)(face()).report.rms > 0.2


@torch.inference_mode()
def test_the_host_draws_with_the_probes_lora_what_the_probe_drew(parts, tmp_path):
    vae, model, clip = parts
    attacker = replace(ATTACKER, steps=6, rate=0.05)  # It must change more than bf16's rounding does.
    with borrowed_to_train(*parts, attacker) as twin:
        [untrained], probed = generate(twin, attacker, 0), probe(twin, [face()], attacker, cache=tmp_path)
        tuned = with_training(model, clip, probed.trained)
    with borrowed(vae, *tuned) as backbone:
        [reloaded] = generate(backbone, attacker, 0)
    assert error(reloaded, probed.samples[0]) < 0.6 * error(untrained, probed.samples[0])
