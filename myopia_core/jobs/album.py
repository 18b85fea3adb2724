"""Cloaking files into files, each kept as it is finished."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from torch import Tensor

from ..cloak.protect import Protector
from ..cloak.result import CloakReport
from ..digests import digest
from ..errors import MyopiaError
from ..files import remove_partials, write_bytes
from ..imaging.decoding import decode
from ..imaging.encoding import encode, require_fits
from ..imaging.formats import Format
from ..progress import Callback, silent
from .receipts import Receipts


@dataclass(frozen=True)
class Keeper:
    protect: Protector
    format: Format
    receipts: Receipts

    def key(self, source: Path, region: Tensor | None = None) -> str:
        """Of all that the cloaked file depends on."""
        try:
            return digest(self.protect.fingerprint, self.format, source, region)
        except OSError as error:
            raise MyopiaError(f"cannot be read: {error.strerror}.") from error

    def finished(self, source: Path, target: Path, region: Tensor | None = None) -> CloakReport | None:
        """The report on `target`, if it is what `cloak` would make of this source."""
        try:
            facts = self.receipts.find(self.key(source, region), [target]) if target.exists() else None
        except MyopiaError:
            return None
        return CloakReport.from_dict(facts) if facts else None

    def cloak(
        self, source: Path, target: Path, region: Tensor | None = None, callback: Callback = silent
    ) -> CloakReport:
        key, photo = self.key(source, region), decode(source)
        require_fits(photo.values, self.format)
        cloaked = self.protect(photo.values, region, callback)
        content = encode(replace(photo, values=cloaked.levels), self.format, photo.values)
        # The receipt goes first, so that no finished file is ever without one.
        self.receipts.note(key, [content], asdict(cloaked.report))
        remove_partials(target)
        write_bytes(content, target)
        return cloaked.report
