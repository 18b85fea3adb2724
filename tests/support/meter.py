"""A graphics card's memory, on any device: counts the bytes of live tensors, and runs out at a limit."""

import weakref
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Meter(TorchDispatchMode):
    """It sees what operations return, and not their own scratch space. `held` are tensors that exist already."""

    def __init__(self, limit=2**62, held=(), device="cpu"):
        super().__init__()
        self.limit, self.live, self.peak, self.refusals = limit, 0, 0, 0
        self._device, self._known = torch.device(device).type, set()
        self._count(held)

    def _count(self, tensors):
        for storage in self._new(tensors):
            self._known.add(id(storage))
            self.live += storage.nbytes()
            weakref.finalize(storage, self._release, id(storage), storage.nbytes())
        if self.live > self.limit:
            self.refusals += 1
            raise torch.OutOfMemoryError(f"{self.live} bytes do not fit in {self.limit}.")
        self.peak = max(self.peak, self.live)

    def _new(self, values):
        for each in values:
            ours = isinstance(each, torch.Tensor) and each.device.type == self._device
            if ours and id(each.untyped_storage()) not in self._known:
                yield each.untyped_storage()

    def _release(self, key, size):
        self._known.remove(key)
        self.live -= size

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if not any(each.alias_info for each in function._schema.returns):
            self._count(tree_leaves(result))
        return result

    @contextmanager
    def announced(self):
        """Also tells the core how much is free, as a driver would."""

        def free(device):
            return self.limit - self.live

        with patch("myopia_core.cloak.noise.free_bytes", free), patch("myopia_core.probe.probe.free_bytes", free), self:
            yield self
