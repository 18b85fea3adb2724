"""The adapter, on ComfyUI's own model classes in this process."""

import gc
import weakref
from dataclasses import replace

import comfy.memory_management
import comfy.model_management
import comfy.model_patcher
import comfy.ops
import comfy.sd
import diffusers
import pytest
import torch
from comfy_extras.nodes_model_advanced import ModelSamplingDiscrete
from pack.myopia_core.errors import MyopiaError
from pack.nodes.adapter.backbone import borrowed, borrowed_to_train
from pack.nodes.adapter.trainable import with_training

from myopia_core.backbone.devices import place
from myopia_core.backbone.fingerprint import model_digest
from myopia_core.backbone.loading import load_backbone
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.probe.methods import METHODS
from myopia_core.probe.probe import generate, probe
from myopia_core.probe.settings import ProbeSettings
from support import families, host
from support.contract import PROMPT, SIZE, BackboneContract, loss_on
from support.families import in_fp8
from support.photos import digest, face

QUICK = replace(PRESETS["paper"], steps=2, size=64, rounds=2, surrogate_steps=1, class_images=1)
ATTACKER = ProbeSettings(
    steps=2, batch=1, size=64, prompts=PROMPT, samples=1, sampler_steps=2, guidance=2, class_images=0, rate=2e-3
)


@torch.inference_mode()
def load_checkpoint():
    return comfy.sd.load_checkpoint_guess_config(str(host.checkpoint()))[:3]


@pytest.fixture(scope="module")
def loaded():
    return load_checkpoint()


def loss_of(backbone):
    with torch.no_grad():
        return float(loss_on(backbone, backbone.vae.encode(face(*SIZE)[None]), (0.1, 0.9)))


def with_lora(model, clip):
    generator, lora = torch.Generator().manual_seed(0), {}
    for name, width in (
        ("lora_unet_input_blocks_1_1_transformer_blocks_0_attn1_to_v", 320),
        ("lora_te_text_model_encoder_layers_0_self_attn_v_proj", 768),
    ):
        lora[f"{name}.lora_down.weight"] = torch.randn(4, width, generator=generator) / 8
        lora[f"{name}.lora_up.weight"] = torch.randn(width, 4, generator=generator) / 8
    return comfy.sd.load_lora_for_models(model, clip, lora, 1.0, 1.0)


class TestContract(BackboneContract):
    @pytest.fixture(scope="class", params=["prior", "sd1", "sd2-v", "sdxl", "flow", "flux"])
    @classmethod
    def backbone(cls, request, loaded):
        with torch.inference_mode():  # as the host runs a node
            model, clip, vae = loaded
            if request.param == "prior":
                model = clip = None
            elif request.param == "sd2-v":
                model, clip = families.small_model("sd2")
                [model] = ModelSamplingDiscrete().patch(model, "v_prediction", zsnr=False)
            elif request.param != "sd1":
                model, clip = families.small_model(request.param)
                vae = families.random_vae(16 if request.param in ("flow", "flux") else 4)
            with borrowed(vae, model, clip) as backbone:
                assert backbone.schedule.prediction == {"sd2-v": "v_prediction", "flow": "flow", "flux": "flow"}.get(
                    request.param, "epsilon"
                )
                yield backbone


def test_the_hosts_weights_are_shared_and_hash_the_same_afterwards(loaded):
    model, clip, vae = loaded
    networks = model.model, clip.cond_stage_model, vae.first_stage_model
    before, random_state = digest(*networks), torch.get_rng_state()
    with torch.inference_mode(), borrowed(vae, model, clip) as backbone:
        ours = {each.data_ptr() for network in backbone.fork().networks.values() for each in network.parameters()}
        assert ours <= {weight.data_ptr() for network in networks for weight in network.parameters()}
        assert Protector(backbone, QUICK)(face()).report.surrogate_steps == 2
    assert digest(*networks) == before
    assert torch.equal(torch.get_rng_state(), random_state)
    assert not any(each._forward_hooks or each._forward_pre_hooks for net in networks for each in net.modules())
    assert not comfy.model_management.in_training


