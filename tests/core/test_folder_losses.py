"""Files that must not be lost, and files that must not be left."""

import asyncio
import os
import random
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import pytest
from pydantic_ai import Agent, BinaryContent, ModelMessagesTypeAdapter
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai.ui.vercel_ai.request_types import UIMessage

from skillwheel import FileProducedEvent, Skill, SkillError, SkillsCapability, files_produced, working_folder
from skillwheel.testing import ScriptedModel, call
from skillwheel.trees import remove_tree, walk
from support.agents import load, play, seen
from support.replicas import Replica, desk, shell
from support.servers import wait_until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses a shell, modes and links")

CSV = BinaryContent(b"original\n", media_type="text/csv", identifier="in.csv")
DEEP = f"{sys.executable} -c \"import os\nfor _ in range(1500): os.mkdir('dd'); os.chdir('dd')\nopen('f', 'wb').write(bytes(9_000_000))\""
MISSING = "not in the working folder"


@pytest.fixture(autouse=True)
def app(application_folder):
    yield application_folder
    remove_tree(application_folder)


def child(code):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parent.parent)}
    return subprocess.Popen([sys.executable, "-c", f"from support.replicas import *\n{code}"], env=environment)


@pytest.mark.parametrize("seed", range(5))
def test_a_walk_yields_each_entry_once_and_folders_last(app, seed):
    chance, folders = random.Random(seed), [app]
    for number in range(80):
        path = chance.choice(folders[-2:]) / str(number)
        chance.choice([path.touch, lambda path=path: path.symlink_to(app), *[path.mkdir] * 3])()
        folders += [path] * (path.is_dir() and not path.is_symlink())
    order = [
        entry.path for entry in walk(app) if os.lstat(entry.name, dir_fd=entry.folder).st_ino == entry.status.st_ino
    ]
    assert sorted(order) == sorted(
        os.path.relpath(f"{parent}/{name}") for parent, *lists in os.walk(app) for names in lists for name in names
    )
    assert all(order.index(path) < order.index(os.path.dirname(path)) for path in order if "/" in path)


@pytest.mark.slow
def test_updates_from_several_runs_and_processes_are_all_kept():
    replica = Replica("a")
    replica.write("log", b"")
    steps = [call("desk__append", path="log", text="a")] * 40
    with child("Replica('a').play(*[[call('desk__append', path='./log', text='b')] * 4] * 10)") as other:
        wait_until(lambda: replica.read("log"))
        replica.play(steps)
    assert other.returncode == 0 and bytes(sorted(replica.read("log"))) == b"a" * 40 + b"b" * 40


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
@pytest.mark.parametrize("ending", ["SIG_IGN", "SIG_DFL"], ids=["full disk", "killed"])
def test_an_attachment_that_was_cut_short_leaves_nothing_and_is_saved_later(ending):
    limit = f"signal.signal(signal.SIGXFSZ, signal.{ending}); resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, -1))"
    upload = "BinaryContent(bytes(90_000), media_type='text/csv', identifier='in.csv')"
    child(
        f"import resource, signal; from pydantic_ai import BinaryContent; {limit}; Replica('a').play(prompt=[{upload}])"
    ).wait()
    assert Path("a/records").is_dir() and (replica := Replica("a")).tree() == {}
    assert replica.sh("ls -A; wc -c < in.csv", prompt=[eval(upload)]).split() == ["in.csv", "90000"]


@pytest.mark.parametrize("name", ["b\ud83d.csv", "b\udce9", "\0", "a/", "x." + "é" * 300, "." * 300])
def test_an_odd_name_loses_no_attachment(name):
    odd = BinaryContent(b"odd\n", media_type="text/csv", vendor_metadata={"filename": name})
    assert sorted(Replica("a").sh("cat ./*", prompt=["Go.", odd, CSV]).split()) == ["odd", "original"]


def test_an_attachment_that_is_trimmed_before_any_skill_needs_it_is_kept():
    skills = SkillsCapability([desk], entry_points=False)
    agent, history = Agent(capabilities=[skills, ProcessHistory(lambda messages: messages[-1:])]), None
    for prompt in (["Keep this.", CSV], "Hello.", "Again."):
        result = play(agent, prompt=prompt, message_history=history, conversation_id="c")
        history = ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
        assert len(result.model.requests) == 1
    result = play(agent, load("desk"), message_history=history, conversation_id="c")
    assert "`in.csv`" in seen(result.model.requests[1]) and (skills.folder("c") / "in.csv").read_bytes() == CSV.data


def test_attachments_are_not_read_on_the_event_loop_nor_the_folder_listed_for_each(monkeypatch):
    threads, listed, crc32, scandir = set(), [], zlib.crc32, os.scandir
    replica = Replica("a")
    monkeypatch.setattr(zlib, "crc32", lambda data: threads.add(threading.current_thread()) or crc32(data))
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    first = replica.play(prompt=[BinaryContent(b"%d" % number, media_type="text/plain") for number in range(100)])
    replica.play(after=first)
    assert threads and threading.main_thread() not in threads and len(listed) < 20
    assert len(replica.tree()) == 100 and replica.read("attachment-100.txt") == b"99"


