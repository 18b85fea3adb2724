"""`python -m myopia_core`, which is how torchrun and accelerate start the command."""

import sys

from .cli import main

sys.exit(main())
