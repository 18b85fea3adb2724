from dataclasses import replace

import pytest
import torch

from myopia_core.backbone.randomness import RandomSource
from myopia_core.cloak.descent import Descent, Term, Variable
from myopia_core.cloak.noise import signed_noise
from myopia_core.cloak.settings import PRESETS
from myopia_core.cloak.target_model import half_normal_timestep
from myopia_core.errors import MyopiaError
from support.photos import face

PAPER = PRESETS["paper"]
CPU = torch.device("cpu")


def descend(loss, steps, settings=PAPER):
    base = face(16, 16)[None]
    noise = signed_noise(base, torch.ones_like(base), settings)
    list(Descent([noise], steps).run([Term(lambda cloaks: loss(*cloaks))], steps))
    return noise.value


def plain():
    return Variable(torch.zeros(2), lambda state, direction, _: state - direction)


def test_timesteps_are_half_normal_from_the_top():
    rng = RandomSource(0, CPU)
    t = torch.cat([half_normal_timestep(1000, rng) for _ in range(4000)])
    assert t.min() >= 0 and t.max() == 999
    assert float((t >= 750).float().mean()) == pytest.approx(0.683, abs=0.025)


def test_the_paper_preset_is_the_authors_update():
    base, rng = face(16, 16)[None], RandomSource(0, CPU)
    mask = (rng.normal(*base.shape) > -0.5).float()
    gradients = rng.normal(200, *base.shape) + rng.normal(*base.shape)
    original = photo = base * 2 - 1  # the paper's range
    for gradient in gradients:
        photo = (original + (0.985 * mask * (photo - 0.005 * gradient.sign() - original)).clamp(-0.5, 0.5)).clamp(-1, 1)
    noise, remaining = signed_noise(base, mask, PAPER), iter(gradients)
    term = Term(lambda cloaks: (cloaks[0] * next(remaining)).sum())
    assert list(Descent([noise], 1000).run([term], 200)) == list(range(1, 201))
    torch.testing.assert_close(noise.value, (photo - original) / 2, atol=1e-5, rtol=0)


def test_a_rare_term_keeps_pulling_between_its_turns_whatever_its_scale():
    descent, turns = Descent([variable := plain()], 6), []
    rare = Term(lambda states: turns.append(descent.steps) or 1e-6 * states[0][1], weight=2, every=4)
    list(descent.run([Term(lambda states: 50 * states[0][0]), rare], 6))
    assert turns == [0, 4] and variable.value.tolist() == pytest.approx([-6, -12])


def test_a_rare_term_that_never_works_is_an_error():
    descent = Descent([plain()], 6)
    with pytest.raises(MyopiaError, match="one of the cloak's terms"):
        list(descent.run([Term(lambda each: each[0].sum()), Term(lambda each: each[0].sum() * torch.nan, every=4)], 6))


def test_the_budget_holds_without_decay():
    assert float(descend(torch.sum, 50, replace(PAPER, decay=1.0, budget=5.0)).abs().max()) == pytest.approx(5 / 255)


@pytest.mark.parametrize("fault", [float("nan"), float("inf"), 0.0])
def test_steps_with_no_usable_gradient_are_made_up_for(fault):
    factors = iter([1, fault, fault, 1, 1, fault] + [1] * 40)
    assert torch.equal(descend(lambda cloak: cloak.sum() * next(factors), 30), descend(torch.sum, 30))


def test_a_gradient_that_overflows_fp16_is_scaled_until_it_fits():
    assert torch.equal(descend(lambda cloak: (cloak.half() * 3000).float().sum(), 5), descend(torch.sum, 5))


@pytest.mark.parametrize("steps", [1, 1000])
@pytest.mark.parametrize("fault", [float("nan"), 0.0])
def test_a_model_that_never_gives_a_gradient_is_an_error_soon(fault, steps):
    calls = []
    with pytest.raises(MyopiaError, match="no usable gradient"):
        descend(lambda cloak: calls.append(1) or cloak.sum() * fault, steps)
    assert len(calls) < 30
