"""Chat formats: from messages to the tokens that a model expects, and from its reply to reasoning and answer."""
