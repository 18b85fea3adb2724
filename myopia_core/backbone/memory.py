"""Fitting work into the device's memory: measuring what it will need, needing less, and trying again."""

import gc
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_unflatten
from torch.utils.checkpoint import checkpoint

from ..errors import MyopiaError, OutOfMemoryError, naming_lack_of_memory
from .base import Autoencoder, Backbone

T = TypeVar("T")
GB = 2**30
MARGIN = 1.25  # for what a backward pass holds beside the saved activations, and for fragmentation
LARGEST_BLOCK = 4  # times the mean block's activations
# The residual and transformer blocks of denoisers and VAEs, by the names that diffusers and the hosts give them.
# Those that end in 3D are left out: they keep frames from one call for the next, so they cannot run twice.
BLOCKS = re.compile(r"(Res|(?<!_)Residual|Resnet|Transformer|Joint|Stream|WanAttention|DiT)Block(2D)?(Twin)?$")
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
            with plan.applied(), naming_lack_of_memory():
                return work(plan)
        except (OutOfMemoryError, torch.cuda.OutOfMemoryError):
            pass  # the error holds the attempt's tensors until this block is left
        gc.collect()
    raise MyopiaError("The device ran out of memory even in the smallest steps. Close other programs, or lower size.")


class _Recomputable(nn.Module):
    def _call_impl(self, *args: Any, **kwargs: Any) -> Any:
        call = super()._call_impl
        if not (_recomputing.get() and torch.is_grad_enabled()):
            return call(*args, **kwargs)
        leaves, layout = tree_flatten((args, kwargs))
        originals = [(args, kwargs)]

        def run(*leaves: Any) -> Any:
            """A video VAE's block changes the lists that it is given, so its second run gets them as they were."""
            args, kwargs = originals.pop() if originals else tree_unflatten(list(leaves), layout)
            return call(*args, **kwargs)

        return checkpoint(run, *leaves, use_reentrant=False, preserve_rng_state=False)


@cache
def _recomputable(kind: type) -> type:
    return type(f"{kind.__name__}Twin", (_Recomputable, kind), {})


def is_block(module: nn.Module) -> bool:
    return bool(BLOCKS.search(type(module).__name__))


def allow_recomputation(twin: nn.Module) -> None:
    """Makes the blocks of `twin` follow the plan, so it must not be the host's own module."""
    for module in twin.modules():
        if is_block(module) and not isinstance(module, _Recomputable):
            module.__class__ = _recomputable(type(module))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Kept:
    """The bytes that a forward pass keeps for its backward pass.

    Where attention is not fused, as on a Mac, it keeps a matrix of each query's weight on each key. Those grow with
    the square of a picture's area, and are listed apart as their bytes for each pair, their queries and their keys.
    """

    activations: int
    attention: tuple[tuple[int, int, int], ...] = ()
    recomputed: bool = False  # Then only one of the matrices exists at a time.

    @property
    def total(self) -> int:
        return self.activations + sum(map(math.prod, self.attention))


def saved_bytes(network: nn.Module, forward: Callable[[], object], watch: Callable[[Tensor], object] = id) -> int:
    """What a forward pass keeps for its backward pass, besides the network's weights. `watch` sees each tensor."""
    weights, saved = {each.untyped_storage().data_ptr() for each in network.parameters()}, {}

    def note(tensor: Tensor) -> None:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        watch(tensor)

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(note, torch.as_tensor):
        forward()
    return sum(storage.nbytes() for address, storage in saved.items() if address not in weights)


def _kept(network: nn.Module, forward: Callable[[], object]) -> Kept:
    attention = {}

    def watch(tensor: Tensor) -> None:
        if tensor.grad_fn and "Softmax" in tensor.grad_fn.name():
            queries, keys = tensor.shape[-2:]
            attention[tensor.data_ptr()] = tensor.nbytes // (queries * keys), queries, keys

    total = saved_bytes(network, forward, watch)
    return Kept(total - sum(map(math.prod, attention.values())), tuple(attention.values()))


def denoiser_bytes(backbone: Backbone, side: int) -> Kept:
    """For training on one square image."""
    fork, device = backbone.fork(), backbone.vae.device
    with torch.no_grad():
        condition = fork.condition("", (side, side))
    noisy = torch.zeros(1, fork.vae.channels, side // fork.vae.downscale, side // fork.vae.downscale, device=device)
    t = torch.zeros(1, dtype=torch.long, device=device)
    return _kept(fork.networks["unet"].requires_grad_(), lambda: fork.denoise(noisy, t, condition))


def encoder_bytes(vae: Autoencoder, side: int) -> Kept:
    """For the gradient of one square image."""
    return _kept(vae.network, lambda: vae.encode(torch.zeros(1, 3, side, side, requires_grad=True)))


def recomputing_denoiser_bytes(backbone: Backbone, side: int) -> Kept:
    """The blocks' inputs, and the inside of one block at a time."""
    blocks = sum(map(is_block, backbone.networks["unet"].modules()))
    with Plan(recompute=True).applied():
        inputs = denoiser_bytes(backbone, side).activations
    whole = denoiser_bytes(backbone, side)
    inside = LARGEST_BLOCK * (whole.activations - inputs) // max(LARGEST_BLOCK, blocks)
    return Kept(inputs + inside, whole.attention, recomputed=blocks > 0)


def by_area(measure: Callable[[int], Kept], side: int) -> Callable[[float], float]:
    """The bytes for any number of pixels, with the margin, from squares of this side and of twice that."""
    small, large = measure(side), measure(2 * side)

    def needed(pixels: float) -> float:
        def grown(before: int, after: int) -> float:
            return before + (after - before) * (pixels / side**2 - 1) / 3

        pairs = zip(small.attention, large.attention, strict=True)
        matrices = sorted(math.prod(map(grown, before, after)) for before, after in pairs)
        gradients = 2 * sum(matrices[-1:])  # Of the matrix, and of the scores that it was made from.
        held = sum(matrices[-1:] if small.recomputed else matrices)
        return MARGIN * (grown(small.activations, large.activations) + held) + gradients

    return needed
