"""The one loop. What it lowers (terms) and how it moves (a rule) are its parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..backbone.guard import PATIENCE, GradientGuard
from ..errors import MyopiaError

#: The next state, from the state, the direction in which the terms rise, and how far the run is, from 0 to 1.
Rule = Callable[[Tensor, Tensor, float], Tensor]


@dataclass(frozen=True)
class Term:
    """A loss of the state. Only its gradient's direction counts, and that stands until it is next taken."""

    loss: Callable[[Tensor], Tensor]
    weight: float = 1.0
    momentum: float = 0.0
    every: int = 1


def unit(tensor: Tensor) -> Tensor:
    return tensor / torch.linalg.vector_norm(tensor).clamp(min=1e-30)


class Descent:
    """Moves an fp32 state, with no wait for the device within a step. The first term is taken at every step."""

    def __init__(self, start: Tensor, rule: Rule, planned: int) -> None:
        self.state = start
        self.steps = 0
        self._rule, self._planned = rule, planned
        self._guards: dict[int, GradientGuard] = {}
        self._directions: dict[int, Tensor] = {}

    @torch.enable_grad()
    def _take(self, index: int, term: Term) -> Tensor:
        if index not in self._guards:
            self._guards[index], self._directions[index] = GradientGuard(self.state.device), 0 * self.state
        state, guard = self.state.detach().requires_grad_(), self._guards[index]
        [gradient] = torch.autograd.grad(guard.scaled(term.loss(state)), state, materialize_grads=True)
        usable = guard.unscale([gradient := gradient.contiguous()])
        self._directions[index] = term.momentum * self._directions[index] + unit(gradient)
        return usable

    def _step(self, terms: Sequence[Term]) -> None:
        usable = [self._take(index, term) for index, term in enumerate(terms) if self.steps % term.every == 0]
        direction = torch.stack([term.weight * self._directions[index] for index, term in enumerate(terms)]).sum(0)
        moved = self._rule(self.state, direction, self.steps / max(1, self._planned - 1))
        self.state = torch.where(usable[0], moved, self.state)

    def run(self, terms: Sequence[Term], until: int) -> Iterator[int]:
        """Steps until `until` of them have had a usable gradient, and yields the count so far after each.

        Failures are counted on the device, and made up for once the planned steps are over.
        """
        while self.steps < until:
            # The first look comes early, so that a broken model fails at once.
            for _ in range(self.steps, until if self.steps else min(until, 2 * PATIENCE)):
                self._step(terms)
                self.steps += 1
                yield self.steps
            self.steps = self._guards[0].successes()
        if not all(guard.successes() for guard in self._guards.values()):
            raise MyopiaError("The model gave no usable gradient for one of the cloak's terms: try it in fp32.")
