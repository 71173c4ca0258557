"""The LLM path, against a scripted server on loopback."""

import hashlib
import json
import logging
import socket
import subprocess
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from llm_server import HANG, LLMServer, Raw, completion, failure

from tpd_core import cache, decompose
from tpd_core.llm import LLMError
from tpd_core.plan.model import LLMRecord, Sources

PROMPT = "a calm bay | where a storm rolls in"  # marked, so that only the numbers are asked for
PROSE = "a calm bay where a storm rolls in"
LEAF = "a leaf turning from green to red"
KEY = "sk-dummy-0123456789abcdef"


def triple(plan):
    return plan.gamma, plan.rho_early, plan.rho_late


def configure(home, text):
    with (home / "endpoints.ini").open("a") as config:
        config.write(text)


def cached_files(home):
    return list(home.glob("cache/**/*.json"))


def test_the_papers_query(llm):
    plan = decompose("a calm\nbay where | a storm rolls in", llm="local")
    (request,) = llm.requests
    assert (request["model"], request["temperature"]) == ("tiny", 0)
    assert request["messages"][1] == {"role": "user", "content": f"{PROSE}\na calm bay"}
    assert triple(plan) == (0.4, 0.9, 0.2)
    assert plan.sources == Sources("marker", "llm", "llm", "llm")
    assert plan.llm == LLMRecord("local", "tiny", 0, hashlib.sha256(llm.url.encode()).hexdigest()[:12])


def test_the_llm_is_asked_only_for_what_is_missing(llm):
    assert triple(decompose("[0s-3s] a bay [3s-4s] a storm", llm="local", rho_late=0.1)) == (0.75, 0.9, 0.1)
    assert decompose(PROMPT, llm="local", gamma=0.5, rho_early=0.5, rho_late=0.1).llm is None
    assert len(llm.requests) == 1


def test_the_llm_has_the_first_word_and_is_held_to_a_schema(llm):
    llm.script = ['{"events": ["it sinks in slow motion"], "first_state": ""}', "0.3 0.8 0.1"]
    plan = decompose("a bay where a boat drifts in, then it sinks in slow motion, (grain:1.2)", llm="local")
    assert plan.early == "a bay where a boat drifts in, in slow motion, (grain:1.2)"
    assert (plan.events[0].text, triple(plan), plan.sources.clauses) == ("it sinks", (0.3, 0.8, 0.1), "llm")
    clauses, numbers = llm.requests
    assert clauses["response_format"]["json_schema"]["schema"]["required"] == ["events", "first_state"]
    assert "response_format" not in numbers


def test_a_server_with_no_structured_output_is_asked_without_it(llm):
    def answer(request):
        return failure(400, "unknown field") if "response_format" in request else '{"events": ["a storm rolls in"]}'

    llm.script = [answer]
    plan = decompose(PROSE, llm="local", gamma=0.5, rho_early=0.7, rho_late=0.3)
    assert (plan.early, plan.sources.clauses, len(llm.requests)) == ("a calm bay", "llm", 2)


def test_a_json_prompt_gets_its_events_from_the_llm(llm):
    beats = [{"time": "0-2s", "action": "a cat sleeps"}, {"time": "2-4s", "action": "it jumps"}]
    llm.script = ['{"events": ["it jumps"]}', "0.5 0.8 0.1"]
    plan = decompose(prompt := json.dumps({"timeline": beats, "style": "noir"}), llm="local")
    assert (plan.prompt, plan.early) == (prompt, prompt.replace("it jumps", ""))
    assert [(event.text, event.gamma) for event in plan.events] == [('"it jumps"', 0.5)]


def test_no_event_needs_no_triple(llm):
    llm.script = ['{"events": [], "first_state": ""}']
    plan = decompose("a calm bay, cinematic", llm="local")
    assert (plan.events, plan.early, len(llm.requests)) == ((), plan.prompt, 1)


UNREADABLE = ["no idea", "", None, "40 85 15", "<think>0.1 0.2 0.3", completion("0.4\t0.9\t0.", "length")]


@pytest.mark.parametrize("reply", UNREADABLE)
def test_an_unreadable_reply_is_retried_once_then_marked_and_not_cached(llm, own_home, reply):
    llm.script = [reply]
    plan = decompose(PROMPT, llm="local")
    assert (triple(plan), plan.sources.gamma, len(llm.requests)) == ((0.5, 0.7, 0.3), "fallback", 2)
    assert "FALLBACK" in plan.describe() and not cached_files(own_home)
    llm.script = [reply, "0.4 0.9 0.2"]
    assert triple(decompose(PROMPT, llm="local")) == (0.4, 0.9, 0.2)


