"""Each kernel on the site runs this first."""

import sys

# Every look into the notebook's folder is a round trip to the page, so imports look there last.
sys.path.sort(key=lambda folder: folder == "")

# It makes `time.sleep` stoppable, which must happen before a cell's `from time import sleep`.
import toolkit.guards.stopping  # noqa: E402

del sys, toolkit
