"""The events that get a push of their own."""

from .model import MAX_GUIDED_EVENTS, MAX_PROMPT_LENGTH, Event, Plan


def guided_events(plan: Plan, most: int = MAX_GUIDED_EVENTS) -> tuple[Event, ...]:
    """Each costs a model pass, so the last of them stands for all that follow it."""
    if len(plan.events) <= most:
        return plan.events
    rest = plan.events[most - 1 :]
    text = ", then ".join(event.text.removeprefix("then ") for event in rest)[:MAX_PROMPT_LENGTH]
    return (*plan.events[: most - 1], Event(text, min(e.gamma for e in rest), min(e.rho for e in rest)))
