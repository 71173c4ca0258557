"""The trace, and what the pictures show."""

from dataclasses import replace
from itertools import combinations

import clips
import numpy as np
import pytest
import torch
from PIL import ImageColor

from tpd_core import GuidanceRun, Settings, Trace, decompose
from tpd_core.evaluation.frames import Frames
from tpd_core.evaluation.scores import Scores
from tpd_core.pictures import trace as heat_map
from tpd_core.pictures.canvas import Canvas, event_colour
from tpd_core.pictures.compare import film_strip, side_by_side
from tpd_core.pictures.similarity import draw_similarity

PLAN = decompose("a calm bay where a storm rolls in")


@pytest.mark.parametrize("bound", ["relative", "literal"])
def test_a_trace_holds_each_pushs_root_mean_square_in_latent_units(bound):
    generator, expected = torch.Generator().manual_seed(0), []
    sigmas = [1, 0.95, 0.5, 0.25, 0]
    run = GuidanceRun(PLAN, Settings(bound=bound, tpd_until=0.5), sigmas)
    for step in range(4):
        latent, u, t, e = torch.randn(4, 2, 3, 6, 4, 4, generator=generator)
        correction = sigmas[step] * (run.guide(step, latent, u, t, e, 1) - t)
        expected.append(correction.square().mean((1, 3, 4)).sqrt())
    found = run.trace.as_tensor()
    torch.testing.assert_close(found[:, 0, :2].abs(), torch.stack(expected[:2], 1))
    assert found[:, 0, :2, -1].gt(0).all() and found[:, :, 2:].isnan().all()


def test_the_heat_map_colours_the_cell_that_was_pushed():
    push = torch.zeros(2, 1, 4)
    push[0, 0, 3], push[1, 0, 0] = 2, -2
    pictures = heat_map.draw_trace(Trace({0: push, 0.5: None}, 5, "It ran."), PLAN)
    for picture, colour, cell in zip(pictures, (heat_map.PUSH, heat_map.HOLD), (3, 0), strict=True):
        columns = np.flatnonzero((np.asarray(picture) == ImageColor.getrgb(colour)).all(2).sum(0) > 100)
        assert set((columns - heat_map.LEFT) * 4 // heat_map.MAP_WIDTH) == {cell}


def test_clips_start_and_end_together_and_keep_their_shape():
    video = side_by_side([clips.numbered(25, 301, 301), clips.numbered(5, 50, 100)], ["a", "長い" * 999])
    assert len(video) == 25 and video.shape[1] % 2 == video.shape[2] % 2 == 0
    assert video[[0, 12, 24], 180][:, [150, 460], 0].tolist() == [[0, 0], [128, 128], [255, 255]]
    assert (video[24, :, 460] == 255).all(1)[40:].sum() == 151


@pytest.mark.parametrize(("gamma", "frames_before"), [(0, 0), (0.3, 3), (0.5, 4), (20 / 28, 5), (0.71, 5), (1, 7)])
def test_the_strip_marks_the_transition_between_frames(gamma, frames_before):
    strip = np.asarray(film_strip([clips.numbered()] * 2, plan=decompose(PLAN.prompt, gamma=gamma)))
    (mark, *_) = np.flatnonzero((strip == ImageColor.getrgb(event_colour(0))).all(2).sum(0) > 150)
    assert round(mark / strip.shape[1] * 8) == frames_before


def test_close_onsets_keep_their_own_marks_and_labels(monkeypatch):
    plan, boxes = decompose("a bay | a storm | hail", onsets="0.48, 0.52"), []
    strip = np.asarray(film_strip([clips.numbered()] * 2, plan=plan))
    assert all((strip == ImageColor.getrgb(event_colour(n))).all(2).sum(0).max() > 100 for n in (0, 1))

    def note(canvas, place, text, colour, font, anchor):
        boxes.append(canvas.textbbox(place, text, font, anchor))

    monkeypatch.setattr(Canvas, "text", note)
    frames, curve = Frames.sample(clips.numbered(), 8), list(range(8))
    details = {"clip": {"similarity": {"scene": curve, "events": [curve, curve]}}}
    draw_similarity(replace(Scores.begin(frames, plan), details=details), frames)
    apart = (a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1] for a, b in combinations(boxes, 2))
    assert len(boxes) > 10 and all(apart)


def test_more_labels_than_clips_are_refused():
    with pytest.raises(ValueError, match="3 labels for 2 clips"):
        film_strip([clips.numbered()] * 2, "abc")
