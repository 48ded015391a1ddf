"""The running jobs, along the bottom of the window."""
