"""The CLIP that the TPD node gives out."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from comfy_execution.utils import get_executing_context

from ...tpd_core.plan.decompose import without_marks
from .counterfactual import Conditioning
from .hook import attach_prompt
from .prompts import EncodedPrompt, NodeInputs

REMEMBERED_CALLS = 16


class _Tokenized(NamedTuple):
    text: str
    again: Callable[[str], Any]
    """Tokenizes other text with the same arguments, pictures included."""
    parts: dict[str | None, Any]
    node: object


class GuidedCLIP:
    """Passes everything on to the real CLIP, and hangs TPD on the conditioning that is encoded through it.

    `tokenize` changes nothing, because a prompt enhancer sends its own instructions through the same CLIP.
    """

    _clip: Any
    _inputs: NodeInputs
    _calls: list[_Tokenized]

    def __init__(self, clip: Any, inputs: NodeInputs) -> None:
        vars(self).update(_clip=clip, _inputs=inputs, _calls=[])

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_clip"), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._clip, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """For nodes that check what they are given with isinstance."""
        return type(self._clip)

    def clone(self, *args: Any, **kwargs: Any) -> "GuidedCLIP":
        return GuidedCLIP(self._clip.clone(*args, **kwargs), self._inputs)

    def tokenize(self, text: Any, *args: Any, **kwargs: Any) -> Any:
        clip, node = self._clip, get_executing_context()
        tokens = clip.tokenize(text, *args, **kwargs)
        call = _Tokenized(text, lambda other: clip.tokenize(other, *args, **kwargs), _parts(tokens), node)
        # Other nodes' calls are dropped, so that their pictures can be freed.
        self._calls[:] = [call, *(earlier for earlier in self._calls if earlier.node == node)][:REMEMBERED_CALLS]
        return tokens

    def encode_from_tokens_scheduled(self, tokens: Any, *args: Any, **kwargs: Any) -> Conditioning:
        clip = self._clip
        return self._encode(tokens, lambda chosen: clip.encode_from_tokens_scheduled(chosen, *args, **kwargs))

    def encode_from_tokens(self, tokens: Any, return_pooled: Any = False, return_dict: bool = False) -> Any:
        """Older nodes call this. Only its dict has room for TPD."""
        if not return_dict:
            return self._clip.encode_from_tokens(tokens, return_pooled)
        ((text, options),) = self._encode(tokens, partial(_encode_as_dict, self._clip, return_pooled))
        options["cond"] = text
        return options

    def _encode(self, tokens: Any, encode_tokens: Callable[[Any], Conditioning]) -> Conditioning:
        # A node with a text for each of several encoders merges their tokens. TPD follows the longest that splits.
        sources = {
            name: call
            for name, part in _parts(tokens).items()
            for call in reversed(self._calls)
            if call.parts.get(name) is part and isinstance(call.text, str)
        }
        if not sources:
            return encode_tokens(tokens)
        cleaned = {call.text: without_marks(call.text) for call in sources.values()}
        typed = max(cleaned, key=lambda text: (cleaned[text] is not None, len(text)))
        tokenizers = {name: call.again for name, call in sources.items() if call.text == typed}

        @cache
        def encode(text: str) -> Conditioning:
            return encode_tokens(tokens if text == typed else _retokenized(tokens, tokenizers, text))

        prompt = EncodedPrompt(self._inputs, typed, cleaned[typed] or typed, encode)
        return attach_prompt(encode(prompt.encoded), prompt)


def _parts(tokens: Any) -> dict[str | None, Any]:
    """ComfyUI's tokenizers give one part for each text encoder."""
    return dict(tokens) if isinstance(tokens, dict) else {None: tokens}


def _retokenized(tokens: Any, tokenizers: dict[str | None, Callable[[str], Any]], text: str) -> Any:
    results = {again: _parts(again(text)) for again in set(tokenizers.values())}
    if not isinstance(tokens, dict):
        return results[tokenizers[None]][None]
    # Which parts there are can depend on the text, as HunyuanVideo 1.5's for words in quotes does.
    others = {name: part for name, part in tokens.items() if name not in tokenizers}
    return {name: part for parts in results.values() for name, part in parts.items()} | others


def _encode_as_dict(clip: Any, return_pooled: Any, tokens: Any) -> Conditioning:
    options = clip.encode_from_tokens(tokens, return_pooled=return_pooled, return_dict=True)
    return [[options.pop("cond"), options]]
