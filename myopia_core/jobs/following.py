"""Following a face from a clean photo into its cloaked copy, where a recogniser would no longer know whose it is."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from torch import Tensor

from ..errors import MyopiaError
from ..faces.face import head_window
from ..faces.model import FaceModel
from ..imaging.tensors import from_array, resize, rgb_array, size_of, working_size
from ..imaging.upload import upload_scale, uploaded
from ..report.evidence import Appearance, CheckedPhoto
from ..score.faces import Sighting, sightings_at, visible_array
from .pairs import Pair, look_alike

#: Maps a batch of pictures to what a VAE keeps of them.
RoundTrip = Callable[[Tensor], Tensor]


def followed(model: FaceModel, pair: Pair, faces: Sequence[Sighting]) -> CheckedPhoto:
    """Reads the cloaked photo at the places of these faces of the clean one, as it is and after an upload."""
    name, file = pair.cloaked.name, pair.cloaked.file
    rgb = visible_array(pair.cloaked.values())
    appearances = []
    for number, clean in enumerate(faces, 1):
        face = replace(clean.face, picture=rgb.shape[:2])
        window = head_window(face)
        head, inside = rgb[window], face.inside(window)
        if not look_alike(from_array(head), clean.picture):
            raise MyopiaError(
                f"The face in {name} is not where it is in {pair.clean.name}. If it was cropped or edited since it was "
                "cloaked, check the file that Protect wrote."
            )
        views = {
            "clean": [clean],
            "cloaked": sightings_at(model, head, inside),
            "cloaked_upload": sightings_at(model, uploaded(head, upload_scale(face.picture)), inside),
        }
        appearances.append(Appearance(f"{name}, face {number}" if len(faces) > 1 else name, views))
    sha256 = hashlib.sha256(file.read_bytes()).hexdigest() if file else None
    return CheckedPhoto(name, pair.clean.name, sha256, appearances)


def through_vae(model: FaceModel, photo: CheckedPhoto, round_trip: RoundTrip, size: int) -> CheckedPhoto:
    """Adds what a VAE keeps of each head, at no more than the size that its model trains at."""

    def kept(face: Sighting) -> list[Sighting]:
        head = face.picture
        side = min(size, max(size_of(head)))
        working = resize(head, working_size(size_of(head), side, 16)).clamp(0, 1)
        return sightings_at(model, rgb_array(round_trip(working[None])[0]), face.inside)

    appearances = []
    for each in photo.appearances:
        added = {f"{view}_round_trip": kept(each.first(view)) for view in ("clean", "cloaked")}
        appearances.append(replace(each, views={**each.views, **added}))
    return replace(photo, appearances=appearances)
