"""The errors that hosts show to people."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class MyopiaError(Exception):
    """Something that the user can fix. The message names the cause and is shown without a traceback."""


class OutOfMemoryError(MyopiaError):
    pass


class DownloadError(MyopiaError):
    pass


@contextmanager
def naming_lack_of_memory() -> Iterator[None]:
    """Raises `OutOfMemoryError` for any allocator's failure. Most of them have no error class of their own."""
    try:
        yield
    except MyopiaError:
        raise
    except Exception as error:
        words = re.search("(out of|allocate|enough|insufficient) memory|bad.alloc", str(error), re.IGNORECASE)
        if not (words or isinstance(error, MemoryError)):
            raise
        raise OutOfMemoryError("Out of memory. Close other programs, lower the size, or use the CPU.") from error
