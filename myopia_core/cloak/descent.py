"""The one loop. What it lowers (terms) and how it moves (a rule) are its parts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..backbone.guard import PATIENCE, GradientGuard
from ..errors import MyopiaError

#: The next value, from the value, the direction in which the terms rise, and how far the run is, from 0 to 1.
Rule = Callable[[Tensor, Tensor, float], Tensor]


@dataclass
class Variable:
    """One head's fp32 state, and how it moves."""

    value: Tensor
    rule: Rule


@dataclass(frozen=True)
class Term:
    """A loss, summed over the variables. Only each gradient's direction counts, and stands until it is next taken."""

    loss: Callable[[Sequence[Tensor]], Tensor]
    weight: float = 1.0
    momentum: float = 0.0
    every: int = 1


def unit(tensor: Tensor) -> Tensor:
    return tensor / torch.linalg.vector_norm(tensor).clamp(min=1e-30)


class Descent:
    """Moves variables side by side, each as it would alone, with no wait for the device within a step.

    The first term is taken at every step.
    """

    def __init__(self, variables: Sequence[Variable], planned: int) -> None:
        self.steps = 0
        self._variables, self._planned = variables, planned
        self._guards: dict[int, GradientGuard] = {}
        self._directions: dict[int, list[Tensor]] = {}

    @torch.enable_grad()
    def _take(self, index: int, term: Term) -> Tensor:
        values = [each.value.detach().requires_grad_() for each in self._variables]
        if index not in self._guards:
            self._guards[index] = GradientGuard(values[0].device)
            self._directions[index] = [torch.zeros_like(each) for each in values]
        guard = self._guards[index]
        gradients = torch.autograd.grad(guard.scaled(term.loss(values)), values, materialize_grads=True)
        usable = guard.unscale(gradients := tuple(each.contiguous() for each in gradients))
        for direction, gradient in zip(self._directions[index], gradients, strict=True):
            direction.mul_(term.momentum).add_(unit(gradient))
        return usable

    def _step(self, terms: Sequence[Term]) -> None:
        usable = [self._take(index, term) for index, term in enumerate(terms) if self.steps % term.every == 0]
        for place, variable in enumerate(self._variables):
            pulls = [term.weight * self._directions[index][place] for index, term in enumerate(terms)]
            moved = variable.rule(variable.value, sum(pulls[1:], pulls[0]), self.steps / max(1, self._planned - 1))
            variable.value = torch.where(usable[0], moved, variable.value)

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
