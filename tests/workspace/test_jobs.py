"""Work that outlasts its call. A job here waits for a file, so that no test depends on how long anything takes."""

import asyncio
import os
import subprocess
import sys
import time

import psutil
import pytest
from pydantic_ai import Agent
from pydantic_ai.capabilities import Hooks, PrepareTools
from pydantic_ai.ui.ag_ui import AGUIEventStream

from skills_workspace._running import execution, started, time_limits
from skills_workspace._running.jobs import calls, lifetime
from skills_workspace.sandbox import Process
from skillwheel import SkillError, SkillProgressEvent, SkillsCapability, SkillsToolset, files_produced
from skillwheel.testing import ScriptedModel, call, tool_returns
from support.agents import load, make_agent, play, script
from support.environments import ROOT
from support.skills import write_skill
from support.workspace import WITH_WORKSPACE, run, write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX shells")

WORKSPACE = load("workspace")
FOREVER = f"sleep 602.{os.getpid()}"


def until(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


def start(command, **arguments):
    return run(command, background=True, **arguments)


def job(number=1, **arguments):
    return call("workspace__job", id=number, **arguments)


def agent_for(**options):
    return make_agent(entry_points=True, include=["workspace"], **options)


def sleepers():
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == FOREVER.split()]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return result


async def said(agent, *steps, **options):
    result = await agent.run("Go.", model=ScriptedModel(WORKSPACE, *steps), **options)
    return [part.content for part in tool_returns(result.new_messages())[1:]]


@pytest.fixture(autouse=True)
def no_head_start(monkeypatch):
    monkeypatch.setattr(calls, "HEAD_START_SECONDS", 0)


@pytest.fixture
def patient(monkeypatch):
    """`job` returns only once its job has ended, or its time is up."""
    monkeypatch.setattr(started, "QUIET_SECONDS", 60)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(execution, "CALL_SECONDS", 0.2)
    monkeypatch.setattr(time_limits, "CALL_SECONDS", 0.2)


def test_a_later_command_reaches_a_jobs_server(talk, backend, program):
    program("curl")
    serve = start("echo tea > menu; python -m http.server 8000")
    fetch = run("curl -s --retry 50 --retry-delay 1 --retry-connrefused localhost:8000/menu")
    began, fetched, stopped, again = talk(serve, fetch, job(stop=True), job())
    assert "job 1" in began and fetched == "tea\n"
    assert "GET /menu" in stopped and "was stopped" in stopped and "no more output" in again


def test_a_job_gives_each_piece_of_output_once(talk, monkeypatch):
    monkeypatch.setattr(started, "QUIET_SECONDS", 0)
    steps = start(f"printf one; {until('go')}; exit 3"), job(), job(wait=0), write("go", ""), job(), job(7)
    _, first, nothing, _, ending, unknown = talk(*steps)
    assert first.startswith("one\n[Job 1") and "still running" in first and "nothing new" in nothing
    assert "failed with exit code 3" in ending and "\none" not in ending and "There is no job 7" in unknown


def test_a_slow_script_becomes_a_job_and_runs_once(talk, impatient, patient):
    files = {"a.sh": f"echo x >> ledger; {until('go')}; cat ledger"}
    began, _, ended = talk(script("s", "a"), write("go", ""), job(), files=files)
    assert "has not ended" in began and "job 1" in began and ended.startswith("x\n\n[Job 1 (a.sh) succeeded")


def test_a_call_stays_a_call_where_the_model_has_no_job_tool(use, impatient, tmp_path):
    files = {"a.sh": FOREVER}
    unloaded = use(files, script("s", "a"), **WITH_WORKSPACE)[0].content
    hidden = PrepareTools(lambda ctx, tools: [tool for tool in tools if tool.name != "workspace__job"])
    agent = Agent(capabilities=[SkillsCapability(include=["workspace"]), hidden])
    for text in (unloaded, *asyncio.run(said(agent, run(FOREVER)))):
        assert "timed out after 0.2 s" in text and "`script_timeout`" in text


def test_script_timeout_is_the_hard_limit(talk, impatient):
    called, _, followed = talk(run(FOREVER, timeout=600), start(FOREVER), job(), script_timeout=0.5)
    assert all("timed out after 0.5 s (the application's `script_timeout`)" in text for text in (called, followed))


def test_a_job_has_a_limit_of_its_own(talk, monkeypatch):
    monkeypatch.setattr(time_limits, "JOB_SECONDS", 0.2)
    assert "timed out after 0.2 s" in talk(start(FOREVER), job())[1]


