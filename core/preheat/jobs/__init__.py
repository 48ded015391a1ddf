"""What a user asks for, as generators of events. `requests` and `results` are light; the rest imports MLX."""
