"""Reads dependencies.txt. It uses only the standard library, because install.py runs it before anything is there."""

import re
from pathlib import Path
from typing import NamedTuple

LINE = re.compile(
    r"^(?P<package>[\w-]+)(?P<versions>\S*) +# (?P<module>\w+)(?P<standalone>, standalone)?$", re.MULTILINE
)


class Dependency(NamedTuple):
    package: str
    requirement: str
    module: str
    standalone: bool  # Only the command line needs it.


def dependencies() -> list[Dependency]:
    text = Path(__file__).with_suffix(".txt").read_text("utf-8")
    return [
        Dependency(line["package"], line["package"] + line["versions"], line["module"], bool(line["standalone"]))
        for line in LINE.finditer(text)
    ]
