"""Settings declared once, with range and help text, for the nodes and the command line to build their inputs from."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from .errors import MyopiaError

T = TypeVar("T", bool, int, float, str)


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    low: float | None = None
    high: float | None = None
    choices: tuple[str, ...] = ()
    #: 0 is allowed besides the range, and leaves the value to the model or the method.
    automatic: bool = False

    def check(self, name: str, value: Any) -> None:
        if self.automatic and value == 0:
            return
        if self.choices and value not in self.choices:
            raise MyopiaError(f"{name} must be one of {', '.join(self.choices)}, not {value!r}.")
        if self.low is not None and not self.low <= value <= self.high:
            raise MyopiaError(f"{name} must be from {self.low} to {self.high}, not {value}.")

    def parse(self, name: str, text: str) -> Any:
        """Reads a value that was typed into a form."""
        try:
            value = type(self.default)(text)
        except ValueError:
            kind = "a whole number" if isinstance(self.default, int) else "a number, with a point for decimals"
            raise MyopiaError(f"{name} must be {kind}, not {text!r}.") from None
        self.check(name, value)
        return value


PROMPT = "a photo of sks person"
CLASS_PROMPT = "a photo of person"
CAPTION = Option(PROMPT, "The caption of every training photo.")
SEED = Option(0, "The same photos, settings and seed give the same result.", 0, 2**32 - 1)
MARK_ID = Option(0, "The number that the mark carries, such as one for each site or client.", 0, 2**32 - 1)


def option(
    default: T,
    help: str,
    low: float | None = None,
    high: float | None = None,
    *,
    choices: tuple[str, ...] = (),
    automatic: bool = False,
) -> T:
    """A field of an `Options` dataclass."""
    return field(default=default, metadata={"option": Option(default, help, low, high, choices, automatic)})


@dataclass(frozen=True)
class Options:
    """Frozen settings that refuse values outside their declared ranges."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {each.name: each.metadata["option"] for each in fields(cls) if "option" in each.metadata}

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            declared.check(name, getattr(self, name))
