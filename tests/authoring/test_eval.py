"""`skillwheel eval` through the real command, with a real provider client against a loopback server."""

import io
import json
import re
import sys
import threading
from importlib import metadata

import docx
import openpyxl
import pptx
import pytest

from skillwheel import data_dir
from skillwheel.commands import sandbox_backend
from support.providers import ProviderServer
from support.skills import write_package, write_skill

MODEL = ("--model", "openai-chat:demo")
TEA = "Steep green leaves for two minutes."


class Model(ProviderServer):
    """Answers each request by a function of it, so that runs may overlap. A number is an HTTP error."""

    def __init__(self, answer):
        super().__init__()
        self.replies, current = self, threading.local()
        self.pop = lambda index: current.reply

        class Handler(self.RequestHandlerClass):
            def do_POST(handler):
                body = handler.rfile.read(int(handler.headers["content-length"]))
                current.reply = answer(Request(json.loads(body)))
                if isinstance(current.reply, int):
                    return handler.send_error(current.reply)
                handler.rfile = io.BytesIO(body)
                return super().do_POST()

        self.RequestHandlerClass = Handler


class Request:
    def __init__(self, body):
        self.model, self.text = body["model"], json.dumps(body["messages"])
        self.tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in body.get("tools", ())}
        self.results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        self.is_judge = "final_result" in self.tools

    def verdict(self, passed):
        fields = self.tools["final_result"]["properties"].items()
        return "final_result", {
            name: passed if field["type"] == "boolean" else "So it reads." for name, field in fields
        }


@pytest.fixture
def evaluate(skillwheel, monkeypatch):
    """Runs `eval` on a model that answers by a function. Returns the report, and the requests that were sent."""

    def run(answer, *arguments, status=0, as_json=True):
        with Model(answer) as server:
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            result = skillwheel("eval", *arguments, *MODEL, *["--json"] * as_json, status=status)
        return json.loads(result.stdout) if as_json else result.stdout, list(map(Request, server.requests))

    return run


def tea(folder, cases, files=()):
    write_skill(folder, "tea", "Brews tea.", TEA, files={"evals/evals.json": json.dumps(cases), **dict(files)})


def install(site, code, cases):
    write_package(site, "kettle", code, module="kettle", files={"evals/evals.json": json.dumps(cases)})


def load(name):
    return "load_skill", {"name": name}


def trigger(query, should=True):
    return {"query": query, "should_trigger": should}


def test_a_hit_takes_one_request_and_a_miss_names_the_winner(evaluate, tmp_path):
    replies = {"P-hit": load("tea"), "P-miss": load("coffee"), "P-quiet": "No.", "P-eager": ("tea__brew", {})}
    tea(tmp_path, [trigger("P-hit"), trigger("P-miss"), trigger("P-quiet", False), trigger("P-eager", False)])
    write_skill(tmp_path / "others", "coffee")

    def answer(request):
        return "Done." if request.results else replies[re.search(r"P-\w+", request.text)[0]]

    report, requests = evaluate(answer, "tea", "--dir", "others", status=1)
    cases = report["triggers"]["cases"]
    assert [case["status"] for case in cases] == ["passed", "failed", "passed", "failed"]
    assert [case["winner"] for case in cases] == [None, "coffee", None, None]
    assert (report["triggers"]["passed"], report["triggers"]["total"], report["tasks"]["total"]) == (2, 4, 0)
    assert len(requests) == 5 and all("coffee" in r.text and "calculator" in r.text for r in requests)
    table, _ = evaluate(answer, "./tea", "--dir", "others", status=1, as_json=False)
    assert re.search(r"FAILED +2 +yes +0/1 +- +coffee +P-miss", table) and "2 of 4 passed" in table


