"""A question to any language model, asked once more if its reply cannot be read."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")
Message = dict[str, Any]
Schema = dict[str, Any] | None

_THINK_TAG = r"(?:think|thinking|thought|reasoning)"
_THINK_END = re.compile(rf"[<\[]/{_THINK_TAG}[>\]]", re.IGNORECASE)
_THINK_START = re.compile(rf"[<\[]{_THINK_TAG}[>\]]", re.IGNORECASE)


class LLMError(RuntimeError):
    """The server gave no answer at all. The message never holds a key."""


class Reply(NamedTuple):
    text: str
    is_whole: bool
    """Not cut off, and not a refusal."""
    prompt_tokens: int = 0
    """How much of the question the server says it read, or 0 if it does not say."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T | None
    """None if the reply was unreadable twice."""
    replies: tuple[str, ...]
    """As the server sent them."""
    temperature: float | None
    """None if the model rejected 0 and ran at its own."""
    prompt_tokens: int = 0


def without_thinking(reply: str) -> str:
    """Some servers leave out a think block's opening tag, and a reply that is cut off lacks the closing one."""
    return _THINK_START.split(_THINK_END.split(reply)[-1])[0].strip()


def messages_for(system: str, user: Any) -> list[Message]:
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


class Asker(ABC):
    name: str
    model: str
    address: str = ""
    """A hash of the endpoint's url."""
    _temperature: float | None = 0

    def ask(
        self, system: str, user: Any, read: Callable[[str], T | None], reminder: str, schema: Schema = None
    ) -> Answer[T]:
        """`read` turns a reply into a value, or None. The second try adds `reminder`. `schema` asks for that JSON."""
        replies, value = list[Reply](), None
        for instructions in (system, f"{system}\n{reminder}"):
            replies.append(reply := self._reply(messages_for(instructions, user), schema))
            if reply.is_whole and (value := read(without_thinking(reply.text))) is not None:
                break
        return Answer(value, tuple(reply.text for reply in replies), self._temperature, replies[0].prompt_tokens)

    @abstractmethod
    def _reply(self, messages: list[Message], schema: Schema) -> Reply: ...
