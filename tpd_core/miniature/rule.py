"""Judges a miniature clip from its pixels and its prompt. It is never told the method."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from ..evaluation.events import are_in_order, event_records, event_values
from ..evaluation.frames import Frames
from ..evaluation.registry import Result
from ..plan.model import Plan
from . import world
from .codec import FRAME_STRIDE
from .damage import VISIBLE_AREA, event_area, event_pixels, find_damage
from .scorer import PREFIX
from .vocabulary import read_caption

OPENING_FRAMES = 2


@dataclass(frozen=True)
class Verdict:
    onsets: tuple[int | None, ...]
    """For each event of the prompt, the key frame from which it stays to the end, or None."""
    clean_opening: bool
    scene_survives: bool
    """No frame is smeared, doubled or burnt."""

    @property
    def events_happen(self) -> bool:
        return are_in_order(self.onsets)

    @property
    def success(self) -> bool:
        return self.events_happen and self.clean_opening and self.scene_survives


def judge(video: torch.Tensor, prompt: str) -> Verdict:
    """`video` is a decoded clip [frames, height, width, 3] in 0..1."""
    return _judge_key_frames(video[::FRAME_STRIDE].float(), prompt)


def score_miniature(frames: Frames, plan: Plan) -> Result:
    """The rule as a scorer. Eight even samples of the miniature's 29 frames are its key frames."""
    small = [np.asarray(image.resize((world.SIZE, world.SIZE), Image.Resampling.BOX)) for image in frames.images]
    verdict = _judge_key_frames(torch.from_numpy(np.stack(small)) / 255, plan.prompt)
    parts = {"success": verdict.success, "event_happens": verdict.events_happen, "clean_opening": verdict.clean_opening}
    parts = {**(parts if verdict.onsets else {}), "scene_survives": verdict.scene_survives}
    onsets = [None if onset is None else frames.positions[onset] for onset in verdict.onsets]
    values = {name: float(holds) for name, holds in parts.items()}
    values |= event_values(onsets, plan, PREFIX) if len(onsets) == len(plan.events) > 1 else {}
    return Result(values, {"events": event_records(onsets)})


def _judge_key_frames(frames: torch.Tensor, prompt: str) -> Verdict:
    caption = read_caption(prompt)
    if caption.scene is None or frames.shape != (world.KEY_FRAMES, world.SIZE, world.SIZE, 3):
        raise ValueError(
            f"The rule needs a prompt with a scene and a clip of the miniature's own size; "
            f"got {prompt!r} and key frames of shape {tuple(frames.shape)}."
        )
    onsets, clean_opening = [], True
    for event in caption.events:
        visible = event_area(event_pixels(frames, event), event) >= VISIBLE_AREA
        lasting_frames = int(visible.flip(0).cumprod(0).sum())
        onsets.append(world.KEY_FRAMES - lasting_frames if lasting_frames else None)
        clean_opening &= not visible[:OPENING_FRAMES].any()
    return Verdict(tuple(onsets), clean_opening, scene_survives=not find_damage(frames, caption.scene, caption.events))
