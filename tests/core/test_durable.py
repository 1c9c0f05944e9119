import ast
import base64
import os
import pickle
import subprocess
import sys

import pytest
from pydantic_ai import Agent, UserError
from pydantic_ai.durable_exec.temporal import TemporalDurability

from skillwheel import Skill, SkillsCapability
from support.environments import ROOT, run
from support.servers import free_port, process, wait_until
from support.skills import write_skill


@pytest.fixture(autouse=True)
def default_places(tmp_path, monkeypatch):
    """Finding the usual folders runs code that a workflow's sandbox must let through."""
    for kind in ("CACHE", "DATA"):
        monkeypatch.delenv(f"SKILLWHEEL_{kind}_DIR")
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))


def test_a_released_record_of_dbos_opens():
    step, part = pickle.loads(base64.b64decode((ROOT / "tests/core/dbos-record-format-1.txt").read_text()))
    assert (step.offer.text, step.traits.version, step.produced[0].relative_path) == ("- tea: T.", "v1", "a.txt")
    assert (step.own, step.progress, step.produced[0].deliverable) == (None, (), False)
    assert (part.kind, part.content) == ("skillwheel.shortlist", "- tea: T.")


def kill_and_finish(folder, engine, *arguments, shared=True, store=False):
    files = {"note.txt": "a note", "echo.py": "import sys; print(sys.argv[1])"}
    files["copy.py"] = "import shutil, sys; print(open(shutil.copy(sys.argv[1], 'copy.txt')).read())"
    files["agents/openai.yaml"] = "policy: {allow_implicit_invocation: true}"  # Workflow code is the first to read it.
    write_skill(folder / "skills", "files", files=files)
    env = {"DURABLE_FOLDER": str(folder), "DURABLE_FILES": str(folder / "first"), "PYTHONPATH": str(ROOT / "tests")}
    env |= {"DURABLE_REFUND": "one item", "SKILLWHEEL_STORE": folder.as_uri() if store else ""}
    worker = sys.executable, "-c", f"from support.{engine}_worker import main; main()", *arguments
    with process(*worker, env=os.environ | env, cwd=folder) as first:
        wait_until(lambda: (folder / "paused").exists() or first.poll() is not None)
        assert (folder / "ledger").read_text() == "tea\n"
    env["DURABLE_REFUND"] = "everything"
    if store or not shared:
        env["DURABLE_FILES"] = str(folder / "second")
    results = ast.literal_eval(run(*worker, env=env, cwd=folder).stdout.splitlines()[-1])
    assert results == [
        ["tea"],
        ["tea", "jam"],
        "failed",
        "paid",
        "failed",
        "refunded",
        "denied",
        "- files: Does files things.",
        "a note",
        *(["hi\n", "attached\n"] if shared else ["failed", "failed"]),
        "failed",
        ["copy.txt"] * shared,
    ]
    assert (folder / "ledger").read_text() == "tea\njam\n"


def kill_and_finish_on_another_disk(folder, engine, *arguments):
    kill_and_finish(folder, engine, *arguments, store=True)


def kill_a_subagent_and_finish(folder, engine, *arguments):
    env = {
        "DURABLE_FOLDER": str(folder),
        "DURABLE_DELEGATES": "yes",
        "DURABLE_REFUND": "",
        "PYTHONPATH": str(ROOT / "tests"),
    }
    worker = sys.executable, "-c", f"from support.{engine}_worker import main; main()", *arguments
    with process(*worker, env=os.environ | env, cwd=folder) as first:
        wait_until(lambda: (folder / "paused").exists() or first.poll() is not None)
        assert (folder / "ledger").read_text() == "request 0\ntea\n"
    results = ast.literal_eval(run(*worker, env=env, cwd=folder).stdout.splitlines()[-1])
    assert results == ["tea jam oil", True, "filed", [], *["Counting"] * 3]
    assert (folder / "ledger").read_text() == "request 0\ntea\nrequest 1\njam\noil\nrequest 3\nclerk\n"


def kill_with_own_skills_and_finish(folder, engine, *arguments):
    hatch = (
        "mkdir chick; printf -- '---\\nname: chick\\n---\\nPeep.' > chick/SKILL.md; echo 'echo peep' > chick/peep.sh"
    )
    write_skill(folder / "ann", "eggs", files={"count.sh": "echo 12", "hatch.sh": hatch})
    env = {"DURABLE_FOLDER": str(folder), "DURABLE_OWN": "yes", "DURABLE_REFUND": "", "PYTHONPATH": str(ROOT / "tests")}
    env["SKILLWHEEL_STORE"] = folder.as_uri()
    worker = sys.executable, "-c", f"from support.{engine}_worker import main; main()", *arguments
    with process(*worker, env=os.environ | env, cwd=folder) as first:
        wait_until(lambda: (folder / "paused").exists() or first.poll() is not None)
    env |= {"SKILLWHEEL_CACHE_DIR": str(folder / "another-cache"), "SKILLWHEEL_FOLDERS": str(folder / "another-disk")}
    results = ast.literal_eval(run(*worker, env=env, cwd=folder).stdout.splitlines()[-1])
    assert results == ["peep\n", "12\n", ["SKILL.md", "peep.sh"]]


SCENARIOS = [kill_and_finish_on_another_disk, kill_a_subagent_and_finish, kill_with_own_skills_and_finish]


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_more_under_dbos(tmp_path, scenario):
    scenario(tmp_path, "dbos")


@pytest.mark.slow
@pytest.mark.parametrize("scenario", [kill_and_finish, *SCENARIOS])
def test_temporal(tmp_path, program, scenario):
    port = free_port()
    server = program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port
    with process(*server, port=port, stdout=subprocess.DEVNULL):
        scenario(tmp_path, "temporal", f"127.0.0.1:{port}")


@pytest.mark.parametrize("shared", [True, False])
def test_dbos(tmp_path, shared):
    kill_and_finish(tmp_path, "dbos", shared=shared)


def test_what_cannot_be_durable_is_refused_when_the_agent_is_built():
    skills = SkillsCapability(skills=[Skill("a", "A.")], entry_points=False, reload=True)
    with pytest.raises(UserError, match="reload"):
        Agent("test", name="refused", capabilities=[skills, TemporalDurability()])
