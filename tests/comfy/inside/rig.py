"""Samples through the real nodes, and checks each step against stock predictions and the formulas."""

import math
from dataclasses import dataclass, replace

import reference
import tiny_models
import torch
from comfy.patcher_extension import WrappersMP
from host import node, outputs

PROMPT, EARLY = "a calm bay where a storm rolls in", "a calm bay"
ALPHA0, RHO_GAP = 300, 0.4


@dataclass
class Call:
    x: torch.Tensor
    sigma: torch.Tensor
    denoised: torch.Tensor


def with_wrapper(model, kind, wrapper):
    model = model.clone()
    model.add_wrapper_with_key(kind, "test", wrapper)
    return model


def recording(model, calls):
    """The model, noting what the sampler asks its guider and what it gets."""

    class Spy:
        def __init__(self, guider):
            self._guider = guider

        def __getattr__(self, name):
            return getattr(self._guider, name)

        def __call__(self, x, sigma, **options):
            calls.append(Call(x.clone(), sigma.clone(), None))
            calls[-1].denoised = (denoised := self._guider(x, sigma, **options)).clone()
            return denoised

    return with_wrapper(model, WrappersMP.SAMPLER_SAMPLE, lambda run, guider, *args: run(Spy(guider), *args))


def cfg_guider(model, positive, negative, cfg):
    if negative is None:
        return node("BasicGuider", model=model, conditioning=positive)
    return node("CFGGuider", model=model, positive=positive, negative=negative, cfg=cfg)