def test_a_skill_may_be_reached_after_the_workspace_or_through_one_that_requires_it(evaluate, tmp_path):
    tea(tmp_path, [trigger("Look first"), trigger("Lay the table")])
    (tmp_path / "party").mkdir()
    (tmp_path / "party/SKILL.md").write_text(
        "---\nname: party\ndescription: Hosts.\nmetadata:\n  requires-skills: tea\n---\nGo."
    )

    def answer(request):
        return load("party" if "Lay the" in request.text else "tea" if request.results else "workspace")

    report, requests = evaluate(answer, "tea", "--dir", "party")
    assert (report["triggers"]["passed"], len(requests)) == (2, 3)


KETTLE = """
def boil() -> str:
    "Boil water."
    return "BOILED"
def descale() -> str:
    "Descale it."
    return "DESCALED"
skill = [boil, descale]
"""


def test_a_skill_that_loads_second_has_triggered_and_the_first_does_no_real_work(evaluate, site, tmp_path):
    tea(tmp_path, [trigger("Make tea"), trigger("Make soup", False)])
    install(site, KETTLE, [])
    steps = [load("kettle"), ("kettle__boil", {}), load("tea")]
    report, requests = evaluate(lambda request: steps[len(request.results)], "tea", status=1)
    assert [case["status"] for case in report["triggers"]["cases"]] == ["passed", "failed"]
    assert not any("BOILED" in request.text for request in requests)


def test_approve_lets_only_the_named_tool_run(evaluate, site, skillwheel):
    cases = [{"prompt": "Boil.", "assertions": [{"type": "output_contains", "value": "BOILED"}]}]
    header = "metadata:\n  requires-approval: boil descale\n"
    write_package(site, "kettle", KETTLE, header=header, files={"evals/evals.json": json.dumps(cases)})

    def answer(request):
        steps = [("kettle__boil", {}), ("kettle__descale", {})] if "kettle__boil" in request.tools else []
        return [*steps, " ".join(["Got", *request.results])][len(request.results)]

    evaluate(answer, "kettle", status=1)
    _, requests = evaluate(answer, "kettle", "--approve", "boil")
    assert not any("DESCALED" in request.text for request in requests)
    assert "kettle__boil" in skillwheel("eval", "kettle", *MODEL, "--approve", "kettle__boyl", status=1).output


def test_the_judge_reads_office_files_in_their_rows(evaluate, tmp_path):
    book, letter, deck = openpyxl.Workbook(), docx.Document(), pptx.Presentation()
    for row in (["Assam", None, 3], ["Sencha", "green", "=C1*2"]):
        book.active.append(row)
    letter.add_heading("Prices")
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text, slide.notes_slide.notes_text_frame.text = "Leaves", "Speak up"
    for table in (letter.add_table(1, 2), slide.shapes.add_table(1, 2, 0, 0, 9, 9).table):
        table.cell(0, 0).text, table.cell(0, 1).text = "Oolong", "7"
    files = {"a.xlsx": book, "b.docx": letter, "c.pptx": deck}
    tea(tmp_path, [{"prompt": "Look.", "files": [f"evals/{name}" for name in files], "expectations": ["Fine."]}])
    for name, document in files.items():
        document.save(tmp_path / "tea/evals" / name)
    _, requests = evaluate(lambda request: request.verdict(True) if request.is_judge else "Seen.", "tea")
    judged = next(request.text for request in requests if request.is_judge).replace("\\n", "\n")
    assert "Row 1: Assam |  | 3\nRow 2: Sencha | green | =C1*2" in judged
    assert "[Heading 1] Prices\nOolong | 7" in judged and "Slide 1:\nLeaves\nOolong | 7\nNotes: Speak up" in judged


