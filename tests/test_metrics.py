"""CLIP and BLIP through tiny instances of their real classes, the scores record, and `tpd evaluate`."""

import json
from pathlib import Path
from statistics import mean

import clips
import literal_metrics
import pytest
import tiny_scorers
import torch

from tpd_core import decompose
from tpd_core.cli import main
from tpd_core.evaluation import Evaluator, Frames, Metrics, Scores
from tpd_core.evaluation.clip import ClipModel
from tpd_core.evaluation.events import steepest_rise
from tpd_core.evaluation.registry import Metric, Result, Scorer, register
from tpd_core.evaluation.scores import summarise
from tpd_core.miniature import world
from tpd_core.version import VERSION

PROMPT = "a calm bay where a storm rolls in"
PLAN = decompose(PROMPT)
FRAMES = Frames.sample(clips.blotches(0))


@pytest.fixture(scope="module")
def evaluator(models):
    return Evaluator(Metrics(**models))


@pytest.mark.parametrize(("gamma", "first_late"), [(0, 1), (0.3, 3), (0.5, 4), (1, 7)])
def test_clip_metrics_match_a_loop_over_frames(evaluator, models, gamma, first_late):
    scores = evaluator.score(FRAMES, decompose(PROMPT, gamma=gamma))
    prompt, scene = (literal_metrics.cosines(models["clip_model"], FRAMES.images, t) for t in (PROMPT, "a calm bay"))
    assert scores.values["clip_score"] == pytest.approx(mean(prompt), abs=1e-5)
    assert scores.values["clip_early"] == pytest.approx(mean(scene[first_late:]), abs=1e-5)
    assert max(scene) - min(scene) > 0.01


def test_blip_matches_a_loop_over_frames(evaluator, models):
    scores, captions = evaluator.score(FRAMES, PLAN), literal_metrics.captions(models["blip_model"], FRAMES.images)
    assert scores.details["blip"]["captions"] == captions and len(set(captions)) > 1
    short = [caption for caption in captions if len(caption.replace(" ", "")) <= tiny_scorers.LIMIT - 2]
    found = dict(zip(captions, scores.details["blip"]["similarity"], strict=True))
    expected = [literal_metrics.text_cosine(models["clip_model"], PROMPT, caption) for caption in short]
    assert short and [found[caption] for caption in short] == pytest.approx(expected, abs=1e-5)
    assert scores.values["blip"] == pytest.approx(mean(found[caption] for caption in captions), abs=1e-6)


def test_frames_are_embedded_once_in_one_batch(evaluator):
    batches = []

    def note(module, inputs):
        if type(module).__name__ == "CLIPVisionEmbeddings":
            batches.append(len(inputs[0]))

    with torch.nn.modules.module.register_module_forward_pre_hook(note):
        evaluator.score(FRAMES, PLAN)
    assert batches == [8]


def test_the_end_of_a_long_prompt_counts_and_the_record_says_how(evaluator):
    scene = "a calm bay, with boats at anchor, gulls on the pier, nets drying in the sun and a white lighthouse"
    storm, whale = (evaluator.score(FRAMES, decompose(f"{scene} | {end}")) for end in ("a storm", "a whale"))
    assert abs(storm.values["clip_score"] - whale.values["clip_score"]) > 1e-4
    assert storm.details["clip"]["text_pieces"] == {"prompt": 2, "scene": 2} and "in 2 pieces" in storm.describe()


@pytest.mark.parametrize("text", ["x" * 500, "a bay. " * 300, "海" * 200, "one, two " * 40 + "end"])
def test_pieces_lose_nothing(models, text):
    pieces = ClipModel(models["clip_model"]).pieces(text)
    assert "".join(pieces).replace(" ", "") == text.replace(" ", "") and len(pieces) > 1


def test_with_no_event_clip_early_is_absent(evaluator):
    record = evaluator.score(FRAMES, decompose("a calm bay")).to_dict()
    assert "clip_score" in record and "clip_early" not in record and "gamma" not in record["frames"]


def test_a_record_says_how_it_was_made_and_reads_back(evaluator, models):
    scores = evaluator.score(FRAMES, PLAN)
    record = json.loads(json.dumps(scores.to_dict()))
    assert Scores.from_dict(record) == scores and (record["format_version"], record["pack_version"]) == (2, VERSION)
    assert record["frames"]["indices"] == [0, 2, 3, 5, 6, 8, 9, 11] and record["frames"]["gamma"] == 0.5
    assert [record["details"][name]["model"] for name in ("clip", "blip")] == list(models.values())
    with pytest.raises(ValueError, match="format_version 3"):
        Scores.from_dict({**record, "format_version": 3})


def test_a_damaged_record_names_its_field(evaluator):
    with pytest.raises(ValueError, match=r"damaged at values\.blip"):
        Scores.from_dict({**evaluator.score(FRAMES, PLAN).to_dict(), "blip": "high"})


def test_results_record_the_version_that_is_released():
    assert f'\nversion = "{VERSION}"\n' in (Path(__file__).parents[1] / "pyproject.toml").read_text()


def test_a_scorer_cannot_take_anothers_key():
    with pytest.raises(ValueError, match="already has 'tcs'"):
        register(Scorer("mine", (Metric("tcs", "Mine", ""),), print))


