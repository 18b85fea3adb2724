"""The WebUIs' loaded models as backbones. This is a folder, since the hosts run each file directly in scripts/."""