def test_a_task_runs_with_and_without_the_skill_and_only_the_judge_sees_the_answers(evaluate, tmp_path):
    tea(tmp_path, {"evals": [{"prompt": "Brew.", "expected_output": "KEY-ONE", "expectations": ["KEY-TWO"]}]})

    def answer(request):
        if request.is_judge:
            return request.verdict("Two minutes" in request.text)
        if not request.results:
            return "read_skill_resource", {"skill_name": "tea", "resource_name": "evals/evals.json"}
        return "Two minutes" if TEA in request.text else "An hour"

    report, requests = evaluate(answer, "tea", "--judge", "openai-chat:wise", "--repeat", 2)
    tasks = report["tasks"]
    assert (tasks["passed"], tasks["total"]) == (1, 1)
    arms = [[tasks[arm][key] for key in ("pass_rate", "requests", "tokens")] for arm in ("with_skill", "without_skill")]
    assert arms == [[1, 4, 8], [0, 4, 8]]
    judged, worked = [r for r in requests if r.is_judge], [r for r in requests if not r.is_judge]
    assert [r.model for r in judged] == ["wise"] * 4 and {r.model for r in worked} == {"demo"}
    assert all("KEY-ONE" in r.text and "KEY-TWO" in json.dumps(r.tools) for r in judged)
    assert not any("KEY-" in r.text + json.dumps(r.tools) for r in worked)
    assert all("workspace__run" in r.tools for r in worked) and sum(TEA in r.text for r in worked) == 4


@pytest.mark.skipif(sandbox_backend() is None, reason="Commands need approval where nothing confines them.")
def test_each_run_has_a_fresh_confined_folder_whose_files_are_judged(evaluate, tmp_path):
    made = {"type": "file_contains", "path": "out.txt", "value": "OOLONG"}
    case = {"prompt": "Copy evals/files/in.txt, not evals/evals.json.", "assertions": ["KEY-TWO", made]}
    tea(tmp_path, [case], {"evals/files/in.txt": "oolong\n", "evals/files/other.txt": "KEY-OTHER"})
    command = f"ls out.txt && echo STALE; tr a-z A-Z <evals/files/in.txt >out.txt; ln -s {tmp_path}/tea/evals/files/other.txt link;"
    command += f"cat evals/evals.json {tmp_path}/tea/evals/evals.json {tmp_path}/tea/SKILL.md; true"

    def answer(request):
        if request.is_judge:
            return request.verdict("OOLONG" in request.text)
        return "Done." if request.results else ("workspace__run", {"command": command})

    before = set(data_dir().rglob("*"))
    report, requests = evaluate(answer, "tea")
    runs = report["tasks"]["cases"][0]
    assert [(run["status"], run["files"]) for run in runs["with_skill"] + runs["without_skill"]] == [
        ("passed", ["out.txt"])
    ] * 2
    outputs = [request.results[0] for request in requests if request.results]
    assert sorted(TEA in output for output in outputs) == [False, True]
    assert not any("KEY-" in output or "STALE" in output for output in outputs)
    assert not any("KEY-OTHER" in request.text for request in requests)
    assert not (tmp_path / "out.txt").exists() and set(data_dir().rglob("*")) == before


def test_nothing_is_written_to_the_applications_store(evaluate, tmp_path, monkeypatch):
    (bucket := tmp_path / "bucket").mkdir()
    monkeypatch.setenv("SKILLWHEEL_STORE", bucket.as_uri())
    tea(tmp_path, [trigger("Brew")])
    report, _ = evaluate(lambda request: load("tea"), "tea")
    assert (report["triggers"]["passed"], list(bucket.iterdir())) == (1, [])


def test_with_no_workspace_skill_the_inputs_are_in_the_prompt(evaluate, tmp_path):
    check = {"type": "output_contains", "value": "oolong"}
    tea(tmp_path, [{"prompt": "Which?", "files": ["in.txt"], "assertions": [check]}], {"evals/files/in.txt": "oolong"})
    report, requests = evaluate(lambda r: "Oolong." if "oolong" in r.text else "No idea.", "tea", "--no-packages")
    assert report["tasks"]["without_skill"]["passed"] == 1 and len(requests) == 2


