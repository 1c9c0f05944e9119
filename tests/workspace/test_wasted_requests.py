"""What a model does at its first try works, or is answered with what does."""

import io
import os
import sys
import zipfile

import pytest
from pydantic_ai import Agent, BinaryContent, DeferredToolRequests
from pydantic_ai.capabilities import HandleDeferredToolCalls

from skillwheel import SkillRegistry, SkillsCapability, files_produced
from skillwheel.testing import call
from support.agents import load, make_agent, play, script, seen
from support.skills import write_files, write_skill
from support.workspace import WITH_WORKSPACE, install, run, show, write, write_wheel

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX shells")

CAT = {"cat.py": "import os, sys\nprint(open(os.path.expanduser(sys.argv[1])).read(), os.environ.get('REGION'))"}


def deliver(*paths):
    return call("workspace__deliver", paths=list(paths))


@pytest.fixture
def approving(tmp_path, monkeypatch):
    """Makes the calls at once, for a user who allows everything. Returns what each said, and what was asked."""
    write_files(tmp_path, {"home/notes/old": "tea"})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    write_skill(tmp_path / "skills", "s", files=CAT | {"make.py": "open('made', 'w').write('cake')"})

    def converse(*calls, **options):
        asked = []

        def allow(ctx, requests):
            asked.extend(requests.metadata[one.tool_call_id] for one in requests.approvals)
            return requests.build_results(approvals={one.tool_call_id: True for one in requests.approvals})

        config = {"workspace": {"may_ask_for": "~/notes"}}
        skills = SkillsCapability(tmp_path / "skills", config=config, **WITH_WORKSPACE | options)
        result = play(Agent(capabilities=[skills, HandleDeferredToolCalls(allow)]), load("s"), list(calls))
        return [part.content for part in result.returns[1:]], asked

    return converse


def test_calls_after_a_request_for_access_have_what_it_grants(approving, backend, tmp_path):
    request = call("workspace__request_access", reason="To add a note.", write=["~/notes"])
    after = write("~/notes/new", "milk"), run("cat ~/notes/*"), show("~/notes/old"), script("s", "cat", ["~/notes/new"])
    said, asked = approving(request, *after, deliver("~/notes/new"))
    assert said[2:5] == ["milktea", "tea", "milk None\n"]
    assert said[5].endswith(f"The user already has {tmp_path}/home/notes/new, in a folder of their own.")
    assert [one.get("only_waits", False) for one in asked] == [False, True, True, True, True, True]


def test_calls_after_a_script_that_needs_approval_wait_for_it(approving, backend):
    said, asked = approving(show("."), script("s", "make"), show("made"), run("cat made"), scripts="approve")
    assert said[0] == "It is empty." and said[2:] == ["cake", "cake"]
    assert [one.get("only_waits", False) for one in asked] == [False, True, False]


def test_a_job_is_followed_only_once_it_is_approved(approving):
    said, _ = approving(run("echo up", background=True), call("workspace__job", id=1), scripts="approve")
    assert said[1].startswith("up")


def test_a_skill_is_loaded_only_once_its_file_is_approved(approving):
    text = "---\nname: brew\ndescription: Brews tea.\n---\nBoil water."
    said, _ = approving(write("brew/SKILL.md", text), load("./brew"), folders=False)
    assert "'brew' is loaded" in said[1]


def test_a_later_response_does_not_wait_for_a_call_that_was_denied(tmp_path, backend):
    write_skill(tmp_path / "skills", "s")
    skills = SkillsCapability(tmp_path / "skills", scripts="approve", **WITH_WORKSPACE)
    denials = [lambda ctx, requests: requests.build_results(approvals={requests.approvals[0].tool_call_id: False})]
    handler = HandleDeferredToolCalls(lambda ctx, requests: denials.pop()(ctx, requests))
    agent = Agent(capabilities=[skills, handler], output_type=[str, DeferredToolRequests])
    assert play(agent, load("s"), run("true"), write("a", "b")).returns[-1].content == "Wrote a."


