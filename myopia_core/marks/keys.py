"""Secret keys: their files, their names, and the random numbers that are derived from them."""

import codecs
import hashlib
import math
import os
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import MyopiaError
from ..files import OWNER_ONLY, write_new

VERSION = 1
SUFFIX = ".key"
SECRET_BYTES = 32
LONGEST_FILE = 4096
NAME = re.compile(r"\w([\w .-]{0,62}\w)?")
NAME_HELP = "The name of one of your keys. The key itself stays in a private file."
CREATE_HELP = "Make the key if there is none of this name. A key is never overwritten."
KEEP_IT = "Back it up and keep it private: only this key finds your marks, and whoever has it can forge them."


@dataclass(frozen=True)
class Key:
    secret: bytes = field(repr=False)

    def stream(self, purpose: str, length: int) -> bytes:
        """Returns bytes that only the key's owner can predict. Those of two purposes are independent."""
        return hashlib.shake_256(self.secret + purpose.encode()).digest(length)

    def bits(self, purpose: str, *shape: int) -> NDArray[np.uint8]:
        count = math.prod(shape)
        return np.unpackbits(np.frombuffer(self.stream(purpose, math.ceil(count / 8)), np.uint8))[:count].reshape(shape)

    def signs(self, purpose: str, *shape: int) -> NDArray[np.float32]:
        return signs_of(self.bits(purpose, *shape))

    @property
    def fingerprint(self) -> str:
        """Tells keys apart, and gives nothing of the secret away."""
        return self.stream("fingerprint", 16).hex()


def signs_of(bits: NDArray) -> NDArray[np.float32]:
    """A 0 becomes +1 and a 1 becomes -1, so that multiplying signs adds bits."""
    return 1 - 2 * bits.astype(np.float32)


def _checksum(key: Key) -> str:
    return key.stream("checksum", 4).hex()


def create_key(file: Path) -> Key:
    """Writes a new key to a file that only its owner can read. Whatever is there already is left alone."""
    key = Key(secrets.token_bytes(SECRET_BYTES))
    text = f"MYOPIA key {VERSION}\n{key.secret.hex()} {_checksum(key)}\n"
    if not write_new(text.encode(), file, OWNER_ONLY):
        raise MyopiaError(f"{file} already exists, and a key is never overwritten. Choose another name.")
    return key


def _words_in(file: Path) -> list[str]:
    """A key may have been through an editor or a mail, so neither its encoding nor its spacing matters."""
    try:
        with file.open("rb") as opened:
            content = opened.read(LONGEST_FILE)
    except OSError as error:
        raise MyopiaError(f"The key {file} cannot be read: {error.strerror}.") from error
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.findall("[0-9a-z]+", content.decode("utf-16" if wide else "utf-8", "replace").lower())


def load_key(file: Path) -> Key:
    """Reads a key. No error quotes the file."""
    text = " ".join(_words_in(file))
    if not (header := re.match(r"myopia key (\d+)\b", text)):
        raise MyopiaError(f"{file} is not a MYOPIA key.")
    if header[1] != str(VERSION):
        raise MyopiaError(f"{file} is a key of a newer MYOPIA. Update MYOPIA to use it.")
    body = re.fullmatch("([0-9a-f]{64})([0-9a-f]{8})", text[header.end() :].replace(" ", ""))
    if not body or _checksum(key := Key(bytes.fromhex(body[1]))) != body[2]:
        raise MyopiaError(f"The key {file} is damaged. Restore it from your backup.")
    return key


@dataclass(frozen=True)
class Keyring:
    """A host's private folder of keys, in which each is chosen by its name."""

    folder: Path

    @classmethod
    def of_host(cls, folder: Path) -> "Keyring":
        """$MYOPIA_KEYS takes the place of the host's own folder, so that several hosts can share their keys."""
        return cls(Path(os.environ.get("MYOPIA_KEYS") or folder))

    def names(self) -> list[str]:
        return sorted(file.stem for file in self.folder.glob(f"*{SUFFIX}") if NAME.fullmatch(file.stem))

    def file(self, name: str) -> Path:
        if not NAME.fullmatch(name):
            raise MyopiaError("A key's name has up to 64 letters and digits, with spaces, dots or hyphens between.")
        return self.folder / f"{name}{SUFFIX}"

    def load(self, name: str, create: bool = False) -> Key:
        """A missing key is made only when asked for, or a mistyped name would mark with one that nobody looks for."""
        if self.file(name).exists():
            return load_key(self.file(name))
        if create:
            return create_key(self.file(name))
        known = f"The keys here: {', '.join(self.names())}." if self.names() else "There are no keys here yet."
        raise MyopiaError(f"There is no key named {name!r}. {known} To make a new one, turn on create.")
