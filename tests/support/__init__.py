"""Small models, photos and a real ComfyUI for the tests."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache"
SHARED = ROOT.parent / "shared/data"
