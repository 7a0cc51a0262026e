"""A transcript as text, as HTML and as a data frame."""

from toolkit.views.page import as_html, as_page
from toolkit.views.text import as_frame, as_text

__all__ = ["as_frame", "as_html", "as_page", "as_text"]
