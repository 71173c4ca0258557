"""Which frames are scored, from tensors and from files."""

import random
import tracemalloc

import av
import clips
import numpy as np
import pytest
import torch
from PIL import Image

from tpd_core.evaluation import Frames, read_frames
from tpd_core.video import save_mp4

EIGHT_OF_25 = [0, 3, 7, 10, 14, 17, 21, 24]
SUFFIXES = [".mp4", ".webm", ".mkv", ".mov", ".webp", ".gif", ".png"]


@pytest.mark.parametrize("seed", range(5))
def test_samples_are_even_and_neither_side_of_gamma_is_empty(seed):
    rng = random.Random(seed)
    for _ in range(40):
        total, samples, gamma = rng.randint(2, 200), rng.randint(2, 16), rng.choice([0, 1, rng.random()])
        frames = Frames.sample(np.zeros((total, 1, 1, 3), np.uint8), samples)
        gaps, split = np.diff(frames.indices), frames.first_late(gamma)
        assert (frames.indices[0], frames.indices[-1], len(frames.images)) == (0, total - 1, min(total, samples))
        assert gaps.min() >= 1 and np.ptp(gaps) <= 1 and 0 < split < len(frames.images)
        assert all(p < gamma for p in frames.positions[1:split]) and all(p >= gamma for p in frames.positions[split:])


@pytest.mark.parametrize("channels", [None, 1, 3, 4])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_grey_and_opaque_alpha_are_read_as_rgb(channels, dtype):
    clip = torch.from_numpy(clips.numbered()).div(255).to(dtype)
    clip = {None: clip[..., 0], 1: clip[..., :1], 3: clip, 4: torch.cat([clip, torch.ones_like(clip[..., :1])], -1)}
    frames = Frames.sample(clip[channels])
    assert clips.numbers_in(frames.images) == EIGHT_OF_25 and {image.mode for image in frames.images} == {"RGB"}


def test_what_is_transparent_is_black():
    clip = torch.tensor([1.0, 1.0, 1.0, 0.0]).expand(2, 4, 4, 4)
    assert not np.asarray(Frames.sample(clip).images[0]).any()


@pytest.mark.parametrize(
    ("clip", "message"),
    [
        (torch.zeros(1, 8, 8, 3), "1 frame.*takes two"),
        (torch.zeros(4, 3, 8, 8), r"\[frames, height, width, channels\]"),
        (torch.full((4, 8, 8, 3), torch.nan), "NaN"),
        (torch.full((4, 8, 8, 3), 255.0), "from 0 to 1"),
    ],
)
def test_what_is_not_a_clip_is_refused(clip, message):
    with pytest.raises(ValueError, match=message):
        Frames.sample(clip)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ""])
@pytest.mark.parametrize(("count", "expected"), [(25, EIGHT_OF_25), (5, [0, 1, 2, 3, 4]), (2, [0, 1])])
def test_every_format_gives_the_same_frames(tmp_path, suffix, count, expected):
    frames = read_frames(clips.save(clips.numbered(count, 48, 32), tmp_path / f"my clip{suffix}"))
    assert clips.numbers_in(frames.images, count) == list(frames.indices) == expected
    assert (frames.total, frames.images[0].size) == (count, (32, 48))


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_a_held_scene_that_the_writer_merged_keeps_its_length(tmp_path, suffix):
    clip = clips.numbered()
    clip[:15] = 0
    frames = read_frames(clips.save(clip, tmp_path / f"clip{suffix}"))
    assert clips.numbers_in(frames.images) == [0, 0, 0, 0, 0, 17, 21, 24]


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_a_cut_between_two_held_scenes_keeps_its_place(tmp_path, suffix):
    clip = clips.numbered()
    clip[:15], clip[15:] = 0, 255
    frames = read_frames(clips.save(clip, tmp_path / f"clip{suffix}"))
    assert clips.numbers_in(frames.images, 2) == [0, 0, 0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("suffix", "options"), [*((suffix, {}) for suffix in SUFFIXES), (".mp4", {"movflags": "faststart"})]
)
@pytest.mark.parametrize("kept", [0, 0.5, 0.9])
def test_a_cut_off_file_is_refused(tmp_path, suffix, options, kept):
    path = clips.save(clips.blotches(0, 25), tmp_path / f"clip{suffix}", **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=rf"clip\{suffix}: .*cut off"):
        read_frames(path)


def test_a_fragmented_mp4_is_read_whole_or_not_at_all(tmp_path):
    path = clips.save(clips.blotches(0, 25), tmp_path / "a.mp4", movflags="empty_moov", frag_duration="400000")
    whole = path.read_bytes()
    assert read_frames(path).total == 25
    last_fragment = whole.rindex(b"moof") - 4
    for length in (last_fragment, last_fragment + 3, *random.Random(0).sample(range(len(whole) - 1), 20)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut off"):
            read_frames(path)


def test_a_saved_mp4_says_which_colours_it_has(tmp_path):
    save_mp4(torch.tensor([1.0, 0, 0]).expand(4, 32, 32, 3), 8, tmp_path / "red.mp4")
    with av.open(tmp_path / "red.mp4") as container:
        codec, frame = container.streams.video[0].codec_context, next(container.decode(video=0))
        assert (codec.colorspace, codec.color_primaries, codec.color_trc, codec.color_range) == (1, 1, 1, 1)
        assert frame.to_ndarray()[0, 0] == pytest.approx(16 + 219 * 0.2126, abs=1.5)  # red's luma in BT.709
    assert read_frames(tmp_path / "red.mp4").images[0].getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=3)


def test_one_picture_and_mixed_folders_are_refused(tmp_path):
    folder = clips.save(clips.numbered(3), tmp_path / "frames")
    with pytest.raises(ValueError, match="takes two"):
        read_frames(folder / "frame1.png")
    Image.new("RGB", (8, 8)).save(folder / "cover.png")
    with pytest.raises(ValueError, match="more than one series"):
        read_frames(folder)


def test_a_playlist_cannot_make_the_decoder_open_other_files(tmp_path):
    clips.save(clips.numbered(), tmp_path / "other.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(ValueError, match=r"list\.mp4"):
        read_frames(tmp_path / "list.mp4")


def test_memory_does_not_grow_with_the_clips_length(tmp_path):
    def peak(count):
        path = clips.save(clips.numbered(count, 128, 128), tmp_path / f"{count}.mp4")
        tracemalloc.start()
        read_frames(path)
        return (tracemalloc.get_traced_memory()[1], tracemalloc.stop())[0]

    assert peak(490) < peak(49) + 4 * 128 * 128 * 3
