"""Running the searches of a photo's faces side by side, so that each encoder reads them as one batch."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ...backbone.base import Autoencoder
from ...backbone.memory import Plan, plans, within_memory
from ...imaging.tensors import resize, size_of
from ...progress import Callback, Progress
from ..batches import batches, most_heads
from ..descent import Descent, Term
from ..judge import Judge
from ..settings import CloakSettings
from .search import Search, Sitter

MOMENTUM = 0.6
ROUND_TRIP_WEIGHT, ROUND_TRIP_EVERY = 0.5, 4


def drawing_device(device: torch.device) -> torch.device:
    """Returns where faces are warped and cropped. A Mac's GPU has no gradient for that up to torch 2.11."""
    return torch.device("cpu") if device.type == "mps" else device


def _round_trip(vae: Autoencoder, crops: Tensor) -> Tensor:
    return torch.stack([resize(each, size_of(crops)) for each in vae.round_trip(crops).to(crops.device)])


class FaceLayer:
    """Holds the networks. `vaes` are those whose round trip the layer must also be optimised through."""

    def __init__(
        self, judge: Judge, vaes: Sequence[Autoencoder], settings: CloakSettings, device: torch.device
    ) -> None:
        self._judge, self._vaes, self._settings, self._device = judge, vaes, settings, device
        self._networks = [each.differentiable(device) for each in judge.encoders]

    def __call__(self, sitters: Sequence[Sitter], callback: Callback) -> list[Tensor]:
        """Returns each retouched head."""

        def retouch(plan: Plan) -> list[Tensor]:
            groups = batches(sitters, plan.batch, callback)
            return [search.result() for batch, watch in groups for search in self._descend(batch, watch)]

        return within_memory(retouch, plans(min(len(sitters), most_heads(self._device))))

    def _descend(self, sitters: Sequence[Sitter], callback: Callback) -> list[Search]:
        steps, device = self._settings.identity_steps, drawing_device(self._device)
        searches = [Search(each, self._judge, self._networks, self._settings, device) for each in sitters]
        terms = [Term(partial(self._loss, searches, None), momentum=MOMENTUM)]
        for vae in self._vaes:
            weight = ROUND_TRIP_WEIGHT / len(self._vaes)
            terms.append(Term(partial(self._loss, searches, vae), weight, MOMENTUM, ROUND_TRIP_EVERY))
        for step in Descent([each.state for each in searches], steps).run(terms, steps):
            callback(Progress(step / steps, searches[0].preview))
        return searches

    def _loss(self, searches: Sequence[Search], vae: Autoencoder | None, states: Sequence[Tensor]) -> Tensor:
        faces = list(map(Search.retouched, searches, states))
        crops_by_encoder = zip(*map(Search.crops, searches, faces), strict=True)
        embeddings = []
        for network, crops in zip(self._networks, map(torch.cat, crops_by_encoder), strict=True):
            embeddings.append(functional.normalize(network(_round_trip(vae, crops) if vae else crops)))
        by_face = zip(searches, faces, zip(*embeddings, strict=True), strict=True)
        return torch.stack([search.loss(face, each, steers=not vae) for search, face, each in by_face]).sum()
