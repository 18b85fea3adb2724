"""Cheap changes to the `fast` preset that give a known status. Retune them here when the face layer changes."""

READY = {"steps": 1, "size": 64, "surrogate_steps": 0, "identity_ratio": 24}  # a face comes out "cloaked"
WEAK = {"steps": 1, "size": 64, "surrogate_steps": 0, "identity_ratio": 0.01}  # a face comes out "weakly cloaked"
NOISE = {"steps": 1, "size": 64, "surrogate_steps": 0, "identity_ratio": 0}  # no face layer, so the cheapest


def flags(changes):
    """The command line that makes these changes to the `fast` preset."""
    words = ["--preset", "fast"]
    for name, value in changes.items():
        words += [f"--{name.replace('_', '-')}", str(value)]
    return words
