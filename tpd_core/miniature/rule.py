"""Judges a miniature clip from its pixels and its prompt. It is never told the method."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from ..evaluation.events import are_in_order, event_records, event_values
from ..evaluation.frames import Frames
from ..evaluation.scores import Result
from ..plan.model import Plan
from . import world
from .codec import FRAME_STRIDE
from .vocabulary import EVENTS, SCENES, read_caption

COLOUR_TOLERANCE = 0.35  # RGB distance; no scene comes this near to an event's colour
MIN_EVENT_AREA = 0.5  # of the event's drawn area
MAX_EVENT_AREA = 2.0  # beyond this, the event's colour counts as damage to the scene
MIN_SCENE_SHARE = 0.85
OPENING_FRAMES = 2


@dataclass(frozen=True)
class Verdict:
    onsets: tuple[int | None, ...]
    """For each event of the prompt, the key frame from which it stays to the end, or None."""
    clean_opening: bool
    scene_survives: bool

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
    """The rule as an evaluator. Eight even samples of the miniature's 29 frames are its key frames."""
    small = [np.asarray(image.resize((world.SIZE, world.SIZE), Image.Resampling.BOX)) for image in frames.images]
    verdict = _judge_key_frames(torch.from_numpy(np.stack(small)) / 255, plan.prompt)
    parts = {"success": verdict.success, "event_happens": verdict.events_happen, "clean_opening": verdict.clean_opening}
    parts = {**(parts if verdict.onsets else {}), "scene_survives": verdict.scene_survives}
    onsets = [None if onset is None else frames.positions[onset] for onset in verdict.onsets]
    values = {name: float(holds) for name, holds in parts.items()}
    values |= event_values(onsets, plan) if len(onsets) == len(plan.events) > 1 else {}
    return Result(values, {"events": event_records(onsets)})


def _judge_key_frames(frames: torch.Tensor, prompt: str) -> Verdict:
    caption = read_caption(prompt)
    if caption.scene is None or frames.shape != (world.KEY_FRAMES, world.SIZE, world.SIZE, 3):
        raise ValueError(
            f"The rule needs a prompt with a scene and a clip of the miniature's own size; "
            f"got {prompt!r} and key frames of shape {tuple(frames.shape)}."
        )
    events = list(caption.events)
    colours = torch.tensor(world.EVENT_COLOURS).view(-1, 1, 1, 1, 3) / 255
    drawn_area = torch.stack([world.event_mask(event, 2).sum() for event in range(len(EVENTS))])
    event_pixels = (_colour_distance(frames, colours) < COLOUR_TOLERANCE)[events]
    area = event_pixels.sum((2, 3)) / drawn_area[events, None]
    visible = area >= MIN_EVENT_AREA
    lasting_frames = visible.flip(1).cumprod(1).sum(1).tolist()
    return Verdict(
        onsets=tuple(world.KEY_FRAMES - count if count else None for count in lasting_frames),
        clean_opening=not visible[:, :OPENING_FRAMES].any(),
        scene_survives=bool((area <= MAX_EVENT_AREA).all())
        and _shows_scene(frames, ~event_pixels.any(0), caption.scene),
    )


def _colour_distance(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    # Tensor.norm is many times slower over so short an axis.
    red, green, blue = (left - right).square().unbind(-1)
    return (red + green + blue).sqrt()


def _shows_scene(frames: torch.Tensor, background: torch.Tensor, scene: int) -> bool:
    """In every frame, the background is nearest to this scene, and most of it has the scene's colours."""
    pictures = torch.stack([world.scene_picture(s, shift) for s in range(len(SCENES)) for shift in world.SHIFTS])
    distance = _colour_distance(frames[:, None], pictures.movedim(1, -1))
    nearest = (distance * background[:, None]).sum((2, 3)).argmin(1)
    matching = (distance[torch.arange(len(frames)), nearest] < COLOUR_TOLERANCE) & background
    share = matching.sum((1, 2)) / background.sum((1, 2))
    return bool(((nearest // len(world.SHIFTS) == scene) & (share >= MIN_SCENE_SHARE)).all())
