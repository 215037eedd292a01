"""`python -m videocanvas`, which is also the form that torchrun and `accelerate launch` take."""

import sys

from .cli.main import main

sys.exit(main())
