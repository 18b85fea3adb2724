"""Packs of face models: their names, their licences and their download."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from ..errors import DownloadError
from ..files import require_writable

INSIGHTFACE_PACKS = ("buffalo_l", "antelopev2", "buffalo_m", "buffalo_s", "buffalo_sc")
FREE_PACK, FREE_PACK_HOME = "auraface", "fal/AuraFace-v1"
FREE_PACK_FILES = ("scrfd_10g_bnkps.onnx", "glintr100.onnx")
PACKS = (*INSIGHTFACE_PACKS, FREE_PACK)
#: ReActor and IP-Adapter FaceID read the first. InstantID and PuLID read the second.
ATTACKERS_PACKS = PACKS[:2]
JOIN = "+"  # Between the names of packs that are used together.
DEFAULT_SET = JOIN.join(ATTACKERS_PACKS)
NONE = "none"  # In place of a name, it chooses to do without a face model.
CHECKING_PACKS = (DEFAULT_SET, FREE_PACK)  # The default cloak never sees the second, which was trained on other data.
#: The faces that InsightFace's recognisers were trained on, by how the names of their packs and files start.
FAMILIES = {"WebFace600K": ("buffalo", "w600k"), "Glint360K": ("antelope", "glint")}
LICENCE = f"InsightFace's models are licensed for non-commercial research only. For paid work, choose {FREE_PACK}."


def family_of(pack: str, file: str) -> str | None:
    """Names a recogniser's training set, where that is known. AuraFace has its own, under a file name of Glint's."""
    if pack.casefold().startswith(FREE_PACK):
        return FREE_PACK
    names = pack.casefold(), file.casefold()
    return next((family for name in names for family, marks in FAMILIES.items() if name.startswith(marks)), None)


def downloaded_pack(name: str, models: Path) -> Path:
    """Returns a pack's folder under `models`. One that has a known source is downloaded first if it is missing."""
    if name in PACKS and not (models / name).exists():
        require_writable(models)  # On Windows, `tempfile` would try a read-only folder for hours.
        download = _download_free_pack if name == FREE_PACK else _download_from_insightface
        with TemporaryDirectory(dir=models, prefix=".") as partial, redirect_stdout(sys.stderr):
            try:
                download(name, Path(partial)).rename(models / name)
            except Exception as error:
                remedy = f"Connect to the internet, or put its .onnx files in {models / name}."
                raise DownloadError(f"Cannot download the face model {name}. {remedy} ({error})") from error
    return models / name


def _download_from_insightface(name: str, root: Path) -> Path:
    from insightface.utils.storage import download

    print(f"Downloading InsightFace's {name}. {LICENCE}")
    return Path(download("models", name, root=str(root)))


def _download_free_pack(name: str, root: Path) -> Path:
    from huggingface_hub import hf_hub_download

    print(f"Downloading {FREE_PACK_HOME}, which its makers publish under the Apache 2.0 licence.")
    for file in FREE_PACK_FILES:
        hf_hub_download(FREE_PACK_HOME, file, local_dir=root / name)
    return root / name
