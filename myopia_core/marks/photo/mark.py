"""Marking photos with a key and an id, and tracing pictures with the key."""

from collections.abc import Iterator

from torch import Tensor

from ...digests import digest
from ...errors import MyopiaError
from ...imaging.tensors import require_image, size_of
from ...options import MARK_ID
from ..detector import Finding
from ..keys import Key
from .embedding import mark_for, with_change
from .features import lightness
from .original import Original
from .pattern import Pattern
from .search import Match, as_reframed, as_repainted, as_whole, match, whole_features

SHORTEST_SIDE = 64
LONGEST_SHAPE = 10  # The longer side over the shorter.


def _require_usable(photo: Tensor) -> None:
    require_image(photo)
    short, long = sorted(size_of(photo))
    if short < SHORTEST_SIDE:
        raise MyopiaError(f"A mark needs {SHORTEST_SIDE} pixels or more on each side, and this has {short}.")
    if long > LONGEST_SHAPE * short:
        raise MyopiaError(f"A mark needs a picture that is at most {LONGEST_SHAPE} times as long as it is wide.")


class Marker:
    def __init__(self, key: Key, id: int) -> None:
        MARK_ID.check("id", id)
        self.id = id
        self.fingerprint = digest(key.fingerprint, id)
        self._pattern = Pattern(key)

    def __call__(self, photo: Tensor) -> Tensor:
        """Returns the marked levels of a [C, H, W] photo. Ask `read` whether they hold the mark."""
        _require_usable(photo)
        if (earlier := self.read(photo)).found:
            which = "" if earlier.id is None else f", with id {earlier.id}"
            raise MyopiaError(f"It carries this key's mark already{which}. Start from the unmarked original.")
        return with_change(photo, mark_for(photo, self._pattern, self.id))

    def read(self, photo: Tensor) -> Finding:
        """Reads a whole photo, with no search for crops."""
        return as_whole(lightness(photo), self._pattern, size_of(photo)).finding(self._pattern)


class Tracer:
    """With the unmarked `original`, it also finds copies that were rotated, cut small or changed more."""

    def __init__(self, key: Key, original: Tensor | None = None) -> None:
        self._pattern = Pattern(key)
        self._original = None
        if original is not None:
            _require_usable(original)
            self._original = Original(original)
            if as_whole(self._original.light, self._pattern, self._original.size).finding(self._pattern).found:
                raise MyopiaError("The original carries the mark itself. Give the photo as it was before marking.")

    def __call__(self, picture: Tensor) -> Finding:
        """Tries one way after another until it has an id. The ways share the chance of a false alarm equally."""
        _require_usable(picture)
        ways, findings = 4 if self._original else 3, []
        for each in self._matches(picture):
            findings.append(each.one_of(ways).finding(self._pattern))
            if findings[-1].id is not None:
                break
        return Finding(min(each.p for each in findings), findings[-1].id)

    def _matches(self, picture: Tensor) -> Iterator[Match]:
        light = lightness(picture)
        if self._original:
            yield match(self._original.features_of(light), self._pattern)
        features = whole_features(light, size_of(picture))
        yield match(features, self._pattern)
        yield as_repainted(features, self._pattern)
        yield as_reframed(light, self._pattern)
