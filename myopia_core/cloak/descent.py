"""The descent on the cloak."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ..backbone.chance import Chance
from ..backbone.guard import PATIENCE, GradientGuard
from .settings import CloakSettings


def half_normal_timestep(count: int, chance: Chance) -> Tensor:
    """One of `count` timesteps, mostly among the noisiest, where a model settles whose face it is drawing."""
    below_top = (chance.normal(1) * 0.25).abs().clamp(max=0.999)
    return (count - count * below_top).long().clamp(max=count - 1)


class Descent:
    """Minimises a loss over a cloak that is kept in fp32, inside `mask`, the budget and the photo's range."""

    def __init__(self, base: Tensor, mask: Tensor, settings: CloakSettings) -> None:
        self.cloak = torch.zeros_like(base)
        self.steps = 0
        self._mask, self._settings = mask, settings
        self._lowest = (-base).clamp(min=-settings.budget / 255)
        self._highest = (1 - base).clamp(max=settings.budget / 255)
        self._guard = GradientGuard(base.device)

    @torch.enable_grad()
    def _step(self, loss: Callable[[Tensor], Tensor]) -> None:
        settings, cloak = self._settings, self.cloak.detach().requires_grad_()
        [gradient], usable = self._guard.gradients(loss(cloak), [cloak])
        pace = settings.pace + (1 - settings.pace) * self.steps / max(1, settings.steps - 1)
        moved = self.cloak - pace * settings.step_size / 255 * gradient.sign()
        moved = (settings.decay**pace * self._mask * moved).clamp(self._lowest, self._highest)
        self.cloak = torch.where(usable, moved, self.cloak)

    def run(self, loss: Callable[[Tensor], Tensor], until: int) -> Iterator[int]:
        """Steps until `until` of them have had a usable gradient, and yields the count so far after each.

        Failures are counted on the device, and made up for once the planned steps are over.
        """
        while self.steps < until:
            # The first look comes early, so that a broken model fails at once.
            for _ in range(self.steps, until if self.steps else min(until, 2 * PATIENCE)):
                self._step(loss)
                self.steps += 1
                yield self.steps
            self.steps = self._guard.successes()
