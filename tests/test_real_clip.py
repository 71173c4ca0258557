"""The CLIP metrics on real SigLIP weights. Run with `make test-real`."""

from statistics import mean

import literal_metrics
import pytest

from tpd_core import decompose
from tpd_core.evaluation import Evaluator, Frames, Metrics
from tpd_core.miniature import world

MODEL = "google/siglip-base-patch16-224"
PLAN = decompose("a green tree in a meadow where a red ball rolls in")
pytestmark = pytest.mark.real_model


@pytest.fixture(scope="module")
def evaluator():
    return Evaluator(Metrics(metrics=("clip",), clip_model=MODEL))


def meadow(ball_from=None):
    return Frames.sample(world.draw_clip(1, {} if ball_from is None else {0: ball_from}).movedim(0, -1))


def test_the_numbers_match_a_loop_over_frames(evaluator):
    frames = meadow(4)
    prompt, scene = (
        literal_metrics.cosines(MODEL, frames.images, text, padding="max_length") for text in (PLAN.prompt, PLAN.early)
    )
    expected = {"clip_score": mean(prompt), "clip_early": mean(scene[4:])}
    assert evaluator.score(frames, PLAN).values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("onset", [2, 4])
def test_a_clip_that_changes_is_lower_on_clip_early_and_its_onset_is_found(evaluator, onset):
    held, changed = (evaluator.score(frames, PLAN) for frames in (meadow(), meadow(onset)))
    print(f"\nheld: {held.describe()}\nchanged: {changed.describe()}")
    assert changed.values["clip_early"] < held.values["clip_early"]
    assert [scores.details["clip"]["events"][0]["onset"] for scores in (held, changed)] == [None, onset / 7]
