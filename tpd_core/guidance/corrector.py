"""TPD's correction over one sampling run."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..plan.counterfactuals import guided_events
from ..plan.model import Plan
from .alpha0 import automatic_alpha0
from .limits import limits_at
from .projection import Geometry, project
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

    def __call__(self, contrast: Tensor, directions: Sequence[Tensor], cfg: float | Tensor, progress: float) -> Tensor:
        """What to add to the CFG result. See `projection` for the arguments. One direction pushes all events as one."""
        frames = contrast.shape[2]
        if self._leading + self._trailing >= frames:
            raise ValueError(
                f"skip_frames leaves nothing of the latent's {frames} frames ({self._leading} skipped at the start, "
                f"{self._trailing} guides at the end); lower it, counting latent frames and not video frames."
            )
        clip = slice(self._leading, frames - self._trailing)
        directions = [direction[:, :, clip] for direction in directions]
        step = Geometry.measure(contrast[:, :, clip], directions, cfg)
        follows_cfg = self._settings.alpha0 is None and not self._settings.measures_alpha0
        if self.alpha0 is None or follows_cfg:
            self.alpha0 = automatic_alpha0(step, self._settings)
        indices = torch.arange(clip.stop - clip.start, dtype=torch.float32, device=contrast.device)
        events = guided_events(self._plan, len(directions))
        limits = limits_at(progress, indices, self._plan.rho_early, events, self._gain * self.alpha0, self._settings)
        mu = project(step, limits, self._settings)
        self.trace.record(progress, (mu * step.lengths / step.update_length.clamp(min=1e-10)).mT)
        first, *others = mu[:, None, :, None, None].unbind(-1)
        correction = first * directions[0]
        for share, direction in zip(others, directions[1:], strict=True):
            correction.addcmul_(share, direction)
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
