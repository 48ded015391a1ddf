"""Cache files, the library that holds them, chats and settings. Nothing here needs MLX."""
