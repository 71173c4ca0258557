"""What TPD did in one sampling run."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass
class Trace:
    """What TPD did in a run, step by step. Recording never waits for the device; reading does."""

    steps: dict[float, Tensor | None] = field(default_factory=dict)
    """By tau: [batch, events, frames], the push's signed root mean square in latent units. None for no correction."""
    passes: int = 0
    """Model passes for one clip."""
    outcome: str = ""
    guided: bool = False
    """Whether TPD pushed an event into the clip. The host sets it with `outcome`, once the run is over."""

    def record(self, progress: float, push: Tensor) -> None:
        """Some samplers call the model more than once in a step. The largest push stands for them all."""
        earlier = self.steps.get(progress)
        self.steps[progress] = push if earlier is None else push.where(push.abs() > earlier.abs(), earlier)

    @property
    def corrected_steps(self) -> int:
        return sum(push is not None for push in self.steps.values())

    @property
    def corrected_range(self) -> tuple[int, int]:
        """The first corrected step and the last, counted from 1."""
        numbers = [number for number, push in enumerate(self._in_order(), 1) if push is not None]
        return numbers[0], numbers[-1]

    def followed_by(self, later: "Trace") -> "Trace":
        """Two stages of one clip as one run."""
        pushes = [*self._in_order(), *later._in_order()]
        steps = {step / len(pushes): push for step, push in enumerate(pushes)}
        outcome = f"{self.outcome} Next stage: {later.outcome}"
        return Trace(steps, self.passes + later.passes, outcome, self.guided or later.guided)

    def as_tensor(self) -> Tensor:
        """[batch, events, steps, frames] on the CPU, NaN on steps that TPD did not correct. Empty if it did none."""
        pushes = self._in_order()
        some = next((push for push in pushes if push is not None), None)
        if some is None:
            return torch.empty(0, 0, len(pushes), 0)
        return torch.stack([torch.full_like(some, torch.nan) if push is None else push for push in pushes], 2).cpu()

    def _in_order(self) -> list[Tensor | None]:
        return [self.steps[progress] for progress in sorted(self.steps)]
