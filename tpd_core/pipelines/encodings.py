"""The encodings of TPD's other prompts: given by the caller, or made by the pipeline's text encoder."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ..plan.model import Plan

Encoded = Sequence[Tensor]
"""The tensors that `encode_prompt` returns for one text."""
ReadyEmbeds = Mapping[str, Tensor | Encoded]
Encode = Callable[[Any], Encoded]
_ENCODER_PARTS = ("text_encoder", "tokenizer", "text_encoder_2", "tokenizer_2")


class NoTextEncoderError(ValueError):
    def __init__(self, text: str | list[str]) -> None:
        super().__init__(
            f"TPD needs the prompt {text!r} encoded too, but cannot use a text encoder here. Give it "
            "counterfactual_embeds={text: what encode_prompt returns for it}, with that text and each of "
            "counterfactual_prompts(plan, settings)."
        )


class WrongPromptError(ValueError):
    def __init__(self, plan: Plan) -> None:
        super().__init__(f"The pipeline's prompt is not the plan's ({plan.prompt!r}). Call it with prompt=plan.prompt.")


class Encodings:
    """`ready` is the caller's `counterfactual_embeds`."""

    def __init__(self, pipe: Any, ready: ReadyEmbeds | None) -> None:
        if not isinstance(ready, Mapping | None):
            raise ValueError(
                f"counterfactual_embeds is a {type(ready).__name__}; give a dict from each of "
                "counterfactual_prompts(plan, settings) to its encoding."
            )
        self._pipe, self._ready = pipe, ready or {}

    def of(self, text: str | list[str], own: Encoded, encode: Encode) -> list[Tensor]:
        """`text` encoded like `own`, the call's prompt: as many tensors, of the same batch size, device and dtype."""
        if not isinstance(text, str) or text not in self._ready:
            return [_like(*pair) for pair in zip(self._encoded(text, encode), own, strict=False)]
        ready = self._ready[text]
        given = [ready] if isinstance(ready, Tensor) else list(ready)[: len(own)]
        shapes = [list(getattr(tensor, "shape", ())) for tensor in given]
        wanted = [list(tensor.shape) for tensor in own]
        # Other padding would show up in the direction.
        if shapes not in (wanted, [[1, *shape[1:]] for shape in wanted]):
            raise ValueError(
                f"counterfactual_embeds has shapes {shapes} for {text!r}, but the prompt has {wanted}. Give all that "
                "encode_prompt returns, with the prompt's max_sequence_length."
            )
        return [_like(*pair) for pair in zip(given, own, strict=True)]

    def _encoded(self, text: str | list[str], encode: Encode) -> Encoded:
        # It is tried first, because a subclass may encode without the stock parts.
        try:
            with torch.no_grad():
                return encode(text)
        except (AttributeError, TypeError):
            if any(getattr(self._pipe, part, True) is None for part in _ENCODER_PARTS):
                raise NoTextEncoderError(text) from None
            raise


def _like(tensor: Tensor, own: Tensor) -> Tensor:
    return tensor.to(own).expand(len(own), *tensor.shape[1:])
