"""What jobs work with on the MLX thread. Importing any of it imports MLX."""
