"""The models that a job works with, by the names that people give them."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..backbone.base import Autoencoder, Backbone
from ..backbone.devices import place
from ..backbone.loading import load_backbone, load_vae
from ..errors import MyopiaError
from ..faces.model import FaceModel
from ..faces.packs import CHECKING_PACKS, LICENCE, NONE, PACKS, downloaded_pack
from .settings import ModelChoice


def load_model(choice: ModelChoice) -> Backbone:
    return load_backbone(choice.model, place(choice.device, choice.precision), choice.config)


def load_other_models(choice: ModelChoice) -> list[Backbone | Autoencoder]:
    placement = place(choice.device, choice.precision)
    vaes = [load_vae(placement, name) for name in choice.other_vaes]
    return [*vaes, *(load_backbone(name, placement) for name in choice.other_models)]


def _packs_folder(packs: Path | None) -> Path:
    return packs or Path.home() / ".insightface/models"


def _chosen_face_model() -> str | None:
    return os.environ.get("MYOPIA_FACE_MODEL") or None


def load_face_model(name: str | None = None, packs: Path | None = None) -> FaceModel:
    """Loads a folder, or a pack that is downloaded to `packs`. With no name it loads the default."""
    name = name or _chosen_face_model() or PACKS[0]
    if name == NONE:
        raise MyopiaError(f"This needs a face model. Choose another than '{NONE}'.")
    if name in PACKS and not Path(name).is_dir():
        return FaceModel(downloaded_pack(name, _packs_folder(packs)))
    return FaceModel(Path(name))


def face_model_for(name: str | None, *, needed: bool, packs: Path | None = None) -> FaceModel | None:
    """Loads the face model to cloak with. If none is named and none is needed, it downloads nothing."""
    name = name or _chosen_face_model()
    if name == NONE or not (name or needed or (_packs_folder(packs) / PACKS[0]).is_dir()):
        return None
    return load_face_model(name, packs)


def checking_face_models(names: Sequence[str]) -> list[FaceModel]:
    chosen = _chosen_face_model()
    return [load_face_model(name) for name in names or ([chosen] if chosen else CHECKING_PACKS)]


def licence_notes(model: FaceModel | None) -> list[str]:
    return [LICENCE] if model and model.name in PACKS else []
