"""The face layer: a light retouching that makes recognisers take a face for someone else's."""