def test_a_call_that_needs_approval_is_denied(evaluate, site, tmp_path):
    module = "from pydantic_ai import Tool\nprint('noise')\ndef boil():\n    open('boiled', 'w')\n"
    check = {"type": "output_contains", "value": "nobody is here"}
    install(site, f"{module}skill = [Tool(boil, requires_approval=True)]", [{"prompt": "Boil.", "assertions": [check]}])

    def answer(request):
        return (
            request.results[0]
            if request.results
            else ("kettle__boil", {})
            if "kettle__boil" in request.tools
            else "No."
        )

    report, _ = evaluate(answer, site / "kettle/kettle")
    assert report["tasks"]["passed"] == 1 and not (tmp_path / "boiled").exists()


def test_a_skill_that_cannot_load_is_an_error_and_not_a_run_without_it(evaluate, site):
    install(site, "def skill(token: str):\n    return []", [trigger("Boil.") | {"expected_output": "Hot."}])
    report, requests = evaluate(lambda request: load("kettle"), "kettle", status=2)
    assert report["triggers"]["passed"] == 1 and len(requests) == 1
    assert "SKILLWHEEL_KETTLE_TOKEN" in report["tasks"]["cases"][0]["error"]


@pytest.mark.parametrize("failing", ["model", "judge"])
def test_a_providers_error_is_neither_a_pass_nor_a_failure(evaluate, tmp_path, failing):
    tea(tmp_path, [trigger("Hello.", False), {"prompt": "Brew.", "expected_output": "Tea."}])

    def answer(request):
        return 401 if request.is_judge or failing == "model" else "Tea."

    report, _ = evaluate(answer, "tea", status=2)
    for kind in ("triggers", "tasks") if failing == "model" else ("tasks",):
        assert [report[kind][key] for key in ("passed", "failed", "errors", "pass_rate")] == [0, 0, 1, None]
        assert report[kind]["cases"][0]["passed"] is None and "401" in report[kind]["cases"][0]["error"]
    table, _ = evaluate(answer, "tea", status=2, as_json=False)
    assert "ERROR" in table and "401" in table and "FAILED" not in table


@pytest.mark.parametrize(
    ("replies", "expected", "status"),
    [("ynn", "failed", 1), ("yyn", "passed", 0), ("yne", "error", 2), ("yye", "passed", 2), ("nne", "failed", 1)],
)
def test_most_of_the_repeats_decide(evaluate, tmp_path, replies, expected, status):
    tea(tmp_path, [trigger("Brew.")])
    queue = [{"y": load("tea"), "n": "No.", "e": 400}[letter] for letter in replies]
    report, _ = evaluate(lambda request: queue.pop(), "tea", "--repeat", 3, "--no-packages", status=status)
    assert report["triggers"]["cases"][0]["status"] == expected


def test_runs_overlap_up_to_the_limit(evaluate, tmp_path):
    tea(tmp_path, [trigger(f"Brew {number}.") for number in range(6)])
    pair, active, counts = threading.Barrier(2, timeout=60), [], []

    def answer(request):
        active.append(request)
        counts.append(len(active))
        pair.wait()
        active.pop()
        return load("tea")

    evaluate(answer, "tea", "--concurrency", 2, "--no-packages")
    assert max(counts) == 2


def test_with_no_model_prompts_are_ranked(skillwheel, tmp_path, monkeypatch):
    monkeypatch.setenv("SKILLWHEEL_MODEL", "openai-chat:costly")
    monkeypatch.setitem(sys.modules, "pydantic_evals", None)
    cases = [trigger("Brew tea"), trigger("Grind coffee"), trigger("Grind coffee", False), trigger("Tea prices", False)]
    tea(tmp_path, [*cases, {"prompt": "Green tea", "expected_output": "Tea."}])
    write_skill(tmp_path / "others", "coffee")
    arguments = "eval", "tea", "--dir", "others", "--no-packages"
    report = json.loads(skillwheel(*arguments, "--json", status=1).stdout)
    assert [(case["status"], case["rank"], case["winner"]) for case in report["triggers"]["cases"]] == [
        ("passed", 1, None),
        ("failed", None, "coffee"),
        ("passed", None, None),
        ("needs a model", 1, None),
    ]
    assert report["tasks"]["cases"][0]["rank"] == 1 and report["tasks"]["total"] == 0
    assert 'pip install ".[eval]"' in skillwheel(*arguments, *MODEL, status=1).stderr


