"""TPD's correction over one sampling run."""

import torch
from torch import Tensor

from ..plan.model import Plan
from .projection import automatic_alpha0, frame_dot, lambda_shape, project
from .settings import Settings
from .trace import Trace


class Corrector:
    """Makes each step's correction, and remembers the alpha0 that it measured at the first.

    `gain` scales lambda. `leading` and `trailing` count latent frames that are references: they
    are left alone and do not shift gamma.
    """

    def __init__(
        self, plan: Plan, settings: Settings, trace: Trace, gain: float = 1.0, leading: int = 0, trailing: int = 0
    ) -> None:
        self.trace = trace
        self._plan = plan
        self._settings = settings
        self._gain = gain
        self._leading = leading if settings.skip_frames is None else int(settings.skip_frames)
        self._trailing = trailing
        self.alpha0: float | Tensor | None = settings.alpha0

    def __call__(self, contrast: Tensor, direction: Tensor, cfg: float | Tensor, progress: float) -> Tensor:
        """What to add to the CFG result. The arguments are as in `projection`."""
        frames = contrast.shape[2]
        if self._leading + self._trailing >= frames:
            raise ValueError(
                f"skip_frames leaves nothing of the latent's {frames} frames ({self._leading} skipped at the start, "
                f"{self._trailing} guides at the end); lower it, counting latent frames and not video frames."
            )
        clip = slice(self._leading, frames - self._trailing)
        contrast, direction = contrast[:, :, clip], direction[:, :, clip]
        follows_cfg = self._settings.alpha0 is None and not self._settings.measures_alpha0
        if self.alpha0 is None or follows_cfg:
            self.alpha0 = automatic_alpha0(contrast, direction, cfg, self._settings)
        lam = self._gain * self.alpha0 * lambda_shape(contrast, progress, self._plan, self._settings)
        correction = project(contrast, direction, cfg, lam, self._settings)
        update = cfg**2 * frame_dot(contrast, contrast)
        self.trace.record(progress, (frame_dot(correction, correction) / update.clamp(min=1e-20)).sqrt().flatten(2))
        if self._leading or self._trailing:
            return torch.nn.functional.pad(correction, (0, 0, 0, 0, self._leading, self._trailing))
        return correction

    def used_alpha0(self) -> list[float]:
        """For the record, once the run is over: reading it waits for the device."""
        return [] if self.alpha0 is None else torch.as_tensor(self.alpha0).flatten().tolist()

    def describe(self) -> str:
        used = "It used alpha0 " + ", ".join(f"{value:.4g}" for value in self.used_alpha0())
        if self.trace.as_tensor().nan_to_num().any():
            return f"{used} and changed the result."
        return f"{used} and changed nothing, because every frame already met the bound. Raise strength."
