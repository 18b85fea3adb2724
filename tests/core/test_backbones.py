import os

import diffusers
import pytest
import torch

from myopia_core.backbone.base import denoising_loss
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone
from myopia_core.backbone.memory import GB, saved_bytes
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.backbone.randomness import RandomSource
from myopia_core.backbone.sampling import sample
from myopia_core.backbone.shadow import shadow
from myopia_core.backbone.stored import WeightPlacer, keep_stored
from myopia_core.errors import MyopiaError
from support.contract import BackboneContract
from support.photos import digest
from support.pipelines import tiny_backbone, tiny_pipeline

CPU = place("cpu", "fp32")


class TestContract(BackboneContract):
    @pytest.fixture(scope="class", params=["prior", "sd1", "sd2-v", "sdxl", "flow", "flux"])
    @classmethod
    def backbone(cls, request):
        return request.getfixturevalue("prior") if request.param == "prior" else tiny_backbone(request.param)


@pytest.mark.parametrize("family", ["sd1", "sd2-v", "flow"])
@torch.no_grad()
def test_the_loss_is_the_one_that_diffusers_trainers_use(family):
    pipeline, rng, t = tiny_pipeline(family), RandomSource(0, CPU.device), torch.tensor([3, 500, 999])
    backbone, scheduler = DiffusersBackbone(pipeline, family), pipeline.scheduler
    latents, draw = rng.normal(2, 3, backbone.vae.channels, 8, 8)
    condition = backbone.condition("a cat", (64, 64))
    text = {key: torch.cat([value] * 3) for key, value in condition.items()}
    if family == "flow":
        times = scheduler.timesteps.flip(0)[t]
        output = pipeline.transformer(scheduler.scale_noise(latents, times, draw), timestep=times, **text).sample
        target = draw - latents
    else:
        output = pipeline.unet(scheduler.add_noise(latents, draw, t), t, **text).sample
        target = draw if family == "sd1" else scheduler.get_velocity(latents, draw, t)
    expected = (output - target).square().mean((1, 2, 3))
    torch.testing.assert_close(denoising_loss(backbone, latents, draw, t, condition), expected, rtol=1e-3, atol=0)


def test_sampling_agrees_with_the_pipeline():
    pipeline, start = tiny_pipeline("sd2-v"), RandomSource(0, CPU.device).normal(1, 4, 8, 8)
    pipeline.scheduler = diffusers.DPMSolverMultistepScheduler.from_config(
        pipeline.scheduler.config, timestep_spacing="linspace"
    )
    backbone = DiffusersBackbone(pipeline, "")
    ours = sample(backbone, start, *(backbone.condition(text, (64, 64)) for text in ("a cat", "")), steps=10)
    theirs = pipeline("a cat", 64, 64, num_inference_steps=10, latents=start, output_type="latent").images
    assert (ours - theirs).norm() < 0.005 * theirs.norm()  # A first-order sampler is 0.075 away.


@pytest.mark.parametrize("strength", [1, 0.002])
def test_sampling_from_pure_noise_or_in_steps_of_no_length_stays_finite(strength):
    backbone, start = tiny_backbone("flow"), RandomSource(0, CPU.device).normal(1, 16, 8, 8)
    start, text = start[:, : backbone.vae.channels], backbone.condition("a cat", (64, 64))
    assert backbone.schedule.signal[-1] == 0
    assert sample(backbone, start, text, text, steps=6, source=start, strength=strength).isfinite().all()


