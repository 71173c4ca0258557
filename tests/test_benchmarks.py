"""Prompt files in the shapes that public benchmarks ship, and the export for their scorers. The prompts are our own."""

import json
from pathlib import Path

import pytest

from tpd_core.cli import main
from tpd_core.study.export import export
from tpd_core.study.reading import read_study
from tpd_core.study.results import Results

STORIES = {
    "A_cook_lifts_the_pots_lid_stirs_and_then_closes_it.mp4": {
        "prompt": "A cook lifts the pot's lid, stirs, and then closes it.",
        "event_list": ["A cook lifts the pot's lid", "The cook stirs", "And then the cook closes it"],
        "class": ["human", "3_events"],
    }
}
TRANSITIONS = [
    {
        "id": number,
        "image_generation": {"editing": ["paint it"], "start": f"A {first} door.", "end": "A blue door."},
        "prompt": f"A door fades from {first} to blue.",
        "type": "attribute binding",
    }
    for number, first in ((0, "red"), (12, "grey"))
]
STATES = [
    {"prompt": f"A {thing} dries.", "state 0": f"A wet {thing}", "state 1": f"A dry {thing}", "tag": "state change"}
    for thing in ("towel", "road", "towel")
]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def study_of(rows, **more):
    Path("p.json").write_text(json.dumps(rows))
    methods = {"CFG": {"settings": {"method": "cfg"}}, "../TPD ×2": {"settings": {"strength": 2}}}
    top = {"format_version": 1, "pipeline": "miniature", "prompts": "p.json", "methods": methods}
    Path("s.yaml").write_text(json.dumps(top | more))
    return read_study("s.yaml").study


def rendered(study, skip=0, suffix=".mp4"):
    Results.make_folder(Path("out"))
    results = Results(Path("out"))
    results.write_study(study)
    for job in [job for row in study.rows for job in row][skip:]:
        results.add_clip(job, f"{job.prompt.plan.prompt} {job.seed}".encode(), suffix, seconds=1, machine="cpu")
    return Path("out")


def exported(folder="out/export/CFG"):
    return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*.*")}


def test_a_sequence_opens_with_its_first_item():
    (prompt,) = study_of(STORIES).prompts
    assert (prompt.id, prompt.category) == (*STORIES, "human; 3_events")
    assert prompt.plan.early == "A cook lifts the pot's lid"
    assert [event.text for event in prompt.plan.events] == ["The cook stirs", "And then the cook closes it"]
    assert prompt.plan.prefixes == ("A cook lifts the pot's lid, then the cook stirs",)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (TRANSITIONS, ("0", "attribute binding", "A red door.", "A blue door.")),
        (STATES, ("prompt-1", "state change", "A wet towel", "A dry towel")),
    ],
)
def test_the_first_state_is_the_scene(rows, expected):
    prompt = study_of(rows).prompts[0]
    assert (prompt.id, prompt.category, prompt.plan.early, prompt.plan.events[0].text) == expected


def test_any_column_can_be_named_or_left_out():
    rows = [{"Caption": "a bay | a storm", "prompt": "unused", "meta": {"Set": "sea"}, "image": "https://x.invalid/1"}]
    (prompt,) = study_of(rows, columns={"prompt": "caption", "category": "meta.set", "image": "none"}).prompts
    assert (prompt.plan.early, prompt.category, prompt.image) == ("a bay", "sea", None)
    with pytest.raises(ValueError, match="no column named 'opening'"):
        study_of(STATES, columns={"early": "opening"})
    with pytest.raises(ValueError, match="line 1: A column's field is 'scene'"):
        study_of(STATES, columns={"scene": "tag"})


def test_decompose_keeps_the_labels_for_a_study(capsys):
    Path("p.csv").write_text("No;Text;Tag\n7;a bay | a storm;sea\n")
    assert main(["decompose", "--file", "p.csv", "--column", "prompt=text", "--column", "id=No", "--json"]) == 0
    (prompt,) = study_of(json.loads(capsys.readouterr().out)).prompts
    assert (prompt.id, prompt.category, prompt.plan.early) == ("7", "sea", "a bay")


def test_storyeval_gets_the_prompts_words_and_a_folder_for_each_seed():
    assert main(["export", str(rendered(study_of(STORIES, seeds=[3, 4]))), "--names", "StoryEval"]) == 0
    assert exported() == {f"seed-{n}/{name}": f"{row['prompt']} {n}" for name, row in STORIES.items() for n in (3, 4)}
    assert sorted(path.name for path in Path("out/export").iterdir()) == ["CFG", "TPD-2"]


def test_tc_bench_gets_ids_and_samples():
    export(rendered(study_of(TRANSITIONS, seeds=[9, 5])), "tc-bench", Path("out/export"))
    assert sorted(exported()) == ["00000-00000.mp4", "00000-00001.mp4", "00012-00000.mp4", "00012-00001.mp4"]
    assert exported()["00012-00001.mp4"] == "A door fades from grey to blue. 5"


def test_a_repeated_prompt_is_rendered_once_and_keeps_both_its_places():
    study = study_of(STATES)
    export(rendered(study), "t2v-compbench", Path("out/export"))
    assert len(study.rows) == 2
    assert exported() == {"0001.mp4": "A towel dries. 0", "0002.mp4": "A road dries. 0", "0003.mp4": "A towel dries. 0"}


def test_an_id_cannot_leave_the_folder():
    files = export(rendered(study_of([{"id": "../../x", "prompt": "a | b"}])), "{id}.mp4", Path("out/export"))
    assert [path.name for path in files] == ["x.mp4"] * 2 and list(exported()) == ["x.mp4"]


@pytest.mark.parametrize(
    ("names", "render", "message"),
    [
        ("t2v-compbench", {"skip": 1}, "2 of 6 clips are not rendered"),
        ("t2v-compbench", {"suffix": ".webp"}, "is a .webp file"),
        ("tc-bench", {}, "need a number"),
        ("{seed}.mp4", {}, "would both be"),
        ("{title}.mp4", {}, "it may hold"),
        ("../{number}.mp4", {}, "holds a folder"),
        ("vbench", {}, "give storyeval"),
    ],
)
def test_a_wrong_export_writes_nothing(names, render, message):
    with pytest.raises(ValueError, match=message):
        export(rendered(study_of(STATES), **render), names, Path("export"))
    assert not Path("export").exists()


def test_an_export_overwrites_nothing():
    with pytest.raises(ValueError, match="not empty"):
        export(rendered(study_of(STATES)), "t2v-compbench", Path("out/clips"))
