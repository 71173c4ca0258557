"""`tpd demo`: the same seeds under CFG and under TPD, as a table and an animation."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from tqdm import tqdm

from ..guidance.settings import Settings
from .pipeline import load_pipeline
from .rule import Verdict
from .trial import PROMPTS, Trial, run_trial
from .world import SIZE

CONTENDERS = {
    "cfg": Settings(method="cfg"),
    "paper": Settings(bound="literal", schedule="paper"),
    "standard": Settings(),
    "fast": Settings(schedule="fast"),
}
SHOWN_CLIPS = 6
TILE, GAP, LABEL_WIDTH, HEADER, FOOTER = 2 * SIZE, 10, 54, 40, 20


def run_demo(clips: int, seed: int) -> dict[str, Trial]:
    pipe = load_pipeline()
    return {name: run_trial(pipe, settings, clips, seed) for name, settings in tqdm(CONTENDERS.items(), unit="method")}


def format_table(trials: dict[str, Trial]) -> str:
    lines = [f"{'method':<10}{'success':>9}{'clips':>9}{'intact':>9}{'passes':>9}{'vs CFG':>9}"]
    for name, trial in trials.items():
        count = f"{sum(verdict.success for verdict in trial.verdicts)}/{len(trial.verdicts)}"
        cost = trial.passes / trials["cfg"].passes
        success, intact = trial.rate("success"), trial.rate("scene_survives")
        lines.append(f"{name:<10}{success:>9.0%}{count:>9}{intact:>9.0%}{trial.passes:>9g}{cost:>8.2f}x")
    return "\n".join(lines)


def _label(verdict: Verdict) -> str:
    if not verdict.scene_survives:
        return "damaged"
    if not verdict.events_happen:
        return "no event"
    return "success" if verdict.clean_opening else "too early"


def save_animation(trials: dict[str, Trial], path: Path) -> None:
    """The run's first clips, whatever they show: CFG above, the default TPD below."""
    rows = {"CFG": trials["cfg"], "TPD": trials["standard"]}
    columns = min(SHOWN_CLIPS, len(trials["cfg"].first_clips))
    board = Image.new("RGB", (LABEL_WIDTH + columns * (TILE + GAP), HEADER + 2 * (TILE + FOOTER)), "white")
    pen = ImageDraw.Draw(board)
    pen.font = ImageFont.load_default(11)
    tiles = []
    for row, (label, trial) in enumerate(rows.items()):
        top = HEADER + row * (TILE + FOOTER)
        pen.text((8, top + TILE // 2), label, "black", ImageFont.load_default(18), "lm")
        for column in range(columns):
            left = LABEL_WIDTH + column * (TILE + GAP)
            if row == 0:
                pen.text((left, 6), PROMPTS[column].replace("where ", "where\n"), "black")
            verdict = trial.verdicts[column]
            pen.text((left, top + TILE + 2), _label(verdict), "darkgreen" if verdict.success else "firebrick")
            tiles.append(((left, top), (trial.first_clips[column] * 255).round().byte().numpy()))
    frames = [board.copy() for _ in tiles[0][1]]
    for corner, video in tiles:
        for frame, pixels in zip(frames, video, strict=True):
            frame.paste(Image.fromarray(pixels).resize((TILE, TILE), Image.Resampling.BICUBIC), corner)
    durations = [80] * (len(frames) - 1) + [1200]
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=durations, loop=0)
