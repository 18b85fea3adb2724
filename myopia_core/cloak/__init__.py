"""Making the cloak: frame -> mask -> descent -> paste."""