class Rig:
    """One model and prompt. `shape` is what the graph does to a conditioning on its way to the sampler."""

    bound = "relative"

    def __init__(self, name, negative="blurry", cfg=4.0, steps=5, model=None, clip=None, prompt=PROMPT):
        self.name, self.cfg, self.negative_text, self.prompt = name, cfg, negative, prompt
        self.base = model or tiny_models.model(name)
        self.clip = clip or tiny_models.clip(name)
        self.latent = tiny_models.latent(name)
        self.sigmas = node("BasicScheduler", model=self.base, scheduler="simple", steps=steps, denoise=1.0)
        self.shape = lambda conditioning: conditioning
        self.shape_negative = None
        self.sampler = "euler"
        self.passes = 0
        plan = node("TPDDecompose", prompt=prompt)
        self.early = plan.early
        encoded = outputs("TPDCounterfactualConditioning", clip=self.clip, plan=plan, negative=negative or "")
        self._positive, self.counterfactual, self._negative = encoded

    @property
    def positive(self):
        return self.shape(self._positive)

    @property
    def negative(self):
        return None if self.negative_text is None else (self.shape_negative or self.shape)(self._negative)

    def encode(self, text):
        return self.shape(node("CLIPTextEncode", clip=self.clip, text=text))

    def encode_every_text_as_the_prompt(self):
        self.counterfactual = replace(self.counterfactual, encode=lambda _: self._positive)

    def controls(self, strength=1.0, schedule="paper", **settings):
        settings = {"method": "tpd", "bound": self.bound, "beta": 10.0, "q": 1.0, "alpha0": ALPHA0, **settings}
        self.settings = made = node("TPDSettings", **settings)
        return {"counterfactual": self.counterfactual, "strength": strength, "schedule": schedule, "settings": made}

    def apply(self, model=None, **controls):
        return node("TPDApply", model=model or self.base, **self.controls(**controls))

    def watched(self, model):
        """The model, with its calls noted in `calls` and its passes counted in `passes`."""
        self.calls, self.passes = [], 0

        def count(run, x, *args, **kwargs):
            self.passes += len(x) // len(self.calls[-1].x)
            return run(x, *args, **kwargs)

        return with_wrapper(recording(model, self.calls), WrappersMP.APPLY_MODEL, count)

    def run_guider(self, guider, sigmas=None, latent=None, noise=None):
        return node(
            "SamplerCustomAdvanced",
            noise=noise or node("RandomNoise", noise_seed=1),
            guider=guider,
            sampler=node("KSamplerSelect", sampler_name=self.sampler),
            sigmas=self.sigmas if sigmas is None else sigmas,
            latent_image=latent or self.latent,
        )

    def run(self, model, **options):
        return self.run_guider(cfg_guider(self.watched(model), self.positive, self.negative, self.cfg), **options)

    def run_route(self, route, model=None, **controls):
        """TPDGuider with SamplerCustomAdvanced; or KSampler, with TPDApply, the TPD node ("wire") or neither."""
        model = self.watched(model or self.base)
        conds = {"positive": self.positive, "negative": self.negative, "cfg": self.cfg}
        if route == "guider":
            return self.run_guider(node("TPDGuider", model=model, **conds, **self.controls(**controls)))
        if route == "wire":
            conds |= self._through_the_wire(**controls)
        model = self.apply(model, **controls) if route == "apply" else model
        options = {"seed": 1, "steps": len(self.sigmas) - 1, "sampler_name": self.sampler, "scheduler": "simple"}
        return node("KSampler", model=model, latent_image=self.latent, **conds, **options)

    def _through_the_wire(self, **controls):
        inputs = {name: value for name, value in self.controls(**controls).items() if name != "counterfactual"}
        clip = node("TPDGuidance", clip=self.clip, **inputs)
        positive, negative = (node("CLIPTextEncode", clip=clip, text=t) for t in (self.prompt, self.negative_text))
        return {"positive": self.shape(positive), "negative": (self.shape_negative or self.shape)(negative)}

    def replay(self, make_guider, model=None):
        """What a stock guider predicts at the last run's latents."""
        predictions = []

        def ask(_run, guider, _sigmas, options, _callback, noise, *_):
            predictions.extend(guider(c.x, c.sigma, model_options=options["model_options"]) for c in self.calls)
            return noise

        self.run_guider(make_guider(with_wrapper(model or self.base, WrappersMP.SAMPLER_SAMPLE, ask)))
        return predictions

    def alone(self, conditioning, model=None):
        return self.replay(lambda m: cfg_guider(m, conditioning, None, 1), model)

    def video(self, tensor):
        shape = flat(self.latent)[0].shape
        return tensor.flatten(1)[:, : math.prod(shape[1:])].reshape(shape)

    def unit(self, sigma):
        """Change in the denoised latent for a change of 1 in the model's output."""
        return -sigma / math.sqrt(1 + sigma**2) if self.name == "cogvideox" else -sigma

    def levels(self):
        return self.sigmas / (1 + self.sigmas) if self.name == "cogvideox" else self.sigmas

    def check(self, host=None, plain=None, uncond=None, stock=None, **formula):
        """Each call of the last run is the stock result plus the correction from separate stock predictions.

        `host` is the model with the graph's other patches, and `plain` has those that also act on a lone branch.
        `uncond` is the reference's conditioning, or its predictions. `stock` makes the guider, if it is not CFGGuider.
        """
        has_negative = self.negative_text not in (None, self.prompt)
        uncond = uncond or (self.negative if has_negative else self.encode(""))
        cfgs = self.cfg if isinstance(self.cfg, list) else [self.cfg if has_negative else 1] * len(self.sigmas)
        stock = self.replay(stock or (lambda m: cfg_guider(m, self.positive, self.negative, self.cfg)), host or plain)
        branches = [uncond if torch.is_tensor(uncond[0]) else self.alone(uncond, plain)]
        branches += [self.alone(self.encode(text), plain) for text in (self.prompt, self.early)]
        steps, pushes = len(self.sigmas) - 1, []
        for call, expected, *predictions in zip(self.calls, stock, *branches, strict=True):
            sigma = float(call.sigma[0])
            step = min(steps - 1, max(j for j in range(steps + 1) if j == 0 or self.sigmas[j] >= sigma * (1 - 1e-4)))
            u, t, e = map(self.video, predictions)
            if self.settings.is_from_paper:
                unit, formula = self.unit(sigma), {"alpha": ALPHA0 * RHO_GAP, **formula}
                fix = unit * reference.correction(u / unit, t / unit, e / unit, cfgs[step], step / steps, **formula)
            else:
                fix = reference.default_correction(*self._as_kept(self.video(expected), t - e), cfgs[step], **formula)
                fix *= reference.window_share(self.levels(), step, t[0, :, 0].numel())
            change = call.denoised - expected
            scale = (t - u).norm() + fix.norm()
            assert (self.video(change) - fix).norm() < 2e-3 * scale + 1e-4, f"step {step}"
            assert not change.flatten(1)[:, fix[0].numel() :].any(), "only the video may change"
            pushes.append(fix.norm() / scale)
        assert max(pushes) > 0.2, "the correction is too small for this check to mean anything"

    def _as_kept(self, denoised, direction):
        """Under a noise mask, the sampler keeps the given latent."""
        if (mask := self.latent.get("noise_mask")) is None:
            return denoised, direction
        given = self.base.model.process_latent_in(self.latent["samples"])
        return mask * denoised + (1 - mask) * given, mask * direction


def flat(latent):
    samples = latent["samples"]
    return list(samples.unbind()) if samples.is_nested else [samples]