@torch.inference_mode()
def test_an_upstream_lora_applies_once_and_as_the_host_applies_it(loaded):
    model, clip, vae = loaded
    tuned, tuned_clip = with_lora(model, clip)
    with borrowed(vae, model, clip) as backbone:
        plain = loss_of(backbone)
    # Running the tuned model leaves its LoRA merged into weights that the plain model shares.
    text = tuned_clip.encode_from_tokens(tuned_clip.tokenize(PROMPT))
    comfy.model_management.load_models_gpu([tuned])
    noisy, t = torch.ones(1, 4, 6, 8).cumsum(3), torch.tensor([400])
    expected = tuned.model.apply_model(noisy, tuned.model.model_sampling.sigmas[t], c_crossattn=text)
    with borrowed(vae, tuned, tuned_clip) as backbone:
        assert abs(loss_of(backbone) - plain) > 1e-4
        for way in (lambda: backbone, backbone.fork):  # The host runs it first, and then its twin.
            ours = way().denoise(noisy * backbone.schedule.signal[t], t, way().condition(PROMPT, SIZE))
            torch.testing.assert_close(ours, expected, atol=2e-3, rtol=0)
    comfy.model_management.load_models_gpu([tuned, tuned_clip.patcher])
    with borrowed(vae, model, clip) as backbone:
        assert loss_of(backbone) == plain
    comfy.model_management.load_models_gpu([tuned, tuned_clip.patcher])
    with borrowed(vae, model, clip) as backbone:
        assert loss_of(backbone.fork()) == pytest.approx(plain, abs=1e-5)


@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
@torch.inference_mode()
def test_weights_loaded_as_dynamic_vram_loads_them_give_the_same_loss(loaded, monkeypatch):
    """The streaming itself needs CUDA. Its lazy layers, read-only file-typed weights and marks on each layer do not."""
    with borrowed(loaded[2], *loaded[:2]) as backbone:
        expected = loss_of(backbone)
    with monkeypatch.context() as patch:
        patch.setattr(comfy.memory_management, "aimdo_enabled", True)
        patch.setattr(comfy.model_patcher.ModelPatcher, "is_dynamic", lambda self: True)
        patch.setattr(comfy.model_management, "load_models_gpu", lambda *args, **kwargs: None)
        mapped = {
            key: torch.frombuffer(each.numpy().tobytes(), dtype=each.dtype).view(each.shape)
            for key, each in host.load_file(host.checkpoint()).items()
        }
        model, clip, vae, _ = comfy.sd.load_state_dict_guess_config(mapped)
        clip.cond_stage_model.unused = comfy.ops.manual_cast.Embedding(2, 2)
    assert next(model.model.diffusion_model.parameters()).dtype == torch.float16  # the model's own type is fp32
    for layer in (*model.model.modules(), *vae.first_stage_model.modules()):
        if hasattr(layer, "comfy_cast_weights"):
            layer.comfy_cast_weights, layer._v = True, object()
    with borrowed_to_train(vae, model, clip, ATTACKER) as backbone:
        assert loss_of(backbone) == pytest.approx(expected, rel=1e-5)
        assert not any(hasattr(layer, "_v") for layer in backbone.networks["unet"].modules())


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float16, torch.bfloat16])
def test_other_weight_types_cloak_in_the_same_direction(loaded, dtype):
    cloaks = []
    for model in (loaded[0], families.small_model("sd1", dtype=dtype)[0]):
        with torch.inference_mode(), borrowed(loaded[2], model, loaded[1]) as backbone:
            cloaks.append(Protector(backbone, replace(QUICK, steps=1, class_images=0))(face()).cloak.flatten())
    assert torch.cosine_similarity(*cloaks, 0) > 0.7


