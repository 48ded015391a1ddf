"""Shows a cache or a collection being read."""
