"""The source of a passage, shown beside the chat."""
