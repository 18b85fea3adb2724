"""The formats that cloaked photos are saved in."""

from dataclasses import dataclass

from ..options import Options, option

SUFFIXES = {"png": ".png", "jpeg": ".jpg", "webp": ".webp"}


@dataclass(frozen=True)
class Format(Options):
    format: str = option(
        "png",
        "png keeps the cloak exactly. A jpeg or webp is read back, and goes to review if it lost too much.",
        choices=tuple(SUFFIXES),
    )
    quality: int = option(95, "For jpeg and webp.", 1, 100)
    keep_credits: bool = option(False, "Keep the creator and the copyright notice. All other metadata is removed.")

    @property
    def suffix(self) -> str:
        return SUFFIXES[self.format]
