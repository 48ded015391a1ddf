"""The small widgets that several screens share."""
