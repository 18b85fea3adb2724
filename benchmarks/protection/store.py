"""Pictures kept on disk under everything that they were made from, so that a run resumes and tables share work."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from myopia_core.files import write_bytes
from myopia_core.imaging.tensors import to_levels


def path_for(folder: Path, recipe: object, inputs: Sequence[Tensor]) -> Path:
    digest = hashlib.sha256(repr((recipe, [each.shape for each in inputs])).encode())
    for each in inputs:
        digest.update(to_levels(each).contiguous().numpy())
    return folder / f"{digest.hexdigest()[:24]}.safetensors"


def stored(
    folder: Path, recipe: object, inputs: Sequence[Tensor], make: Callable[[], Sequence[Tensor]]
) -> list[Tensor]:
    path = path_for(folder, recipe, inputs)
    if not path.exists():
        pictures = {f"{index:04}": to_levels(each).contiguous() for index, each in enumerate(make())}
        write_bytes(save(pictures), path)
    return [each / 255 for _, each in sorted(load_file(path).items())]
