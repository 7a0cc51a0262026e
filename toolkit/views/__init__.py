"""A transcript as text, as HTML and as a data frame."""

from toolkit.views.frame import as_frame
from toolkit.views.page import as_page
from toolkit.views.static import as_html
from toolkit.views.text import as_text

__all__ = ["as_frame", "as_html", "as_page", "as_text"]
