"""Reads what a chat-completions server sent: a completion, or the fault that it stands for."""

import json
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

_WAIT_IN_TEXT = re.compile(r"try again in ((?:[\d.]+(?:ms|s|m|h))+)", re.IGNORECASE)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance|billing_hard_limit")
_MODERATED = re.compile(r"moderation|flagged|guardrail|request blocked")


class Completion(NamedTuple):
    text: str
    is_refusal: bool
    is_cut_off: bool
    prompt_tokens: int


class Fault(Exception):
    """`status` is the HTTP status, the one that an error inside a 200 names, or one of these two."""

    NO_COMPLETION, UNREACHABLE = 0, -1

    def __init__(self, status: int, body: Any, wait: float | None = None) -> None:
        self.status, self.wait = status, wait
        self.message = str(body.get("message", body) if isinstance(body, dict) else body)
        self._whole = str(body).lower()
        if wait is None and (named := _WAIT_IN_TEXT.search(self.message)):
            parts = re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h)", named[1])
            self.wait = sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)

    def mentions(self, word: str) -> bool:
        return word in self._whole

    @property
    def asks_to_wait(self) -> bool:
        return self.status in (429, 503) and not (self._is_out_of_credit or self._is_too_large)

    @property
    def may_pass(self) -> bool:
        return self.status in (self.UNREACHABLE, 408, 409) or (self.status >= 500 and self.status != 501)

    @property
    def is_about_the_key(self) -> bool:
        return self.status == 401 or (self.status == 403 and self.mentions("key") and not self._is_moderation)

    def cause(self, model: str) -> str:
        """To follow the endpoint's name."""
        status = self.status
        later = f"Try again in {self.wait / 60:.0f} minutes" if self.wait and self.wait >= 90 else "Try again later"
        causes = {
            "cannot be reached. Check that its server runs, and check its url": status == self.UNREACHABLE,
            "sent something other than a chat completion. Check its url, which often ends in /v1": not status,
            f"is out of credit ({status})": self._is_out_of_credit,
            "allows fewer tokens a minute than this one query has (429). Lower samples": self._is_too_large,
            f"is still rate-limited (429). {later}": status == 429,
            f"is still busy (503). {later}": status == 503,
            "blocked the prompt or the frames by moderation (403)": self._is_moderation,
            "forbids this request (403)": status == 403,
            f"does not know the model {model!r}, or its url is wrong (404)": status == 404
            and not self.mentions("image"),
        }
        return next(
            (cause for cause in causes if causes[cause]), f"failed with status {status} for the model {model!r}"
        )

    @property
    def _is_out_of_credit(self) -> bool:
        return self.status == 402 or (self.status == 429 and _NO_CREDIT.search(self._whole) is not None)

    @property
    def _is_too_large(self) -> bool:
        return self.status == 429 and self.mentions("request too large")

    @property
    def _is_moderation(self) -> bool:
        return self.status == 403 and _MODERATED.search(self._whole) is not None


def read_response(response: Any) -> Completion:
    """Raises a Fault for anything else."""
    try:
        body = json.loads(response.content)
    except (ValueError, RecursionError):
        body = response.text
    error = body.get("error") if isinstance(body, dict) else None
    if response.status_code != 200:
        if isinstance(error, dict) and error.get("code") in ("content_policy_violation", "content_filter"):
            return Completion(str(error.get("message")), True, False, 0)
        raise Fault(response.status_code, error or body, _retry_after(response.headers))
    try:
        choice = {} if error else body["choices"][0]
        reason = choice.get("finish_reason")
        if error := error or choice.get("error") or (reason == "error" and "The model failed part-way."):
            code = str(error.get("code") if isinstance(error, dict) else "")
            raise Fault(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, error)
        refusal, tokens = choice["message"].get("refusal"), (body.get("usage") or {}).get("prompt_tokens")
        text = _text_of(refusal or choice["message"].get("content") or "")
        is_refusal, is_cut_off = bool(refusal) or reason == "content_filter", reason in ("length", "model_length")
        return Completion(text, is_refusal, is_cut_off, int(tokens or 0))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Fault(Fault.NO_COMPLETION, "") from None


def _text_of(content: Any) -> str:
    """Mistral sends a list of parts, with its thinking among them."""
    return content if isinstance(content, str) else "".join(part["text"] for part in content if part["type"] == "text")


def _retry_after(headers: Any) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(?:\.\d+)?", value := headers.get(name, "")):
            return float(value) * unit
    with suppress(TypeError, ValueError):
        return max(0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
