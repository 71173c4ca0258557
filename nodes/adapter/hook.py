"""Carries a prompt from its encoding to any sampler, as a hook on the conditioning."""

from typing import Any

import comfy.hooks
import comfy.samplers
from comfy.patcher_extension import WrappersMP

from .counterfactual import Conditioning, Conds
from .prompts import EncodedPrompt, sample
from .sampling import Sampling

KEY = "tpd_prompt"


class _PromptHook(comfy.hooks.TransformerOptionsHook):
    def __init__(self, prompt: EncodedPrompt | None = None) -> None:
        super().__init__({"wrappers": {WrappersMP.OUTER_SAMPLE: {KEY: [_sample]}}})
        self.prompt = prompt

    def clone(self) -> "_PromptHook":
        clone: _PromptHook = super().clone()
        clone.prompt = self.prompt
        return clone

    def __deepcopy__(self, _: Any) -> "_PromptHook":
        return self.clone()


class _Options(dict[str, Any]):
    """A conditioning's options, which do not own up to our hook until a guider has taken them.

    A guider that sees any hook loads its model again without dynamic VRAM, since hooks may change weights. Ours does
    not, and is gone before the first step. Options that another node rebuilds still work, at the price of that reload.
    """

    def copy(self) -> "_Options":
        return _Options(self)

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) and not (key == "hooks" and self._hides_hooks)

    def __setitem__(self, key: str, value: Any) -> None:
        # A node that saw no hooks here would put its own in place of ours.
        adds_hooks = key == "hooks" and self._hides_hooks
        super().__setitem__(key, self["hooks"].clone_and_combine(value) if adds_hooks else value)

    @property
    def _hides_hooks(self) -> bool:
        hooks = _hooks_of(self)
        return "uuid" not in self and bool(hooks) and all(isinstance(hook, _PromptHook) for hook in hooks)


def attach_prompt(conditioning: Conditioning, prompt: EncodedPrompt) -> Conditioning:
    ours = _group([_PromptHook(prompt)])
    return [
        [text, _Options(options, hooks=ours.clone_and_combine(options.get("hooks")))] for text, options in conditioning
    ]


def _sample(executor: Any, *args: Any, **kwargs: Any) -> Any:
    """The host calls this once for each of our hooks. The first call takes them all."""
    guider = executor.class_obj
    in_positive = _prompts_in(guider.conds.get("positive") or [])
    everywhere = _prompts_in([entry for conds in guider.conds.values() for entry in conds])
    if not everywhere:
        return executor(*args, **kwargs)
    _remove_our_hooks(guider)
    elsewhere = [prompt for prompt in everywhere if prompt not in in_positive]
    return sample(Sampling(executor, *args, **kwargs), in_positive, elsewhere)


def _remove_our_hooks(guider: Any) -> None:
    """Conds share a model call only if they share one group of hooks, or have none."""
    groups: dict[tuple[Any, ...], Any] = {}
    for conds in guider.conds.values():
        for index, entry in enumerate(conds):
            others = [hook for hook in _hooks_of(entry) if not isinstance(hook, _PromptHook)]
            conds[index] = {key: value for key, value in entry.items() if key != "hooks"}
            if others:
                identity = tuple((hook, id(hook.hook_keyframe)) for hook in others)
                conds[index]["hooks"] = groups.setdefault(identity, _group(others))
    if comfy.samplers.get_total_hook_groups_in_conds(guider.conds) <= 1:  # as the host would have chosen
        guider.model_patcher.hook_mode = comfy.hooks.EnumHookMode.MinVram


def _prompts_in(conds: Conds) -> list[EncodedPrompt]:
    hooks = (hook for entry in conds for hook in _hooks_of(entry) if isinstance(hook, _PromptHook))
    return list(dict.fromkeys(hook.prompt for hook in hooks if hook.prompt))


def _hooks_of(options: dict[str, Any]) -> list[Any]:
    group = options.get("hooks")
    return [] if group is None else list(group.hooks)


def _group(hooks: list[Any]) -> Any:
    group = comfy.hooks.HookGroup()
    for hook in hooks:
        group.add(hook)
    return group
