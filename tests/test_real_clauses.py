"""The clause query against a real language model that is held to its schema. Run with `make test-clauses`."""

import llama_cpp
import pytest

from tpd_core import decompose

MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
pytestmark = pytest.mark.real_model
# Each prompt, a word of its opening, and a word that only its event has.
STORIES = [
    ("a calm bay, a storm rolls in, cinematic", "bay", "storm"),
    ("A man reads on a bench. A pigeon lands on his hat.", "bench", "pigeon"),
    ("a dark room where someone switches on a lamp, 35mm", "room", "lamp"),
    ("An empty road at dusk, a deer steps out of the trees", "road", "deer"),
    ("a sandcastle on a beach, a wave washes it away", "sandcastle", "wave"),
    ("A cat sleeps on the sofa and then jumps to the floor.", "sofa", "floor"),
    ("a full glass of milk tipping over", "milk", "tipping"),
    ("A snowy street. Fireworks burst overhead. Handheld camera.", "street", "Fireworks"),
]


def test_a_small_model_gives_usable_plans(own_home, tmp_path):
    with llama_cpp.serving(MODEL, tmp_path) as config:
        (own_home / "endpoints.ini").write_text(config)
        plans = [decompose(prompt, llm="real", gamma=0.5, rho_early=0.7, rho_late=0.3) for prompt, *_ in STORIES]
    usable = 0
    for plan, (_, opening, event) in zip(plans, STORIES, strict=True):
        is_right = opening in plan.early and event not in plan.early and len(plan.events) == 1
        usable += plan.sources.clauses == "llm" and is_right
        print(f"\n{plan.sources.clauses}: {plan.early} > {' > '.join(event.text for event in plan.events)}")
    print(f"\nusable: {usable} of {len(plans)}")
    assert usable >= len(plans) / 2
