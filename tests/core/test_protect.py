import random
from dataclasses import replace

import pytest
import torch
from skimage.metrics import structural_similarity

from myopia_core.backbone.base import denoising_loss
from myopia_core.backbone.devices import place
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.eot import TRANSFORMS
from myopia_core.cloak.frame import Frame, mask_pictures
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS, MaskSettings, Transform
from myopia_core.cloak.target_model import half_normal_timestep
from myopia_core.errors import MyopiaError
from myopia_core.imaging.tensors import quantise, resize, to_levels, working_size
from support.contract import loss_on
from support.operations import Operations
from support.photos import cat, face, portrait
from support.pipelines import tiny_backbone

QUICK = replace(PRESETS["paper"], steps=4, size=64, pace=6.0, rounds=2, surrogate_steps=1, class_images=1)
CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def backbone():
    return tiny_backbone()


def test_with_the_real_vae_the_cloak_lowers_the_loss_and_random_noise_does_not(prior):
    photo, rng = face(96, 96), RandomSource(99, CPU)
    cloaked = Protector(prior, replace(PRESETS["balanced"], size=96))(photo)
    scrambled = quantise(photo + cloaked.cloak * rng.normal(3, 96, 96).sign())
    t = torch.cat([half_normal_timestep(1000, rng) for _ in range(256)])
    draws, condition = rng.normal(256, 4, 12, 12), prior.condition("", (96, 96))
    clean, noisy, ours = (
        denoising_loss(prior, prior.vae.encode(each[None]), draws, t, condition).mean()
        for each in (photo, scrambled, cloaked.image)
    )
    assert ours < 0.8 * clean
    assert clean - ours > 4 * abs(clean - noisy)
    assert structural_similarity(photo.numpy(), cloaked.image.numpy(), channel_axis=0, data_range=1) > 0.85


