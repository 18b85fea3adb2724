"""The nodes that make and tune the cloak."""
