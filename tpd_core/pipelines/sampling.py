"""What a pipeline is asked for, beside the prompt."""

from dataclasses import dataclass

from ..checks import require_number


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """The negative prompt, the noise's seed, and the clip's size in pixels and frames. None is the model's own."""

    negative: str = ""
    seed: int = 0
    width: int | None = None
    height: int | None = None
    frames: int | None = None
    steps: int | None = None
    cfg: float | None = None
    fps: float | None = None

    def __post_init__(self) -> None:
        for name in ("width", "height", "frames", "steps", "cfg"):
            if (value := getattr(self, name)) is not None:
                require_number(name, value, low=1)
        if self.fps is not None:
            require_number("fps", self.fps, low=0.001)
