"""Sharing an album among the processes that torchrun or accelerate launch starts."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

T = TypeVar("T")


def _number(name: str, alone: int) -> int:
    return int(os.environ[name]) if "LOCAL_RANK" in os.environ else alone


def processes() -> int:
    return _number("WORLD_SIZE", 1)


def is_first() -> bool:
    return _number("RANK", 0) == 0


class Launched:
    """The album job's team: each process takes every nth photo."""

    def share(self, items: Sequence[T]) -> Sequence[T]:
        return items[_number("RANK", 0) :: processes()]

    def gather(self, share: list[T]) -> list[T]:
        """Waits for all the processes."""
        from torch import distributed

        if processes() == 1:
            return share
        shares: list[Any] = [None] * processes()
        distributed.all_gather_object(shares, share)
        return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]


@contextmanager
def joined() -> Iterator[None]:
    """Gives each process its own GPU and the threads that one process would have. Enter it before importing torch."""
    if processes() == 1:
        yield
        return
    import psutil

    # A launcher sets one thread where the user set none, and a CPU's rounding depends on the number of threads.
    launcher = psutil.Process().parent()
    if launcher and "OMP_NUM_THREADS" not in launcher.environ():
        os.environ.pop("OMP_NUM_THREADS", None)
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import torch

    if torch.cuda.is_available():
        torch.cuda.set_device(_number("LOCAL_RANK", 0) % torch.cuda.device_count())
    torch.distributed.init_process_group("gloo", timeout=timedelta(days=30))
    try:
        yield
        torch.distributed.barrier()  # a launcher kills them all as soon as one exits with a failure
    finally:
        torch.distributed.destroy_process_group()
