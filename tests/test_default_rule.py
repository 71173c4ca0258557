"""Our rule against hand-worked numbers and a frame-by-frame reference."""

import math
import random

import pytest
import reference
import torch

from tpd_core import Event, GuidanceRun, Plan, Settings

SIDE = 64  # so that one channel fills a frame that is not small


def plan_of(gammas, rhos=None):
    events = [Event(f"thing {n}", gamma, rhos[n] if rhos else 0.3) for n, gamma in enumerate(gammas)]
    return Plan(", then ".join(["a bay", *(event.text for event in events)]), "a bay", 0.7, events)


def change(denoised, directions, gammas=(0.5,), cfg=1, rhos=None, **settings):
    """What the first step adds to the denoised latent. There sigma is 1, so a velocity is the latent less that."""
    latent = torch.randn(denoised.shape, generator=torch.Generator().manual_seed(0)).to(denoised) / 100
    text = latent - denoised
    chain = [text + sum(directions[n:]) for n in range(len(directions))]
    run = GuidanceRun(plan_of(gammas, rhos), Settings(**settings), [1, 0.9, 0])
    return text - run.guide(0, latent, text, text, chain, cfg)


def flat(*values, side=SIDE):
    """A clip in which each frame has one value all over."""
    return torch.tensor(values, dtype=torch.float32).view(1, 1, -1, 1, 1).repeat(1, 1, 1, side, side)


def by_frame(clip):
    return pytest.approx(clip.mean((0, 1, 3, 4)).tolist(), abs=1e-4)


def noise(seed, count, shape=(2, 4, 8, 5, 7)):
    return torch.randn(count, *shape, generator=torch.Generator().manual_seed(seed)).unbind()


STILL, EVENT = flat(0, 0, 0, 0, 0), flat(0, 0, 0.1, 0.1, 0.1)


def test_a_lost_event_is_pushed_to_1_point_8_and_the_opening_leans_back_by_three_tenths():
    assert by_frame(change(STILL, [EVENT])) == [-0.54, -0.54, 1.8, 1.8, 1.8]


def test_the_push_ends_at_1_and_what_exceeds_1_point_8_is_taken_back():
    # The late pushes are 1.8 * (1 - 0.25), 0 and 1.8 - 3. The opening leans back by 0.3 * 1.35 / 3.
    assert by_frame(change(flat(0, 0, 0.25, 1.2, 3), [EVENT])) == [-0.135, -0.135, 1.35, 0, -1.2]


def test_an_early_event_is_taken_out_down_to_the_weighted_opening():
    # The opening is (4 * 0 + 1 * 1) / 5, and the late frames need no push.
    assert by_frame(change(flat(0, 1, 1.5, 1.5, 1.5), [EVENT])) == [0, -0.8, 0, 0, 0]


def test_a_faint_direction_fades_and_a_frame_borrows_half_of_its_own():
    # The late mean is 0.002, so the frames' sizes are 0.001, 0.002 and 0.003 against 0.006.
    assert by_frame(change(STILL, [flat(0, 0, 0, 0.002, 0.004)])) == [-0.18, -0.18, 0.3, 0.6, 0.9]


def test_cfgs_multiple_of_the_side_effect_is_taken_out():
    assert by_frame(change(STILL, [EVENT + 0.05], cfg=5)) == [-0.74, -0.74, 1.6, 1.6, 1.6]
    assert by_frame(change(STILL, [EVENT + 0.05], cfg=5, hold=0)) == [0, 0, 1.8, 1.8, 1.8]


def test_a_frame_of_1024_values_gets_twice_the_size():
    assert by_frame(change(flat(0, 1.5, side=32), [flat(0, 0.1, side=32)])) == [-0.27, 0.9]


@pytest.mark.parametrize(("strength", "late"), [(0.5, 0.9), (4, 3.6)])
def test_strength(strength, late):
    assert by_frame(change(flat(0, 0), [flat(0, 0.1)], strength=strength)) == [-0.3 * late, late]


