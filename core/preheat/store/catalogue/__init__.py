"""The library's SQLite database: its schema, its backup, and what happens when it is damaged or cannot be written."""
