import random
from dataclasses import replace
from itertools import product

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from myopia_core.backbone.base import denoising_loss
from myopia_core.backbone.pipelines import DiffusersBackbone
from myopia_core.backbone.randomness import RandomSource
from myopia_core.backbone.training import DenoisingLoss, Example, Trainer
from myopia_core.errors import MyopiaError
from myopia_core.probe import class_images
from myopia_core.probe.crops import training_crops
from myopia_core.probe.probe import generate, probe, settle
from myopia_core.probe.settings import RECIPES, ProbeSettings
from myopia_core.probe.training_set import batches, encoded
from myopia_core.progress import silent
from support.photos import cat, digest, face
from support.pipelines import tiny_backbone, tiny_pipeline

QUICK = ProbeSettings(steps=4, batch=1, size=64, samples=1, sampler_steps=2, class_images=2, rate=5e-3, rank=4)
PHOTOS = [face(64, 80), cat(70, 64)]


@pytest.fixture(scope="module")
def backbone():
    return tiny_backbone()


def distance(first, second):
    return float((torch.stack(first) - torch.stack(second)).abs().mean())


@pytest.mark.parametrize("method", RECIPES)
@pytest.mark.parametrize(
    ("family", "dtype"),
    [("sd1", torch.float32), ("sdxl", torch.bfloat16), ("flow", torch.float32), ("flux", torch.float32)],
)
def test_each_method_changes_the_samples_and_not_the_model(method, family, dtype, tmp_path):
    backbone, seen = tiny_backbone(family, dtype), []
    weights, untrained = digest(*backbone.networks.values()), generate(backbone, QUICK, 0)
    probed = probe(backbone, PHOTOS, replace(QUICK, method=method), cache=tmp_path, callback=seen.append)
    assert [each.shape for each in probed.samples] == [(3, 64, 64)] * 2
    assert len(probed.losses) == 4 and bool(probed.lora()) == (RECIPES[method].trains == "lora")
    assert distance(probed.samples, untrained) > 0
    assert digest(*backbone.networks.values()) == weights
    assert distance(generate(backbone, QUICK, 0), untrained) == 0
    fractions = [round(each.fraction, 6) for each in seen]
    assert fractions == sorted(fractions) and fractions[-1] == 1


@pytest.mark.parametrize("method", RECIPES)
def test_each_method_lowers_the_loss_on_fresh_noise(backbone, method, tmp_path):
    settings = replace(QUICK, method=method, steps=25, class_images=0, crops="centre", rate=2e-3)
    probed, pipeline = probe(backbone, [face()], settings, cache=tmp_path), tiny_pipeline("sd1")
    if probed.lora():
        pipeline.load_lora_weights(probed.lora())
    for key, network in (("unet", pipeline.unet), ("te", pipeline.text_encoder)):
        for name, change in probed.trained[key].changes().items():
            network.get_parameter(name).data += change
    losses, t = [], torch.arange(20, 1000, 40)
    for each in (backbone, DiffusersBackbone(pipeline, "")):
        draws, condition = (
            RandomSource(9, t.device).normal(len(t), 4, 8, 8),
            each.condition(settings.train_prompt, (64, 64)),
        )
        losses.append(denoising_loss(each, each.vae.encode(face()[None]), draws, t, condition).mean())
    assert losses[1] < losses[0]


@pytest.mark.parametrize(("method", "trains_text"), [("kohya", True), ("ai-toolkit", False)])
def test_a_trainers_recipe_adapts_what_that_trainer_does_and_its_file_samples_the_same(method, trains_text, tmp_path):
    backbone, pipeline = tiny_backbone(), tiny_pipeline("sd1")
    probed = probe(backbone, PHOTOS, replace(QUICK, method=method, rank=0, rate=0.05, steps=8), cache=tmp_path)
    lora = probed.lora()
    assert any(key.startswith("lora_te") for key in lora) == trains_text and not any("resnets" in key for key in lora)
    assert {len(each) for key, each in lora.items() if "lora_down" in key} == {16} and probed.settings.crops == "centre"
    pipeline.load_lora_weights(dict(lora))
    loaded, untrained = (generate(each, QUICK, 0) for each in (DiffusersBackbone(pipeline, ""), backbone))
    assert distance(loaded, probed.samples) < 0.1 * distance(untrained, probed.samples)


