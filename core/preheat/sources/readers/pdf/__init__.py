"""PDF. PDFium gives the glyphs and their places; the order and the tables are worked out here."""
