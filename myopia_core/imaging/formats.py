"""The formats that cloaked photos are saved in."""

from dataclasses import dataclass

from ..options import Options, option


@dataclass(frozen=True)
class Format(Options):
    format: str = option(
        "png",
        "png keeps the cloak exactly. A jpeg or webp is read back, and refused if it lost too much of the cloak.",
        choices=("png", "jpeg", "webp"),
    )
    quality: int = option(95, "For jpeg and webp.", 1, 100)

    @property
    def suffix(self) -> str:
        return ".jpg" if self.format == "jpeg" else f".{self.format}"
