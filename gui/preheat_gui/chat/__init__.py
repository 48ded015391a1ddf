"""The chat with a cache."""
