"""Z-Image, Qwen-Image, Flux.2, Chroma and Wan against the host's own path, and models that only the host can run."""

from dataclasses import replace
from functools import cache, partial

import comfy.model_management
import comfy.ops
import pytest
import torch
from comfy_extras.nodes_model_advanced import ModelSamplingContinuousEDM, ModelSamplingDiscrete
from pack.nodes.adapter.autoencoder import autoencoder, round_trip
from pack.nodes.adapter.backbone import borrowed, borrowed_to_train
from pack.nodes.adapter.modes import host_mode
from pack.nodes.adapter.trainable import TwinBackbone, with_training

from myopia_core.backbone.fingerprint import model_digest
from myopia_core.backbone.memory import Plan
from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.protect import Protector
from myopia_core.errors import MyopiaError
from myopia_core.probe.probe import generate, probe
from support import families
from support.contract import ATTACKER, DISTILLED, PROMPT, SIZE, WITH_SURROGATE, BackboneContract, loss_on
from support.photos import cat, face

EVERY_FAMILY = pytest.mark.parametrize("family", families.TRANSFORMERS)


@cache
def parts(family):
    return families.vae_of(family), families.transformer(family), families.text_encoder(family)


def pictures():
    return torch.stack([face(*SIZE), cat(*SIZE)])


@pytest.fixture
def no_twin(monkeypatch):
    monkeypatch.setattr(TwinBackbone, "__init__", lambda *args: pytest.fail("A twin of the denoiser was made."))


class TestContract(BackboneContract):
    @pytest.fixture(scope="class", params=families.TRANSFORMERS)
    @classmethod
    def backbone(cls, request):
        with torch.inference_mode(), borrowed_to_train(*parts(request.param), ATTACKER) as backbone:
            yield backbone


@EVERY_FAMILY
@torch.inference_mode()
def test_latents_and_the_round_trip_are_the_hosts(family):
    vae, model, _ = parts(family)
    encoded = [vae.encode(each[None].movedim(1, -1)) for each in pictures()]
    expected = torch.cat([model.model.process_latent_in(each) for each in encoded]).flatten(1, -3)
    decoded = torch.cat([vae.decode(each) for each in encoded]).flatten(0, -4).movedim(-1, 1)
    with borrowed(*parts(family)) as backbone:
        latents = backbone.vae.encode(pictures())
        torch.testing.assert_close(latents, expected, atol=1e-4, rtol=1e-4)
        torch.testing.assert_close(backbone.vae.decode(latents), decoded, atol=1e-3, rtol=0)
    torch.testing.assert_close(round_trip(vae)(pictures()), decoded, atol=1e-3, rtol=0)


