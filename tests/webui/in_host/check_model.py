"""The adapter against the model of a real WebUI. These run inside that WebUI's process, which run.py starts."""

import pytest
import torch
from modules import processing, sd_models, shared
from safetensors.torch import save_file

from myopia_core.backbone.lora import attach_adapters
from myopia_core.backbone.randomness import RandomSource
from myopia_core.probe.probe import probe
from myopia_core.probe.settings import ProbeSettings
from scripts.myopia_host import WebUI
from support.contract import PROMPT, BackboneContract
from support.photos import digest, face

FORGE = hasattr(sd_models, "forge_model_reload")


def generate(prompt=PROMPT):
    """The host's own first estimate of the clean latents, from its own sampler, with what it was made from."""
    from modules import script_callbacks

    seen = {}
    script_callbacks.on_cfg_denoiser(lambda step: seen.setdefault("input", (step.x[:1].clone(), step.sigma[:1])))
    script_callbacks.on_cfg_after_cfg(lambda step: seen.setdefault("clean", step.x[:1].clone()))
    settings = {"steps": 1, "cfg_scale": 1, "seed": 1, "sampler_name": "Euler", "height": 64, "width": 64}
    job = processing.StableDiffusionProcessingTxt2Img(
        prompt=prompt, do_not_save_samples=True, do_not_save_grid=True, **settings
    )
    if FORGE:
        job.distilled_cfg_scale = 1.0
    processing.process_images(job)
    script_callbacks.remove_current_script_callbacks()
    return *seen["input"], seen["clean"]


def estimate(backbone, noisy, sigma):
    """Ours, for the input of the host's sampler."""
    schedule, latents = backbone.schedule, noisy.clone().flatten(1, -3)
    flow = schedule.prediction == "flow"
    t = ((schedule.noise if flow else schedule.noise / schedule.signal) - float(sigma)).abs().argmin()[None]
    with torch.no_grad():
        scaled = latents if flow else latents * schedule.signal[t]
        return backbone.denoise(scaled, t, backbone.condition(PROMPT, (64, 64))).view_as(noisy)


def assert_near(ours, hosts):
    assert (ours - hosts).norm() < 2e-3 * hosts.norm()


def host_weights():
    parts = shared.sd_model.forge_objects_original if FORGE else None
    return digest(
        *([parts.unet.model, parts.clip.cond_stage_model, parts.vae.first_stage_model] if FORGE else [shared.sd_model])
    )


@pytest.fixture(scope="module")
def backbone():
    found = WebUI().backbone(training=True)
    if not found.differentiable:
        pytest.skip("The host cannot train this model.")
    return found


class TestContract(BackboneContract):
    pass


@pytest.mark.parametrize("training", [False, True])
def test_it_denoises_as_the_hosts_sampler_does(training):
    noisy, sigma, clean = generate()
    assert_near(estimate(WebUI().backbone(training), noisy, sigma), clean)


def test_it_encodes_and_decodes_with_the_hosts_vae():
    vae, model, photo = WebUI().backbone(False).vae, shared.sd_model, face(64, 64)[None]
    pixels = photo.clone().requires_grad_()
    latents = vae.encode(pixels)
    assert torch.autograd.grad(latents.sum(), pixels)[0].any()
    with torch.inference_mode():
        draws = torch.cat([model.get_first_stage_encoding(model.encode_first_stage(2 * photo - 1)) for _ in range(2)])
        spread = (draws[0] - draws[1]).norm()  # The host samples, and we take the mean.
        assert (latents - draws[0].flatten(0, -3)).norm() <= spread + 1e-4 * latents.norm()
        decoded = model.decode_first_stage(latents.view_as(draws[:1])).view_as(photo)
        assert_near(vae.decode(latents), (decoded / 2 + 0.5).clamp(0, 1))


def test_a_cloaks_gradient_needs_only_the_forward_pass():
    from myopia_core.cloak.protect import Protector
    from myopia_core.cloak.settings import PRESETS

    backbone = WebUI().backbone(False)
    cloaked = Protector(backbone, PRESETS["noise"].changed({"steps": 2, "size": 64}))(face(51, 77))
    assert 0.2 < cloaked.report.rms < 10


@pytest.mark.parametrize("method", ["lora", "dreambooth", "textual_inversion"])
def test_training_leaves_the_host_as_it_was(backbone, method, tmp_path):
    before, weights = generate()[2], host_weights()
    settings = ProbeSettings(method=method, steps=1, size=64, batch=1, samples=1, sampler_steps=1, class_images=1)
    probed = probe(WebUI().backbone(True), [face(64, 64)], settings, cache=tmp_path)
    assert any(each.any() for part in probed.trained.values() for each in (part.lora() | part.changes()).values())
    assert host_weights() == weights and torch.equal(generate()[2], before)


def with_lora():
    """A new fork with random adapters, and their file's weights. A fork from before a txt2img may see its LoRAs."""
    backbone = WebUI().backbone(training=True)
    fork, rng, weights = backbone.fork(), RandomSource(0, backbone.vae.device), {}
    for key, network in fork.networks.items():
        adapters = attach_adapters(network, 2, rng)
        for adapter in adapters.values():
            adapter.up.data = 0.03 * rng.normal(*adapter.up.shape)
        weights |= fork.lora_names.weights(key, adapters)
    return fork, weights


@pytest.mark.usefixtures("backbone")
def test_the_host_loads_our_lora_and_we_work_without_the_last_prompts():
    save_file(with_lora()[1], f"{shared.cmd_opts.lora_dir}/ours.safetensors")
    plain = generate()[2]
    noisy, sigma, adapted = generate(f"{PROMPT}<lora:ours:1>")
    assert (adapted - plain).norm() > 0.01 * plain.norm()
    assert_near(estimate(with_lora()[0], noisy, sigma), adapted)
    for training in (False, True):
        assert_near(estimate(WebUI().backbone(training), noisy, sigma), plain)
        assert_near(generate(f"{PROMPT}<lora:ours:1>")[2], adapted)