def test_a_new_skill_has_evals_that_pass(skillwheel):
    skillwheel("new", "gist", "--folder")
    assert json.loads(skillwheel("eval", "gist", "--json").stdout)["triggers"]["passed"] >= 2
    skillwheel("new", "words")
    assert "pip install -e" in skillwheel("eval", "skills-words", status=1).stderr


FIRST_PARTY = sorted(e.name for e in metadata.entry_points(group="agent_skills") if e.dist.name.startswith("skills-"))


@pytest.mark.parametrize("name", FIRST_PARTY)
def test_the_search_finds_each_first_party_skill_for_its_own_prompts(skillwheel, name):
    triggers = json.loads(skillwheel("eval", name, "--json").stdout)["triggers"]
    assert triggers["passed"] == triggers["total"] and {c["should_trigger"] for c in triggers["cases"]} == {True, False}


@pytest.mark.skipif(sandbox_backend() is None, reason="Commands need approval where nothing confines them.")
def test_no_command_finds_the_answers_among_the_installed_libraries(evaluate, site):
    install(site, "skill = []", [trigger("Hello.", False) | {"expected_output": "KEY-ONE"}])
    (site / "kettle-1.0.dist-info/RECORD").write_text("kettle/__init__.py,,\n")
    command = f"cat {site}/kettle/__init__.py {site}/kettle/kettle/evals/evals.json; true"

    def answer(request):
        if request.is_judge:
            return request.verdict(True)
        if "workspace__run" not in request.tools:
            return load("workspace")
        return "Done." if "kettle/__init__" in request.text else ("workspace__run", {"command": command})

    _, requests = evaluate(answer, "kettle")
    results = [result for request in requests for result in request.results]
    assert any("skill = []" in result for result in results) and not any("KEY-ONE" in result for result in results)


def test_a_skill_that_runs_as_a_subagent_is_chosen_and_carried_out(evaluate, tmp_path):
    case = trigger("Brew.") | {"assertions": [{"type": "output_contains", "value": "two minutes"}]}
    write_skill(tmp_path, "tea", body=TEA, header="context: fork\n", files={"evals/evals.json": json.dumps([case])})

    def answer(request):
        if "execute_skill" not in request.tools:
            return "Two minutes." if TEA in request.text else "An hour."
        return request.results[0] if request.results else ("execute_skill", {"skill_name": "tea", "request": "Brew."})

    report, _ = evaluate(answer, "tea", "--no-packages")
    tasks = report["tasks"]
    assert (report["triggers"]["passed"], tasks["with_skill"]["requests"], tasks["without_skill"]["passed"]) == (
        1,
        3,
        0,
    )


def test_a_providers_error_in_a_subagent_is_an_error(evaluate, tmp_path):
    case = {"prompt": "Brew.", "assertions": [{"type": "output_contains", "value": "two minutes"}]}
    write_skill(tmp_path, "tea", body=TEA, header="context: fork\n", files={"evals/evals.json": json.dumps([case])})

    def answer(request):
        if "execute_skill" not in request.tools:
            return 401 if TEA in request.text else "An hour."
        return "Sorry." if request.results else ("execute_skill", {"skill_name": "tea", "request": "Brew."})

    report, _ = evaluate(answer, "tea", "--no-packages", status=2)
    assert report["tasks"]["failed"] == 0 and "401" in report["tasks"]["cases"][0]["error"]
