"""The WebUIs' models as backbones. A WebUI runs each file directly in scripts/, so one host's modules cannot be there."""
