"""`tpd decompose`, and the files that it reads."""

import json
import os
import subprocess
import sys
import threading

import pytest
from llm_server import failure

from tpd_core import Plan, decompose
from tpd_core.cli import main

CAFE, FOX = "a café where a cat walks in", "A fox stops, sniffs, and then runs"


def as_json(*plans):
    return json.loads(json.dumps([plan.to_dict() for plan in plans]))


@pytest.fixture
def run(tmp_path, capsys):
    """The plans for a file with this content, or the error message."""

    def run(name, content, *options, triples=None):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        if triples is not None:
            (tmp_path / "triples.txt").write_bytes(triples.encode())
            options = (*options, "--triples", str(tmp_path / "triples.txt"))
        status = main(["decompose", "--json", "--file", str(tmp_path / name), *options])
        out, err = capsys.readouterr()
        assert bool(out) == (status == 0)
        return json.loads(out) if out else err

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", f"{CAFE}\n{FOX}"),
        ("p.TXT", f"\ufeff\r\n {CAFE} \r\n\r\n{FOX}\r\n"),
        ("p.txt", f"{CAFE}\n{FOX}".replace(" ", "\u00a0").replace("é", "e\u0301")),
        ("p", f"{CAFE}\r{FOX}\r"),
        ("p.csv", f"Prompt\n{CAFE}\n{FOX}\n"),
        ("p.csv", f'\ufeffid,PROMPT\r\n1,{CAFE}\r\n,\r\n2, "{FOX}",\r\n'),
        ("p.csv", f"sep=;\nMy prompts;\n\nid; Prompt \n1;{CAFE}\n2;{FOX}\n"),
        ("p.txt", f'id\tPrompt\r\n1\t{CAFE}\r\n2\t"{FOX}"\r\n'),
        ("p.txt", f'Prompt\r\n{CAFE}\r\n"{FOX}"\r\n'),
        ("p.tsv", f"prompt\tgamma\n{CAFE}\t\n{FOX}\n"),
        ("p.jsonl", f'\ufeff{{"Prompt": "{CAFE}", "id": 1}}\r\n\r\n"{FOX}"\r\n'),
        ("p.json", json.dumps([{"prompt": CAFE, "gamma": None}, FOX], indent=1)),
    ],
)
def test_files_as_people_save_them(run, name, content):
    assert list(map(Plan.from_dict, run(name, content))) == [decompose(CAFE), decompose(FOX)]


def test_a_workbook_and_columns_with_no_header_are_named_as_such(run):
    assert "save its sheet as CSV" in run("p.xlsx", b"PK\3\4\0\xff")
    assert "add a header row" in run("p.txt", f"{CAFE}\t0.3\n{FOX}\t0.4\n")


def test_chinese_prints_where_output_is_redirected_to_a_code_page():
    command = [sys.executable, "-c", "from tpd_core.cli import main; main()", "decompose", "海湾 | 暴风雨"]
    done = subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, check=True)
    assert "暴风雨" in done.stdout.decode()


NUMBERED = as_json(*(decompose(prompt, gamma=0.25, rho_early=1, rho_late=0.1) for prompt in (CAFE, FOX)))


def test_numbers_in_columns(run):
    assert run("p.csv", f"prompt;Gamma;Rho Early;rho-late\n{CAFE};0,25;1;0,1\n{FOX};25%;1.0;1e-1") == NUMBERED


@pytest.mark.parametrize(
    "triples",
    [
        "0.25\t1\t0.1\n" * 2,
        "\ufeffgamma,rho_early,rho_late\r\n0.25,1,0.1\r\n\r\n0.25, 1, 0.1",
        "0,25;1;0,1\n0,25 1 0,1\n",
    ],
)
def test_an_aligned_file_of_triples(run, triples):
    assert run("p.txt", f"{CAFE}\n{FOX}\n", triples=triples) == NUMBERED


