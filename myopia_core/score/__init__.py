"""Measures of identity and of image quality."""
