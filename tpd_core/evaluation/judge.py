"""TCS, TVR and EPS, from a vision model that sees the frames and the clauses, and never the method."""

import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from PIL import Image

from ..llm import Answer, Chat
from ..plan.model import Plan
from . import rubrics
from .frames import Frames
from .scores import Result

LONGEST_SIDE = 512


def _picture(image: Image.Image) -> dict[str, Any]:
    small, file = image.copy(), io.BytesIO()
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    small.save(file, "JPEG", quality=90)
    url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _message(frames: Frames, plan: Plan) -> list[dict[str, Any]]:
    numbers, first_late = list(range(1, len(frames.images) + 1)), frames.first_late(plan.gamma)
    facts = {
        "scene": plan.early,
        "event": ", then ".join(event.text for event in plan.events),
        "early_frames": numbers[:first_late],
        "late_frames": numbers[first_late:],
    }
    parts = [{"type": "text", "text": json.dumps(facts, ensure_ascii=False)}]
    for number, image in zip(numbers, frames.images, strict=True):
        parts += [{"type": "text", "text": f"Frame {number}"}, _picture(image)]
    return parts


def judge_calls(plan: Plan) -> int:
    return len(rubrics.RUBRICS) if plan.events else 0


def score_judge(frames: Frames, plan: Plan, chat: Chat) -> Result:
    details = {"endpoint": chat.endpoint.name, "model": chat.model, "rubric_version": rubrics.VERSION}
    if not plan.events:
        return Result({}, details)
    message = _message(frames, plan)

    def ask(rubric: rubrics.Rubric) -> Answer[int]:
        return chat.ask(rubric.text, message, partial(rubrics.read_verdict, scale=rubric.scale), rubrics.REMINDER)

    with ThreadPoolExecutor(len(rubrics.RUBRICS)) as pool:
        answers = dict(zip(rubrics.RUBRICS, pool.map(ask, rubrics.RUBRICS.values()), strict=True))
    queries = {
        name: {"rubric": rubrics.RUBRICS[name].text, "replies": list(answer.replies), "temperature": answer.temperature}
        for name, answer in answers.items()
    }
    return Result({name: answer.value for name, answer in answers.items()}, {**details, "queries": queries})