def test_a_weak_cell_shrinks_and_the_eighth_power_mean_sets_the_size():
    # Two cells a row, too few for the blur to mix. Energies of 9 and 1 have a mean of 5: they keep 9/19 and 1/11.
    direction = torch.tensor([[0.0, 0], [3, 1]]).view(1, 1, 2, 1, 2).repeat(1, 2048, 1, 1, 1)
    strong, weak = change(0 * direction, [direction])[0, 0, 1, 0].tolist()
    assert weak / strong == pytest.approx((1 / 11) / (27 / 19)) and strong == pytest.approx(1.8 * 2 ** (1 / 8))


def test_a_point_is_blurred_by_a_twentieth_of_the_side():
    # Far from the point a cell keeps its cube, so at distance d the shape falls as exp(-3 d^2 / (2 * 4^2)).
    direction = flat(0, 0, side=80)
    direction[0, 0, 1, 40, 40] = 100
    row = change(0 * direction, [direction])[0, 0, 1, 40]
    assert float(row[55] / row[54]) == pytest.approx(math.exp(-3 * (15**2 - 14**2) / 32), rel=0.02)


@pytest.mark.parametrize("seed", range(12))
def test_it_matches_the_formulas(seed):
    rng = random.Random(seed)
    shape = (2, rng.choice([1, 3, 16]), rng.choice([2, 3, 8, 21]), rng.choice([2, 9, 30]), rng.choice([3, 40]))
    denoised, direction = noise(seed, 2, shape)
    direction = direction * rng.choice([0.01, 1])
    denoised = denoised + rng.choice([0, 3]) * direction
    gamma, cfg = rng.choice([0, 1, rng.random(), rng.random()]), rng.uniform(0, 8)
    settings = {"hold": rng.choice([1, rng.random()]), "strength": rng.choice([0.3, 1, 5])}
    expected = reference.default_correction(denoised, direction, cfg, gamma=gamma, **settings).float()
    torch.testing.assert_close(change(denoised, [direction], [gamma], cfg, **settings), expected, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("onset", range(1, 8))
def test_the_push_turns_toward_the_event_at_the_requested_frame(onset):
    signs = change(flat(*[0] * 8), [flat(*range(8))], [onset / 7]).mean((0, 1, 3, 4)).sign()
    assert signs.tolist() == [-1] * onset + [1] * (8 - onset)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_several_events_add_up_and_one_as_strong_as_the_scene_is_left_alone(count):
    denoised, *directions = noise(count, 1 + count)
    gammas, rhos = [0.2, 0.4, 0.6, 0.8][:count], [0.1, 0.5, 0.9, 0.3][:count]
    expected = sum(
        reference.default_correction(denoised, direction, 4, gamma=gamma)
        for direction, gamma, rho in zip(directions, gammas, rhos, strict=True)
        if rho < 0.7
    )
    torch.testing.assert_close(change(denoised, directions, gammas, 4, rhos), expected.float(), atol=1e-3, rtol=1e-3)


def test_the_scene_alone_pushes_all_events_as_one():
    denoised, direction = noise(0, 2)
    assert torch.equal(change(denoised, [direction], [0.3, 0.7]), change(denoised, [direction], [0.3]))


@pytest.mark.parametrize("seed", range(4))
def test_neither_the_directions_length_nor_a_still_scene_nor_another_clip_matters(seed):
    denoised, direction, scene = noise(seed, 3)
    expected = change(denoised, [direction])
    for found in (change(denoised, [50 * direction]), change(denoised + scene[:, :, :1], [direction])):
        torch.testing.assert_close(found, expected, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(change(denoised[1:], [direction[1:]]), expected[1:], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("size", [0, 1e-6])
def test_rounding_noise_is_not_amplified(size):
    denoised, direction = noise(0, 2)
    assert change(denoised, [size * direction], cfg=4.5).abs().max() <= 1e4 * size


def test_no_value_is_read_back_to_the_host():
    # Meta tensors hold no values, so any sync raises.
    denoised, *directions = (x.to("meta") for x in noise(0, 3))
    assert change(denoised, directions, [0.3, 0.7], cfg=4, skip_frames=1).is_meta
