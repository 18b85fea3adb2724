"""Checking a model folder's tokenizers. transformers would load some that are incomplete, and ignore every prompt."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import MyopiaError

VOCABULARIES = ("tokenizer.json", "vocab.json", "*.model")


def require_tokenizers(folder: Path, index: Mapping[str, Any], unused: Mapping[str, Any]) -> None:
    """`index` is the folder's model_index.json."""
    import transformers

    for part in index.keys() - unused.keys():
        if not (part.startswith("tokenizer") and index[part][1]):
            continue
        files = folder / part
        if not (files / "tokenizer_config.json").is_file():
            raise MyopiaError(f"{files} lacks tokenizer_config.json. Copy it from the model that this one came from.")
        if not any(any(files.glob(each)) for each in VOCABULARIES):
            raise MyopiaError(f"{files} has no vocabulary. Copy that folder from the model that this one came from.")
        reads_json = int(transformers.__version__.split(".")[0]) >= 5
        if index[part][1] == "CLIPTokenizer" and not (reads_json or (files / "vocab.json").is_file()):
            raise MyopiaError(
                f"{files} has only tokenizer.json, which transformers {transformers.__version__} cannot read. "
                "Use transformers 5, or add vocab.json and merges.txt from the model that this one came from."
            )