def test_a_script_opens_a_file_in_the_models_home(tmp_path, backend):
    write_skill(tmp_path / "skills", "s", files=CAT)
    agent = make_agent(tmp_path / "skills", script_env={"REGION": "north"}, **WITH_WORKSPACE)
    first = play(agent, load("s"), [write("~/a", "tea"), run("echo $HOME/a"), write("b", "milk")])
    paths = first.returns[1].content.removeprefix("Wrote ")[:-1], first.returns[2].content.strip(), "~/a", "b"
    calls = [script("s", "cat", [path]) for path in paths]
    *shared, alone = [part.content for part in play(agent, calls, message_history=first.all_messages()).returns]
    assert all(said.startswith("tea None\n") and "had to share your home" in said for said in shared), shared
    assert alone == "milk north\n"


def test_a_command_that_sets_pythonpath_keeps_the_installed_packages(talk, index, backend):
    write_wheel(index, "kettle", "def main():\n    import mine")
    with zipfile.ZipFile(next(index.glob("*.whl")), "a") as wheel:
        wheel.writestr("kettle-1.0.dist-info/entry_points.txt", "[console_scripts]\nboil = kettle:main\n")
    lines = "PYTHONPATH=src python -c 'import kettle, mine'", "export PYTHONPATH=src; boil"
    assert talk(install("kettle"), write("src/mine.py", "print('hot')"), *map(run, lines))[2:] == ["hot\n", "hot\n"]


@pytest.mark.parametrize(
    ("file", "module", "root"), [("kit/pot.py", "kit.pot", ""), ("scripts/pot.py", "pot", "/scripts")]
)
def test_the_model_is_told_how_to_import_a_skills_own_modules(tmp_path, file, module, root):
    write_skill(tmp_path / "skills", "s", body=f"```python\nfrom {module} import tea\n```", files={file: "tea = 7"})
    setting, line = f"PYTHONPATH={tmp_path}/skills/s{root}", f"python -c 'from {module} import tea; print(tea)'"
    result = play(make_agent(tmp_path / "skills", **WITH_WORKSPACE), load("s"), [run(line), run(f"{setting} {line}")])
    failed, ran = (part.content for part in result.returns[1:])
    assert f"set {setting}." in seen(result.model.requests[1])
    assert f"Set {setting}." in failed and "not installed" not in failed and ran == "7\n"


def test_only_what_is_installed_is_offered(monkeypatch):
    def offer():
        request = play(make_agent(entry_points=True, include=["workspace"]), load("workspace")).model.requests[-1]
        tool = next(tool for tool in request[1].function_tools if tool.name == "workspace__install")
        return "programs" in tool.parameters_json_schema["properties"], "./NAME" in seen(request)

    pytest.importorskip("rattler")
    assert offer() == (True, True)
    monkeypatch.setitem(sys.modules, "rattler", None)
    monkeypatch.setattr(SkillRegistry, "own_skill_source", None)
    assert offer() == (False, False)


def test_one_wrong_path_does_not_cost_the_other_deliverables():
    agent = make_agent(entry_points=True, include=["workspace"])
    result = play(agent, load("workspace"), [write("a", "1"), write("b", "2"), deliver("missing", "b")])
    assert "'missing'" in result.returns[-1].content and "others were delivered" in result.returns[-1].content
    assert [path.name for path in files_produced(result, deliverables=True)] == ["b"]


def test_nobody_is_told_to_convert_a_file_that_a_command_can_open():
    with zipfile.ZipFile(word := io.BytesIO(), "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    files = [
        BinaryContent("thé;3".encode("cp1252"), media_type="text/csv", identifier="a.csv"),
        BinaryContent(word.getvalue(), media_type="application/zip", identifier="b.docx"),
    ]
    agent = make_agent(entry_points=True, include=["workspace"])
    result = play(
        agent, load("workspace"), [show("a.csv", encoding="cp1252"), show("b.docx")], prompt=["Look.", *files]
    )
    assert "not UTF-8" in (first := seen(result.model.requests[0])) and "Save it" not in first
    text, refusal = (part.content for part in result.returns[1:])
    assert text == "thé;3" and "zip archive" in refusal and "encoding" not in refusal


def test_a_path_from_a_skills_text_is_answered_with_the_full_one(talk, tmp_path):
    full = f"{tmp_path}/skills/s/scripts/brew.py"
    calls = run("python scripts/brew.py"), show("scripts/brew.py"), run(f"python {full}"), run("python scripts/none.py")
    failed, missed, ran, unknown = talk(*calls, files={"scripts/brew.py": "print('tea')"})
    assert f"full path: {full}" in failed and missed.endswith(f"full path: {full}")
    assert ran == "tea\n" and "full path" not in unknown


