"""preheat-cli, a thin front end over the Python API."""