def test_each_photo_keeps_its_caption_in_every_bucket(backbone, monkeypatch):
    recipe = replace(RECIPES["ai-toolkit"], buckets=(32, 64, 1024), caption_dropout=0)
    monkeypatch.setitem(RECIPES, "ai-toolkit", recipe)
    settings = settle(backbone, replace(QUICK, method="ai-toolkit", train_prompt="a face\n\na cat\n", batch=4))
    draw = random.Random(0)
    epoch = next(batches(encoded(backbone, PHOTOS, settings, draw, silent), settings, draw))
    assert len(epoch) == 4
    for (photo, caption), side in product(zip(PHOTOS, ("a face", "a cat"), strict=True), (32, 64)):
        [crop] = training_crops(photo, side, False, draw)
        latents = backbone.vae.encode(crop[None])
        assert [each.prompt for each in epoch if torch.equal(each.latents, latents)] == [caption]


def test_captions_must_be_one_or_as_many_as_the_photos(backbone, tmp_path):
    with pytest.raises(MyopiaError, match="3 lines, but the photos to train on number 2"):
        probe(backbone, PHOTOS, replace(QUICK, train_prompt="a\nb\nc"), cache=tmp_path)


@pytest.mark.parametrize(("method", "rates"), [("lora", [15 / 19, 1, 1, 0.5]), ("kohya", [1, 1, 1, 1])])
def test_only_our_own_recipe_lets_its_rate_rise_and_fall(backbone, method, rates, tmp_path):
    seen = []
    with register_optimizer_step_pre_hook(lambda optimiser, *_: seen.append(optimiser.param_groups[0]["lr"])):
        probe(backbone, PHOTOS, replace(QUICK, method=method), cache=tmp_path)
    assert seen == pytest.approx([QUICK.rate * each for each in rates])


def test_a_trainer_with_an_average_ends_on_it():
    weight, seen = torch.nn.Parameter(torch.zeros(1)), []
    trainer = Trainer(lambda goal: [(weight - goal).square().sum()], [([weight], 0.1)], weight.device, average=0.5)
    for _ in range(3):
        trainer.step(1.0)
        seen.append(float(weight))
    trainer.finish()
    assert float(weight) == pytest.approx(seen[0] / 8 + seen[1] / 4 + seen[2] / 2)


@pytest.mark.parametrize("family", ["sd1", "sd2-v", "sdxl"])
def test_diffusers_loads_the_lora_and_samples_the_same(family, tmp_path):
    backbone, pipeline = tiny_backbone(family), tiny_pipeline(family)
    probed = probe(backbone, PHOTOS, QUICK, cache=tmp_path)
    lora, text = probed.lora(), "te2" if family == "sdxl" else "te"
    assert "lora_unet_down_blocks_0_attentions_0_transformer_blocks_0_attn1_to_q.lora_down.weight" in lora
    assert lora[f"lora_{text}_text_model_encoder_layers_0_mlp_fc1.alpha"] == probed.settings.rank
    pipeline.load_lora_weights(dict(lora))
    networks = [each for each in pipeline.components.values() if isinstance(each, torch.nn.Module)]
    assert sum(".lora_A." in name for each in networks for name in each.state_dict()) == len(lora) / 3
    loaded = generate(DiffusersBackbone(pipeline, ""), QUICK, 0)
    assert distance(loaded, probed.samples) < 0.01 * distance(generate(backbone, QUICK, 0), probed.samples)


@pytest.mark.parametrize("family", ["flow", "flux"])
def test_diffusers_loads_the_lora_of_a_flow_model(family, tmp_path):
    backbone, pipeline = tiny_backbone(family), tiny_pipeline(family)
    probed = probe(backbone, PHOTOS, QUICK, cache=tmp_path)
    pipeline.load_lora_weights(probed.lora())
    loaded = generate(DiffusersBackbone(pipeline, ""), QUICK, 0)
    assert distance(loaded, probed.samples) < 0.01 * distance(generate(backbone, QUICK, 0), probed.samples)


