"""The client against a real language model behind a real server, on loopback. Run with `make test-real`."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tpd_core import decompose
from tpd_core.llm import Chat, LLMError

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with subprocess.Popen([*command, "--device", "cpu", "--dtype", "float32"]) as server:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if server.poll() is not None or probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.5)
            yield port
        finally:
            server.kill()


@pytest.fixture(autouse=True)
def endpoint(port, own_home):
    (own_home / "endpoints.ini").write_text(f"[real]\nurl = http://127.0.0.1:{port}/v1\nmodel = {MODEL}\ntimeout = 400")


def test_a_real_reply_is_read_and_cached(own_home):
    with Chat("real") as chat:
        answer = chat.ask("Answer briefly.", "What is the capital of France?", lambda reply: reply or None, "")
    assert "Paris" in answer.value and len(list(own_home.glob("cache/**/*.json"))) == 1


@pytest.mark.parametrize("prompt", ["a calm bay where a storm rolls in", "a leaf turning from green to red"])
def test_a_plan_is_the_models_own_or_marked_as_fallback(prompt):
    # A model this small seldom follows the format. Either outcome must be reported as what it is.
    plan = decompose(prompt, llm="real")
    print(f"\n{plan.describe()}")
    assert plan.llm.model == MODEL
    assert (plan.sources.gamma if plan.events else plan.sources.clauses) in ("llm", "fallback")


def test_an_unknown_model_is_an_error():
    with pytest.raises(LLMError, match="'no-such-model'"):
        decompose("a | b", llm="real", llm_model="no-such-model")