def assert_predicts_as_the_host(vae, model, clip, ways=(lambda each: each, lambda each: each.fork())):
    with borrowed(vae, model, clip) as backbone:
        latents, t = backbone.vae.encode(pictures()), torch.tensor([len(backbone.schedule) * 3 // 5] * 2)
        draw, ours = RandomSource(0, latents.device).normal(*latents.shape), []
        for way in ways:
            run = way(backbone)
            ours.append(run.denoise(run.schedule.add_noise(latents, draw, t), t, run.condition(PROMPT, SIZE)))
    sampling = model.get_model_object("model_sampling")
    sigma = sampling.sigmas[t[0]]
    expected = families.hosts_estimate(model, clip, PROMPT, sampling.noise_scaling(sigma, draw, latents), sigma)
    for each in ours:
        torch.testing.assert_close(each, expected, atol=1e-3, rtol=1e-3)


@EVERY_FAMILY
def test_the_prediction_is_that_of_the_hosts_sampler_with_and_without_a_twin(family):
    assert_predicts_as_the_host(*parts(family))


def test_so_it_is_for_the_other_kinds_of_sampling():
    vae, (model, clip) = families.random_vae(4), families.small_model("sdxl")
    for [patched], prediction in (
        (ModelSamplingDiscrete().patch(model, "lcm", zsnr=False), "epsilon"),
        (ModelSamplingDiscrete().patch(model, "v_prediction", zsnr=True), "v_prediction"),
        (ModelSamplingContinuousEDM().patch(model, "edm_playground_v2.5", 80, 0.002), "v_prediction"),
    ):
        assert_predicts_as_the_host(vae, patched, clip, [lambda each: each])
        with borrowed(vae, patched, clip) as backbone:
            assert backbone.schedule.prediction == prediction


def test_a_model_that_also_takes_a_picture_gets_the_hosts_blank_one(monkeypatch):
    monkeypatch.setitem(families.TRANSFORMERS, "WAN21_T2V", families.TRANSFORMERS["WAN21_T2V"] | {"in_dim": 36})
    vae, _, clip = parts("WAN21_T2V")
    assert_predicts_as_the_host(vae, families.transformer("WAN21_T2V"), clip)


@EVERY_FAMILY
@torch.inference_mode()
def test_the_distilled_gradient_needs_no_twin_and_gives_the_twins_cloak(family, request):
    with borrowed_to_train(*parts(family), ATTACKER) as twin:
        expected = Protector(twin, DISTILLED)(face()).cloak
    request.getfixturevalue("no_twin")
    with borrowed(*parts(family)) as backbone:
        protect = Protector(backbone, DISTILLED)
        assert protect.fingerprint
        assert torch.cosine_similarity(protect(face()).cloak.flatten(), expected.flatten(), 0) > 0.99


@EVERY_FAMILY
@torch.inference_mode()
def test_the_probes_lora_loads_in_the_host_and_draws_what_the_probe_drew(family, tmp_path):
    vae, model, clip = parts(family)
    with borrowed_to_train(vae, model, clip, ATTACKER) as backbone:
        [untrained], probed = generate(backbone, ATTACKER, 0), probe(backbone, [face()], ATTACKER, cache=tmp_path)
        tuned = with_training(model, clip, probed.trained)
    assert len(tuned[0].patches) == len(probed.lora()) / 3
    with borrowed(vae, *tuned) as backbone:
        [reloaded] = generate(backbone, ATTACKER, 0)
    assert (reloaded - probed.samples[0]).abs().mean() < 0.1 * (untrained - probed.samples[0]).abs().mean()


@pytest.mark.parametrize("family", ["Flux2", "WAN21_T2V"])
@torch.inference_mode()
def test_a_vae_alone_gets_a_prior_of_its_own(family):
    with borrowed(parts(family)[0]) as prior:
        assert prior.multiple == parts(family)[0].spacial_compression_encode()
        assert Protector(prior, DISTILLED)(face()).report.rms > 0.2


@pytest.mark.parametrize("kind", families.UNUSUAL_VAES)
@torch.inference_mode()
def test_an_unusual_vae_has_a_gradient_and_is_left_as_it_was(kind):
    vae = families.unusual_vae(kind)
    expected = vae.encode(face()[None].movedim(1, -1))
    with host_mode(training=True), Plan(recompute=True).applied():
        ours, images = autoencoder(vae, vae.device), face()[None].requires_grad_()
        latents = ours.encode(images)
        assert torch.autograd.grad(latents.square().sum(), images)[0].any()
        assert latents.shape[-1] * ours.downscale == 64
        assert ours.round_trip(face()[None]).shape == images.shape
    torch.testing.assert_close(latents.detach().view_as(expected), expected, atol=1e-4, rtol=1e-4)
    assert torch.equal(vae.encode(face()[None].movedim(1, -1)), expected)


def wan_in_int8():
    return families.transformer("WAN21_T2V", families.in_int8(families.transformer_weights("WAN21_T2V")))


class Packed(comfy.ops.manual_cast):
    """Another pack's layers, which unpack their own bytes each time they run, as GGUF's do."""

    class Linear(comfy.ops.manual_cast.Linear):
        def _load_from_state_dict(self, weights, prefix, *args):
            super()._load_from_state_dict(weights, prefix, *args)
            self.weight = torch.nn.Parameter(self.weight.half().view(torch.uint8), requires_grad=False)

        def forward(self, features):
            return torch.nn.functional.linear(features, self.weight.view(torch.half).to(features), self.bias)


@pytest.mark.parametrize("obstacle", ["int8", "packed", "too large"])
@torch.inference_mode()
def test_a_model_with_no_gradient_cloaks_by_its_forward_pass_whatever_the_settings(obstacle, monkeypatch, no_twin):
    vae, model, clip = parts("WAN21_T2V")
    with borrowed(vae, model, clip) as plain:
        expected = Protector(plain, DISTILLED)(face()).cloak
    if obstacle == "int8":
        model = wan_in_int8()
    elif obstacle == "packed":
        model = families.transformer("WAN21_T2V", custom_operations=Packed)
    else:
        monkeypatch.setattr(comfy.model_management, "get_total_memory", lambda device: model.model_size() // 2)
    with borrowed(vae, model, clip) as backbone:
        protect = Protector(backbone, WITH_SURROGATE)
        cloaked = protect(face())
    assert "forward pass only" in str(protect) and cloaked.report.surrogate_steps == 0
    assert torch.cosine_similarity(cloaked.cloak.flatten(), expected.flatten(), 0) > 0.9


@torch.inference_mode()
def test_the_hosts_own_quantised_weights_can_still_be_probed(tmp_path):
    vae, _, clip = parts("WAN21_T2V")
    with borrowed_to_train(vae, wan_in_int8(), clip, ATTACKER) as backbone:
        lora = probe(backbone, [face()], ATTACKER, cache=tmp_path).lora()
    assert lora["lora_unet_blocks_0_self_attn_v.lora_up.weight"].any()


@torch.inference_mode()
def test_a_hosted_models_digest_follows_its_weights_and_loras_and_not_what_is_loaded():
    vae, model, clip = parts("WAN21_T2V")
    quantised = wan_in_int8()
    digests, with_lora = [], partial(families.wan_with_lora, model)
    for each in (model, with_lora(), with_lora(0.5), quantised, with_lora(), model):
        with borrowed(vae, each, clip) as backbone:
            loss_on(backbone, backbone.vae.encode(pictures()[:1]))
            digests.append(model_digest(backbone, PROMPT))
    assert len(set(digests[:4])) == 4 and digests[4:] == [digests[1], digests[0]]


@torch.inference_mode()
def test_each_refusal_names_a_way_on(monkeypatch):
    vae, model, clip = parts("WAN21_T2V")
    packed = families.transformer("WAN21_T2V", custom_operations=Packed)
    inversion = replace(ATTACKER, method="textual_inversion")
    for arguments, message in (
        ((vae, packed, clip, ATTACKER), "cannot be trained.*plain or fp8"),
        ((vae, model, clip, inversion), "needs a CLIP.*lora"),
        ((vae, model, parts("Flux2")[2], ATTACKER), "text encoder that you sample it with"),
        ((parts("Flux2")[0], model, clip, ATTACKER), "VAE does not belong"),
    ):
        with pytest.raises(MyopiaError, match=message), borrowed_to_train(*arguments):
            pass
    with borrowed(vae, model, parts("Flux2")[2]) as backbone, pytest.raises(MyopiaError, match="text encoder"):
        Protector(backbone, DISTILLED)(face())
    assert not comfy.model_management.in_training and model.model.current_patcher is None

    monkeypatch.setattr(torch.nn.GELU, "forward", lambda self, features: features.sigmoid().mul_(features))
    with pytest.raises(MyopiaError, match="no backward pass"), borrowed_to_train(vae, model, clip, ATTACKER):
        pass
    monkeypatch.setattr(vae, "latent_dim", 1)
    with pytest.raises(MyopiaError, match="for sound"):
        round_trip(vae)
