"""Judging the result: identity, image quality, the verdict and its pictures."""