def test_flux_is_packed_and_guided_as_its_pipeline_does_it():
    pipeline, start = tiny_pipeline("flux"), RandomSource(0, CPU.device).normal(1, 16, 6, 8)
    backbone, packed = DiffusersBackbone(pipeline, ""), pipeline._pack_latents(start, 1, 16, 6, 8)
    ours = sample(backbone, start, *(backbone.condition(text, (48, 64)) for text in ("a cat", "")), steps=1)
    options = {"height": 48, "width": 64, "num_inference_steps": 1, "max_sequence_length": 256, "output_type": "latent"}
    theirs = pipeline._unpack_latents(pipeline("a cat", latents=packed, **options).images, 48, 64, 8)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_a_stored_layer_gives_a_plain_ones_gradient_and_keeps_no_wide_copy():
    plain, features = torch.nn.Linear(8, 4).requires_grad_(False), torch.ones(3, 8, requires_grad=True)
    stored = shadow(plain, lambda name, each: each.to(torch.float8_e4m3fn) if name == "weight" else each)
    plain.weight.copy_(stored.weight)
    keep_stored(stored, CPU.device, torch.float32)
    torch.testing.assert_close(
        *(torch.autograd.grad(each(features).square().sum(), features) for each in (plain, stored))
    )
    assert saved_bytes(stored, lambda: stored(features)) == 0


def test_weights_beyond_the_devices_room_stay_in_main_memory(monkeypatch):
    monkeypatch.setattr("myopia_core.backbone.stored.free_bytes", lambda device: 4 * GB + 1000)
    room = WeightPlacer(torch.device("meta"), 1024)
    assert [room.place(torch.ones(100)).device.type for _ in range(4)] == ["meta", "meta", "cpu", "cpu"]


def test_a_backbone_shares_the_pipelines_memory_and_changes_nothing_in_it():
    pipeline = tiny_pipeline("sd1")
    unet, weights = pipeline.unet, digest(pipeline.unet)
    twin = DiffusersBackbone(pipeline, "").fork().networks["unet"]
    assert twin.conv_in.weight.data_ptr() == unet.conv_in.weight.data_ptr()
    assert not twin.conv_in.weight.requires_grad
    assert pipeline.unet is unet and unet.conv_in.weight.requires_grad and digest(unet) == weights


@pytest.mark.parametrize("family", ["sd1", "sd2-v", "sdxl", "flow", "flux"])
def test_loads_a_folder(family, tmp_path):
    tiny_pipeline(family).save_pretrained(tmp_path)
    loaded, made = load_backbone(str(tmp_path), CPU), tiny_backbone(family)
    assert loaded.schedule.prediction == made.schedule.prediction
    assert digest(*loaded.networks.values()) == digest(*made.networks.values())


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.ckpt", b"x", "pickle"),
        ("cut.safetensors", b"\x10\0\0\0", "Cannot load"),
        ("lora.safetensors", b"\x02\0\0\0\0\0\0\0{}", "not a whole"),
        ("other/model_index.json", b'{"_class_name": "KolorsPipeline"}', "KolorsPipeline models are not supported"),
        ("empty/notes.txt", b"", "model_index.json"),
    ],
)
def test_a_bad_model_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MyopiaError, match=message):
        load_backbone(str(tmp_path / name.split("/")[0]), CPU)


@pytest.mark.parametrize("name", ["model.ckpt", "renamed.safetensors", "unet/diffusion_pytorch_model.bin"])
def test_no_pickle_is_ever_run(tmp_path, name):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    tiny_pipeline("sd1").save_pretrained(tmp_path)
    (tmp_path / "unet/diffusion_pytorch_model.safetensors").unlink()
    torch.save(Trap(), tmp_path / name)
    with pytest.raises(MyopiaError):
        load_backbone(str(tmp_path if "/" in name else tmp_path / name), CPU)
    assert not (tmp_path / "sprung").exists()


def test_a_missing_model_file_is_named(tmp_path):
    with pytest.raises(MyopiaError, match=r"nowhere\.safetensors"):
        load_backbone(str(tmp_path / "nowhere.safetensors"), CPU)


def test_an_inpainting_model_is_refused():
    with pytest.raises(MyopiaError, match="inpainting"):
        tiny_backbone("inpainting")


def test_an_unusable_device_is_named():
    with pytest.raises(MyopiaError, match="cuda:99"):
        place("cuda:99")
