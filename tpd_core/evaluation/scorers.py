"""Registers the paper's three scorers and our keyless signs. Their models and libraries load on first use."""

from functools import partial
from typing import TYPE_CHECKING

from . import rubrics
from .events import event_metrics
from .registry import Loaded, Metric, Scorer, register
from .verdicts import read_version_1_again

if TYPE_CHECKING:
    from .evaluator import Evaluator

SIGNS_VERSION = 1  # raise it when signs.py gives other values


def _load_clip(evaluator: "Evaluator") -> Loaded:
    from .clip import ClipModel, score_clip

    name = evaluator.metrics.clip_model
    return Loaded(partial(score_clip, clip=evaluator.model(ClipModel, name)), {"model": name})


def _load_blip(evaluator: "Evaluator") -> Loaded:
    from .blip import BlipModel, score_blip
    from .clip import ClipModel

    captioner, text_model = evaluator.metrics.blip_model, evaluator.metrics.clip_model
    models = {"blip": evaluator.model(BlipModel, captioner), "clip": evaluator.model(ClipModel, text_model)}
    return Loaded(partial(score_blip, **models), {"model": captioner, "text model": text_model})


def _load_judge(evaluator: "Evaluator") -> Loaded:
    from .judge import score_judge

    chat = evaluator.chat
    chat.require_key()
    judge = {"endpoint": chat.name, "model": chat.model, "address": chat.address}
    return Loaded(partial(score_judge, chat=chat), {**judge, "rubrics": rubrics.VERSION})


def _load_signs(evaluator: "Evaluator") -> Loaded:
    from .clip import ClipModel
    from .signs import score_signs

    name = evaluator.metrics.clip_model
    return Loaded(partial(score_signs, clip=evaluator.model(ClipModel, name)), {"model": name, "rule": SIGNS_VERSION})


_CLIP_METRICS = (
    Metric("clip_score", "CLIPScore", "How like the prompt the frames are, as a cosine."),
    Metric("clip_early", "CLIP-early", "How like the scene alone the late frames still are.", lower_is_better=True),
)
_BLIP_METRICS = (Metric("blip", "BLIP", "How like the prompt the frames' captions are, as a cosine."),)
_JUDGE_METRICS = (
    Metric("tcs", "TCS", "The judge's rating, from 1 to 5, of how fully the event is there in the late frames."),
    Metric("tvr", "TVR", "The share of clips in which the judge never sees the event.", lower_is_better=True),
    Metric("eps", "EPS", "The judge's rating, from 1 to 5, of how well the scene survives."),
    *event_metrics("judge"),
)
_SIGNS_METRICS = (
    Metric("clean_event", "Clean event", "From 0 to 1: the event came, times the picture was kept."),
    Metric("event_came", "Event came", "From 0 to 1: how much more like the event the late frames are than the first."),
    Metric("picture_kept", "Picture kept", "From 0 to 1: no frame is much more burnt or harsh than the opening."),
)

register(Scorer("clip", _CLIP_METRICS, _load_clip))
register(Scorer("blip", _BLIP_METRICS, _load_blip))
register(
    Scorer("judge", _JUDGE_METRICS, _load_judge, sees_events=True, is_remote=True, from_version_1=read_version_1_again)
)
register(Scorer("signs", _SIGNS_METRICS, _load_signs, sees_events=True))
