"""Finding faces and embedding them."""
