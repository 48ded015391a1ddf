"""The New Cache sheet."""
