"""The phrases that the miniature knows, and its text encoder."""

import re
from dataclasses import dataclass

import torch

QUIET_SCENES = ("a quiet lake", "a quiet meadow", "a quiet desert", "a quiet snowfield")
SCENES = (*QUIET_SCENES, "a busy street", "a busy harbour")
EVENTS = ("a red ball rolls in", "a yellow sun comes out", "a pink balloon floats up")
MAX_EVENTS = 2
TOKENS = 2 + MAX_EVENTS
TEXT_DIM = TOKENS + len(SCENES) + MAX_EVENTS * len(EVENTS)

_PHRASE = re.compile("|".join(rf"\b{phrase}\b" for phrase in SCENES + EVENTS))
_MARK = re.compile(r"\[[^][]*\]")  # such as [40%], which stays in the text while TPD is bypassed
_JOINING_WORDS = {"where", "when", "until", "and", "then", "suddenly"}


@dataclass(frozen=True)
class Caption:
    """Indices into SCENES and EVENTS. The empty prompt has neither."""

    scene: int | None = None
    events: tuple[int, ...] = ()


def read_caption(prompt: str) -> Caption:
    text = " ".join(re.findall(r"\w+", _MARK.sub(" ", prompt).lower()))
    if not text:
        return Caption()
    scene, *events = _PHRASE.findall(text) or [""]
    if (
        set(_PHRASE.sub("", text).split()) <= _JOINING_WORDS
        and scene in SCENES
        and set(events) <= set(EVENTS)
        and len(set(events)) == len(events) <= MAX_EVENTS
    ):
        return Caption(SCENES.index(scene), tuple(EVENTS.index(event) for event in events))
    raise ValueError(
        f"The miniature does not know the prompt {prompt!r}; write one scene ({', '.join(SCENES)}), "
        f"then up to {MAX_EVENTS} different events ({', '.join(EVENTS)}), joined by 'where' or 'then'."
    )


def encode_caption(caption: Caption) -> torch.Tensor:
    """One-hot tokens [TOKENS, TEXT_DIM]: a start mark, the scene, and the events in their order."""
    tokens = torch.eye(TOKENS, TEXT_DIM)
    if caption.scene is not None:
        tokens[1, TOKENS + caption.scene] = 1
    for place, event in enumerate(caption.events):
        tokens[2 + place, TOKENS + len(SCENES) + place * len(EVENTS) + event] = 1
    return tokens


def encode_prompts(prompts: list[str]) -> torch.Tensor:
    return torch.stack([encode_caption(read_caption(prompt)) for prompt in prompts])