@pytest.mark.parametrize("seed", range(10))
def test_any_photo_comes_back_at_its_size_on_exact_values_within_budget_and_region(backbone, seed):
    draw = random.Random(seed)
    height, width = (draw.choice([16, 17, 63, 64, draw.randint(18, 400)]) for _ in range(2))
    photo, budget = face(height, width), draw.uniform(1, 12)
    region = torch.zeros(height, width)
    region[height // 4 :, : width * 2 // 3] = 1
    cloaked = Protector(backbone, replace(QUICK, budget=budget, class_images=0), seed=seed)(photo, region)
    assert cloaked.image.shape == photo.shape
    assert cloaked.image.dtype == torch.float32
    truncated = (255.0 * cloaked.image.numpy()).astype("uint8")  # as ComfyUI's Save Image does it
    assert torch.equal(torch.from_numpy(truncated) / 255, cloaked.image)
    change = to_levels(cloaked.image).int() - to_levels(photo).int()
    assert 0 < change.abs().max() == cloaked.report.peak <= budget
    assert not change[:, region == 0].any()


def test_the_cloak_stays_inside_the_mask_that_is_shown(backbone):
    photo, settings = face(), MaskSettings(0.5, 2)
    mask, _ = mask_pictures(photo, settings, 64)
    cloak = Protector(backbone, replace(QUICK, mask=settings))(photo).cloak
    assert 0.05 < mask.mean() < 0.95
    assert cloak[mask == 1].any() and not cloak[mask == 0].any()


@pytest.mark.parametrize("size", [(40, 50), (64, 64), (301, 203), (30, 200)])
def test_the_model_is_shown_what_a_trainer_would_make_of_the_finished_photo(size):
    working = working_size(size, 64, 8)
    frame = Frame(quantise(face(*size) / 2 + 0.25), None, working, CPU)
    cloak = RandomSource(0, CPU).normal(*frame.base.shape) * 0.04
    assert (frame.view(cloak)[0] - resize(frame.paste(cloak, 128), working)).abs().max() < 1 / 255


@pytest.mark.parametrize("references", [(), (cat(70, 50), face(64, 80))])
def test_bytes_depend_on_photo_settings_and_seed_only(backbone, references):
    alone = Protector(backbone, QUICK, seed=5, references=references)(face()).image
    protect = Protector(backbone, QUICK, seed=5, references=references)
    protect(cat(80, 48))
    torch.rand(3), random.random()
    assert torch.equal(protect(face()).image, alone)
    assert not torch.equal(Protector(backbone, QUICK, seed=6, references=references)(face()).image, alone)


@pytest.mark.parametrize("change", [{"surrogate_rate": 0.01}, {"text_rate": 0.01}, {"class_prompt": "a dog"}])
def test_what_the_surrogate_learns_reaches_the_cloak(backbone, change):
    settings = replace(QUICK, surrogate_rate=0.005, surrogate_steps=3)
    usual = Protector(backbone, settings)(face()).image
    assert not torch.equal(Protector(backbone, replace(settings, **change))(face()).image, usual)


def test_references_are_what_the_surrogate_learns(backbone):
    settings = replace(QUICK, surrogate_rate=0.01)
    own, same, other = (
        Protector(backbone, settings, references=each)(face()).image for each in ([], [face()], [cat()])
    )
    assert torch.equal(own, same) and not torch.equal(own, other)


def test_a_cloak_against_two_models_lowers_the_loss_of_both(backbone):
    flux, settings = tiny_backbone("flux"), replace(PRESETS["balanced"], steps=12, size=64, eot=(), surrogate_steps=0)

    def gains(cloaked):
        losses = [
            [loss_on(each, each.vae.encode(x[None]), [0.9] * 64) for x in (face(), cloaked.image)]
            for each in (backbone, flux)
        ]
        return torch.tensor([clean - after for clean, after in losses])

    first, second = (gains(Protector(each, settings)(face())) for each in (backbone, flux))
    both = gains(Protector(backbone, settings, others=[flux])(face()))
    assert both[0] > 0.3 * first[0] > second[0] and both[1] > 0.3 * second[1] > first[1]


def test_each_model_works_at_its_own_size(backbone):
    small = backbone.fork()
    small.native_size, larger = 64, backbone.fork()
    larger.native_size = 128
    report = Protector(small, replace(QUICK, size=0), others=[larger])(face(200, 200)).report
    assert (report.faces[0].working_size, report.surrogate_steps) == ((128, 128), 4)


def test_a_second_vae_reaches_the_face_layer_and_is_refused_where_there_is_none(backbone, face_model):
    settings, vae = replace(PRESETS["balanced"], steps=1, size=64), tiny_backbone("flux").vae
    alone, both = (
        Protector(backbone, settings, face_model=face_model, others=each)(portrait()) for each in ([], [vae])
    )
    assert not torch.equal(alone.image, both.image)
    with pytest.raises(MyopiaError, match="only the face layer"):
        Protector(backbone, settings, others=[vae])


def test_grey_half_precision_and_alpha_inputs(backbone):
    protect, photo = Protector(backbone, QUICK), face()
    expected, alpha = protect(photo).image, cat()[:1]
    assert torch.equal(protect(photo.half()).image, expected)
    assert torch.equal(protect(torch.cat([photo, alpha])).image, torch.cat([expected, alpha]))
    assert torch.equal(protect(photo[:1]).image, protect(photo[:1].repeat(3, 1, 1)).image)


@pytest.mark.parametrize(
    ("photo", "region", "change", "message"),
    [
        (face(15, 90), None, {}, "90 x 15 pixels is too small"),
        (torch.full((3, 64, 64), 0.4), None, {}, "flat"),
        (torch.zeros(3, 640, 640), None, {}, "flat"),
        (face() * float("nan"), None, {}, "NaN"),
        (face()[:2], None, {}, "channels"),
        (face(), torch.zeros(8, 8), {}, "mask is empty"),
        (face(), None, {"mask": MaskSettings(0.99, 0)}, "no room"),
        (face(), None, {"step_size": 0.05, "pace": 1.0}, "rounds to nothing"),
    ],
)
def test_a_photo_that_would_leave_unprotected_is_an_error(backbone, photo, region, change, message):
    with pytest.raises(MyopiaError, match=message):
        Protector(backbone, replace(QUICK, **change))(photo, region)


def test_a_damaged_model_is_an_error():
    broken = tiny_backbone()
    broken.networks["unet"].conv_out.bias[0] = float("nan")
    with pytest.raises(MyopiaError, match="no usable gradient"):
        Protector(broken, QUICK)(face())


def test_a_stretched_cloak_says_so(backbone):
    protect = Protector(backbone, QUICK)
    assert "stretched" not in str(protect(face(80, 80)).report)
    assert "stretched 4.0 times" in str(protect(face(256, 256)).report)


def test_progress_rises_to_one_with_a_preview_and_the_callback_can_cancel(backbone):
    seen = []
    Protector(backbone, QUICK)(face(), callback=seen.append)
    fractions = [each.fraction for each in seen]
    assert fractions == sorted(fractions) and (fractions[0], fractions[-1]) == (0, 1)
    assert seen[-1].preview().shape == (3, 64, 128)

    def cancel(progress):
        if progress.fraction > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Protector(backbone, QUICK)(face(), callback=cancel)


@pytest.mark.parametrize("family", ["sd1", "sdxl", "flow"])
def test_more_steps_add_no_read_back_upload_prompt_encoding_or_weight_gradient(family, monkeypatch):
    encoded, condition = [], DiffusersBackbone.condition
    monkeypatch.setattr(DiffusersBackbone, "condition", lambda *args: encoded.append(args[1]) or condition(*args))
    settings = replace(PRESETS["balanced"], size=64, rounds=1, eot=tuple(Transform(name, 1, 1) for name in TRANSFORMS))
    counts = []
    for steps, training in ((1, 1), (2, 2), (6, 2), (6, 6)):  # the first run fills caches
        protect = Protector(tiny_backbone(family), replace(settings, steps=steps, surrogate_steps=training))
        with Operations() as operations:
            protect(face())
        counts.append(operations.counts)
    assert counts[2]["convolution_backward"] > counts[1]["convolution_backward"]
    assert counts[2]["_scaled_dot_product_flash_attention_for_cpu_backward"] > 0
    assert counts[2]["weight gradient"] == counts[1]["weight gradient"]  # the surrogate's own
    for waits in ("_local_scalar_dense", "nonzero", "lift_fresh"):
        assert counts[3][waits] == counts[1][waits]
    assert [*filter(None, encoded)] == [settings.prompt] * 4  # the memory estimate uses the empty one


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_half_precision_on_each_device_descends_as_fp32_does(device, precision):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    settings = replace(QUICK, steps=1, eot=tuple(Transform(name, 0.5, 1) for name in TRANSFORMS))
    half, full = (
        Protector(tiny_backbone("sd1", place(device, each).dtype, device), settings)(face()).cloak.flatten()
        for each in (precision, "fp32")
    )
    assert torch.cosine_similarity(half, full, 0) > 0.8
