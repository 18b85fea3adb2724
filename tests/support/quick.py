"""Cheap changes to the `fast` preset that give a known status. Retune them here when the face layer changes."""

_CHEAP = {"steps": 1, "size": 64, "identity_share": 0.95}

READY = _CHEAP | {"identity_ratio": 14}  # A face comes out "cloaked".
WEAK = _CHEAP | {"identity_ratio": 1, "budget": 1}  # A face comes out "weakly cloaked".
NOISE = _CHEAP | {"identity_ratio": 0}  # A face comes out "noise only", in the least time.


def flags(changes):
    """The command line that makes these changes to the `fast` preset."""
    words = ["--preset", "fast"]
    for name, value in changes.items():
        words += [f"--{name.replace('_', '-')}", str(value)]
    return words
