"""Asks an OpenAI-compatible server a question, and caches the replies that could be read."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from . import cache
from .endpoints import BUILT_IN, config_path, load_endpoint

T = TypeVar("T")
Message = dict[str, Any]
Schema = dict[str, Any] | None

CONNECT_TIMEOUT = 5.0
MAX_REPLY_TOKENS = 2048
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}
_THINK_TAG = r"(?:think|thinking|thought|reasoning)"
_THINK_END = re.compile(rf"[<\[]/{_THINK_TAG}[>\]]", re.IGNORECASE)
_THINK_START = re.compile(rf"[<\[]{_THINK_TAG}[>\]]", re.IGNORECASE)


class LLMError(RuntimeError):
    """The server gave no answer at all. The message never holds a key."""


@dataclass(frozen=True)
class Answer(Generic[T]):
    value: T | None
    """None if the reply was unreadable twice."""
    replies: tuple[str, ...]
    """As the server sent them."""
    temperature: float | None
    """None if the model rejected 0 and ran at its own."""


def without_thinking(reply: str) -> str:
    """Some servers leave out a think block's opening tag, and a reply that is cut off lacks the closing one."""
    return _THINK_START.split(_THINK_END.split(reply)[-1])[0].strip()


class Asker(ABC):
    """A language model that is asked once more if its reply cannot be read."""

    name: str
    model: str
    _temperature: float | None = 0

    def ask(
        self, system: str, user: Any, read: Callable[[str], T | None], reminder: str, schema: Schema = None
    ) -> Answer[T]:
        """`read` turns a reply into a value, or None. The second try adds `reminder`. `schema` asks for that JSON."""
        replies = []
        for instructions in (system, f"{system}\n{reminder}"):
            reply, is_whole = self._reply(_messages(instructions, user), schema)
            replies.append(reply)
            if is_whole and (value := read(without_thinking(reply))) is not None:
                return Answer(value, tuple(replies), self._temperature)
        return Answer(None, tuple(replies), self._temperature)

    @abstractmethod
    def _reply(self, messages: list[Message], schema: Schema) -> tuple[str, bool]:
        """The reply, and whether it is a whole answer: not cut off, and not a refusal."""


def _messages(system: str, user: Any) -> list[Message]:
    return [{"role": "system", "content": system}, {"role": "user", "content": user}]


