"""Making the cloak: heads -> face layer -> noise -> paste."""
