"""The client against a real language model behind a real server, on loopback. Run with `make test-real`."""

import pytest
from real_server import serving

from tpd_core import decompose
from tpd_core.llm import LLMError

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def config():
    with serving(MODEL) as text:
        yield text


@pytest.fixture(autouse=True)
def endpoint(config, own_home):
    (own_home / "endpoints.ini").write_text(config)


def test_a_real_model_gives_the_triple_and_it_is_cached(own_home):
    plan = decompose("a calm bay where | a storm rolls in", llm="real")
    print(f"\n{plan.describe()}")
    assert (plan.sources.gamma, plan.llm.model) == ("llm", MODEL) and plan.rho_early > plan.rho_late
    assert len(list(own_home.glob("cache/**/*.json"))) == 1


def test_its_clauses_are_usable_or_marked_as_fallback():
    # This server ignores the schema.
    plan = decompose("a leaf turning from green to red", llm="real")
    print(f"\n{plan.describe()}")
    assert plan.early != plan.prompt if plan.events else plan.sources.clauses in ("llm", "fallback")


def test_an_unknown_model_is_an_error():
    with pytest.raises(LLMError, match="'no-such-model'"):
        decompose("a | b", llm="real", llm_model="no-such-model")
