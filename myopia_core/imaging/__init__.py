"""Pictures as tensors and as files: colour, encoding, JPEG, blur and contact sheets."""
