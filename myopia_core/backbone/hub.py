"""Reading what people name: a file, a folder, or a repository on the Hugging Face hub."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import MyopiaError

PICKLES = (".ckpt", ".pt", ".pth", ".bin")
CONFIG_FILES = ["*.json", "*.txt", "*.model"]  # The last two are tokenizers'.


def cached_first(load: Callable[..., Any], name: str, **options: Any) -> Any:
    """The hub's client would ask for news of a model on every run. Only one that is missing goes to the network."""
    from huggingface_hub import constants, get_session

    try:
        return load(name, local_files_only=True, **options)
    except (OSError, ValueError):
        if Path(name).exists():
            raise
    try:
        get_session().head(constants.ENDPOINT, timeout=10)  # or the client would retry for half a minute
    except Exception as error:
        raise OSError(
            f"{name} is no folder here, is not downloaded yet, and the hub cannot be reached ({error})."
        ) from error
    return load(name, **options)


def config_folder(name: str) -> str:
    """A folder with a pipeline's configs and tokenizers. No weights are downloaded."""
    from huggingface_hub import snapshot_download

    return name if Path(name).is_dir() else cached_first(snapshot_download, name, allow_patterns=CONFIG_FILES)


def is_file(name: str) -> bool:
    """Whether it is meant as one, though it may be missing."""
    return Path(name).is_file() or Path(name).suffix.lower() in (".safetensors", ".gguf")


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Refuses a pickle, and names the model in the libraries' errors."""
    from safetensors import SafetensorError

    if Path(name).suffix.lower() in PICKLES:
        raise MyopiaError(f"{name} is a pickle, which can run code when loaded. Use a .safetensors file.")
    try:
        yield
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        raise MyopiaError(f"Cannot load {name}: {error}") from error
