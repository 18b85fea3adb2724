"""Making the cloak: heads -> noise -> shading -> paste."""
