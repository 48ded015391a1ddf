"""Recognises the words in a picture, on this computer."""
