"""The picture that a clip starts from."""

from pathlib import Path

from PIL import Image, ImageOps


def read_image(path: Path) -> Image.Image:
    """Upright, as a viewer shows it."""
    try:
        with Image.open(path.expanduser()) as image:
            upright: Image.Image = ImageOps.exif_transpose(image)
            return upright
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(
            f"The image {path} cannot be read; give a picture such as a PNG or a JPEG. ({error})"
        ) from None


def fitted(image: Image.Image, width: int | None, height: int | None) -> Image.Image:
    """In RGB, and cropped about its centre to the clip's shape, because the pipelines would stretch it."""
    if not isinstance(image, Image.Image):
        raise ValueError(f"image is a {type(image).__name__}; give a PIL image.")
    if image.mode.startswith("I;16"):  # converting would clip it to white
        image = image.point(lambda value: value / 257)
    image = image.convert("RGB")
    return ImageOps.fit(image, (width, height), Image.Resampling.LANCZOS) if width and height else image
