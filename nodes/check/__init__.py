"""The nodes that score pictures and give the verdict."""
