"""TCS, TVR, EPS and each event's timing, from a vision model that is never told the method."""

import base64
import io
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from PIL import Image

from ..llm import Answer, Chat
from ..plan.model import Plan
from . import rubrics
from .events import event_records, event_values
from .frames import Frames
from .metrics import VALUES
from .scores import Result

LONGEST_SIDE = 512


def _picture(image: Image.Image) -> dict[str, Any]:
    small, file = image.copy(), io.BytesIO()
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    small.save(file, "JPEG", quality=90)
    url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


class _Query(NamedTuple):
    rubric: str
    facts: dict[str, Any]
    read: Callable[[str], Any]
    reminder: str


def _queries(frames: Frames, plan: Plan) -> dict[str, _Query]:
    numbers, first_late = list(range(1, len(frames.images) + 1)), frames.first_late(plan.gamma)
    texts = [event.text for event in plan.events]
    facts = {"event": ", then ".join(texts), "early_frames": numbers[:first_late], "late_frames": numbers[first_late:]}
    queries = {
        name: _Query(rubric.text, facts, partial(rubrics.read_verdict, scale=rubric.scale), rubrics.REMINDER)
        for name, rubric in rubrics.RUBRICS.items()
    }
    if len(texts) > 1:
        # It is not told when the events are due, which would lead it.
        read = partial(rubrics.read_first_frames, events=len(texts), frames=len(numbers))
        queries["timing"] = _Query(rubrics.TIMING, {"events": dict(enumerate(texts, 1))}, read, rubrics.TIMING_REMINDER)
    return queries


def judge_calls(plan: Plan) -> int:
    return len(rubrics.RUBRICS) + (len(plan.events) > 1) if plan.events else 0


def score_judge(frames: Frames, plan: Plan, chat: Chat) -> Result:
    details: dict[str, Any] = {"endpoint": chat.endpoint.name, "model": chat.model, "rubric_version": rubrics.VERSION}
    if not plan.events:
        return Result({}, details)
    pictures = [part for n, image in enumerate(frames.images, 1) for part in (_text(f"Frame {n}"), _picture(image))]

    def ask(query: _Query) -> Answer[Any]:
        facts = _text(json.dumps({"scene": plan.early or "whatever frame 1 shows", **query.facts}, ensure_ascii=False))
        return chat.ask(query.rubric, [facts, *pictures], query.read, query.reminder)

    queries = _queries(frames, plan)
    with ThreadPoolExecutor(len(queries)) as pool:
        answers = dict(zip(queries, pool.map(ask, queries.values()), strict=True))
    details["queries"] = {
        name: {"rubric": queries[name].rubric, "replies": list(answer.replies), "temperature": answer.temperature}
        for name, answer in answers.items()
    }
    values = {name: answers[name].value for name in rubrics.RUBRICS}
    if "timing" not in answers:
        return Result(values, details)
    if (places := answers["timing"].value) is None:
        return Result(dict.fromkeys(VALUES["judge"]) | values, details)
    onsets = [None if place is None else frames.positions[place] for place in places]
    return Result(values | event_values(onsets, plan), details | {"events": event_records(onsets)})