def test_jobs_end_with_the_run_and_a_later_run_is_told_once():
    steps = start(f"echo up; touch ready; {FOREVER}"), run(until("ready"))
    play(agent_for(), WORKSPACE, *steps, conversation_id="chat")
    assert not sleepers()
    later = play(agent_for(), WORKSPACE, run("echo a"), run("echo b"), start("true"), conversation_id="chat").returns
    assert "was stopped when the run that used it ended. Its last output:\nup" in later[1].content
    assert later[2].content == "b\n" and "job 2" in later[3].content


def test_inside_async_with_jobs_last_until_the_conversation_is_idle(monkeypatch):
    async def main():
        async with agent_for() as agent:
            await said(agent, start(FOREVER), conversation_id="chat")
            await said(agent, start(FOREVER), conversation_id="other")
            monkeypatch.setattr(lifetime, "IDLE_SECONDS", 0)
            assert await asyncio.to_thread(eventually, lambda: len(sleepers()) == 2)
            assert "still running" in (await said(agent, job(wait=0), conversation_id="chat"))[0]
            assert await asyncio.to_thread(eventually, lambda: len(sleepers()) == 1)
            assert "idle" in (await said(agent, job(), conversation_id="chat"))[0]
        assert not sleepers()
        assert "closed its agent" in (await said(agent, job(), conversation_id="other"))[0]

    asyncio.run(main())


def test_jobs_are_bounded_for_each_user_and_seen_by_no_other(monkeypatch, impatient):
    monkeypatch.setattr(lifetime, "MAX_JOBS_OF_A_USER", 1)

    async def main():
        async with agent_for() as agent:
            await said(agent, start(FOREVER), user_id="ann", conversation_id="a")
            refused, stopped = await said(agent, start("true"), run(FOREVER), user_id="ann", conversation_id="b")
            assert "Stop one" in refused and "could not become a job" in stopped
            unknown, began = await said(agent, job(stop=True), start("true"), user_id="bob", conversation_id="a")
            assert "There is no job 1" in unknown and "job 1" in began

    asyncio.run(main())


@pytest.mark.parametrize("stored", [False, True])
def test_files_made_after_the_last_call_are_produced(tmp_path, stored):
    (tmp_path / "store").mkdir()
    options = {"store": (tmp_path / "store").as_uri()} if stored else {}
    skills = SkillsCapability(include=["workspace"], **options)
    folder = skills.folder("chat")

    async def let_it_write(ctx, request_context):
        if ctx.run_step == 3:
            (folder / "go").touch()
            assert await asyncio.to_thread(eventually, sleepers)
            (folder / "go").unlink()
        return request_context

    model = ScriptedModel(WORKSPACE, start(f"{until('go')}; echo late > out.txt; {FOREVER}"))
    agent = Agent(model, capabilities=[skills, Hooks(before_model_request=let_it_write)])
    result = agent.run_sync("Go.", conversation_id="chat")
    assert files_produced(result) == [folder / "out.txt"]
    if stored:
        replica = SkillsCapability(include=["workspace"], folders=tmp_path / "elsewhere", **options)
        assert asyncio.run(replica.read_file("chat", "out.txt")) == b"late\n"


def test_while_a_job_runs_no_script_has_its_variables(talk):
    steps = start(FOREVER), script("s", "a"), job(stop=True), script("s", "a")
    _, during, _, after = talk(*steps, files={"a.sh": "echo [$TEAM]"}, script_env={"TEAM": "blue"})
    assert during.startswith("[]\n") and "since job 1 is running" in during and after == "[blue]\n"


def test_nothing_is_written_beside_a_job_that_holds_script_env(talk, impatient):
    steps = script("s", "a"), write("Makefile", ""), run("true"), job(stop=True), write("notes", "")
    _, written, ran, _, after = talk(*steps, files={"a.sh": FOREVER}, script_env={"TEAM": "blue"})
    assert "nothing else may run or write" in written and written == ran and after == "Wrote notes."


@pytest.mark.parametrize("status", [0, 1])
def test_a_script_that_became_a_job_loses_the_network_once_the_model_writes(
    talk, impatient, patient, backend, monkeypatch, status
):
    taken, withdraw = [], Process.withdraw_public_network
    monkeypatch.setattr(Process, "withdraw_public_network", lambda process: taken.append(withdraw(process)))
    files = {"a.sh": f"{until('go')}; exit {status}"}
    assert "lost" not in talk(script("s", "a"), job(wait=0), job(stop=True), files=files)[2] and not taken
    began, _, ended = talk(script("s", "a"), write("go", ""), job(), files=files)
    assert "loses the public network if" in began and ended.count("It lost the public network") == len(taken) == 1