@pytest.mark.parametrize("attached", [[CSV], []], ids=["attachment", "produced"])
def test_a_replica_with_no_store_says_that_it_lacks_the_files(attached):
    a, b = Replica("a"), Replica("b")
    first = a.play(shell("echo edited > in.csv"), prompt=["Fix.", *attached])
    assert MISSING not in seen(a.play(shell("ls"), after=first).model.requests[-1])
    with pytest.raises(SkillError, match="`store=`"):
        b.read("in.csv")
    second = b.play(shell("echo > out"), shell("ls"), after=first)
    assert [seen(request).count(MISSING) for request in second.model.requests] == [0, 1, 1]
    assert seen(a.play(shell("ls"), after=second).model.requests[-1]).count(MISSING) == 2


@pytest.mark.parametrize(
    "command",
    [DEEP, "mkdir -p a/b; echo > a/b/c; chmod -R a-w .", "mkdir a; echo > a/b; chmod 0 a ."],
    ids=["deep", "read-only", "closed"],
)
def test_a_folder_is_deleted_whatever_a_command_left(command):
    replica = Replica("a", keep_days=1)
    for name in ("deleted", "expired"):
        replica.sh(command, conversation_id=name)
    deleted, expired = replica.skills.folder("deleted"), replica.skills.folder("expired")
    replica.skills.delete_folder("deleted")
    wait_until(lambda: not any(thread.name == "skillwheel-sweep" for thread in threading.enumerate()))
    for path in (expired, replica.disk / "swept"):
        os.utime(path, (0, time.time() - 3 * 24 * 3600))
    replica.sh("true")
    wait_until(lambda: not expired.exists(), 20)
    assert not deleted.exists()


def test_a_folder_that_cannot_be_deleted_is_an_error(monkeypatch):
    (replica := Replica("a")).write("f", b"")
    with monkeypatch.context() as patch, pytest.raises(SkillError, match="could not be deleted"):
        patch.setattr(os, "unlink", lambda *_, **__: os.close(-1))
        replica.skills.delete_folder("c")


@pytest.mark.parametrize(
    "command",
    [
        "seq 1500 | xargs touch",
        "mkdir d; head -c 5000000 /dev/zero > d/f; chmod 0 d",
        DEEP,
        pytest.param(
            "touch f; fallocate -n -l 5M f", marks=pytest.mark.skipif(sys.platform != "linux", reason="uses fallocate")
        ),
    ],
    ids=["tiny", "closed", "deep", "set aside"],
)
def test_the_limit_counts_the_disk_that_is_taken(command):
    (replica := Replica("a", folder_limit=4_000_000)).sh(command)
    with pytest.raises(SkillError, match="folder_limit"):
        replica.write("more", b"x")


def test_files_are_produced_after_their_folder_was_closed():
    assert [
        path.name for path in files_produced(Replica("a").play(shell("mkdir d; echo > d/f"), shell("chmod 644 *")))
    ] == ["f"]


def test_a_virtual_environment_of_any_name_is_not_produced():
    result = Replica("a").play(shell("python -m venv --without-pip tools"), shell("touch tools/bin/a tools.txt"))
    assert [path.name for path in files_produced(result)] == ["tools.txt"]


def test_many_files_are_all_listed_and_add_little_to_the_history():
    few, many = (
        Replica("a").play(shell(f"seq {count} | xargs touch"), conversation_id=str(count)) for count in (200, 4000)
    )
    assert len(files_produced(many)) == 4000 and len(many.all_messages_json()) < len(few.all_messages_json()) + 1000


def test_a_released_history_still_leads_to_its_files(app):
    result = Replica("a").play(shell("echo > new"))
    (app / "old.txt").touch()
    for holder in (result.returns[0], result.all_messages()[-2]):
        holder.metadata["skillwheel_files"] = [{"name": "old.txt", "folder": str(app), "quoted": None}]
    assert files_produced(result) == [app / "old.txt"]


def test_an_application_can_ask_for_the_deliverables_alone():
    post, events = Skill("post", "Delivers."), []

    @post.tool
    async def send(path: str) -> None:
        await working_folder().deliver(path)

    async def watch(ctx, stream):
        events.extend(
            [event.path async for event in stream if isinstance(event, FileProducedEvent) and event.deliverable]
        )

    agent = Agent(
        capabilities=[
            SkillsCapability([desk, post], entry_points=False, preload=True),
            ProcessHistory(lambda messages: messages[-1:]),
        ]
    )
    sent = [call("post__send", path=path) for path in ("./d/../150", "d", "absent", "/tmp/x", "../x")]
    model = ScriptedModel(shell("mkdir d; seq 150 | xargs touch"), sent, shell("echo 1 > 150"))
    result = asyncio.run(agent.run("go", model=model, event_stream_handler=watch))
    assert [path.name for path in files_produced(result, deliverables=True)] == events == ["150"]
    assert len(files_produced(result)) == 150


def test_a_vercel_ai_upload_keeps_the_name_in_its_metadata():
    part = {
        "type": "file",
        "mediaType": "text/csv",
        "url": CSV.data_uri,
        "providerMetadata": {"pydantic_ai": {"identifier": "q3.csv"}},
    }
    [request] = VercelAIAdapter.load_messages([UIMessage.model_validate({"id": "1", "role": "user", "parts": [part]})])
    assert Replica("a").sh("ls", prompt=request.parts[0].content) == "q3.csv\n"
