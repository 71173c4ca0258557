"""The sampling benchmark's variants in diffusers."""

from functools import partial
from typing import Any

import torch
from diffusers import FlowMatchEulerDiscreteScheduler, WanPipeline, WanTransformer3DModel
from measuring import Task
from workload import BOUNDS, PROMPT, SCENE, SHIFT, Wan, literal_tpd

from tpd_core import Settings, decompose
from tpd_core.pipelines import attach


def variants(wan: Wan, steps: int, cfg: float, device: str) -> tuple[dict[str, dict[str, Task]], torch.nn.Module]:
    dtype = torch.float32 if device == "cpu" else torch.bfloat16

    def embed(text: str) -> torch.Tensor:
        return wan.embed(text).to(device, dtype)

    class Pipeline(WanPipeline):
        def _get_t5_prompt_embeds(self, prompt: Any = None, *_: Any, **__: Any) -> torch.Tensor:
            return embed(prompt[0])

    sizes = {"text_dim": wan.text_dim, "ffn_dim": wan.ffn_dim, "num_layers": wan.layers}
    model = WanTransformer3DModel(num_attention_heads=wan.heads, attention_head_dim=wan.dim // wan.heads, **sizes)
    model, scheduler = model.eval().to(device).type(dtype), FlowMatchEulerDiscreteScheduler(shift=SHIFT)
    pipe: Any = Pipeline(tokenizer=None, text_encoder=None, vae=None, scheduler=scheduler, transformer=model)
    pipe.set_progress_bar_config(disable=True)
    plan, clip = decompose(PROMPT), {"height": wan.height, "width": wan.width, "num_frames": wan.frames}
    stock = partial(pipe, PROMPT, "", **clip, num_inference_steps=steps, guidance_scale=cfg, output_type="latent")

    def guided(schedule: str) -> None:
        with attach(pipe, plan, Settings(schedule=schedule, bound=BOUNDS[schedule])):
            stock()

    @torch.no_grad()
    def literal() -> None:
        scheduler.set_timesteps(steps, device)
        latent, texts = pipe.prepare_latents(1, **clip, device=device), [embed(text) for text in ("", PROMPT, SCENE)]
        for step, timestep in enumerate(scheduler.timesteps):
            uncond, text, scene = (model(latent.to(dtype), timestep[None], words)[0] for words in texts)
            latent = scheduler.step(literal_tpd(uncond, text, scene, cfg, step / steps), timestep, latent)[0]

    tasks: dict[str, Task] = {"cfg": stock, "literal": literal, **{name: partial(guided, name) for name in BOUNDS}}
    return {"diffusers": tasks}, model