@pytest.fixture
def config(tmp_path):
    return host.describe_checkpoint(tmp_path)


def test_diffusers_reads_the_same_file_as_the_same_model(loaded, config):
    """Two adapters, on two implementations of the networks, must agree."""
    theirs = load_backbone(str(host.checkpoint()), place("cpu", "fp32"), config)
    with borrowed(loaded[2], *loaded[:2]) as ours:
        assert loss_of(ours) == pytest.approx(loss_of(theirs), rel=1e-3)


def test_a_file_with_no_config_given_gets_the_prediction_that_is_observed(config, monkeypatch):
    """diffusers would fetch its configs from the hub. A random network does not echo noise, so it reads as v."""
    found = {"pretrained_model_name_or_path": config}
    monkeypatch.setattr("diffusers.loaders.single_file.fetch_diffusers_config", lambda checkpoint: found)
    assert load_backbone(str(host.checkpoint()), place("cpu", "fp32")).schedule.prediction == "v_prediction"


def test_the_twins_are_freed_when_a_node_ends_without_a_garbage_collection(loaded):
    def node():
        with borrowed(loaded[2], *loaded[:2]) as backbone:
            Protector(backbone, replace(QUICK, class_images=0))(face())
            return [weakref.ref(next(network.parameters())) for network in backbone.fork().networks.values()]

    gc.disable()
    try:
        assert [each() for each in node()] == [None, None]
    finally:
        gc.enable()


def samples_of(backbone):
    return torch.stack(generate(backbone, ATTACKER, 0))


@pytest.mark.parametrize("method", METHODS)
@torch.inference_mode()
def test_the_probes_model_and_clip_are_what_it_sampled_and_the_hosts_are_unchanged(loaded, method, tmp_path):
    model, clip, vae = loaded
    model, clip = with_lora(model, clip)
    with borrowed_to_train(vae, model, clip, ATTACKER) as backbone:
        weights, untrained = digest(model.model, clip.cond_stage_model), samples_of(backbone)
        settings = replace(ATTACKER, method=method, rate={"dreambooth": 1e-4, "lora": 2e-3}.get(method, 0.02))
        probed = probe(backbone, [face()], settings, cache=tmp_path)
        tuned = with_training(model, clip, probed.trained)
    assert digest(model.model, clip.cond_stage_model) == weights and len(model.patches) == 1
    with borrowed_to_train(vae, *tuned, ATTACKER) as backbone:
        expected = torch.stack(probed.samples)
        assert (samples_of(backbone) - expected).abs().mean() < 0.1 * (untrained - expected).abs().mean()


def test_a_lora_trained_in_the_host_has_the_keys_of_one_trained_in_diffusers_and_loads_there(loaded, config, tmp_path):
    with torch.inference_mode(), borrowed_to_train(loaded[2], *loaded[:2], ATTACKER) as backbone:
        untrained, probed = samples_of(backbone), probe(backbone, [face()], ATTACKER, cache=tmp_path)
    pipeline = diffusers.StableDiffusionPipeline.from_single_file(str(host.checkpoint()), config=config)
    theirs = probe(DiffusersBackbone(pipeline, ""), [face()], replace(ATTACKER, steps=1), cache=tmp_path).lora()
    assert {key: each.shape for key, each in probed.lora().items()} == {key: each.shape for key, each in theirs.items()}
    pipeline.load_lora_weights(probed.lora())
    expected = torch.stack(probed.samples)
    assert (samples_of(DiffusersBackbone(pipeline, "")) - expected).abs().mean() < 0.1 * (
        untrained - expected
    ).abs().mean()


def denoiser_size(backbone):
    return sum(each.nbytes for each in backbone.networks["unet"].parameters())


