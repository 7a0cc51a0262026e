"""Each kernel on the site runs this first."""

import sys

# Every look into the notebook's folder is a round trip to the page, so imports look there last.
sys.path.sort(key=lambda folder: folder == "")
del sys
