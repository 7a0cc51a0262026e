"""A transcript as text, as HTML and as a data frame."""

from toolkit.render.frame import as_frame
from toolkit.render.page import as_page
from toolkit.render.static import as_html
from toolkit.render.text import as_text

__all__ = ["as_frame", "as_html", "as_page", "as_text"]
