"""The library, down the left of the window."""