def test_textual_inversion_learns_only_the_new_word(backbone, tmp_path):
    settings = replace(QUICK, method="textual_inversion", train_prompt="a z man x\na z man y", class_prompt="a man")
    trained = probe(backbone, PHOTOS, settings, cache=tmp_path).trained
    [change] = trained["te"].changes().values()
    assert change.any(1).nonzero().flatten().tolist() == [51] and not trained["unet"].changes()  # "z" ending a word
    with pytest.raises(MyopiaError, match="needs a word"):
        probe(backbone, PHOTOS, replace(settings, train_prompt="a man"), cache=tmp_path)


def test_steps_too_small_for_half_precision_still_add_up():
    fork = tiny_backbone(dtype=torch.bfloat16).fork()
    weight, rng = fork.networks["unet"].conv_norm_out.weight, RandomSource(0, torch.device("cpu"))
    trainer = Trainer(DenoisingLoss(fork, None, rng), [([weight], 5e-4)], rng.device)
    example = Example(fork.vae.encode(face()[None]), "a")
    trainer.step(example)
    assert (weight == 1).all()
    for _ in range(15):
        trainer.step(example)
    assert (weight != 1).any()


def test_the_same_seed_gives_the_same_run(backbone, tmp_path):
    first, again, other = (probe(backbone, PHOTOS, QUICK, cache=tmp_path, seed=seed) for seed in (1, 1, 2))
    assert first.losses == again.losses != other.losses
    assert distance(first.samples, again.samples) == 0 < distance(first.samples, other.samples)


def test_class_images_are_generated_once_for_each_model(backbone, tmp_path, monkeypatch):
    calls, sample = [], class_images.sample
    monkeypatch.setattr(class_images, "sample", lambda *args, **kwargs: calls.append(1) or sample(*args, **kwargs))
    five = class_images.class_latents(backbone, replace(QUICK, class_images=5), tmp_path, silent)
    assert torch.equal(class_images.class_latents(tiny_backbone(), QUICK, tmp_path, silent), five[:2])
    assert (len(five), len(calls)) == (5, 2)
    tuned = tiny_backbone()
    tuned.networks["unet"].conv_in.weight.mul_(1.01)
    class_images.class_latents(tuned, QUICK, tmp_path, silent)
    class_images.class_latents(backbone, replace(QUICK, class_prompt="a dog"), tmp_path, silent)
    assert len(calls) == 4


def test_crops_are_squares_of_the_short_side_with_their_mirrors():
    photo = face(64, 100)
    [centre] = training_crops(photo, 64, False, random.Random(0))
    assert torch.equal(centre, photo[..., 18:82])
    crops = list(training_crops(photo, 64, True, random.Random(0)))
    assert len(crops) > 2
    for crop, mirror in zip(crops[::2], crops[1::2], strict=True):
        assert any(torch.equal(crop, photo[..., left : left + 64]) for left in range(37))
        assert torch.equal(mirror, crop.flip(2))
    assert {each.shape for each in training_crops(face(333, 101), 64, True, random.Random(0))} == {(3, 64, 64)}


def test_dreambooth_on_a_model_of_stable_diffusions_size_has_the_papers_settings(backbone):
    large = backbone.fork()
    large.networks["unet"].padding = torch.nn.Parameter(torch.empty(866_000_000, device="meta"))
    settings = settle(large, ProbeSettings(method="dreambooth"))
    assert (settings.steps, settings.batch, settings.rate, settings.class_images) == (1000, 2, 5e-7, 200)
    assert (settings.size, settings.guidance) == (512, 7.5)


def test_a_broken_run_is_an_error_and_not_a_set_of_faceless_samples(prior, tmp_path):
    for part, message in (("unet", "no usable gradient"), ("decoder", "sampled NaN")):
        pipeline = tiny_pipeline("sd1")
        (pipeline.unet if part == "unet" else pipeline.vae.decoder).conv_out.bias.data[0] = float("nan")
        with pytest.raises(MyopiaError, match=message):
            probe(DiffusersBackbone(pipeline, ""), PHOTOS, replace(QUICK, steps=20), cache=tmp_path)
    with pytest.raises(MyopiaError, match="needs a real model"):
        probe(prior, PHOTOS, QUICK, cache=tmp_path)
