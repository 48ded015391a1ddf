"""preheat, the window."""