@pytest.mark.parametrize("reply", ["A lovely leaf!", '{"events": ["a dragon lands"]}'])
def test_unusable_clauses_fall_back_on_the_rules_and_say_so(llm, reply):
    llm.script = [reply, reply, "0.4 0.9 0.2"]
    plan = decompose(LEAF, llm="local")
    assert (plan.early, plan.sources.clauses) == ("a green leaf", "fallback") and "FALLBACK" in plan.describe()


@pytest.mark.parametrize("status", [429, 500])
def test_a_passing_fault_is_retried(llm, status):
    llm.script = [failure(status, "busy"), "0.4 0.9 0.2"]
    assert decompose(PROMPT, llm="local").sources.gamma == "llm"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (failure(401, f"Incorrect API key provided: {KEY}"), "refused the key"),
        (failure(404, "no such model"), "does not know the model 'tiny'"),
        (failure(400, f"bad model for {KEY}"), "status 400 for the model 'tiny': bad model for"),
        (failure(429, "slow down"), "still rate-limited"),
        (failure(429, "You exceeded your quota", type="insufficient_quota"), "out of credit"),
        (failure(402, "Insufficient credits"), "out of credit"),
        (failure(429, "Request too large for gpt-4o on tokens per min"), "fewer tokens a minute than this one query"),
        (Raw(429, "", headers=[("Retry-After", "7200")]), "Try again in 120 minutes"),
        (failure(403, "Your input was flagged", metadata={"reasons": ["violence"]}), "by moderation"),
        (failure(403, "Country, region, or territory not supported"), "forbids this request .*region"),
        (failure(403, f"The key {KEY[:9]}... is blocked"), r"refused the key \(403\)\. Check its key in [^:]*$"),
        (failure(404, "No endpoints found that support image input"), "status 404 .*image input"),
        (completion("0.4 0.9 0.2", "error"), "failed part-way"),
        (Raw(200, '{"error": {"code": 402, "message": "Add credits"}}'), "out of credit .*Add credits"),
        (Raw(500, "<html>oops</html>", "text/html"), "status 500"),
        (Raw(200, "<html>Welcome</html>", "text/html"), "something other than a chat completion"),
        (Raw(200, ""), "something other than a chat completion"),
        (Raw(200, '{"choices": [{"mess'), "something other than a chat completion"),
        (Raw(200, '{"error": {"message": "upstream"}}'), "failed with status 502 .*upstream"),
        (HANG, "no answer in 1.5 s"),
    ],
)
def test_a_fault_is_an_error_that_holds_no_key(llm, own_home, caplog, reply, message):
    configure(own_home, f"key = {KEY}\ntimeout = {1.5 if reply is HANG else 30}\n")
    llm.script = [reply]
    with caplog.at_level(logging.DEBUG, "tpd"), pytest.raises(LLMError, match=message) as caught:
        decompose(PROMPT, llm="local")
    assert KEY not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert not cached_files(own_home)


def test_a_dead_server(own_home):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        configure(own_home, f"[dead]\nurl = http://127.0.0.1:{not_listening.getsockname()[1]}/v1\nmodel = m")
        with pytest.raises(LLMError, match="'dead' cannot be reached"):
            decompose(PROMPT, llm="dead")


def test_cancel_ends_a_call_that_hangs(llm):
    def check_cancel():
        if llm.requests:
            raise KeyboardInterrupt

    llm.script = [HANG]
    with pytest.raises(KeyboardInterrupt):
        decompose(PROMPT, llm="local", check_cancel=check_cancel)


def test_a_model_that_rejects_temperature_zero_works_and_the_record_says_so(llm):
    llm.script = [lambda r: failure(400, "'temperature' does not support 0") if "temperature" in r else "0.4 0.9 0.2"]
    for _ in range(2):  # the second comes from the cache
        plan = decompose(PROMPT, llm="local")
        assert plan.llm.temperature is None and "rejected temperature 0" in plan.describe()
    assert len(llm.requests) == 2


