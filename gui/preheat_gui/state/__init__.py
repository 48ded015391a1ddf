"""What all screens share. Nothing here draws, and nothing waits for the disk on the GUI thread."""
