"""Office formats. anydoc parses them; each reader first rewrites what anydoc would miss."""
