"""Sets of photos that are read one at a time: thirty from a phone would take 4.4 GB as tensors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from torch import Tensor


class Lazy(Sequence[Tensor]):
    """Each item is loaded whenever it is asked for, and never kept."""

    def __init__(self, loaders: Iterable[Callable[[], Tensor]]) -> None:
        self._loaders = list(loaders)

    def __len__(self) -> int:
        return len(self._loaders)

    def __iter__(self) -> Iterator[Tensor]:
        return (load() for load in self._loaders)

    def __getitem__(self, index: Any) -> Any:
        return Lazy(self._loaders[index]) if isinstance(index, slice) else self._loaders[index]()
