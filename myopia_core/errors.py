"""The error that hosts show to people."""


class MyopiaError(Exception):
    """Something that the user can fix. The message names the cause and is shown without a traceback."""
