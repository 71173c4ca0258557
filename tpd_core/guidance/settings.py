"""The frozen settings of a sampling run."""

from dataclasses import dataclass

from ..checks import require_choice, require_number
from ..plan.counterfactuals import guided_events
from ..plan.model import MAX_GUIDED_EVENTS, Plan

METHODS = ("tpd", "cfg", "always_add", "no_frame", "no_step", "no_rho")
BOUNDS = ("relative", "literal")
# The share of the steps that may get the counterfactual passes, and the share that get the negative pass.
SCHEDULES = {"standard": (0.2, 1.0), "fast": (0.1, 0.25), "paper": (1.0, 1.0)}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How a run is guided. docs/method.md has the formulas."""

    method: str = "tpd"
    """cfg is plain sampling. The others of METHODS are the paper's baseline and ablations."""
    bound: str = "relative"
    """relative is our rule, which measures an event against the clip's opening. literal is the paper's."""
    schedule: str = "standard"
    """Which steps get extra passes: a key of SCHEDULES."""
    strength: float = 1.0
    """Multiplies the push. At 0, sampling is the host's own."""
    alpha0: float | None = None
    beta: float = 10.0
    q: float = 1.0
    """The constants of the paper's rule. An alpha0 of None is measured at the first step."""
    hold: float | None = None
    """How firmly our rule keeps an event out of the frames before its onset, from 0 to 1. None is 1."""
    tpd_until: float | None = None
    cfg_until: float | None = None
    """The shares of the steps that may get the extra passes, and the negative pass. None takes the schedule's."""
    skip_frames: float | None = None
    """Latent frames that are references and not part of the clip: leading ones, or trailing ones if it is negative.
    None takes the host's count."""

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        require_choice("bound", self.bound, BOUNDS)
        require_choice("schedule", self.schedule, tuple(SCHEDULES))
        for name in ("strength", "beta", "q"):
            require_number(name, getattr(self, name))
        if self.alpha0 is not None:
            require_number("alpha0", self.alpha0)
        for name, window in zip(("tpd_until", "cfg_until"), self.windows, strict=True):
            require_number(name, window, high=1)
        if self.hold is not None:
            require_number("hold", self.hold, high=1)
        skipped = self.skip_frames
        if skipped is not None and (type(skipped) not in (int, float) or skipped % 1):
            raise ValueError(f"skip_frames is {skipped!r}; give a whole number of latent frames.")

    @property
    def windows(self) -> tuple[float, float]:
        tpd_until, cfg_until = SCHEDULES[self.schedule]
        return (
            tpd_until if self.tpd_until is None else self.tpd_until,
            cfg_until if self.cfg_until is None else self.cfg_until,
        )

    @property
    def is_from_paper(self) -> bool:
        """Whether the paper's rule applies. Its baselines and ablations exist for that rule alone."""
        return self.method != "tpd" or self.bound == "literal"

    @property
    def most_events(self) -> int:
        """How many events get a counterfactual of their own."""
        return 1 if self.is_from_paper else MAX_GUIDED_EVENTS

    def rho_factor(self, rho_early: float, rho_late: float) -> float:
        """alpha / alpha0."""
        return 1.0 if self.method == "no_rho" else max(0.0, rho_early - rho_late)

    def reference_frames(self, leading: int, trailing: int) -> tuple[int, int]:
        """The host's two counts, with `skip_frames` in place of one."""
        if self.skip_frames is None:
            return leading, trailing
        return (int(self.skip_frames), trailing) if self.skip_frames >= 0 else (leading, int(-self.skip_frames))

    @property
    def why_off(self) -> str | None:
        """How these settings turn TPD off, whatever the plan, or None if they do not."""
        reasons = {
            "the method is cfg": self.method == "cfg",
            "strength is 0": self.strength == 0,
            "alpha0 is 0": self.is_from_paper and self.alpha0 == 0,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def why_idle(self, plan: Plan | None) -> str | None:
        """Why this plan samples as plain CFG under these settings, or None if TPD acts. A plan may be yet to come."""
        if self.why_off or plan is None:
            return self.why_off
        reasons = {
            "the plan has no event": not plan.events,
            "the early clause is the whole prompt": plan.early.split() == plan.prompt.split(),
            "rho_early is not above rho_late": self.rho_factor(plan.rho_early, plan.rho_late) == 0,
        }
        return next((reason for reason, holds in reasons.items() if holds), None)

    def describe(self, plan: Plan | None = None) -> str:
        """What TPD is asked to do. Only a run can say what it did."""
        if reason := self.why_idle(plan):
            return f"TPD is off, because {reason}. This is plain CFG, with no extra pass."
        parts = [f"the paper's rule, {self.method}" if self.is_from_paper else "the default rule"]
        parts.append(f"{self.schedule} schedule")
        if plan and len(plan.events) > 1:
            count = len(guided_events(plan, self.most_events))
            parts.append(f"{count} events" if count > 1 else "all events as one")
        unused = " and ".join(self._unused_inputs())
        return f"Settings: {', '.join(parts)}." + (f" That rule does not use {unused}." if unused else "")

    def _unused_inputs(self) -> list[str]:
        """Those that were set, but belong to the other rule."""
        if self.is_from_paper:
            return ["hold"] if self.hold else []
        return [name for name in ("alpha0", "beta", "q") if getattr(self, name) != getattr(Settings, name)]


def counterfactual_prompts(plan: Plan, settings: Settings = Settings()) -> list[str]:
    """The prompts of a corrected step's extra passes: the scene, then the scene with one more event at a time."""
    return [plan.early, *plan.prefixes[: settings.most_events - 1]]
