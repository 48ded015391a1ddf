"""Ties a reply to the places in the document that it came from."""
