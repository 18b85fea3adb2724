"""The nodes that load and save photos."""