def test_two_runs_of_a_conversation_keep_the_models_code_from_script_env(tmp_path):
    wait = f"touch began; {until('go')}; rm began go"
    write_skill(tmp_path / "skills", "s", files={"slow.sh": wait, "a.sh": "echo [$TEAM]"})
    skills = SkillsCapability(tmp_path / "skills", **WITH_WORKSPACE, script_env={"TEAM": "blue"})
    agent, folder = Agent(capabilities=[skills]), skills.folder("c")

    async def beside(slow, *steps):
        first = asyncio.create_task(said(agent, slow, conversation_id="c"))
        assert await asyncio.to_thread(eventually, (folder / "began").exists)
        results = await said(agent, *steps, conversation_id="c")
        (folder / "go").touch()
        await first
        return results

    written, alone = asyncio.run(beside(script("s", "slow"), write("Makefile", ""), script("s", "a")))
    assert "slow.sh has the application's `script_env`" in written and alone == "[blue]\n"
    assert asyncio.run(beside(run(wait), script("s", "a")))[0].startswith("[]\n")


def test_output_streams_as_events_without_secrets(tmp_path, patient):
    halves = r"printf '\033[1mkey made-up'; sleep 0.2; printf -- '-value\n10%%\r100%%'"
    write_skill(tmp_path / "skills", "s", files={"a.sh": halves})
    agent = make_agent(tmp_path / "skills", **WITH_WORKSPACE, script_env={"API_KEY": "made-up-value"})
    model = ScriptedModel(load("s"), script("s", "a"), start("echo from a job"), job())
    lines = []

    async def handler(ctx, events):
        lines.extend([event.message async for event in events if isinstance(event, SkillProgressEvent)])

    agent.run_sync("Go.", model=model, event_stream_handler=handler)
    assert lines == ["key ***", "10%", "100%", "from a job"]


def test_a_long_output_shows_its_end_on_the_first_page(talk):
    files = {"a.sh": "seq 100000; echo LAST", "b.sh": "seq 100000; seq 100000 >&2; echo REASON >&2; exit 1"}
    command, passed, failed = talk(run(files["a.sh"]), script("s", "a"), script("s", "b"), files=files)
    assert all(text.startswith("1\n2\n") and text.endswith("LAST\n") for text in (command, passed))
    assert failed.endswith("REASON\n") and max(map(len, (command, passed, failed))) <= 50_000


def test_a_cancelled_run_leaves_no_job():
    async def main():
        running = asyncio.create_task(said(agent_for(), start(FOREVER), run(FOREVER)))
        assert await asyncio.to_thread(eventually, lambda: len(sleepers()) == 2)
        running.cancel()
        await asyncio.wait([running])
        assert not sleepers()

    asyncio.run(main())


def test_a_clients_jobs_end_when_it_closes():
    async def main():
        async with SkillsToolset(include=["workspace"]).client(conversation_id="chat") as client:
            await client.call("workspace", "run", {"command": FOREVER, "background": True})
            assert await asyncio.to_thread(eventually, sleepers)
            with pytest.raises(SkillError, match="Running now: Job 1"):
                await client.call("workspace", "job", {"id": 2})
        assert not sleepers()

    asyncio.run(main())


def test_deleting_a_conversation_ends_its_jobs_and_keeps_nothing_of_them(tmp_path):
    skills = SkillsCapability(include=["workspace"], folders=tmp_path / "folders")

    async def main():
        async with Agent(capabilities=[skills]) as agent:
            await said(agent, start(f"echo private; {FOREVER}"), conversation_id="chat")
            assert await asyncio.to_thread(eventually, sleepers)
            skills.delete_folder("chat")
            assert await asyncio.to_thread(eventually, lambda: not sleepers())

    asyncio.run(main())
    assert not list((tmp_path / "folders").glob("records/*/*"))


@pytest.mark.slow
def test_a_killed_host_leaves_no_job_and_the_model_is_told(backend):
    steps = f"load('workspace'), run('(setsid {FOREVER} &); {FOREVER}', background=True), call('workspace__job', id=1, wait=600)"
    code = f"from support.agents import *; from support.workspace import *; play(make_agent(entry_points=True), {steps}, conversation_id='chat')"
    with subprocess.Popen([sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": str(ROOT / "tests")}) as host:
        began = eventually(lambda: len(sleepers()) == 2)
        host.kill()
    assert began and eventually(lambda: not sleepers())
    assert "not running here" in play(agent_for(), WORKSPACE, job(), conversation_id="chat").returns[1].content


@pytest.mark.anyio
async def test_an_ag_ui_client_gets_a_jobs_output():
    model = ScriptedModel(WORKSPACE, [start(f"echo brewing; {FOREVER}"), job()])
    agent = Agent(model, capabilities=[SkillsCapability(include=["workspace"])])
    async with agent.run_stream_events("go") as stream:
        sent = [event async for event in AGUIEventStream().transform_stream(stream)]
    progress = [event.content for event in sent if getattr(event, "activity_type", "") == "skill_progress"]
    assert [report["message"] for report in progress] == ["brewing"]
