"""Adds what the host lacks, and leaves what it has. Run it with the host's own Python."""

import subprocess
import sys
from importlib.util import find_spec

# OpenCV comes in four packages that overwrite each other, so pip cannot tell that one is already there.
if find_spec("cv2") is None:
    subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "opencv-python-headless"], check=True)
