"""How each diffusers video pipeline calls its transformer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

TransformerInputs = Mapping[str, Any]
_TEXT_AND_MASK = ("encoder_hidden_states", "encoder_attention_mask")


@dataclass(frozen=True)
class Family:
    text_inputs: tuple[str, ...]
    """The transformer's names for what `encode_prompt` returns, in order."""
    batches_cfg: bool
    """One call on [negative, prompt], as against a call on the prompt and then one on the negative."""
    fps: int
    as_video: Callable[[Tensor, TransformerInputs], Tensor] = lambda latent, inputs: latent
    """A [B, C, F, H, W] view of a latent or a prediction."""


def _tokens_as_video(tokens: Tensor, inputs: TransformerInputs) -> Tensor:
    video: Tensor = tokens.unflatten(1, (inputs["num_frames"], inputs["height"], inputs["width"]))
    return video.movedim(-1, 1)


FAMILIES = {
    "MochiPipeline": Family(_TEXT_AND_MASK, batches_cfg=True, fps=30),
    "HunyuanVideoPipeline": Family(
        ("encoder_hidden_states", "pooled_projections", "encoder_attention_mask"), batches_cfg=False, fps=24
    ),
    "CogVideoXPipeline": Family(
        ("encoder_hidden_states",),
        batches_cfg=True,
        fps=8,
        as_video=lambda latent, inputs: latent.transpose(1, 2),
    ),
    "WanPipeline": Family(("encoder_hidden_states",), batches_cfg=False, fps=16),
    "LTXPipeline": Family(_TEXT_AND_MASK, batches_cfg=True, fps=25, as_video=_tokens_as_video),
}


def stock_class(pipe: object) -> Any:
    for base in type(pipe).__mro__:
        if base.__name__ in FAMILIES:
            return base
    raise ValueError(f"TPD cannot attach to {type(pipe).__name__}. It knows {', '.join(FAMILIES)}.")


def family_of(pipe: object) -> Family:
    return FAMILIES[stock_class(pipe).__name__]
