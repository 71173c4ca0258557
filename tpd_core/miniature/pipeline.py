"""The miniature as a diffusers pipeline."""

from typing import Any, ClassVar

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, WanPipeline, WanTransformer3DModel

from .codec import FRAME_STRIDE, Codec
from .vocabulary import encode_prompts
from .weights import ARCHITECTURE, SHIFT, load_weights
from .world import KEY_FRAMES, SIZE

CLIP_SIZE = {"height": SIZE, "width": SIZE, "num_frames": (KEY_FRAMES - 1) * FRAME_STRIDE + 1}
STEPS, CFG, FPS = 20, 4.5, 12


class MiniaturePipeline(WanPipeline):
    """The stock Wan pipeline and its sampling loop, with the miniature's vocabulary in place of T5."""

    codec: Codec
    own_sampling: ClassVar = {
        "width": SIZE,
        "height": SIZE,
        "frames": CLIP_SIZE["num_frames"],
        "steps": STEPS,
        "cfg": CFG,
        "fps": FPS,
    }

    def _get_t5_prompt_embeds(
        self, prompt: Any = None, num_videos_per_prompt: int = 1, *_: Any, **__: Any
    ) -> torch.Tensor:
        return encode_prompts(prompt).repeat_interleave(num_videos_per_prompt, 0).to(self.transformer.device)

    def render(self, prompt: str, seeds: list[int], steps: int = STEPS, cfg: float = CFG) -> torch.Tensor:
        """One clip for each seed: [clips, frames, height, width, 3] in 0..1."""
        latents = self(
            prompt=prompt,
            num_inference_steps=steps,
            guidance_scale=cfg,
            num_videos_per_prompt=len(seeds),
            generator=[torch.Generator().manual_seed(seed) for seed in seeds],
            output_type="latent",
            **CLIP_SIZE,
        ).frames
        return self.codec.decode(latents.cpu()).movedim(1, -1)


def load_pipeline() -> MiniaturePipeline:
    state, codec = load_weights()
    transformer = WanTransformer3DModel(**ARCHITECTURE).eval()
    transformer.load_state_dict(state)
    scheduler = FlowMatchEulerDiscreteScheduler(shift=SHIFT)
    pipe = MiniaturePipeline(tokenizer=None, text_encoder=None, vae=None, scheduler=scheduler, transformer=transformer)
    pipe.codec = codec
    pipe.set_progress_bar_config(disable=True)
    return pipe