@pytest.mark.parametrize("storage", ["plain", "fp8", "scaled fp8"])
@pytest.mark.parametrize("family", ["sdxl", "flow", "flux"])
@torch.inference_mode()
def test_later_families_train_and_take_that_lora_upstream_as_the_host_does(family, storage, tmp_path):
    weights = families.denoiser_weights(family)
    options = {"dtype": torch.float8_e4m3fn} if storage == "fp8" else {}
    model, clip = families.small_model(
        family, weights if storage == "plain" else in_fp8(weights, not options), **options
    )
    vae = families.random_vae(4 if family == "sdxl" else 16)
    with borrowed_to_train(vae, model, clip, ATTACKER) as backbone:
        size, identity, untrained = denoiser_size(backbone), model_digest(backbone), samples_of(backbone)
        assert (size < 0.7 * sum(each.nbytes for each in weights.values())) == (storage != "plain")
        probed = probe(backbone, [face()], replace(ATTACKER, rate=0.01, rank=4), cache=tmp_path)
        tuned = with_training(model, clip, probed.trained)
    with borrowed_to_train(vae, tuned[0], clip, ATTACKER) as backbone:
        assert denoiser_size(backbone) == size and model_digest(backbone) != identity
    with borrowed_to_train(vae, *tuned, ATTACKER) as backbone:
        assert (samples_of(backbone) - probed.samples[0]).abs().mean() < 0.25 * (
            untrained - probed.samples[0]
        ).abs().mean()
        assert Protector(backbone, replace(PRESETS["balanced"], steps=1, size=64))(face()).report.rms > 0


def test_scaled_fp8_gives_the_loss_and_gradient_of_its_widened_weights():
    stored = in_fp8(weights := families.denoiser_weights("flow"), scaled=True)
    wide = {
        name: stored[name].float() * (stored[name.replace(".weight", ".scale_weight")] if each.ndim == 2 else 1)
        for name, each in weights.items()
    }
    (model, clip), vae, results = families.small_model("flow", stored), families.random_vae(16), []
    for each in (model, families.small_model("flow", wide)[0]):
        with borrowed(vae, each, clip) as backbone:
            latents = backbone.vae.encode(face(*SIZE)[None]).requires_grad_()
            loss = loss_on(backbone, latents, (0.1, 0.9))
            results.append((loss, *torch.autograd.grad(loss, latents)))
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("scaled", [False, True])
def test_dreambooth_trains_weights_that_are_stored_in_fp8(tmp_path, scaled):
    options = {} if scaled else {"dtype": torch.float8_e4m3fn}
    model, clip = families.small_model("flow", in_fp8(families.denoiser_weights("flow"), scaled), **options)
    vae = families.random_vae(16)
    with torch.inference_mode(), borrowed_to_train(vae, model, clip, ATTACKER) as backbone:
        probed = probe(backbone, [face()], replace(ATTACKER, method="dreambooth"), cache=tmp_path)
        trained = probed.trained["unet"].changes()["joint_blocks.0.x_block.attn.qkv.weight"]
        tuned = with_training(model, clip, probed.trained)
        untrained = samples_of(backbone)
    assert trained.abs().mean() > 1e-4
    with torch.inference_mode(), borrowed_to_train(vae, *tuned, ATTACKER) as backbone:
        reloaded, before = ((each - probed.samples[0]).abs().mean() for each in (samples_of(backbone), untrained))
    assert reloaded < 0.25 * before


def test_what_does_not_fit_together_is_refused(loaded):
    model, clip, vae = loaded
    sdxl_vae = host.real_vae("stabilityai/sdxl-vae")
    for parts, message in (
        ((vae, model, None), "both model and clip"),
        ((sdxl_vae, model, clip), "VAE does not belong"),
        ((families.random_vae(16), model, clip), "VAE does not belong"),
        ((families.wan_vae(), *families.small_model("flux")), "VAE does not belong"),
        ((vae, ModelSamplingDiscrete().patch(model, "img_to_img", zsnr=False)[0], clip), "does not draw pictures"),
    ):
        with pytest.raises(MyopiaError, match=message), borrowed(*parts):
            pass
