"""The prompt with some of its events left out. TPD subtracts two of these, so they differ in as little as they can."""

from collections.abc import Collection

from .model import MAX_GUIDED_EVENTS, Event, Plan


def guided_events(plan: Plan) -> tuple[Event, ...]:
    """At most four, since each costs a model pass. The fourth and later ones are joined."""
    if len(plan.events) <= MAX_GUIDED_EVENTS:
        return plan.events
    rest = plan.events[MAX_GUIDED_EVENTS - 1 :]
    joined = Event(in_order([event.text for event in rest]), rest[0].gamma, min(event.rho for event in rest))
    return (*plan.events[: MAX_GUIDED_EVENTS - 1], joined)


def prompt_with(plan: Plan, kept: Collection[int]) -> str:
    """The prompt with only these guided events in it. All give `plan.prompt`, and none gives `plan.early`."""
    events = guided_events(plan)
    if unknown := set(kept) - set(range(len(events))):
        raise ValueError(f"The plan has {len(events)} guided events, counted from 0, so it has no {unknown.pop()!r}.")
    dropped = set(range(len(events))) - set(kept)
    if not kept or not dropped:
        return plan.prompt if kept else plan.early
    from .rewording import added_to_scene, cut_out  # slow to load, and one event never needs it

    return cut_out(plan, dropped) or added_to_scene(plan.early, [events[index].text for index in sorted(set(kept))])


def in_order(texts: list[str]) -> str:
    return ", then ".join([texts[0], *(text.removeprefix("then ") for text in texts[1:])])
