"""Conversations, and models that say what they are told to."""

from itertools import cycle

from preheat.conversation import Message, Role


def conversation(*texts):
    return [Message(role, text) for role, text in zip(cycle([Role.USER, Role.ASSISTANT]), texts)]
