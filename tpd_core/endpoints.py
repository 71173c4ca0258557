"""Where LLM requests go. Addresses and keys live here, so that a workflow can only name an endpoint."""

import configparser
import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from .checks import optional_number, require_choice, require_number

BUILT_IN = "openai"
NO_LLM = "none"
TEXT_ENCODER = "text encoder"  # the graph's own, in ComfyUI
DEFAULT_TIMEOUT = 30.0
DEFAULT_PARALLEL = 16
_COUNTS = ("max_tokens", "parallel")
_OPTIONS = ("url", "model", "key", "key_env", "timeout", *_COUNTS)


@dataclass(frozen=True)
class Endpoint:
    name: str
    url: str = field(repr=False)
    model: str
    key: str = field(repr=False)
    key_env: str = ""
    """The environment variable that the key came from, if any."""
    timeout: float = DEFAULT_TIMEOUT
    max_tokens: int | None = None
    parallel: int = DEFAULT_PARALLEL

    @property
    def address(self) -> str:
        """Tells one url from another in results that people share. A url may hold a secret, so this is its hash."""
        return hashlib.sha256(self.url.rstrip("/").encode()).hexdigest()[:12]


def tpd_home() -> Path:
    """Outside ComfyUI's folders, which its server hands out."""
    return Path(os.environ.get("TPD_HOME") or Path.home() / ".tpd").expanduser()


def config_path() -> Path:
    return tpd_home() / "endpoints.ini"


def _read_config() -> configparser.ConfigParser:
    # With no section of defaults, one endpoint can never inherit another's key.
    config = configparser.ConfigParser(interpolation=None, default_section="\n", inline_comment_prefixes=("#", ";"))
    path = config_path()
    try:
        config.read_string(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except configparser.Error as error:
        # The parser's own message quotes the line, which may hold a key.
        line = getattr(error, "lineno", None) or getattr(error, "errors", [("?",)])[0][0]
        raise ValueError(
            f"{path}, line {line}: write each [name] once, with 'option = value' lines under it."
        ) from None
    for name in (BUILT_IN, NO_LLM, TEXT_ENCODER):
        if name in config:
            raise ValueError(f"{path}: the name [{name}] is built in; give your endpoint another.")
    return config


def endpoint_names() -> list[str]:
    return [BUILT_IN, *_read_config().sections()]


def load_endpoint(name: str) -> Endpoint:
    if name == BUILT_IN:
        url = os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1"
        return Endpoint(name, url, "gpt-4o", os.environ.get("OPENAI_API_KEY", "").strip(), "OPENAI_API_KEY")
    config = _read_config()
    require_choice(f"The endpoint's name (defined in {config_path()})", name, [BUILT_IN, *config.sections()])
    options = {option: value.strip("\"'") for option, value in config[name].items()}
    where = f"[{name}] in {config_path()}"
    if not options.keys() <= set(_OPTIONS) or any("\n" in value for value in options.values()):
        raise ValueError(f"{where} has an unknown or indented option; the options are {', '.join(_OPTIONS)}.")
    if not options.get("url", "").startswith(("http://", "https://")):
        raise ValueError(
            f"{where} needs a url that starts with http:// or https://, such as http://localhost:11434/v1."
        )
    key_env = options.get("key_env", "")
    if key_env and ("key" in options or not (key_env.isidentifier() and key_env.isupper())):
        raise ValueError(f"{where} takes either key, or key_env with a variable's name, such as OPENROUTER_API_KEY.")
    if key_env.startswith("OPENAI_"):
        raise ValueError(f"{where} asks for {key_env}, which goes only to the openai endpoint; give it its own key.")
    timeout = optional_number(f"timeout of {where}", options.get("timeout")) or DEFAULT_TIMEOUT
    require_number(f"timeout of {where}", timeout)
    counts = {option: _count(f"{option} of {where}", options[option]) for option in _COUNTS if options.get(option)}
    key = os.environ.get(key_env, "") if key_env else options.get("key", "")
    return Endpoint(name, options["url"], options.get("model", ""), key.strip(), key_env, timeout, **counts)


def _count(name: str, text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more.")
    return int(text)
