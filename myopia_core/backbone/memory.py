"""Fitting work into the device's memory: measuring what it will need, needing less, and trying again."""

import gc
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ..errors import MyopiaError
from .base import Autoencoder, Backbone

T = TypeVar("T")
GB = 2**30
MARGIN = 1.25  # for what a backward pass holds beside the saved activations, and for fragmentation
LARGEST_BLOCK = 4  # times the mean block's activations
# The residual and transformer blocks of denoisers and VAEs, by the names that diffusers and the hosts give them.
BLOCKS = re.compile(r"(Res|Resnet|Transformer|Joint|Stream)Block(2D)?$")
_recomputing = ContextVar("recomputing", default=False)


@dataclass(frozen=True)
class Plan:
    """How many images go through a network at once, and whether its blocks run twice and keep only their inputs."""

    batch: int = 1
    recompute: bool = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = _recomputing.set(self.recompute)
        try:
            yield
        finally:
            _recomputing.reset(token)


def plans(batch: int = 1) -> list[Plan]:
    """From the fastest to the smallest."""
    return [Plan(batch), *(plans((batch + 1) // 2) if batch > 1 else [Plan(recompute=True)])]


def within_memory(work: Callable[[Plan], T], choices: Sequence[Plan]) -> T:
    """Starts `work` afresh with each plan in turn, until the device does not run out of memory."""
    for plan in choices:
        try:
            with plan.applied():
                return work(plan)
        except torch.cuda.OutOfMemoryError:
            pass  # the error holds the attempt's tensors until this block is left
        gc.collect()
    raise MyopiaError("The device ran out of memory even in the smallest steps. Close other programs, or lower size.")


class _Recomputable(nn.Module):
    def _call_impl(self, *args: Any, **kwargs: Any) -> Any:
        if _recomputing.get() and torch.is_grad_enabled():
            return checkpoint(super()._call_impl, *args, use_reentrant=False, preserve_rng_state=False, **kwargs)
        return super()._call_impl(*args, **kwargs)


@cache
def _recomputable(kind: type) -> type:
    return type(f"{kind.__name__}Twin", (_Recomputable, kind), {})


def allow_recomputation(twin: nn.Module) -> None:
    """Makes the blocks of `twin` follow the plan, so it must not be the host's own module."""
    for module in twin.modules():
        if BLOCKS.search(type(module).__name__):
            module.__class__ = _recomputable(type(module))  # type: ignore[arg-type]


def saved_bytes(network: nn.Module, forward: Callable[[], object]) -> int:
    """What a forward pass keeps for its backward pass, besides the network's weights."""
    weights, saved = {each.untyped_storage().data_ptr() for each in network.parameters()}, {}

    def note(tensor: Tensor) -> None:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, torch.as_tensor):
        forward()
    return sum(storage.nbytes() for address, storage in saved.items() if address not in weights)


def denoiser_bytes(backbone: Backbone, side: int) -> int:
    """For training on one square image."""
    fork, device = backbone.fork(), backbone.vae.device
    with torch.no_grad():
        condition = fork.condition("", (side, side))
    noisy = torch.zeros(1, fork.vae.channels, side // fork.vae.downscale, side // fork.vae.downscale, device=device)
    t = torch.zeros(1, dtype=torch.long, device=device)
    return saved_bytes(fork.networks["unet"].requires_grad_(), lambda: fork.denoise(noisy, t, condition))


def encoder_bytes(vae: Autoencoder, side: int) -> int:
    """For the gradient of one square image."""
    return saved_bytes(vae.network, lambda: vae.encode(torch.zeros(1, 3, side, side, requires_grad=True)))


def recomputing_denoiser_bytes(backbone: Backbone, side: int) -> int:
    """The blocks' inputs, and the inside of one block at a time."""
    blocks = sum(isinstance(each, _Recomputable) for each in backbone.networks["unet"].modules())
    with Plan(recompute=True).applied():
        inputs = denoiser_bytes(backbone, side)
    return inputs + LARGEST_BLOCK * (denoiser_bytes(backbone, side) - inputs) // max(LARGEST_BLOCK, blocks)


def by_area(measure: Callable[[int], int], side: int) -> Callable[[float], float]:
    """The bytes for any number of pixels, with the margin, from squares of this side and of twice that."""
    small, large = measure(side), measure(2 * side)
    return lambda pixels: MARGIN * (small + (large - small) * (pixels / side**2 - 1) / 3)