def test_the_folder_that_a_load_names_can_be_listed(talk, tmp_path):
    root, files = tmp_path / "skills/s", {"scripts/brew.py": "", "notes.md": "", "evals/cases.json": "", ".env": "A=b"}
    whole, inner, hidden = talk(show(root), show(root / "scripts"), show(root / "evals"), files=files)
    assert set(whole.split()) - {"SKILL.md"} == {"notes.md", "scripts/brew.py"} and inner == "scripts/brew.py"
    assert "cases" not in hidden


def test_a_server_that_ended_with_its_command_is_named_as_a_cause(talk, backend):
    connect = "python -c 'import socket; socket.create_connection((\"127.0.0.1\", 8123))'"
    _, refused = talk(run("python -m http.server 8123 > log 2>&1 &"), run(connect))
    assert "with `&` ends with its command" in refused


def test_a_list_of_packages_is_read_only_once_it_is_written(approving, index):
    write_wheel(index, "pot", "")
    said, _ = approving(write("requirements.txt", "pot"), install("requirements.txt"), folders=False)
    assert said[1] == "Installed pot==1.0."


def test_a_list_of_packages_may_be_in_a_granted_folder(approving, backend, index, tmp_path):
    write_wheel(index, "pot", "")
    write_files(tmp_path / "home/notes", {"requirements.txt": "-r base.txt", "base.txt": "pot"})
    request = call("workspace__request_access", reason="To run it.", read=["~/notes"])
    assert approving(request, install("~/notes/requirements.txt"))[0][1] == "Installed pot==1.0."


def test_a_skills_list_of_packages_is_answered_with_its_full_path(talk, tmp_path):
    [said] = talk(install("requirements.txt"), files={"requirements.txt": "pot"})
    assert said.endswith(f"full path: {tmp_path}/skills/s/requirements.txt")


def test_keys_in_a_granted_folder_are_not_said_to_be_outside_it(approving, backend, tmp_path):
    write_files(notes := tmp_path / "home/notes", {".env": "KEY=hush"})
    request = call("workspace__request_access", reason="To set it up.", write=["~/notes"])
    said, _ = approving(request, show("~/notes/.env"), write("~/notes/.env", ""), write("~/notes/.env.local", ""))
    assert all("may hold the user's keys" in text for text in said[1:])
    assert [path.read_text() for path in notes.glob(".env*")] == ["KEY=hush"]


def test_a_new_job_has_time_to_start_before_the_next_call(talk):
    steps = run("sleep 0.5; echo up > state; sleep 60", background=True), run("cat state")
    assert talk(*steps)[1] == "up\n"


def test_npm_does_not_look_for_a_newer_npm(talk, program):
    program("npm")
    assert talk(run("npm config get update-notifier")) == ["false\n"]


@pytest.mark.parametrize("as_names", [False, True])
def test_a_command_that_fails_without_a_scripts_variable_is_told_so(talk, monkeypatch, as_names):
    monkeypatch.setenv("SHOP_URL", "north")
    lines = 'test -n "$SHOP_URL"', 'test -n "${SHOP_URL}/a" -a -z x', "SHOP_URL=a; false $SHOP_URL", "false $SHOP_URLS"
    said = talk(*map(run, lines), script_env=["SHOP_URL"] if as_names else {"SHOP_URL": "north"})
    assert ["scripts have in $SHOP_URL" in text for text in said] == [True, True, False, False]
    assert "north" not in "".join(said)


def test_a_command_says_when_its_output_drew_over_itself(talk):
    rows = r"printf 'a,b\r1,2\r'"
    lines = rows, rf"{rows} | tr '\r' '\n'", r"printf 'a,b\r\n1,2\r\n'", rf"{rows} >&2"
    drawn, whole, windows, progress = talk(*map(run, lines))
    assert drawn.startswith("1,2\n[") and r"tr '\r' '\n'" in drawn
    assert whole == windows == "a,b\n1,2\n" and progress == "[stderr]\n1,2"
