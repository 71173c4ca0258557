"""Reads the sampled frames of a saved clip, and keeps no others."""

import re
import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from pathlib import Path

import av
from PIL import Image, ImageOps, ImageSequence

from ..checks import errors_at
from .frames import Frames, as_rgb, even_indices
from .metrics import Metrics

ANIMATIONS = (".webp", ".gif", ".png", ".apng")
STILLS = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff")
_CUT_OFF = "the file is cut off. Copy or render it again."


def read_frames(path: str | Path, samples: int = Metrics.samples) -> Frames:
    """`samples` evenly spaced frames of `path`: a video, an animated picture, or a folder of numbered pictures."""
    path = Path(path)
    with errors_at(str(path)):
        if not path.exists():
            raise ValueError("there is no such file or folder.")
        read = _read_folder if path.is_dir() else _read_animation if path.suffix.lower() in ANIMATIONS else _read_video
        try:
            return read(path, samples)
        except (av.FFmpegError, OSError, EOFError, IndexError, struct.error, Image.DecompressionBombError) as error:
            raise ValueError(f"this is cut off, damaged or not a video ({error}).") from None


def _sample_in_time(durations: Sequence[float], samples: int) -> tuple[list[int], tuple[int, ...], int]:
    """The stored frames to take, their indices in the clip as it plays, and its length.

    Writers merge equal frames into one long frame, and a held scene is just what we measure.
    """
    tick = min(filter(None, durations), default=1)
    if max(durations) > 1.25 * tick and sum(durations) < samples * tick:  # even the shortest frame is a merged one
        tick = sum(durations) / samples**2
    ends = list(accumulate(max(1, round(duration / tick)) for duration in durations))
    indices = even_indices(ends[-1] if len(ends) > 1 else len(ends), samples)
    return [bisect_right(ends, index) for index in indices], indices, ends[-1]


def _read_folder(folder: Path, samples: int) -> Frames:
    def by_number(path: Path) -> list[str | int]:
        return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", path.stem.lower())]

    files = [path for path in folder.iterdir() if path.suffix.lower() in STILLS and not path.name.startswith(".")]
    files.sort(key=by_number)
    if len(series := {tuple(by_number(path)[::2]): path.name for path in files}) > 1:
        examples = " and ".join(list(series.values())[:2])
        raise ValueError(f"it holds more than one series of pictures, such as {examples}. Keep one clip in a folder.")
    indices, images = even_indices(len(files), samples), []
    for index in indices:
        with Image.open(files[index]) as image:
            images.append(as_rgb(ImageOps.exif_transpose(image)))
    return Frames(tuple(images), indices, len(files))


def _read_animation(path: Path, samples: int) -> Frames:
    with Image.open(path) as animation:
        durations = []
        for frame in ImageSequence.Iterator(animation):
            frame.load()
            durations.append(frame.info.get("duration", 0))
        stored, indices, total = _sample_in_time(durations, samples)
        frames = ImageSequence.Iterator(animation)
        return Frames(tuple(as_rgb(frames[index]) for index in stored), indices, total)


@contextmanager
def _open_video(path: Path) -> Iterator[av.container.InputContainer]:
    # With no protocol allowed, a playlist that poses as a video cannot open other files or addresses.
    with path.open("rb") as file, av.open(file, "r", options={"protocol_whitelist": "none"}) as container:
        yield container


def _frame_times(path: Path) -> list[int]:
    """When each frame starts, and when the last one ends, found without decoding."""
    with _open_video(path) as container:
        if not container.streams.video:
            raise ValueError("there is no video in this file, or it is cut off.")
        video, spans, packets, end = container.streams.video[0], [], 0, 0.0
        for packet in container.demux():
            if packet.pts is None or packet.time_base is None:
                continue
            if packet.is_corrupt:
                raise ValueError(_CUT_OFF)
            end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            packets += packet.stream is video
            if packet.stream is video and not packet.is_discard:
                spans.append((packet.pts, packet.duration or 0))
        slack = 1.5 / float(video.guessed_rate or 1)
        if not spans or (packets < video.frames and "mp4" in container.format.name):
            raise ValueError(_CUT_OFF)
        if end + slack < (container.duration or 0) / av.time_base:
            raise ValueError(_CUT_OFF)
        if "mp4" in container.format.name and _lacks_last_fragments(path, container.metadata.get("encoder", "")):
            raise ValueError(_CUT_OFF)
    return [*sorted({start for start, _ in spans}), sum(max(spans))]


def _lacks_last_fragments(path: Path, encoder: str) -> bool:
    """A fragmented mp4 does not state its length, so only its boxes show a cut."""
    kinds, position, length = set(), 0, path.stat().st_size
    with path.open("rb") as file:
        while position + 8 <= length:
            file.seek(position)
            size, kind, long_size = struct.unpack(">I4sQ", file.read(16).ljust(16))
            kinds.add(kind)
            position += max(8, long_size if size == 1 else size) if size else length - position
    # FFmpeg closes a whole file with an index, unless it is writing segments for a stream.
    lacks_index = encoder.startswith("Lavf") and kinds.isdisjoint({b"mfra", b"sidx", b"styp"})
    return b"moof" in kinds and (position != length or lacks_index)


def _read_video(path: Path, samples: int) -> Frames:
    times = _frame_times(path)
    stored, indices, total = _sample_in_time([end - start for start, end in pairwise(times)], samples)
    images: list[Image.Image] = []
    with _open_video(path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        for frame in container.decode(video=0):
            while len(images) < len(stored) and (frame.pts or 0) >= times[stored[len(images)]]:
                image = Image.fromarray(frame.to_ndarray(format="rgba"))
                images.append(as_rgb(image).rotate(frame.rotation, expand=True))
    if len(images) < len(stored):
        raise ValueError(_CUT_OFF)
    return Frames(tuple(images), indices, total)
