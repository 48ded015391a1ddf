"""A .preheat archive, which hands caches and collections over with their tables and chats."""
