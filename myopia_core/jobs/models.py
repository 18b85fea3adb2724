"""The models that a job works with, by the names that people give them."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from ..backbone.base import Autoencoder, Backbone
from ..backbone.devices import place
from ..backbone.loading import load_backbone, load_vae
from ..cloak.settings import CloakSettings
from ..errors import MyopiaError
from ..faces.model import FaceModel
from ..faces.packs import CHECKING_PACKS, DEFAULT_SET, INSIGHTFACE_PACKS, JOIN, LICENCE, NONE, PACKS, downloaded_pack
from ..faces.vision import NEEDS_A_FACE_MODEL, load_vision_encoder
from .settings import ModelChoice

#: Gives a job its model. A host that has one loaded gives that, and any other leaves it to `load_model`.
Loader = Callable[[ModelChoice], Backbone]


def load_model(choice: ModelChoice) -> Backbone:
    return load_backbone(choice.model, place(choice.device, choice.precision), choice.config, choice.vae)


def load_other_models(choice: ModelChoice) -> list[Backbone | Autoencoder]:
    placement = place(choice.device, choice.precision)
    vaes = [load_vae(placement, name) for name in choice.other_vaes]
    return [*vaes, *(load_backbone(name, placement) for name in choice.other_models)]


def _packs_folder(packs: Path | None) -> Path:
    return packs or Path.home() / ".insightface/models"


def _chosen_face_model() -> str | None:
    return os.environ.get("MYOPIA_FACE_MODEL") or None


def load_face_model(name: str | None = None, packs: Path | None = None) -> FaceModel:
    """Loads a folder, a pack that is downloaded to `packs`, or several with + between them.

    With no name it loads the one that finds and scores faces by default.
    """
    name = name or _chosen_face_model() or PACKS[0]
    if name == NONE:
        raise MyopiaError(f"This needs a face model. Choose another than '{NONE}'.")
    if Path(name).is_dir():
        return FaceModel(Path(name))
    if JOIN in name:
        first, *more = (load_face_model(each.strip() or NONE, packs) for each in name.split(JOIN))
        return first.with_encoders(each.encoder for each in more)
    return FaceModel(downloaded_pack(name, _packs_folder(packs)) if name in PACKS else Path(name))


def face_model_for(name: str | None, settings: CloakSettings | None, packs: Path | None = None) -> FaceModel | None:
    """Loads the face model to cloak with. If none is named, it downloads only what these settings need."""
    name = name or _chosen_face_model()
    if name == NONE:
        return None
    if name:
        return load_face_model(name, packs)
    if settings and settings.needs_face_model:
        return load_face_model(DEFAULT_SET if settings.identity_steps else PACKS[0], packs)
    return load_face_model(PACKS[0], packs) if (_packs_folder(packs) / PACKS[0]).is_dir() else None


def with_vision_encoders(model: FaceModel | None, choice: ModelChoice) -> FaceModel | None:
    if not choice.vision_encoders:
        return model
    if not model:
        raise MyopiaError(NEEDS_A_FACE_MODEL)
    device = place(choice.device).device
    return model.with_encoders(load_vision_encoder(each, device, model.detector) for each in choice.vision_encoders)


def checking_face_models(names: Sequence[str], packs: Path | None = None) -> list[FaceModel]:
    chosen = _chosen_face_model()
    return [load_face_model(name, packs) for name in names or ([chosen] if chosen else CHECKING_PACKS)]


def licence_notes(model: FaceModel | None) -> list[str]:
    return [LICENCE] if model and any(each.name in INSIGHTFACE_PACKS for each in model.encoders) else []
