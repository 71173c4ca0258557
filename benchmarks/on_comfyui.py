"""The sampling benchmark's variants in ComfyUI. This is imported in ComfyUI's own interpreter."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from measuring import Task, test_helper
from workload import BOUNDS, PROMPT, SCENE, SHIFT, Wan, literal_tpd

host = test_helper("host")
Variants = tuple[dict[str, dict[str, Task]], torch.nn.Module]


class Graph:
    """The nodes from a model to its sampled latent."""

    def __init__(self, model: Any, clip: Any, prompt: str, size: tuple[int, int, int], steps: int, cfg: float) -> None:
        self.model, self.clip, self.prompt, self.steps = model, clip, prompt, steps
        plan = host.node("TPDDecompose", prompt=prompt)
        positive, self.counterfactual, negative = host.outputs("TPDCounterfactualConditioning", clip=clip, plan=plan)
        self.conds = {"positive": positive, "negative": negative, "cfg": cfg}
        self.latent = {"samples": torch.zeros(1, 16, (size[2] - 1) // 4 + 1, size[1] // 8, size[0] // 8)}

    @staticmethod
    def _controls(schedule: str) -> dict[str, Any]:
        settings = host.node("TPDSettings", method="tpd", bound=BOUNDS[schedule], beta=10.0, q=1.0)
        return {"strength": 1.0, "schedule": schedule, "settings": settings}

    def _tpd(self, model: Any, schedule: str) -> dict[str, Any]:
        return {"model": model, "counterfactual": self.counterfactual, **self._controls(schedule)}

    @torch.inference_mode()
    def _ksampler(self, model: Any, conds: dict[str, Any]) -> None:
        options = {"seed": 1, "steps": self.steps, "sampler_name": "euler", "scheduler": "simple"}
        host.node("KSampler", model=model, latent_image=self.latent, **conds, **options)

    def one_wire(self, schedule: str = "") -> None:
        """With its planning and encoding, which the other routes have done beforehand."""
        clip = host.node("TPDGuidance", clip=self.clip, **self._controls(schedule)) if schedule else self.clip
        positive, negative = (host.node("CLIPTextEncode", clip=clip, text=text) for text in (self.prompt, ""))
        self._ksampler(self.model, self.conds | {"positive": positive, "negative": negative})

    def applied(self, schedule: str = "", model: Any = None) -> None:
        model = model or self.model
        self._ksampler(host.node("TPDApply", **self._tpd(model, schedule)) if schedule else model, self.conds)

    def guided(self, schedule: str = "") -> None:
        inputs = self._tpd(self.model, schedule) if schedule else {"model": self.model}
        self.sample(host.node("TPDGuider" if schedule else "CFGGuider", **inputs, **self.conds))

    @torch.inference_mode()
    def sample(self, guider: Any) -> None:
        sigmas = host.node("BasicScheduler", model=self.model, scheduler="simple", steps=self.steps, denoise=1.0)
        noise, sampler = host.node("RandomNoise", noise_seed=1), host.node("KSamplerSelect", sampler_name="euler")
        host.node(
            "SamplerCustomAdvanced",
            noise=noise,
            guider=guider,
            sampler=sampler,
            sigmas=sigmas,
            latent_image=self.latent,
        )


def variants(wan: Wan, steps: int, cfg: float, device: str) -> Variants:
    host.load_host(cpu=device == "cpu")
    import comfy.model_patcher
    import comfy.samplers
    import comfy.supported_models

    sizes = {"dim": wan.dim, "num_heads": wan.heads, "ffn_dim": wan.ffn_dim, "num_layers": wan.layers}
    config = comfy.supported_models.WAN21_T2V(
        {"image_model": "wan2.1", "model_type": "t2v", "text_dim": wan.text_dim, **sizes}
    )
    dtype = torch.float32 if device == "cpu" else torch.bfloat16
    config.set_inference_dtype(dtype, None)
    built = config.get_model({})
    test_helper("tiny_models").fill(built.diffusion_model)
    built.diffusion_model.to(dtype)
    built.diffusion_model.patch_embedding.float()  # Wan hands this layer float32 whatever the model's dtype
    built.model_sampling.set_parameters(shift=SHIFT)
    model = comfy.model_patcher.ModelPatcher(built, torch.device(device), torch.device("cpu"))
    clip = SimpleNamespace(tokenize=str, encode_from_tokens_scheduled=lambda text: [[wan.embed(text), {}]])
    graph = Graph(model, clip, PROMPT, (wan.width, wan.height, wan.frames), steps, cfg)

    class Literal(comfy.samplers.CFGGuider):
        step = -1

        def predict_noise(self, x: Any, timestep: Any, model_options: Any = None, seed: Any = None) -> Any:
            self.step += 1
            # One batch of three is slower on a CPU, which would flatter TPD.
            (uncond, text), (scene,) = (
                comfy.samplers.calc_cond_batch(self.inner_model, conds, x, timestep, model_options)
                for conds in ([self.conds["negative"], self.conds["positive"]], [self.conds["scene"]])
            )
            return literal_tpd(uncond, text, scene, cfg, self.step / steps)

    def literal() -> None:
        guider, texts = Literal(model), {"negative": "", "positive": PROMPT, "scene": SCENE}
        guider.inner_set_conds({name: clip.encode_from_tokens_scheduled(text) for name, text in texts.items()})
        graph.sample(guider)

    return {
        route: {"cfg": run, "literal": literal} | {name: partial(run, name) for name in BOUNDS}
        for route, run in (("TPD", graph.one_wire), ("TPDApply", graph.applied), ("TPDGuider", graph.guided))
    }, built


def cache_variants(_: Wan, steps: int, cfg: float, device: str) -> Variants:
    """On the miniature, since what a cache can skip depends on trained weights."""
    host.load_host(cpu=device == "cpu")
    model, clip = host.outputs("TPDLoadMiniature")[:2]
    graph = Graph(model, clip, "a quiet desert where a red ball rolls in", (64, 64, 29), steps, cfg)
    cached = host.node(
        "EasyCache", model=model, reuse_threshold=0.2, start_percent=0.15, end_percent=0.95, verbose=False
    )
    return {
        "TPDApply": {
            f"{schedule or 'cfg'}{suffix}": partial(graph.applied, schedule, used)
            for schedule in ("", "standard", "fast")
            for suffix, used in (("", model), (" with EasyCache", cached))
        }
    }, model.model