@pytest.mark.parametrize(("clip", "is_blank"), [(torch.zeros(9, 8, 8, 3), True), (clips.numbered(), False)])
def test_a_blank_clip_is_flagged(clip, is_blank):
    assert ("is blank" in Scores.begin(Frames.sample(clip), PLAN).describe()) == is_blank


def test_scores_of_different_clips_or_plans_do_not_chain():
    scores = Scores.begin(FRAMES, PLAN).add("blip", Result({"blip": 0.5}, {}))
    with pytest.raises(ValueError, match="another clip"):
        Scores.begin(Frames.sample(clips.blotches(1)), PLAN, scores)
    with pytest.raises(ValueError, match="another plan"):
        Scores.begin(FRAMES, decompose(PROMPT, gamma=0.2), scores)
    with pytest.raises(ValueError, match="already hold blip"):
        scores.add("blip", Result({}, {}))


def test_a_mean_counts_the_unscored():
    assert summarise([1, None, 3, 5]).describe() == "3.0000 ± 2.0000 (n 3, 1 unscored)"
    assert summarise([None]).mean is None


def test_the_steepest_rise_is_found_and_a_flat_curve_has_none():
    positions = [0, 0.2, 0.4, 0.6, 0.8, 1]
    assert steepest_rise([0, 0.01, 0, 0.1, 0.09, 0.11], positions) == {"rise": pytest.approx(0.29 / 3), "onset": 0.6}
    assert steepest_rise([0.3] * 6, positions)["onset"] is None


def test_the_miniatures_rule_scores_each_event():
    plan = decompose("a quiet lake where a red ball rolls in, then a yellow sun comes out")
    evaluator = Evaluator(Metrics(metrics=("miniature",)))
    right, swapped = (
        evaluator.score(Frames.sample(world.draw_clip(0, onsets).movedim(0, -1)), plan)
        for onsets in ({0: 2, 1: 5}, {0: 5, 1: 2})
    )
    assert [event["onset"] for event in right.details["miniature"]["events"]] == [2 / 7, 5 / 7]
    assert (right.values["success"], swapped.values["success"]) == (1, 0)


def test_the_wrong_kind_of_model_is_refused(models, tmp_path):
    with pytest.raises(ValueError, match=r"blip_model is .*could not be loaded"):
        Evaluator(Metrics(clip_model=models["clip_model"], blip_model=models["clip_model"]))
    with pytest.raises(ValueError, match="clip_model is"):
        Evaluator(Metrics(metrics=("clip",), clip_model=models["blip_model"]))


@pytest.mark.parametrize(
    "change",
    [{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}, {"_attn_implementation": "a/b"}],
)
def test_no_code_in_a_models_files_is_run(tmp_path, change):
    tiny_scorers.save_clip(tmp_path / "model")
    config = tmp_path / "model" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    config.with_name("own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ValueError, match="code"):
        ClipModel(str(config.parent))
    assert not (tmp_path / "ran").exists()


def evaluate(models, *arguments):
    options = ["--clip-model", models["clip_model"], "--blip-model", models["blip_model"]]
    return main(["evaluate", *map(str, arguments), *options])


def test_the_command_gives_all_six_and_a_bad_file_costs_only_itself(models, evaluator, llm, tmp_path, capsys):
    llm.script = ["SCORE: 1"]
    good, bad = clips.save(clips.blotches(0), tmp_path / "a.webp"), tmp_path / "b.mp4"
    bad.write_text("not a video")
    arguments = [good, bad, good, "--prompt", PROMPT, "--metrics", "clip,blip,judge", "--judge", "local"]
    assert evaluate(models, *arguments, "--json") == 1
    first, second, third = json.loads(capsys.readouterr().out)
    expected = {**evaluator.score(FRAMES, PLAN).values, "tcs": 1, "tvr": 1, "eps": 1}
    assert {name: first[name] for name in expected} == pytest.approx(expected) and len(expected) == 6
    assert "not a video" in second["error"] and third["clip_score"] == first["clip_score"]
    evaluate(models, *arguments)
    assert "Means of 3 clips, less 1 that failed" in capsys.readouterr().out


def test_each_clip_can_have_its_own_prompt(models, tmp_path, capsys):
    video, prompts = clips.save(clips.blotches(0), tmp_path / "a.gif"), tmp_path / "prompts.txt"
    prompts.write_text("a lake | a ball\na bay\n")
    assert evaluate(models, video, video, "--file", prompts, "--metrics", "clip", "--json") == 0
    assert ["clip_early" in record for record in json.loads(capsys.readouterr().out)] == [True, False]
    assert evaluate(models, video, "--file", prompts) == 1 and "2 prompts for 1 clips" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metrics", "fid"], "A metric is 'fid'"),
        (["--metrics", "judge"], "Set OPENAI_API_KEY"),
        (["--judge", "local"], "named but not asked"),
        (["--samples", "1"], "samples is 1"),
    ],
)
def test_bad_options_are_named(models, tmp_path, capsys, options, message):
    assert evaluate(models, tmp_path, "--prompt", PROMPT, *options) == 1 and message in capsys.readouterr().err
