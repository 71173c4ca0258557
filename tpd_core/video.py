"""Writes video files."""

from fractions import Fraction
from pathlib import Path

import av
import torch


def save_mp4(frames: torch.Tensor, fps: float, path: Path) -> None:
    """`frames` is [frames, height, width, 3] in 0..1."""
    with path.open("xb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", Fraction(fps).limit_denominator(1001), {"crf": "16"})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        for frame in frames:
            pixels = (frame * 255).round().byte().contiguous().numpy()
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
