from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from myopia_core.backbone.memory import GB, MARGIN, Plan, by_area, denoiser_bytes, encoder_bytes, plans, within_memory
from myopia_core.backbone.randomness import RandomSource
from myopia_core.backbone.sampling import sample
from myopia_core.cloak.protect import Protector
from myopia_core.cloak.settings import PRESETS
from myopia_core.errors import MyopiaError
from myopia_core.probe.memory import fitting_plans
from myopia_core.probe.probe import probe
from myopia_core.probe.settings import ProbeSettings
from support.meter import Meter
from support.photos import cat, face
from support.pipelines import tiny_backbone

CLOAK = replace(PRESETS["balanced"], steps=2, size=256, rounds=1, surrogate_steps=1, eot=())
ATTACK = ProbeSettings(steps=2, batch=4, size=256, samples=1, sampler_steps=1, prompts="a", rank=2, crops="centre")


@pytest.fixture(scope="module")
def backbone():
    return tiny_backbone()


def test_plans_halve_the_batch_and_then_recompute():
    assert plans(5) == [Plan(5), Plan(3), Plan(2), Plan(1), Plan(1, recompute=True)]


def test_activations_scaled_from_small_images_match_those_of_a_large_one(backbone):
    for measure, side in ((partial(denoiser_bytes, backbone), 64), (partial(encoder_bytes, backbone.vae), 16)):
        assert by_area(measure, side)(512**2) == pytest.approx(MARGIN * measure(512).total, rel=0.02)


@sdpa_kernel(SDPBackend.MATH)
def test_attention_that_is_not_fused_counts_with_the_square_of_the_area(backbone):
    """A Mac trains with this kernel."""
    for measure, side in ((partial(denoiser_bytes, backbone), 64), (partial(encoder_bytes, backbone.vae), 16)):
        kept = measure(384)
        gradients = 2 * max(size * queries * keys for size, queries, keys in kept.attention)
        assert by_area(measure, side)(384**2) == pytest.approx(MARGIN * kept.total + gradients, rel=0.02)


@sdpa_kernel(SDPBackend.MATH)
def test_the_plan_that_is_chosen_with_that_kernel_fits(backbone, tmp_path, monkeypatch):
    monkeypatch.setattr("myopia_core.probe.memory.VAE_VALUES", 50)  # The test's VAE is narrow.
    settings = replace(ATTACK, steps=1, size=320, batch=2, class_images=0)
    with Meter() as single:
        probe(backbone, [face()], replace(settings, batch=1), cache=tmp_path)
    with Meter(1.7 * single.peak).announced() as told:
        probe(backbone, [face()], settings, cache=tmp_path)
    assert told.refusals == 0


def test_a_mac_that_runs_out_of_memory_gets_the_next_plan_and_other_errors_get_none():
    def work(message, plan):
        if not plan.recompute:
            raise RuntimeError(message)
        return plan

    lack = "MPS backend out of memory (MPS allocated: 17.4 GB, other allocations: 0.6 GB, max allowed: 18.1 GB)."
    assert within_memory(partial(work, lack), plans(2)) == Plan(recompute=True)
    with pytest.raises(RuntimeError, match="shapes"):
        within_memory(partial(work, "The shapes differ."), plans(2))


@pytest.mark.parametrize(("gradient", "share"), [("exact", 0.85), ("distilled", 0.96)])
def test_protect_gives_the_same_bytes_in_less_memory(backbone, gradient, share):
    protect, photo = Protector(backbone, replace(CLOAK, gradient=gradient)), face(256, 256)
    with Meter() as ample:
        expected = protect(photo).image
    with Meter(share * ample.peak) as surprised:
        assert torch.equal(protect(photo).image, expected)
    with Meter(share * ample.peak).announced() as told:
        assert torch.equal(protect(photo).image, expected)
    assert (surprised.refusals, told.refusals) == (1, 0)


def test_when_nothing_fits_it_says_so_and_gives_the_memory_back(backbone):
    protect, photo = Protector(backbone, CLOAK), face(256, 256)
    with Meter(12e6) as meter, pytest.raises(MyopiaError, match="ran out of memory"):
        protect(photo)
    assert meter.refusals == 2 and meter.live < 0.2 * meter.peak


def test_memory_does_not_grow_with_the_number_of_photos(backbone):
    protect, levels = Protector(backbone, replace(CLOAK, size=64, steps=1)), []
    with Meter() as meter:
        for _ in range(12):
            protect(face())
            levels.append((meter.live, meter.peak))
    assert levels[-1] == levels[2]


@pytest.mark.parametrize("method", ["lora", "dreambooth"])
def test_the_probe_learns_the_same_in_smaller_pieces(backbone, method, tmp_path):
    settings = replace(ATTACK, method=method, class_images=0, batch=16, size=128, rate=1e-3)
    run = partial(probe, backbone, [face(), cat()], settings, cache=tmp_path)
    with Meter() as ample:
        expected = run()
    with Meter(0.5 * ample.peak) as tight:
        probed = run()
    assert tight.refusals and probed.losses == pytest.approx(expected.losses, rel=1e-4)
    assert (probed.samples[0] - expected.samples[0]).abs().mean() < 0.2 / 255


def test_sampling_goes_on_in_smaller_batches(backbone):
    start, text = RandomSource(0, torch.device("cpu")).normal(4, 4, 32, 32), backbone.condition("a", (256, 256))
    with Meter() as ample:
        expected = sample(backbone, start, text, text, steps=3)
    with Meter(0.7 * ample.peak) as tight:
        torch.testing.assert_close(sample(backbone, start, text, text, steps=3), expected, atol=1e-3, rtol=1e-3)
    assert tight.refusals == 1


def test_what_cannot_fit_is_refused_before_it_starts_with_what_would(backbone, tmp_path):
    settings = replace(ATTACK, method="dreambooth", size=2048, batch=8)
    refusal = pytest.raises(MyopiaError, match=r"needs about \d+\.\d GB .* 1\.0 GB is free.*lora at 512 px")
    with Meter(GB).announced(), refusal:
        probe(backbone, [face()], settings, cache=tmp_path)
    assert not list(tmp_path.iterdir())
    assert fitting_plans(backbone, replace(settings, method="lora", size=512), GB) == plans(8)
    with pytest.raises(MyopiaError, match="No method would fit"):
        fitting_plans(backbone, settings, 1000)
