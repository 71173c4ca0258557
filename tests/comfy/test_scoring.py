"""The evaluation and picture nodes in a real ComfyUI server, over HTTP."""

import json

import pytest
from comfy_server import KEY, message, node, wait_for, workflow
from llm_server import HANG, LLMServer

from tpd_core import decompose
from tpd_core.evaluation import Evaluator, Metrics, Scores, read_frames

PLAN, APPLY, SAMPLER, DECODE, SAVE = "2", "5", "6", "7", "10"


def scoring(models, prefix="scores/tpd", seed=5):
    clip = {"frames": [DECODE, 0], "plan": [PLAN, 0]}
    return workflow(n6={"seed": seed}) | {
        "clip": node("TPDEvaluateCLIP", **clip, clip_model=models["clip_model"]),
        "blip": node("TPDEvaluateBLIP", **clip, **models, scores=["clip", 0]),
        "judge": node("TPDEvaluateJudge", **clip, llm="local", scores=["blip", 0]),
        "save": node("TPDSaveScores", scores=["judge", 0], filename_prefix=prefix),
    }


def outputs(server, graph):
    result = server.run(graph)
    assert result["status"]["completed"], message(result, "execution_error")
    return result["outputs"]


def test_scores_chain_reach_the_history_and_a_file_and_match_the_library(server, chat, extras, models):
    chat.script = ["SCORE: 1"]
    graph = scoring(models) | {SAVE: node("SaveImage", images=[DECODE, 0], filename_prefix="scored/frame")}
    shown = outputs(server, graph)
    (record,), (file,) = shown["save"]["scores"], shown["save"]["files"]
    text = (server.base / "output" / file["subfolder"] / file["filename"]).read_text()
    assert json.loads(text) == record and KEY not in text and chat.url not in text
    plan = decompose(graph[PLAN]["inputs"]["prompt"])
    expected = Evaluator(Metrics(**models)).score(read_frames(server.base / "output" / "scored"), plan).values
    # Save Image rounds down.
    assert Scores.from_dict(record).values == pytest.approx({**expected, "tcs": 1, "tvr": 1, "eps": 1}, abs=0.02)
    assert record["tpd"]["status"] == "guided" and "TPD ran on steps" in record["tpd"]["text"]
    assert "CLIP-early" in shown["clip"]["text"][0] and len(shown["clip"]["images"]) == 1


def test_an_unscored_verdict_is_asked_for_again_and_nothing_is_overwritten(server, chat, extras, models):
    graph = scoring(models, "again/50%", seed=6)
    chat.script = ["I cannot say."]
    first = outputs(server, graph)["save"]
    chat.script = ["SCORE: 1"]
    second = outputs(server, graph)["save"]
    assert "TCS unscored" in first["text"][0] and (first["scores"][0]["tcs"], second["scores"][0]["tcs"]) == (None, 1)
    assert len(list((server.base / "output" / "again").iterdir())) == 2


def test_a_batch_is_refused_unless_one_clip_is_picked_from_it(server, extras, models):
    graph = workflow() | {"clip": scoring(models)["clip"]}
    graph["empty"] = node("EmptyHunyuanLatentVideo", width=64, height=64, length=29, batch_size=2)
    graph["repeated"] = node("RepeatLatentBatch", samples=graph[SAMPLER]["inputs"]["latent_image"], amount=2)
    for source in ("empty", "repeated"):
        graph[SAMPLER]["inputs"]["latent_image"] = [source, 0]
        assert "would be scored as one" in message(server.run(graph), "execution_error")["exception_message"]
    graph["picked"] = node("LatentFromBatch", samples=[SAMPLER, 0], batch_index=1, length=1)
    graph[DECODE]["inputs"]["samples"] = ["picked", 0]
    assert outputs(server, graph)["clip"]["scores"][0]["frames"]["total"] == 29


def test_a_changed_url_is_asked_anew(server, chat, extras, models):
    chat.script, graph, config = ["1"], scoring(models, seed=8), server.home / "endpoints.ini"
    first, written = outputs(server, graph)["save"]["scores"][0], config.read_text()
    with LLMServer() as other:
        other.script = ["3"]
        config.write_text(written.replace(chat.url, other.url))
        try:
            second = outputs(server, graph)["save"]["scores"][0]
        finally:
            config.write_text(written)
    assert (first["tcs"], second["tcs"]) == (1, 3)
    assert first["details"]["judge"]["address"] != second["details"]["judge"]["address"]