def test_openai_is_built_in(llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    with pytest.raises(LLMError, match=r"has no key\. Set OPENAI_API_KEY"):
        decompose(PROMPT, llm="openai")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    decompose(PROMPT, llm="openai")
    assert (llm.requests[0]["model"], llm.headers[0]["authorization"]) == ("gpt-4o", f"Bearer {KEY}")


@pytest.mark.parametrize(
    ("own_key", "sent"), [("", None), ("key = own-key", "Bearer own-key"), ("key_env = MY_KEY", "Bearer mine")]
)
def test_another_endpoint_gets_every_request_and_nothing_of_openais(llm, own_home, monkeypatch, own_key, sent):
    configure(own_home, f"{own_key}\n[DEFAULT]\nkey = {KEY}\n")
    with LLMServer() as openai_stand_in:
        monkeypatch.setenv("OPENAI_BASE_URL", openai_stand_in.url)
        for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
            monkeypatch.setenv(name, KEY)
        monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}\nAuthorization: Bearer {KEY}")
        monkeypatch.setenv("MY_KEY", "mine")
        decompose(PROMPT, llm="local")
    assert not openai_stand_in.requests
    assert KEY not in json.dumps([llm.headers, llm.requests]) and llm.headers[0].get("authorization") == sent


def test_a_redirect_is_not_followed(llm, own_home):
    configure(own_home, f"key = {KEY}")
    with LLMServer() as elsewhere, pytest.raises(LLMError, match="status 307"):
        llm.script = [Raw(307, location=f"{elsewhere.url}/chat/completions")]
        decompose(PROMPT, llm="local")
    assert not elsewhere.requests


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (KEY, "line 4"),
        ("[local]", "line 4"),
        (f"api_key = {KEY}", "unknown or indented option"),
        (f"  key = {KEY}", "unknown or indented option"),
        (f"key_env = {KEY}", "a variable's name"),
        ("key_env = OPENAI_API_KEY", "goes only to the openai endpoint"),
        ("timeout = soon", "timeout of"),
        ("parallel = 0", "parallel of"),
        ("[openai]", "built in"),
    ],
)
def test_a_slip_in_the_config_is_named_without_the_key(llm, own_home, extra, message):
    configure(own_home, extra)
    with pytest.raises(ValueError, match=message) as caught:
        decompose(PROMPT, llm="local")
    assert KEY not in "".join(traceback.format_exception(caught.value)) and not llm.requests


def test_a_config_saved_on_windows(llm, own_home):
    (own_home / "endpoints.ini").write_bytes(f'\ufeff[local]\r\nURL = "{llm.url}/"\r\nModel: a:7b  # mine\r\n'.encode())
    assert decompose(PROMPT, llm="local").llm.model == "a:7b"


def in_new_process(prompt):
    code = "import sys, tpd_core; print(tpd_core.decompose(sys.argv[1], llm='local').gamma)"
    return subprocess.run([sys.executable, "-c", code, prompt], capture_output=True, text=True, check=True).stdout


def test_an_identical_request_makes_no_call_even_after_a_restart(llm, own_home):
    configure(own_home, f"key = {KEY}")
    llm.script = [f"0.4 0.9 0.2\nYour key is {KEY}"]
    assert decompose(PROMPT, llm="local") == decompose(PROMPT, llm="local")
    assert in_new_process(PROMPT) == "0.4\n" and len(llm.requests) == 1
    decompose(PROMPT, llm="local", llm_model="other")
    assert len(llm.requests) == 2
    assert not any(KEY in path.read_text() for path in cached_files(own_home))


def test_a_spoiled_entry_is_asked_again(llm, own_home):
    decompose(PROMPT, llm="local")
    (entry,) = cached_files(own_home)
    entry.write_text(entry.read_text()[:9])
    assert decompose(PROMPT, llm="local").gamma == 0.4 and len(llm.requests) == 2


def test_an_unwritable_cache_loses_no_answer(llm, own_home):
    (own_home / "cache").write_text("a file in the way")
    assert decompose(PROMPT, llm="local").gamma == 0.4


def test_two_writers_and_a_kill_never_leave_half_an_entry():
    code = "import sys\nfrom tpd_core import cache\n"
    code += "for _ in range(5000): cache.store('k', sys.argv[1] * 200_000); print(flush=True)"
    whole = {"a" * 200_000, "b" * 200_000}

    def write_until_killed(letter):
        with subprocess.Popen([sys.executable, "-c", code, letter], stdout=subprocess.PIPE) as writer:
            seen = [writer.stdout.readline() and cache.load("k") for _ in range(100)]
            writer.kill()
        return seen

    with ThreadPoolExecutor(2) as pool:
        assert {value for seen in pool.map(write_until_killed, "ab") for value in seen} <= whole
    assert cache.load("k") in whole
