"""The mark in photos. docs/marks.md describes its format, which every later release must still read."""