@pytest.mark.parametrize(
    ("triples", "message"),
    [
        ("0.5 0.7 0.3", "has 2 prompts but"),
        ("0.5 0.7 0.3\n" * 3, "has 3 triples"),
        ("0.5 0.7 0.3\n0.5 0.7", "triples.txt, line 2: give three numbers"),
        ("0.5 0.7 0.3\n\n0.5 7 0.3", "triples.txt, line 3: rho_early is 7.0"),
    ],
)
def test_bad_triples(run, triples, message):
    assert message in run("p.txt", f"{CAFE}\n{FOX}\n", triples=triples)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", "\n\n", "holds no prompts"),
        ("p.txt", f"{FOX}\n{CAFE}".encode("cp1252"), "line 2: this is not UTF-8"),
        ("p.txt", FOX.encode("utf-16-le"), "line 1: this is not UTF-8"),
        ("p.txt", f"{FOX}\na storm [40%]", "line 2: The prompt has nothing after"),
        ("p.txt", f"{FOX}\n{'a' * 20_001}", "line 2: prompt has 20,001 characters"),
        ("p.txt", "a\n" * 100_001, "more than 100,000"),
        ("p.csv", f"{CAFE}\n", "no column named 'prompt'"),
        ("p.csv", f"id,prompt\n1,{FOX}", "line 2: there are more cells than columns"),
        ("p.csv", f'prompt,gamma\n"a\nb",0.5\n{CAFE},soon', "line 4: gamma is 'soon'"),
        ("p.csv", "prompt,gamma\n,0.5", "line 2: prompt is empty"),
        ("p.csv", f'prompt,id\n"{CAFE},1\n{CAFE},2', "line 2: this is not valid CSV"),
        ("p.csv", f"prompt,gama\n{CAFE},0.1", "did you mean 'gamma'"),
        ("p.jsonl", f'"{CAFE}"\n{{"prompt": "{CAFE}", "rho_erly": 1}}', "line 2: 'rho_erly' is not a field"),
        ("p.jsonl", f'"{CAFE}"\n{{"prompt": ', "line 2: this is not JSON"),
        ("p.jsonl", '{"prompt": 7}', "line 1: prompt is 7"),
        ("p.jsonl", '{"text": "a bay"}', "line 1: there is no prompt"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake_is_named_with_its_line(run, name, content, message):
    assert message in run(name, content)


def test_written_plans_come_back_unchanged(run, llm):
    plans = run("p.txt", f"{CAFE}\n{FOX}", "--llm", "local")
    assert run("plans.json", json.dumps(plans)) == plans


def test_calls_run_at_once_in_order_and_once_for_a_repeated_prompt(run, llm):
    all_waiting = threading.Barrier(4)

    def reply(request):
        all_waiting.wait(20)
        return f"0.{request['messages'][1]['content'][-1]} 0.9 0.1"

    llm.script = [reply]
    plans = run("p.txt", "".join(f"bay {n} | a storm\n" for n in (1, 2, 3, 1, 4)), "--llm", "local")
    assert [plan["events"][0]["gamma"] for plan in plans] == [0.1, 0.2, 0.3, 0.1, 0.4] and len(llm.requests) == 4


def test_a_rerun_after_a_fault_pays_only_for_the_rest(run, llm):
    llm.script = ["0.4 0.9 0.2", failure(401, "no")]
    assert "refused the key" in run("p.txt", "a | b\nc | d", "--llm", "local", "--jobs", "1")
    llm.script = ["0.4 0.9 0.2"]
    assert len(run("p.txt", "a | b\nc | d", "--llm", "local")) == 2 and len(llm.requests) == 3


def test_one_prompt(capsys):
    assert main(["decompose", CAFE, "--gamma", "0.3", "--json"]) == 0
    assert [json.loads(capsys.readouterr().out)] == as_json(decompose(CAFE, gamma=0.3))


def test_planning_imports_no_heavy_package():
    code = "import sys, tpd_core.cli as cli; cli.main(['decompose', 'a | b']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "Event" in loaded and not {"torch", "diffusers", "transformers", "openai"} & set(loaded)
