"""Times every feature through every interface, each beside a baseline from the same run."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))  # the scripts there import one another by name
