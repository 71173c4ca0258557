"""Writes video files."""

from fractions import Fraction
from functools import partial
from io import BytesIO
from pathlib import Path

import av
import torch
from av.video.reformatter import VideoReformatter

# FFmpeg's codes. Without them, a player guesses the colours from the clip's size.
BT_709, LIMITED_RANGE = 1, 1
# At this quality the default preset looks the same, and takes twice as long.
H264_OPTIONS = {"crf": "16", "preset": "veryfast"}


def save_mp4(frames: torch.Tensor, fps: float, path: Path, audio: tuple[torch.Tensor, int] | None = None) -> None:
    """Write a new file at `path`. The other arguments are those of `encode_mp4`."""
    with path.open("xb") as file:
        file.write(encode_mp4(frames, fps, audio))


def encode_mp4(frames: torch.Tensor, fps: float, audio: tuple[torch.Tensor, int] | None = None) -> bytes:
    """`frames` is [frames, height, width, 3] in 0..1. `audio` is [channels, samples] in -1..1, and its sample rate."""
    file = BytesIO()
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), H264_OPTIONS)
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = BT_709
        codec.color_range = LIMITED_RANGE
        if audio:
            _write_audio(container, *audio)
        to_yuv = partial(VideoReformatter().reformat, dst_colorspace="ITU709", dst_color_range=LIMITED_RANGE)
        for frame in frames.numpy(force=True):
            pixels = (frame * 255).round().astype("uint8", order="C")
            container.mux(stream.encode(to_yuv(av.VideoFrame.from_ndarray(pixels, "rgb24"), format="yuv420p")))
        container.mux(stream.encode())
    return file.getvalue()


def _write_audio(container: "av.container.OutputContainer", waveform: torch.Tensor, sample_rate: int) -> None:
    layout = "mono" if len(waveform) == 1 else "stereo"
    stream = container.add_stream("aac", sample_rate, layout=layout)
    sound = av.AudioFrame.from_ndarray(waveform.float().clamp(-1, 1).contiguous().numpy(), "fltp", layout)
    sound.sample_rate, sound.pts = sample_rate, 0
    container.mux([*stream.encode(sound), *stream.encode()])
