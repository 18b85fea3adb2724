"""ComfyUI's models as the core takes them. No other module knows how the host runs a model."""
