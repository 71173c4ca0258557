"""Asks an OpenAI-compatible server a question, and caches the replies that could be read."""

from .asking import Answer, Asker, LLMError, Message, Reply, Schema, without_thinking
from .chat import Chat

__all__ = ["Answer", "Asker", "Chat", "LLMError", "Message", "Reply", "Schema", "without_thinking"]
