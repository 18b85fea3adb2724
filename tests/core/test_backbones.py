import diffusers
import pytest
import torch

from myopia_core.backbone.base import denoising_loss
from myopia_core.backbone.chance import Chance
from myopia_core.backbone.devices import place
from myopia_core.backbone.loading import load_backbone, observed_prediction
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.backbone.sampling import sample
from myopia_core.backbone.schedule import Schedule
from myopia_core.errors import MyopiaError
from support.contract import BackboneContract
from support.photos import digest
from support.pipelines import tiny_backbone, tiny_pipeline

CPU = place("cpu", "fp32")


class TestContract(BackboneContract):
    @pytest.fixture(scope="class", params=["prior", "sd1", "sd2-v", "sdxl", "flow"])
    @classmethod
    def backbone(cls, request):
        return request.getfixturevalue("prior") if request.param == "prior" else tiny_backbone(request.param)


@pytest.mark.parametrize("family", ["sd1", "sd2-v", "flow"])
@torch.no_grad()
def test_the_loss_is_the_one_that_diffusers_trainers_use(family):
    pipeline, chance, t = tiny_pipeline(family), Chance(0, CPU.device), torch.tensor([3, 500, 999])
    backbone, scheduler = DiffusersBackbone(pipeline, family), pipeline.scheduler
    latents, draw = chance.normal(2, 3, backbone.vae.channels, 8, 8)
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
    pipeline, start = tiny_pipeline("sd2-v"), Chance(0, CPU.device).normal(1, 4, 8, 8)
    pipeline.scheduler = diffusers.DDIMScheduler.from_config(
        pipeline.scheduler.config, timestep_spacing="trailing", set_alpha_to_one=True
    )
    backbone = DiffusersBackbone(pipeline, "")
    ours = sample(backbone, start, *(backbone.condition(text, (64, 64)) for text in ("a cat", "")), steps=10)
    theirs = pipeline("a cat", 64, 64, num_inference_steps=10, latents=start, output_type="latent").images
    assert (ours - theirs).norm() < 0.02 * theirs.norm()


def test_a_backbone_shares_the_pipelines_memory_and_changes_nothing_in_it():
    pipeline = tiny_pipeline("sd1")
    unet, weights = pipeline.unet, digest(pipeline.unet)
    twin = DiffusersBackbone(pipeline, "").fork().networks["unet"]
    assert twin.conv_in.weight.data_ptr() == unet.conv_in.weight.data_ptr()
    assert not twin.conv_in.weight.requires_grad
    assert pipeline.unet is unet and unet.conv_in.weight.requires_grad and digest(unet) == weights


@pytest.mark.parametrize("family", ["sd1", "sd2-v", "sdxl", "flow"])
def test_loads_a_folder(family, tmp_path):
    tiny_pipeline(family).save_pretrained(tmp_path)
    loaded, made = load_backbone(str(tmp_path), CPU), tiny_backbone(family)
    assert loaded.schedule.prediction == made.schedule.prediction
    assert digest(*loaded.networks.values()) == digest(*made.networks.values())


@pytest.mark.parametrize("truth", ["epsilon", "v_prediction"])
@pytest.mark.parametrize("label", ["epsilon", "v_prediction"])
def test_what_a_network_predicts_is_observed_whatever_its_label(prior, truth, label):
    class Mislabelled:
        """A network that really denoises, with the prior's skill, and whose output is read as `label`."""

        vae, condition = prior.vae, prior.condition
        schedule = Schedule(prior.schedule.signal, prior.schedule.noise, label)

        def denoise(self, noisy, t, condition):
            (signal, noise), clean = self.schedule.levels(t), prior.denoise(noisy, t, condition)
            epsilon = (noisy - signal * clean) / noise
            return self.schedule.clean(noisy, epsilon if truth == "epsilon" else signal * epsilon - noise * clean, t)

    assert observed_prediction(Mislabelled()) == truth


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.ckpt", b"x", "pickle"),
        ("cut.safetensors", b"\x10\0\0\0", "Cannot load"),
        ("lora.safetensors", b"\x02\0\0\0\0\0\0\0{}", "not a whole"),
        ("flux/model_index.json", b'{"_class_name": "FluxPipeline"}', "FluxPipeline models are not supported"),
        ("empty/notes.txt", b"", "model_index.json"),
    ],
)
def test_a_bad_model_is_refused_by_name(tmp_path, name, content, message):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_bytes(content)
    with pytest.raises(MyopiaError, match=message):
        load_backbone(str(tmp_path / name.split("/")[0]), CPU)


def test_a_missing_model_file_is_named(tmp_path):
    with pytest.raises(MyopiaError, match=r"nowhere\.safetensors"):
        load_backbone(str(tmp_path / "nowhere.safetensors"), CPU)


def test_an_inpainting_model_is_refused():
    with pytest.raises(MyopiaError, match="inpainting"):
        tiny_backbone("inpainting")


def test_an_unusable_device_is_named():
    with pytest.raises(MyopiaError, match="cuda:99"):
        place("cuda:99")
