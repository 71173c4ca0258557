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
    frames_first: Callable[[TransformerInputs], int | None] = lambda inputs: None
    """The frame count, if frames are the slowest axis after the batch. None for [B, C, F, H, W]."""

    def as_video(self, prediction: Tensor, inputs: TransformerInputs) -> Tensor:
        """A [B, C, F, H, W] view with the elements in their old order, so that `reshape` undoes it."""
        frames = self.frames_first(inputs)
        return prediction if frames is None else prediction.reshape(len(prediction), 1, frames, 1, -1)


FAMILIES = {
    "MochiPipeline": Family(_TEXT_AND_MASK, batches_cfg=True, fps=30),
    "HunyuanVideoPipeline": Family(
        ("encoder_hidden_states", "pooled_projections", "encoder_attention_mask"), batches_cfg=False, fps=24
    ),
    "CogVideoXPipeline": Family(
        ("encoder_hidden_states",),
        batches_cfg=True,
        fps=8,
        frames_first=lambda inputs: inputs["hidden_states"].shape[1],
    ),
    "WanPipeline": Family(("encoder_hidden_states",), batches_cfg=False, fps=16),
    "LTXPipeline": Family(_TEXT_AND_MASK, batches_cfg=True, fps=25, frames_first=lambda inputs: inputs["num_frames"]),
}


def stock_class(pipe: object) -> Any:
    for base in type(pipe).__mro__:
        if base.__name__ in FAMILIES:
            return base
    raise ValueError(f"TPD cannot attach to {type(pipe).__name__}. It knows {', '.join(FAMILIES)}.")


def family_of(pipe: object) -> Family:
    return FAMILIES[stock_class(pipe).__name__]


def noise_levels(scheduler: Any) -> list[float]:
    """The flow noise level (1 is pure noise) at each of the scheduler's model calls, then the final one."""
    config = scheduler.config
    if hasattr(scheduler, "alphas_cumprod") and not config.get("use_flow_sigmas"):
        signal = scheduler.alphas_cumprod[scheduler.timesteps.cpu().long()].double()
        noise = (1 - signal).sqrt()
        return [*(noise / (noise + signal.sqrt())).tolist(), 0.0]
    levels: list[float] = (1 - scheduler.sigmas if config.get("invert_sigmas") else scheduler.sigmas).tolist()
    return levels
