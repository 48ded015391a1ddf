"""Turns words with places on a page into running text and tables. PDF and OCR both end here."""
