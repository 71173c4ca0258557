"""The counterfactuals of `TPDGuidance`. A guider sees only encodings, and never the text."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Tensor

from ..guidance.encodings import is_same_text
from ..guidance.settings import Settings, counterfactual_prompts
from ..plan.model import Plan
from .encodings import Encoded, Encodings, NoTextEncoderError, ReadyEmbeds, WrongPromptError
from .families import Family


def counterfactual_fields(
    pipe: Any, family: Family, plan: Plan, settings: Settings, ready: ReadyEmbeds | None, prompt: Mapping[str, Tensor]
) -> list[dict[str, Tensor] | None]:
    """Each counterfactual's values for the model arguments in `prompt`, or None if it encodes like the prompt."""
    own, encodings = list(prompt.values()), Encodings(pipe, ready)
    encode = partial(_encode, pipe, family, own[0])
    others = [encodings.of(text, own, encode) for text in counterfactual_prompts(plan, settings)]
    if not ready:
        whole, scene = encodings.of(plan.prompt, own, encode)[0], others[0][0]
        # Two runs of an encoder differ by far less than an event does.
        if not is_same_text(own[0], whole) and (own[0] - whole).float().norm() > (scene - whole).float().norm() / 4:
            raise WrongPromptError(plan)
    return [None if is_same_text(other[0], own[0]) else dict(zip(prompt, other, strict=True)) for other in others]


def _encode(pipe: Any, family: Family, prompt_embeds: Tensor, text: str) -> Encoded:
    from diffusers.modular_pipelines import ModularPipeline, PipelineState

    if not family.guider_transformer:  # nothing is known of its encoder
        raise NoTextEncoderError(text)
    options = {"prompt": text, **family.token_limit(pipe, prompt_embeds)}
    if not isinstance(pipe, ModularPipeline):
        encoded: Encoded = pipe.encode_prompt(**options)
        return encoded
    block = pipe.blocks.sub_blocks.get("text_encoder")
    if block is None:
        raise NoTextEncoderError(text)
    state = PipelineState()
    for parameter in block.inputs:
        state.set(parameter.name, options.get(parameter.name, parameter.default))
    _, state = block(pipe, state)
    return [state.get(name) for name in family.text_inputs]
