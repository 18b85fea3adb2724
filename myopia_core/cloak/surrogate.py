"""The surrogate: a stand-in for the attacker's model, part of the way through learning the person."""

from collections.abc import Iterator, Sequence
from itertools import cycle, repeat

from ..backbone.base import Backbone, Condition
from ..backbone.lora import attach_adapters, parameters_of
from ..backbone.randomness import RandomSource
from ..backbone.training import DenoisingLoss, Example, Prompts, Trainer
from ..imaging.tensors import Size
from .settings import CloakSettings

RANK = 8


class Surrogate:
    """A fork of the backbone with fp32 adapters, which keep what they learn from one round to the next."""

    def __init__(
        self,
        backbone: Backbone,
        prompts: Prompts,
        photos: Sequence[Example],
        class_images: Sequence[Example],
        settings: CloakSettings,
        rng: RandomSource,
    ) -> None:
        self.backbone = backbone.fork()
        groups = []
        for key, network in self.backbone.networks.items():
            if rate := settings.surrogate_rate if key == "unet" else settings.text_rate:
                groups.append((parameters_of(attach_adapters(network, RANK, rng)), rate))
        self.parameters = [each for group, _ in groups for each in group]
        self._prompts = None if settings.text_rate else prompts
        self._trainer = Trainer(DenoisingLoss(self.backbone, self._prompts, rng), groups, rng.device)
        self._batches = zip(cycle(photos), cycle(class_images) if class_images else repeat(None), strict=False)

    def train(self, steps: int) -> Iterator[None]:
        """Yields after each step."""
        for _ in range(steps):
            self._trainer.step(*next(self._batches))
            yield
        self._trainer.guard.successes()

    def condition(self, prompt: str, size: Size) -> Condition:
        """The prompt as the surrogate reads it now."""
        return (self._prompts or Prompts(self.backbone))(prompt, size)
