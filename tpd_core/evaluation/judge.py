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
from .events import EVENT_KEYS, event_records, event_values
from .frames import Frames
from .registry import Result
from .verdicts import read_first_frames, read_verdict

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
    question: str
    facts: dict[str, Any]
    read: Callable[[str], Any]
    schema: dict[str, Any]


def _queries(frames: Frames, plan: Plan) -> dict[str, _Query]:
    numbers, first_late = list(range(1, len(frames.images) + 1)), frames.first_late(plan.gamma)
    scene, texts = {"scene": plan.early or "whatever frame 1 shows"}, [event.text for event in plan.events]
    facts = {"event": ", then ".join(texts), "early_frames": numbers[:first_late], "late_frames": numbers[first_late:]}
    queries = {
        name: _Query(rubric.text, scene | facts, partial(read_verdict, rubric=rubric), rubric.schema)
        for name, rubric in rubrics.RUBRICS.items()
    }
    if len(texts) > 1:
        # It is not told when the events are due, which would lead it.
        read = partial(read_first_frames, events=len(texts), frames=len(numbers))
        schema = rubrics.timing_schema(len(texts), len(numbers))
        queries["timing"] = _Query(rubrics.TIMING, {**scene, "events": texts}, read, schema)
    return queries


def _pictures(frames: Frames) -> list[dict[str, Any]]:
    return [part for n, image in enumerate(frames.images, 1) for part in (_text(f"Frame {n}"), _picture(image))]


def _ask(chat: Chat, pictures: list[dict[str, Any]], query: _Query) -> Answer[Any]:
    # A server that runs out of context keeps the last part. It can also reuse its work on all that comes before.
    last = _text(f"{query.question}\n{json.dumps(query.facts, ensure_ascii=False)}")
    return chat.ask(rubrics.INSTRUCTIONS, [*pictures, last], query.read, rubrics.REMINDER, query.schema)


def ask_rubric(frames: Frames, plan: Plan, chat: Chat, name: str = "tcs") -> Answer[int]:
    return _ask(chat, _pictures(frames), _queries(frames, plan)[name])


def judge_calls(plan: Plan) -> int:
    return len(rubrics.RUBRICS) + (len(plan.events) > 1) if plan.events else 0


def score_judge(frames: Frames, plan: Plan, chat: Chat) -> Result:
    details: dict[str, Any] = {"endpoint": chat.name, "address": chat.address, "model": chat.model}
    details["rubric_version"] = rubrics.VERSION
    if not plan.events:
        return Result({}, details)
    queries = _queries(frames, plan)
    with ThreadPoolExecutor(len(queries)) as pool:
        answers = dict(zip(queries, pool.map(partial(_ask, chat, _pictures(frames)), queries.values()), strict=True))
    details["queries"] = {
        name: {"rubric": queries[name].question, "replies": list(answer.replies), "temperature": answer.temperature}
        for name, answer in answers.items()
    }
    values = {name: answers[name].value for name in rubrics.RUBRICS}
    if "timing" not in answers:
        return Result(values, details)
    if (places := answers["timing"].value) is None:
        return Result(values | dict.fromkeys(EVENT_KEYS), details)
    onsets = [None if place is None else frames.positions[place] for place in places]
    return Result(values | event_values(onsets, plan), details | {"events": event_records(onsets)})
