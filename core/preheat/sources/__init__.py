"""Files, folders and pasted text become one text, with a span for each file and page."""
