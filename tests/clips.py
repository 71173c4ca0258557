"""Small clips whose frames say which they are, and files of them."""

import base64
import io

import av
import numpy as np
from PIL import Image


def numbered(count=25, height=32, width=48):
    """Bytes [count, height, width, 3]. Frame i is grey at 255 * i / (count - 1)."""
    levels = np.linspace(0, 255, count).round().astype(np.uint8)
    return np.broadcast_to(levels[:, None, None, None], (count, height, width, 3)).copy()


def numbers_in(images, count=25):
    return [round(np.asarray(image).mean() / 255 * (count - 1)) for image in images]


def blotches(seed, count=12):
    colours = np.random.default_rng(seed).integers(0, 256, (count, 4, 6, 3), np.uint8)
    return colours.repeat(8, 1).repeat(8, 2)


def save(clip, path, **options):
    """By the extension; with none, a folder of frames."""
    if not path.suffix:
        path.mkdir()
        for number, frame in enumerate(clip, 1):
            Image.fromarray(frame).save(path / f"frame{number}.png")
    elif path.suffix in (".gif", ".webp", ".png"):
        first, *rest = map(Image.fromarray, clip)
        first.save(path, save_all=True, append_images=rest, duration=80, lossless=True)
    else:
        with av.open(path, "w", options=options) as container:
            stream = container.add_stream("libvpx-vp9" if path.suffix == ".webm" else "h264", 12, {"crf": "12"})
            stream.codec_context.height, stream.codec_context.width = clip[0].shape[:2]
            for frame in clip:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
    return path


def sent_pictures(request):
    """Those in a query to the judge."""
    urls = (part["image_url"]["url"] for part in request["messages"][1]["content"] if "image_url" in part)
    return [Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in urls]
