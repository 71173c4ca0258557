"""The counterfactual socket's value, and the extra conds that are made from it."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from ...tpd_core import Plan
from ...tpd_core.guidance.encodings import is_same_text

Conditioning = list[list[Any]]
"""As on a CONDITIONING socket: [encoded text, options] pairs."""
Conds = list[dict[str, Any]]
"""As a guider holds them: the options, with the encoded text under cross_attn."""


@dataclass(frozen=True)
class Counterfactual:
    plan: Plan
    encode: Callable[[str], Conditioning]
    """Encodes other text just as the prompt was encoded. It keeps its results, so a text costs once."""

    @property
    def prompt(self) -> Conditioning:
        return self.encode(self.plan.prompt)

    def swap_prompt(self, positive: Conds, text: str) -> Conds:
        """The sampler's positive with `text` in place of the plan's prompt."""
        if not holds_text(positive, self.prompt):
            raise ValueError(
                "The sampler's positive does not hold the plan's prompt, so TPD would push the wrong difference; "
                "connect that prompt's conditioning, with no node between that blends or rescales the encoded text."
            )
        return swap_text(positive, self.prompt, self.encode(text))

    def is_placeholder_negative(self, negative: Conds, positive: Conds) -> bool:
        """Whether a negative only fills its socket, as it may at cfg 1: zeroed, or without the positive's image."""
        missing = positive[0].keys() - self.prompt[0][1].keys() - {key for entry in negative for key in entry}
        return bool(missing) or not any(entry["cross_attn"].any() for entry in negative if "cross_attn" in entry)

    def equals_prompt(self, text: str) -> bool:
        """As when the words in which the two differ lie past the encoder's token limit."""
        pairs = zip(self.prompt, self.encode(text), strict=True)
        return all(is_same_text(left[0], right[0]) for left, right in pairs)


def holds_text(conds: Conds, encoded: Conditioning) -> bool:
    return any(_find_text(entry, *part) is not None for entry in conds for part in encoded)


def swap_text(conds: Conds, old: Conditioning, new: Conditioning) -> Conds:
    """Images, controls, masks, hooks and other prompts all stay, so that a prediction changes by that text alone."""
    return [{**_swap_entry(entry, old, new), "uuid": uuid.uuid4()} for entry in conds]


def _swap_entry(entry: dict[str, Any], old: Conditioning, new: Conditioning) -> dict[str, Any]:
    for (old_text, old_options), (new_text, new_options) in zip(old, new, strict=True):
        if (span := _find_text(entry, old_text, old_options)) is not None:
            inherited = {key: value for key, value in entry.items() if key not in old_options or key == "hooks"}
            own = {key: value for key, value in new_options.items() if key != "hooks"}
            text = entry["cross_attn"]
            swapped = torch.cat([text[:, : span.start], new_text.to(text), text[:, span.stop :]], 1)
            return inherited | own | {"cross_attn": swapped}
    return entry


def _find_text(entry: dict[str, Any], wanted: torch.Tensor, options: dict[str, Any]) -> slice | None:
    text = entry.get("cross_attn")
    # A scheduled CLIP gives one encoding for each stretch of steps.
    if text is None or entry.get("clip_start_percent") != options.get("clip_start_percent"):
        return None
    # Conditioning (Concat) puts further text before or after the prompt.
    spans = (slice(start, start + wanted.shape[1]) for start in (0, max(0, text.shape[1] - wanted.shape[1])))
    return next((span for span in spans if is_same_text(text[:, span], wanted)), None)


def has_own_text(negative: Conds, positive: Conds) -> bool:
    texts = [entry["cross_attn"] for entry in negative if "cross_attn" in entry]
    return any(not any(is_same_text(text, entry.get("cross_attn")) for entry in positive) for text in texts)


def has_range(conds: Conds) -> bool:
    """Whether a cond, before the host has processed it, is limited to some of the steps."""
    return any(key.endswith(("start_percent", "end_percent")) for entry in conds for key in entry)


def is_active(conds: Conds, sigma: float) -> bool:
    """Outside all of its timestep ranges, the host predicts zeros for a cond."""
    sigma32 = torch.tensor(sigma, dtype=torch.float32)
    return any(c.get("timestep_end", sigma) <= sigma32 <= c.get("timestep_start", sigma) for c in conds)
