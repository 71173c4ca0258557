"""The client under the habits of real services, each played by a stand-in on loopback."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest
from llm_server import Raw, completion, failure

from tpd_core.llm import Chat, LLMError

SCHEMA = {"type": "object"}


def ask(chat, question="?", schema=None):
    return chat.ask("Answer.", question, lambda reply: reply or None, "Again.", schema).value


def configure(home, text):
    with (home / "endpoints.ini").open("a") as config:
        config.write(text)


@pytest.mark.parametrize(
    ("refusal", "seconds"),
    [
        (lambda: Raw(429, headers=[("Retry-After", "0.4")]), 0.4),
        (lambda: Raw(503, headers=[("Retry-After", formatdate(time.time() + 2, usegmt=True))]), 1),
        (lambda: Raw(429, json.dumps({"error": {"message": "Please try again in 1.3s."}}), headers=[]), 1.3),
    ],
)
def test_it_waits_as_long_as_it_is_asked_to_says_so_and_does_not_time_out(llm, own_home, refusal, seconds):
    configure(own_home, "timeout = 1")
    times, said = [], []
    with Chat("local", on_wait=said.append) as chat:
        chat._connect()  # the import is slow
        llm.script = [lambda _: (times.append(time.monotonic()), refusal())[1]]
        llm.script.append(lambda _: (times.append(time.monotonic()), "yes")[1])
        assert ask(chat) == "yes"
    assert times[1] - times[0] >= seconds and len(said) == 1 and "Waiting" in said[0]


def test_cancel_ends_a_wait_for_the_rate_limit(llm):
    llm.script, said = [Raw(429, headers=[("Retry-After", "600")])], []

    def check_cancel():
        if said:
            raise KeyboardInterrupt

    with Chat("local", None, check_cancel, said.append) as chat, pytest.raises(KeyboardInterrupt):
        ask(chat)
    assert len(llm.requests) == 1


def test_a_server_that_answers_one_query_at_a_time_is_not_timed_out(llm, own_home):
    configure(own_home, "timeout = 1.5")
    slot = threading.Lock()

    def answer(_):
        with slot:
            time.sleep(0.25)
        return "yes"

    llm.script = [answer]
    with Chat("local") as chat, ThreadPoolExecutor(12) as pool:
        chat._connect()
        assert list(pool.map(lambda number: ask(chat, str(number)), range(12))) == ["yes"] * 12


def test_the_endpoints_file_can_limit_the_queries_at_once(llm, own_home):
    configure(own_home, "parallel = 1")
    slot = threading.Lock()

    def answer(_):
        if not slot.acquire(blocking=False):
            return failure(400, "one at a time")
        time.sleep(0.02)
        slot.release()
        return "yes"

    llm.script = [answer]
    with Chat("local") as chat, ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda number: ask(chat, str(number)), range(6))) == {"yes"}


MISTRAL = Raw(422, json.dumps({"message": {"detail": [{"loc": ["body", "max_completion_tokens"]}]}}))
REASONER = failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")


@pytest.mark.parametrize("endpoint", ["local", "openai"])
@pytest.mark.parametrize(("rejected", "refusal"), [("max_completion_tokens", MISTRAL), ("max_tokens", REASONER)])
def test_either_name_for_the_token_limit_is_found(llm, monkeypatch, endpoint, rejected, refusal):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    monkeypatch.setenv("OPENAI_API_KEY", "x")
    llm.script = [lambda request: refusal if rejected in request else "yes"]
    with Chat(endpoint) as chat:
        assert [ask(chat, question, SCHEMA) for question in "ab"] == ["yes"] * 2
    assert len(llm.requests) <= 3 and 2048 in llm.requests[-1].values() and "response_format" in llm.requests[-1]


def test_a_model_that_thinks_past_the_limit_gets_room_unless_the_file_sets_one(llm, own_home):
    llm.script = [lambda request: completion("<think>hm", "length") if "max_tokens" in request else "yes"]
    assert ask(Chat("local")) == "yes"
    configure(own_home, "max_tokens = 9000")
    assert ask(Chat("local"), "other") is None and llm.requests[-1]["max_tokens"] == 9000


def test_content_as_a_list_is_read_without_its_thinking(llm):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "no"}]}
    llm.script = [completion([thinking, {"type": "text", "text": "y"}, {"type": "text", "text": "es"}])]
    assert ask(Chat("local")) == "yes"


def test_a_query_that_is_too_long_does_not_turn_schemas_off(llm):
    llm.script = [
        lambda r: failure(400, "exceeds the context size") if r["messages"][1]["content"] == "long" else "yes"
    ]
    with Chat("local") as chat:
        with pytest.raises(LLMError, match="exceeds the context size"):
            ask(chat, "long", SCHEMA)
        assert ask(chat, "short", SCHEMA) == "yes" and "response_format" in llm.requests[-1]
