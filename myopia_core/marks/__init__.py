"""Keyed marks: keys, the one detector, the code for ids, and the mark in photos."""
