"""One model at one endpoint: its cache, its pace, and the options that it turns out to accept."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from logging import getLogger
from typing import Any

from .. import cache
from ..endpoints import BUILT_IN, config_path, load_endpoint
from .asking import Answer, Asker, LLMError, Message, Reply, Schema, T, messages_for, without_thinking
from .pacing import POLL_SECONDS, Pacer
from .responses import Completion, Fault, read_response

CONNECT_TIMEOUT = 5.0
REPLY_TOKENS = 2048
RETRIES, RETRY_SECONDS = 2, 0.5
LONGEST_WAIT = 900
QUIET_SECONDS = 15
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length", "user-agent"}
_PLAIN_HEADERS.add("x-stainless-raw-response")  # the openai package reads this one back
_LIMIT_FIELDS = ("max_completion_tokens", "max_tokens")


class Chat(Asker):
    """Threads may share it. During a wait, `check_cancel` is called and may raise, and `on_wait` is told why."""

    def __init__(
        self,
        endpoint: str,
        model: str | None = None,
        check_cancel: Callable[[], None] = lambda: None,
        on_wait: Callable[[str], None] = getLogger("tpd").warning,
    ) -> None:
        self.name, self.endpoint = endpoint, load_endpoint(endpoint)
        self.model, self.address = (model or "").strip() or self.endpoint.model, self.endpoint.address
        if not self.model:
            raise ValueError(f"The endpoint {endpoint!r} has no model; name one, or add 'model =' to {config_path()}.")
        self._check_cancel, self._on_wait = check_cancel, on_wait
        self._pacer = Pacer(self.endpoint.parallel, check_cancel)
        self._quiet_until = 0.0
        self._takes_schemas = True
        # OpenAI's newer models reject max_tokens. Mistral rejects the other, and Ollama ignores it.
        self._limit_field = _LIMIT_FIELDS[endpoint != BUILT_IN]
        self._reply_tokens: int | None = self.endpoint.max_tokens or REPLY_TOKENS
        self._client: Any = None
        self._client_lock = threading.Lock()

    def __enter__(self) -> "Chat":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._client:
            self._client.close()

    def require_key(self) -> None:
        endpoint = self.endpoint
        if endpoint.key_env and not endpoint.key:
            raise self.error(f"has no key. Set {endpoint.key_env} before starting, or choose another endpoint.")
        if not (endpoint.key.isascii() and endpoint.key.isprintable()):
            raise self.error("has a key with a line break or a stray character in it. Copy the key again.")

    def error(self, problem: str) -> LLMError:
        return LLMError(f"The LLM endpoint {self.name!r} {problem}")

    def ask(
        self, system: str, user: Any, read: Callable[[str], T | None], reminder: str, schema: Schema = None
    ) -> Answer[T]:
        key = {"url": self.endpoint.url.rstrip("/"), "model": self.model, "messages": messages_for(system, user)}
        if (stored := cache.load(key)) and (value := read(without_thinking(stored["reply"]))) is not None:
            return Answer(value, (stored["reply"],), stored["temperature"])
        answer = super().ask(system, user, read, reminder, schema)
        if answer.value is not None:
            cache.store(key, {"reply": answer.replies[-1], "temperature": answer.temperature})
        return answer

    def _reply(self, messages: list[Message], schema: Schema) -> Reply:
        try:
            found = self._complete(messages, schema if self._takes_schemas else None)
        except Fault as fault:
            raise self.error(self._explain(fault)) from None
        if found.is_cut_off and not without_thinking(found.text) and not self.endpoint.max_tokens:
            self._reply_tokens = None  # it was still thinking, so from now on the server's own limit holds
        is_whole = not (found.is_refusal or found.is_cut_off)
        return Reply(self._without_key(found.text), is_whole, found.prompt_tokens)

    def _complete(self, messages: list[Message], schema: Schema, may_rename_limit: bool = True) -> Completion:
        """Asks again without an option that the server rejects."""
        field = self._limit_field
        options: dict[str, Any] = {field: self._reply_tokens, "temperature": self._temperature}
        if schema:
            wanted = {"name": "answer", "schema": schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": wanted}
        options = {name: value for name, value in options.items() if value is not None}
        try:
            return self._send_patiently({"model": self.model, "messages": messages, **options})
        except Fault as fault:
            is_rejected = fault.status in (400, 422, 501)
            if is_rejected and "temperature" in options and fault.mentions("temperature"):
                self._temperature = None
                return self._complete(messages, schema, may_rename_limit)
            if is_rejected and may_rename_limit and fault.mentions(field) and not fault.mentions("too large"):
                self._limit_field = _LIMIT_FIELDS[field == _LIMIT_FIELDS[0]]
                return self._complete(messages, schema, may_rename_limit=False)
            if not (schema and (is_rejected or fault.status == 500)):
                raise
        # Servers refuse a schema in many words, so only an answer without it shows that it was the cause.
        found = self._complete(messages, None, may_rename_limit)
        self._takes_schemas = not is_rejected and self._takes_schemas
        return found

    def _send_patiently(self, request: dict[str, Any]) -> Completion:
        retries = 0
        while True:
            with self._pacer.turn() as began:
                try:
                    found = read_response(self._send(request, began))
                except Fault as fault:
                    if fault.asks_to_wait:
                        self._slow_down(fault, began)
                        continue
                    if not fault.may_pass or (retries := retries + 1) > RETRIES:
                        raise
                    self._sleep(min(fault.wait or RETRY_SECONDS * retries, self.endpoint.timeout))
                else:
                    self._pacer.note_answer()
                    return found

    def _slow_down(self, fault: Fault, began: float) -> None:
        pause = None if (fault.wait or 0) > LONGEST_WAIT else self._pacer.note_refusal(began, fault.wait)
        if pause is None:
            raise fault
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + QUIET_SECONDS
            cause = "has reached its rate limit" if fault.status == 429 else "is busy"
            self._on_wait(f"The LLM endpoint {self.name!r} {cause}. Waiting {pause:.1f} s, then going on at its pace.")

    def _sleep(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._check_cancel()
            time.sleep(min(left, POLL_SECONDS))

    def _send(self, request: dict[str, Any], began: float) -> Any:
        """Makes the call on a thread of its own, so that Cancel and the deadline never wait for a socket."""
        client = self._connect()
        call: Future[Any] = Future()

        def work() -> None:
            try:
                call.set_result(self._post(client, request))
            except Exception as error:
                call.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        timeout = self.endpoint.timeout
        while not wait([call], timeout=POLL_SECONDS).done:
            self._check_cancel()
            # A server may queue our calls. While it answers the others, this one is only waiting for its turn.
            deadline = min(max(began, self._pacer.answered_at) + timeout, began + timeout * self.endpoint.parallel)
            if time.monotonic() > deadline:
                advice = "Try again" if self.name == BUILT_IN else f"Raise its timeout in {config_path()}"
                raise self.error(f"gave no answer in {timeout:g} s. {advice}.")
        return call.result()

    def _post(self, client: Any, request: dict[str, Any]) -> Any:
        import openai

        try:
            return client.chat.completions.with_raw_response.create(**request).http_response
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError:
            raise Fault(Fault.UNREACHABLE, "") from None

    def _connect(self) -> Any:
        self.require_key()
        import openai

        endpoint = self.endpoint
        with self._client_lock:
            self._client = self._client or openai.OpenAI(
                base_url=endpoint.url,
                api_key=endpoint.key or "unused",
                max_retries=0,
                timeout=openai.Timeout(endpoint.timeout * endpoint.parallel + 1, connect=CONNECT_TIMEOUT),
                http_client=openai.DefaultHttpxClient(
                    follow_redirects=False, event_hooks={"request": [self._send_only_own_key]}
                ),
            )
        return self._client

    def _send_only_own_key(self, request: Any) -> None:
        """The openai package adds headers from the OPENAI_* variables, whatever the address."""
        if self.name != BUILT_IN:
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
            if self.endpoint.key:
                request.headers["Authorization"] = f"Bearer {self.endpoint.key}"

    def _explain(self, fault: Fault) -> str:
        if fault.is_about_the_key:  # servers quote parts of it here
            where = self.endpoint.key_env or f"its key in {config_path()}"
            return f"refused the key ({fault.status}). Check {where}."
        detail = self._without_key(fault.message)[:300]
        return fault.cause(self.model) + (f": {detail}" if detail else ".")

    def _without_key(self, text: str) -> str:
        # Local servers take stand-in keys such as "x", which are also ordinary text.
        return text.replace(self.endpoint.key, "***") if len(self.endpoint.key) >= 8 else text