class Chat(Asker):
    """One model at one endpoint; threads may share it. `check_cancel` is called during a wait, and raises to end it."""

    def __init__(
        self, endpoint: str, model: str | None = None, check_cancel: Callable[[], None] = lambda: None
    ) -> None:
        self.name, self.endpoint = endpoint, load_endpoint(endpoint)
        self.model = (model or "").strip() or self.endpoint.model
        if not self.model:
            raise ValueError(f"The endpoint {endpoint!r} has no model; name one, or add 'model =' to {config_path()}.")
        self._check_cancel = check_cancel
        self._takes_schemas = True
        self._client: Any = None
        self._client_lock = threading.Lock()
        self._last_status = 0

    def __enter__(self) -> "Chat":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._client:
            self._client.close()  # which also ends the retries of a call that was given up

    def ask(
        self, system: str, user: Any, read: Callable[[str], T | None], reminder: str, schema: Schema = None
    ) -> Answer[T]:
        key = {"url": self.endpoint.url.rstrip("/"), "model": self.model, "messages": _messages(system, user)}
        if (stored := cache.load(key)) and (value := read(without_thinking(stored["reply"]))) is not None:
            return Answer(value, (stored["reply"],), stored["temperature"])
        answer = super().ask(system, user, read, reminder, schema)
        if answer.value is not None:
            cache.store(key, {"reply": answer.replies[-1], "temperature": answer.temperature})
        return answer

    def _reply(self, messages: list[Message], schema: Schema) -> tuple[str, bool]:
        """Make the call on a thread of its own, so that Cancel and the deadline never wait for a socket."""
        self._check_cancel()
        client = self._connect()
        call: Future[tuple[str, bool]] = Future()

        def work() -> None:
            try:
                call.set_result(self._complete(client, messages, schema))
            except Exception as error:
                call.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        deadline = time.monotonic() + self.endpoint.timeout
        while not wait([call], timeout=0.05).done:
            self._check_cancel()
            if time.monotonic() > deadline:
                last = f" (its last status was {self._last_status})" if self._last_status >= 400 else ""
                advice = "Try again" if self.endpoint.name == BUILT_IN else f"Raise its timeout in {config_path()}"
                raise self._error(f"gave no answer in {self.endpoint.timeout:g} s{last}. {advice}.")
        return call.result()

    def require_key(self) -> None:
        endpoint = self.endpoint
        if endpoint.key_env and not endpoint.key:
            raise self._error(f"has no key. Set {endpoint.key_env} before starting, or choose another endpoint.")
        if not (endpoint.key.isascii() and endpoint.key.isprintable()):
            raise self._error("has a key with a line break or a stray character in it. Copy the key again.")

    def _connect(self) -> Any:
        self.require_key()
        import openai

        endpoint = self.endpoint
        with self._client_lock:
            self._client = self._client or openai.OpenAI(
                base_url=endpoint.url,
                api_key=endpoint.key or "unused",
                timeout=openai.Timeout(endpoint.timeout + 1, connect=CONNECT_TIMEOUT),
                http_client=openai.DefaultHttpxClient(
                    follow_redirects=False,
                    event_hooks={"request": [self._send_only_own_key], "response": [self._note_status]},
                ),
            )
        return self._client

    def _send_only_own_key(self, request: Any) -> None:
        """The openai package adds headers from the OPENAI_* variables, whatever the address."""
        if self.endpoint.name != BUILT_IN:
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
            if self.endpoint.key:
                request.headers["Authorization"] = f"Bearer {self.endpoint.key}"

    def _note_status(self, response: Any) -> None:
        self._last_status = response.status_code

    def _complete(self, client: Any, messages: list[Message], schema: Schema) -> tuple[str, bool]:
        import openai

        options: dict[str, Any] = {} if self._temperature is None else {"temperature": self._temperature}
        if schema and self._takes_schemas:
            wanted = {"name": "answer", "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": wanted}
        try:
            completion = client.chat.completions.create(
                model=self.model, messages=messages, max_completion_tokens=MAX_REPLY_TOKENS, **options
            )
            choice = completion.choices[0]
            is_whole = not choice.message.refusal and choice.finish_reason not in ("length", "content_filter")
            return self._without_key(choice.message.refusal or choice.message.content or ""), is_whole
        except openai.APIStatusError as error:
            if error.status_code == 400 and error.code in ("content_policy_violation", "content_filter"):
                return self._without_key(error.message), False
            if "temperature" in options and error.status_code in (400, 422) and "temperature" in error.message.lower():
                self._temperature = None
                return self._complete(client, messages, schema)
            # Servers refuse a schema in many words. The instructions ask for JSON too.
            if "response_format" in options and error.status_code in (400, 422, 501):
                self._takes_schemas = False
                return self._complete(client, messages, schema)
            raise self._error(self._explain(error.status_code, error.body)) from None
        except openai.APIConnectionError:
            raise self._error("cannot be reached. Check that its server runs, and check its url.") from None
        except (AttributeError, IndexError, TypeError, ValueError):
            raise self._error(
                "sent something other than a chat completion. Check its url, which often ends in /v1."
            ) from None

    def _explain(self, status: int, body: object) -> str:
        if status in (401, 403):  # servers quote parts of the key here
            return f"refused the key ({status}). Check {self.endpoint.key_env or f'its key in {config_path()}'}."
        detail = self._without_key(str(body.get("message", body) if isinstance(body, dict) else body))[:300]
        if status == 404:
            return f"does not know the model {self.model!r}, or its url is wrong (404): {detail}"
        if status == 429:
            return f"is rate-limited or out of credit (429). Try again later: {detail}"
        return f"answered with status {status} for the model {self.model!r}: {detail}"

    def _without_key(self, text: str) -> str:
        # Local servers take stand-in keys such as "x", which are also ordinary text.
        return text.replace(self.endpoint.key, "***") if len(self.endpoint.key) >= 8 else text

    def _error(self, problem: str) -> LLMError:
        return LLMError(f"The LLM endpoint {self.endpoint.name!r} {problem}")
