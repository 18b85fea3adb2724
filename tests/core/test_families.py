"""The families after Flux.1, each on a small model of its architecture and against its own diffusers pipeline."""

import math

import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from myopia_core.backbone.base import denoising_loss
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone
from myopia_core.backbone.memory import Plan
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.backbone.sampling import starting_noise
from myopia_core.cli import main
from myopia_core.errors import MyopiaError
from myopia_core.photos import load_photo, save_photo
from support.photos import face
from support.pipelines import tiny_backbone, tiny_pipeline

CPU = place("cpu", "fp32")
SIZE = (64, 96)


@pytest.fixture(scope="module", params=["z-image", "qwen-image", "flux2", "klein", "chroma", "wan", "wan-5b"])
def family(request):
    return request.param


@pytest.fixture(scope="module")
def pipeline(family):
    return tiny_pipeline(family)


@pytest.fixture(scope="module")
def folder(pipeline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    pipeline.save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def backbone(folder):
    return load_backbone(str(folder), CPU)


def in_the_pipelines_layout(family, pipeline, latents):
    if family in ("qwen-image", "chroma"):
        return pipeline._pack_latents(latents, *latents.shape)
    return latents[:, :, None] if family.startswith("wan") else latents


@torch.no_grad()
def test_a_step_from_the_middle_of_the_schedule_draws_what_the_pipeline_draws(family, pipeline, backbone):
    """One Euler step to the end is the clean estimate, so this covers the prompt, the denoiser and the decoder."""
    noisy, t = starting_noise(backbone, SIZE, [0, 1]), torch.tensor([900, 400])
    ours = backbone.vae.decode(backbone.denoise(noisy, t, backbone.condition("a cat", SIZE)))[1]

    class OneStep(type(tiny_pipeline("flow").scheduler)):
        def set_timesteps(self, num_inference_steps=None, device=None, sigmas=None, mu=None):
            super().set_timesteps(sigmas=[float(backbone.schedule.noise[400])])

    unguided = {"qwen-image": {}, "z-image": {"guidance_scale": 0}}.get(family, {"guidance_scale": 1})
    options = {"num_frames": 1} if family.startswith("wan") else {}
    options |= {"height": SIZE[0], "width": SIZE[1], "num_inference_steps": 1, "output_type": "pt", **unguided}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "scheduler", OneStep())
        theirs = pipeline(prompt="a cat", latents=in_the_pipelines_layout(family, pipeline, noisy[1:]), **options)[0]
    torch.testing.assert_close(ours, theirs.reshape(ours.shape), atol=2e-4, rtol=0)
    other = backbone.vae.decode(backbone.denoise(noisy[1:], t[1:], backbone.condition("a dog", SIZE)))[0]
    assert (other - ours).abs().max() > 10 * (theirs.reshape(ours.shape) - ours).abs().max()


@torch.no_grad()
def test_photos_are_encoded_as_the_familys_trainer_does_it(family, pipeline, backbone):
    photo, vae = face(*SIZE)[None], pipeline.vae
    if family in ("flux2", "klein"):
        expected = pipeline._encode_vae_image(2 * photo - 1, None)
    elif family in ("z-image", "chroma"):
        expected = (vae.encode(2 * photo - 1).latent_dist.mean - 0.1159) * 0.3611
    else:
        mean, deviation = (torch.tensor(vae.config[key]).view(-1, 1, 1) for key in ("latents_mean", "latents_std"))
        expected = (vae.encode(2 * photo[:, :, None] - 1).latent_dist.mean[:, :, 0] - mean) / deviation
    torch.testing.assert_close(backbone.vae.encode(photo), expected, atol=1e-4, rtol=1e-4)
    assert backbone.multiple == (32 if family == "wan-5b" else 16)


def test_the_gradient_matches_a_finite_difference_with_and_without_recomputation(backbone):
    draw, condition = starting_noise(backbone, (32, 32), [0]), backbone.condition("a cat", (32, 32))

    def loss(photo):
        return denoising_loss(backbone, backbone.vae.encode(photo), draw, torch.tensor([100]), condition).sum()

    photo = face(32, 32)[None].requires_grad_()
    [gradient] = torch.autograd.grad(loss(photo), photo)
    with Plan(recompute=True).applied():
        torch.testing.assert_close(torch.autograd.grad(loss(photo), photo)[0], gradient)
    step = 1e-3 * functional.normalize(gradient, dim=(1, 2, 3))
    with torch.no_grad():
        assert float(loss(photo + 5 * step) - loss(photo - 5 * step)) / 10 == pytest.approx(
            float((gradient * step).sum()), rel=0.05
        )


def test_the_commands_cloak_and_train_on_it(folder, backbone, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_photo(face(), tmp_path / "in/me.png")
    model = ["--model", str(folder), "--device", "cpu", "--size", "64", "--steps", "1"]
    assert main(["protect", "in", "--out", "out", *model, "--face-model", "none"]) == 0
    assert not torch.equal(load_photo(tmp_path / "out/me.png"), load_photo(tmp_path / "in/me.png"))
    few = ["--method", "lora", "--samples", "1", "--sampler-steps", "2", "--batch", "2", "--prompts", "a cat"]
    assert main(["probe", "out", "--out", "probed", *model, *few]) == 0
    lora, denoiser = load_file("probed/lora.safetensors"), backbone.networks["unet"]
    trained = {key.removeprefix("transformer.").removesuffix(".lora_B.weight") for key in lora if lora[key].any()}
    queries = {name for name, _ in denoiser.named_modules() if name.endswith((".to_q", ".to_qkv_mlp_proj"))}
    assert queries and queries <= trained


@pytest.mark.parametrize(
    ("name", "shift"), [("flux", math.exp(1.15)), ("qwen-image", math.exp(0.6935)), ("z-image", 3), ("wan", 3)]
)
def test_noise_levels_are_shifted_as_for_a_picture_of_1024_px(name, shift):
    schedule = tiny_backbone(name).schedule
    assert (len(schedule), schedule.prediction) == (1000, "flow")
    assert float(schedule.noise[499]) == pytest.approx(shift / (1 + shift), abs=1e-4)


def test_a_language_model_reads_each_prompt_once_for_all_forks():
    pipeline, calls = tiny_pipeline("chroma"), []
    pipeline.text_encoder.register_forward_hook(lambda *_: calls.append(1))
    backbone = DiffusersBackbone(pipeline, "")
    for each in (backbone, backbone.fork(), backbone.fork()):
        each.condition("a cat", SIZE)
    assert len(calls) == 1


def test_of_two_experts_the_high_noise_one_cloaks_and_none_is_trained(tmp_path):
    pipeline = tiny_pipeline("wan-experts")
    pipeline.save_pretrained(tmp_path)
    backbone = load_backbone(str(tmp_path), CPU)
    assert torch.equal(backbone.networks["unet"].proj_out.weight, pipeline.transformer.proj_out.weight)
    assert not backbone.differentiable
    with pytest.raises(MyopiaError, match="two denoisers"):
        backbone.fork()


def test_a_denoiser_that_is_partly_in_main_memory_gives_the_cloak_its_forward_pass_only():
    pipeline = tiny_pipeline("z-image")
    assert DiffusersBackbone(pipeline, "").differentiable
    pipeline.vae.to("meta")  # It stands for a device that the denoiser is not on.
    backbone = DiffusersBackbone(pipeline, "")
    assert not backbone.differentiable
    assert backbone.fork().networks["unet"] is not backbone.networks["unet"]
