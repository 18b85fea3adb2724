"""Cloaking files into a folder, for hosts that leave the loading of models to the core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..backbone.base import Backbone
from ..backbone.devices import place
from ..cloak.protect import Protector
from ..cloak.settings import DEFAULT_PRESET, PRESETS
from ..imaging.formats import Format
from ..marks.keys import Key
from ..photos import find_photos, load_photos
from ..progress import Callback, silent
from .album import Team, protect_album
from .choices import with_choices
from .destination import Destination
from .mark import marker_for
from .models import face_model_for, licence_notes, load_model, load_other_models, with_vision_encoders
from .receipts import Receipts
from .results import AlbumResult
from .settings import AlbumSettings, ModelChoice, TypedChoices
from .sources import find_album


@dataclass(frozen=True)
class Protected:
    album: AlbumResult
    destination: Destination
    model: str | None
    face_model: str | None


@dataclass(frozen=True, kw_only=True)
class ProtectRequest:
    photos: Sequence[Path]
    out: Path
    preset: str = DEFAULT_PRESET
    changes: dict[str, object] = field(default_factory=dict)  # To the preset, by the settings' names.
    seed: int = 0
    references: Sequence[Path] = ()
    choices: TypedChoices = field(default_factory=TypedChoices)
    face_model: str | None = None
    models: ModelChoice = field(default_factory=ModelChoice)
    album: AlbumSettings = field(default_factory=AlbumSettings)
    format: Format = field(default_factory=Format)
    overwrite: bool = False
    key: Key | None = None  # With one, each photo is marked too.


def protect_files(
    request: ProtectRequest,
    callback: Callback = silent,
    team: Team | None = None,
    *,
    load: Callable[[ModelChoice], Backbone] = load_model,
) -> Protected:
    """Checks the request, loads the models, and cloaks the photos. Only the ready ones reach `request.out`.

    `load` gives the model, and is called only if the cloak has noise.
    """
    settings = PRESETS[request.preset].changed(request.changes)
    marker = marker_for(request.key, request.album.id)
    destination = Destination.at(request.out, request.format, Receipts(), request.overwrite)
    album = find_album(request.photos, skipping=[*destination.folders, *request.choices.masks])
    album = with_choices(album, request.choices)
    references = find_photos(request.references)
    destination.require_usable(album.files + references)

    face_model = with_vision_encoders(face_model_for(request.face_model, settings), request.models)
    backbone = load(request.models) if settings.needs_model(face_model is not None) else None
    protector = Protector(
        backbone,
        settings,
        seed=request.seed,
        references=load_photos(references),
        reference_face=request.album.reference_face,
        face_model=face_model,
        others=load_other_models(request.models),
        device=place(request.models.device).device,
    )
    notes = [f"Preset {request.preset}, {protector}.", *licence_notes(face_model)]
    result = protect_album(
        protector, album, destination, request.album, marker=marker, notes=notes, callback=callback, team=team
    )
    result = replace(result, photos=[destination.with_candidate_sheet(each) for each in result.photos])
    return Protected(result, destination, backbone.name if backbone else None, face_model.name if face_model else None)
