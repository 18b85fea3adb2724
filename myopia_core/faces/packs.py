"""Packs of face models: their names, their licence and their download."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import DownloadError

PACKS = ("buffalo_l", "antelopev2", "buffalo_m", "buffalo_s", "buffalo_sc")  # InsightFace's own; the default first
NONE = "none"  # In place of a name, it chooses to do without a face model.
CHECKING_PACKS = PACKS[:2]  # the second was trained on other data than the one that Protect uses
LICENCE = "InsightFace's models are licensed for non-commercial research only. AuraFace is a free pack in that format."


def downloaded_pack(name: str, models: Path) -> Path:
    """Returns a pack's folder under `models`. One of InsightFace's own is downloaded first if it is missing."""
    if name in PACKS and not (models / name).exists():
        from insightface.utils.storage import download

        print(f"Downloading InsightFace's {name}. {LICENCE}", file=sys.stderr)
        models.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=models, prefix=".") as partial, redirect_stdout(sys.stderr):
            try:
                Path(download("models", name, root=partial)).rename(models / name)
            except Exception as error:
                remedy = f"Connect to the internet, or put its .onnx files in {models / name}."
                raise DownloadError(f"Cannot download the face model {name}. {remedy} ({error})") from error
    return models / name
