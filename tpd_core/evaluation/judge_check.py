"""Tries a judge on a query of real size, before any clip is rendered for it."""

import random

from PIL import Image, ImageDraw

from ..llm import Chat
from ..plan.model import Plan
from .frames import Frames
from .judge import LONGEST_SIDE, ask_rubric

SMALLEST_CONTEXT = 1000
LEAST_FRAME_TOKENS = 16


def check_judge(chat: Chat, plan: Plan, samples: int) -> None:
    """Raises LLMError if it gives no verdict, or reads only some of the frames."""
    answer = ask_rubric(_made_up_clip(samples), plan, chat)
    if answer.value is None:
        raise chat.error(
            f"gave no verdict on a test clip, so nothing was started. Choose a judge that can see pictures. "
            f"It replied: {answer.replies[-1][:200]!r}"
        )
    if answer.prompt_tokens < SMALLEST_CONTEXT or samples <= 3:
        return
    # Ollama drops the frames that do not fit, and answers anyway. Only its count of tokens shows that.
    two, three = (ask_rubric(_made_up_clip(count), plan, chat).prompt_tokens for count in (2, 3))
    needed = two + (samples - 2) * (three - two)
    if three - two >= LEAST_FRAME_TOKENS and answer.prompt_tokens < needed - (three - two) / 2:
        raise chat.error(
            f"read {answer.prompt_tokens:,} of a query's {needed:,} tokens, so it would miss some frames. "
            "Raise its context length (OLLAMA_CONTEXT_LENGTH for Ollama), or lower samples."
        )


def _made_up_clip(count: int) -> Frames:
    """A disc crosses a plain ground. The colours are random, so that no cache can answer for the judge."""
    ground, disc = (tuple(random.choices(range(low, low + 100), k=3)) for low in (155, 0))
    images = [Image.new("RGB", (LONGEST_SIDE, LONGEST_SIDE), ground) for _ in range(count)]
    for number, image in enumerate(images):
        left, size = LONGEST_SIDE * number / (count + 2), LONGEST_SIDE / 4
        ImageDraw.Draw(image).ellipse((left, 2 * size, left + size, 3 * size), disc)
    return Frames.sample(images, count)
