"""The counterfactual socket's value, and the extra conds that are made from it."""

import uuid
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
    prompt: Conditioning
    prefixes: tuple[Conditioning, ...]
    """The scene, then the scene with one more event at a time."""
    empty: Conditioning

    def swap_prompt(self, positive: Conds, replacement: Conditioning) -> Conds:
        """The sampler's positive with other text in place of the plan's prompt.

        Images, controls, masks, hooks and other prompts all stay, so that a difference between
        the two predictions is due to that text alone.
        """
        swapped = [self._swap_entry(entry, replacement) for entry in positive]
        if not any(swapped):
            raise ValueError(
                f"The sampler's positive does not hold the plan's prompt ({self.plan.prompt!r}), so TPD would push "
                "the wrong difference. Connect the positive of TPD Counterfactual Conditioning, and do not pass it "
                "through a node that blends or rescales the encoded text."
            )
        return [{**(new or old), "uuid": uuid.uuid4()} for old, new in zip(positive, swapped, strict=True)]

    def is_placeholder_negative(self, negative: Conds, positive: Conds) -> bool:
        """Whether a negative only fills its socket, as it may at cfg 1: zeroed, or without the positive's image."""
        missing = positive[0].keys() - self.prompt[0][1].keys() - {key for entry in negative for key in entry}
        return bool(missing) or not any(entry["cross_attn"].any() for entry in negative if "cross_attn" in entry)

    def equals_prompt(self, other: Conditioning) -> bool:
        """As when the words in which the two differ lie past the encoder's token limit."""
        return all(is_same_text(left[0], right[0]) for left, right in zip(self.prompt, other, strict=True))

    def _swap_entry(self, entry: dict[str, Any], replacement: Conditioning) -> dict[str, Any] | None:
        text = entry.get("cross_attn")
        # A scheduled CLIP gives one encoding for each stretch of steps.
        for (prompt, prompt_options), (other, other_options) in zip(self.prompt, replacement, strict=True):
            if text is None or entry.get("clip_start_percent") != prompt_options.get("clip_start_percent"):
                continue
            # Conditioning (Concat) puts further text before or after the prompt.
            for start in {0, max(0, text.shape[1] - prompt.shape[1])}:
                end = start + prompt.shape[1]
                if is_same_text(text[:, start:end], prompt):
                    inherited = {k: v for k, v in entry.items() if k not in prompt_options or k == "hooks"}
                    own = {k: v for k, v in other_options.items() if k != "hooks"}
                    return (
                        inherited | own | {"cross_attn": torch.cat([text[:, :start], other.to(text), text[:, end:]], 1)}
                    )
        return None


def has_own_text(negative: Conds, positive: Conds) -> bool:
    texts = [entry["cross_attn"] for entry in negative if "cross_attn" in entry]
    return any(not any(is_same_text(text, entry.get("cross_attn")) for entry in positive) for text in texts)


def is_active(conds: Conds, sigma: float) -> bool:
    """Outside all of its timestep ranges, the host predicts zeros for a cond."""
    sigma32 = torch.tensor(sigma, dtype=torch.float32)
    return any(c.get("timestep_end", sigma) <= sigma32 <= c.get("timestep_start", sigma) for c in conds)