def test_cancel_ends_the_judges_queries(server, chat, extras, models):
    chat.script, chat.requests = [HANG], []
    prompt_id = server.queue(scoring(models, seed=7))
    wait_for(lambda: len(chat.requests) == 3)
    server.ask("/interrupt", {})
    assert message(server.result(prompt_id), "execution_interrupted")


@pytest.mark.parametrize("prefix", ["../out", "a/../../out", "{base}/out", "link/out", "", "../output-twin/out"])
def test_scores_are_written_nowhere_but_in_the_output_folder(server, chat, extras, models, prefix):
    chat.script = ["SCORE: 1"]
    if not (link := server.base / "output" / "link").exists():
        link.symlink_to(server.base / "input")
    result = server.run(scoring(models, prefix.format(base=server.base)))
    assert "within the output folder" in message(result, "execution_error")["exception_message"]
    assert not [*server.base.glob("out_*"), *server.base.glob("input/out_*"), *server.base.glob("output-twin")]


def trace(server, graph, handle=APPLY, sampler=SAMPLER, output=0):
    graph = graph | {"trace": node("TPDTrace", trace=[handle, 1], latent=[sampler, output])}
    return outputs(server, graph)["trace"]["text"][0]


def test_a_trace_belongs_to_its_own_sampler_also_when_that_is_cached(server):
    graph = workflow(n6={"seed": 11})
    graph["short"] = node("KSampler", **graph[SAMPLER]["inputs"] | {"steps": 10})
    graph["plain"] = node("KSampler", **graph[SAMPLER]["inputs"] | {"model": ["1", 0]})
    graph |= {f"keep {name}": node("PreviewAny", source=[name, 0]) for name in ("short", "plain")}
    outputs(server, graph)
    assert trace(server, graph).endswith("44 model passes in 20 steps.")
    assert trace(server, graph, sampler="short").endswith("22 model passes in 10 steps.")
    assert "did not make this latent" in trace(server, graph, sampler="plain")
    assert "TPD ran on steps 1 to 10 of 20" in trace(server, graph)


@pytest.mark.parametrize("output", [0, 1])
def test_the_guider_has_a_trace_for_either_of_its_samplers_outputs(server, output):
    graph = workflow("miniature_guider", n5={"schedule": "fast"})
    assert trace(server, graph, output=output).endswith("27 model passes in 20 steps.")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"n5": {"strength": 0}}, "because strength is 0"),
        ({"n2": {"prompt": "a quiet lake"}}, "has no event"),
        ({"n6": {"denoise": 0.5}}, "past TPD's window"),
    ],
)
def test_a_trace_says_why_tpd_did_nothing(server, changes, reason):
    assert reason in trace(server, workflow(**changes))


def test_clips_of_different_sizes_are_compared_in_a_video(server):
    graph = workflow() | {
        "other": node("EmptyImage", width=51, height=97, batch_size=5, color=255),
        "compare": node("TPDCompare", clip_1=[DECODE, 0], clip_2=["other", 0], labels="a\nb", plan=[PLAN, 0]),
    }
    graph["9"]["inputs"]["images"] = ["compare", 0]
    result = server.run(graph)
    assert read_frames(server.saved(result, SAVE)).total == 29 and len(result["outputs"]["compare"]["images"]) == 1


def test_scores_say_what_tpd_did_in_the_diffusers_sampler(server, extras, models):
    sampling = dict.fromkeys(("width", "height", "frames", "cfg", "seed"), 0) | {"negative": "", "steps": 5}
    for strength, status in ((1, "guided"), (0, "off")):
        controls = {"pipeline": "miniature", "strength": strength, "schedule": "standard"}
        graph = {
            PLAN: workflow()[PLAN],
            SAMPLER: node("TPDDiffusersSampler", plan=[PLAN, 0], **controls, **sampling),
            "clip": node("TPDEvaluateCLIP", frames=[SAMPLER, 0], plan=[PLAN, 0], clip_model=models["clip_model"]),
        }
        assert outputs(server, graph)["clip"]["scores"][0]["tpd"]["status"] == status
