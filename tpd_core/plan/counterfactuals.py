"""The prompt with its last events left out. TPD subtracts two of these, so they differ in as little as they can."""

from .model import MAX_GUIDED_EVENTS, MAX_PROMPT_LENGTH, Event, Plan


def guided_events(plan: Plan, most: int = MAX_GUIDED_EVENTS) -> tuple[Event, ...]:
    """Each costs a model pass, so the last of them stands for all that follow it."""
    if len(plan.events) <= most:
        return plan.events
    rest = plan.events[most - 1 :]
    text = in_order([event.text for event in rest])[:MAX_PROMPT_LENGTH]
    return (*plan.events[: most - 1], Event(text, min(e.gamma for e in rest), min(e.rho for e in rest)))


def prefix_prompts(plan: Plan, most: int = MAX_GUIDED_EVENTS) -> list[str]:
    """For each guided event, the prompt without it and without those after it. The first is the scene."""
    return [plan.early, *(_with_first(plan, count) for count in range(1, min(len(plan.events), most)))]


def _with_first(plan: Plan, count: int) -> str:
    from .rewording import added_to_scene, cut_after  # slow to load, and one event never needs it

    return cut_after(plan, count) or added_to_scene(plan.early, [event.text for event in plan.events[:count]])


def in_order(texts: list[str]) -> str:
    return ", then ".join([texts[0], *(text.removeprefix("then ") for text in texts[1:])])
