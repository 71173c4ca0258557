import pytest
from llm_server import LLMServer

pytest_plugins = ["comfy_install"]


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test reads the user's endpoints, cache or key. Without a key, the built-in endpoint is never called."""
    monkeypatch.setenv("TPD_HOME", str(tmp_path / "tpd-home"))
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "tpd-home").mkdir()
    return tmp_path / "tpd-home"


@pytest.fixture
def llm(own_home):
    """A scripted chat server, configured as the endpoint `local`."""
    with LLMServer() as server:
        (own_home / "endpoints.ini").write_text(f"[local]\nurl = {server.url}\nmodel = tiny\n")
        yield server


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    import tiny_scorers  # slow to load

    folder = tmp_path_factory.mktemp("scorers")
    return {"clip_model": tiny_scorers.save_clip(folder / "c"), "blip_model": tiny_scorers.save_blip(folder / "b")}
