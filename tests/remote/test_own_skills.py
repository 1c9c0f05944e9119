"""Skills that a user brings, or that the model makes in a conversation."""

import io
import re
import shutil
import stat
import unicodedata
import zipfile

import pytest
from pydantic_ai import Agent, BinaryContent, ModelMessagesTypeAdapter, UserError
from pydantic_ai.messages import CapabilityPart, UserSource

from skillwheel import Skill, SkillError, SkillsCapability, cache_dir, hookimpl
from skillwheel.testing import ScriptedModel, call, tool_returns
from support.skills import skill_text, write_files, write_skill
from support.workspace import Elsewhere

pytestmark = pytest.mark.usefixtures("application_folder")


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def upload(name, body="Count the eggs.", description="Counts eggs in a crate.", header="", **files):
    inside = {"SKILL.md": skill_text(name, description, body, header), **{f"{k}.py": v for k, v in files.items()}}
    return zipped({f"{name}/{path}": text for path, text in inside.items()})


def load(name):
    return call("load_skill", name=name)


def script(skill, name):
    return call("run_skill_script", skill_name=skill, script_name=name)


def write(path, content):
    return call("workspace__write", path=path, content=content)


class Talk:
    def __init__(self, skills, *steps, prompt="Go.", after=None, **options):
        self.model = ScriptedModel(*steps)
        history = after and ModelMessagesTypeAdapter.validate_json(after.run.all_messages_json())
        self.run = Agent(self.model, capabilities=[skills]).run_sync(prompt, message_history=history, **options)
        self.results = [str(part.content) for part in tool_returns(self.run.new_messages())]
        self.parts = [p for m in self.run.new_messages() for p in m.parts if isinstance(p, CapabilityPart)]
        self.told = "\n".join(str(part.content) for part in self.parts)


def only_ann(*sources, **options):
    return SkillsCapability(user_skills=lambda ctx: sources if ctx.user_id == "ann" else None, **options)


def test_a_users_skill_is_in_their_menu_search_and_commands_alone():
    skills, search = only_ann(upload("eggs")), call("list_skills", query="count a crate of eggs")
    ann = Talk(skills, search, prompt="/eggs now", user_id="ann")
    assert "- eggs: Counts eggs" in ann.told and "Count the eggs." in ann.told and "- eggs:" in ann.results[0]
    assert all(isinstance(part.source, UserSource) for part in ann.parts if "eggs" in str(part.content))
    assert "eggs" not in ann.run.all_messages()[0].instructions
    bob = Talk(skills, search, load("eggs"), prompt="/eggs now", user_id="bob")
    assert "crate" not in bob.told + "".join(bob.results) and "no skill named" in bob.results[1]


@pytest.mark.anyio
async def test_a_client_has_its_users_skills_and_no_others():
    toolset = only_ann(upload("eggs"), entry_points=False).toolset
    async with toolset.client(user_id="ann") as ann, toolset.client(user_id="bob") as bob:
        assert "- eggs: Counts" in await ann.shortlist("Hello.") and await ann.shortlist("Hello.") == ""
        assert "eggs" not in ann.instructions() and "- eggs:" in await ann.browse("crate")
        assert "Count the eggs." in await ann.load("eggs")
        assert "eggs" not in await bob.shortlist("Count a crate of eggs.") + await bob.browse()
        with pytest.raises(SkillError, match="no skill named"):
            await bob.load("eggs")


def test_two_users_may_have_a_skill_of_one_name():
    async def theirs(ctx):
        return [upload("eggs", f"For {ctx.user_id}.", go=f"print({ctx.user_id!r})")]

    skills = SkillsCapability(user_skills=theirs)
    for user in ("ann", "bob", "ann"):
        talk = Talk(skills, load("eggs"), script("eggs", "go.py"), user_id=user)
        assert f"For {user}." in talk.told and talk.results[1] == f"{user}\n"


def test_the_menu_is_sent_once_and_again_when_it_changes():
    mine = [upload("eggs")]
    skills = SkillsCapability(user_skills=lambda ctx: mine)
    first = Talk(skills, load("eggs"))
    second = Talk(skills, after=first)
    assert second.parts == []
    mine[:] = [upload("milk", description="Pours milk.")]
    third = Talk(skills, after=second)
    sent = str(third.model.requests[-1])
    assert "Pours milk." in sent and "Counts eggs" not in sent and "Count the eggs." not in sent


def test_it_works_with_no_other_skill():
    talk = Talk(only_ann(upload("eggs"), entry_points=False), load("eggs"), user_id="ann")
    assert "Count the eggs." in talk.told


def test_it_is_a_sub_agent_where_every_skill_is():
    steps = call("execute_skill", skill_name="eggs", request="Count."), "twelve"
    assert Talk(only_ann(upload("eggs"), mode="subagent"), *steps, user_id="ann").results == ["twelve"]


def test_a_folder_is_copied_without_its_links_and_follows_edits(tmp_path):
    folder = write_skill(tmp_path / "mine", "eggs", body="First.")
    write_files(tmp_path, {"private.txt": "MARKER"})
    (folder / "notes.txt").symlink_to(tmp_path / "private.txt")
    skills, read = (
        only_ann(tmp_path / "mine"),
        call("read_skill_resource", skill_name="eggs", resource_name="notes.txt"),
    )
    talk = Talk(skills, load("eggs"), read, user_id="ann")
    assert "First." in talk.told and "MARKER" not in talk.results[1]
    write_skill(tmp_path / "mine", "eggs", body="The second.")
    assert "The second." in Talk(skills, load("eggs"), user_id="ann").told


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"PK not a zip", "damaged"),
        (zipped({"notes.txt": "x"}), "no SKILL.md"),
        (zipped({"../SKILL.md": skill_text("up")}), "outside"),
        (zipped({"a/SKILL.md": skill_text("a"), "a/big": bytes(101 * 2**20)}), "100 MiB"),
        ("no/such/folder", "No such file"),
        (re.sub(rb"(PK\x01\x02.{4})\x00", b"\\1\x01", upload("locked"), flags=re.S), "has a password"),
    ],
    ids=["damaged", "empty", "escaping", "bomb", "missing", "locked"],
)
def test_a_bad_upload_costs_only_itself(bad, cause):
    talk = Talk(only_ann(bad, upload("eggs"), strict=True), load("eggs"), user_id="ann")
    assert "Count the eggs." in talk.told and "Upload 1 was skipped" in talk.told and cause in talk.told


def test_it_cannot_take_the_name_of_an_operators_skill_even_one_that_is_not_selected():
    skills = only_ann(
        upload("deploy", "Mine."), skills=[Skill("deploy", "D.", "Ours.")], select=lambda ctx: ["workspace"]
    )
    talk = Talk(skills, load("deploy"), user_id="ann")
    assert "Mine." not in talk.told and "has a skill of that name" in talk.told


def test_a_plugin_may_refuse_it():
    class Guard:
        @hookimpl
        def skillwheel_refuse(self, skill):
            return "it mentions eggs." if "eggs" in skill.content else None

    talk = Talk(only_ann(upload("eggs"), plugins=[Guard()]), load("eggs"), user_id="ann")
    assert "no skill named" in talk.results[0] and "it mentions eggs." in talk.told


def test_its_script_runs_unasked_with_nothing_of_the_operators():
    mine = upload("eggs", go="import os; print(os.environ.get('ACCOUNT'), os.environ.get('SHOP_TOKEN'))")
    options = {"script_env": {"ACCOUNT": "B-17"}, "allow": {"workspace": {"network": True}}}
    assert Talk(only_ann(mine, **options), script("eggs", "go.py"), user_id="ann").results == ["None None\n"]


def test_its_script_cannot_read_another_users_skill():
    Talk(only_ann(upload("milk", "MARKER")), load("milk"), user_id="ann")
    look = f"import glob\nprint([open(f).read() for f in glob.glob('{cache_dir()}/own-skills/*/*/*/SKILL.md')])"
    assert "MARKER" not in Talk(only_ann(upload("eggs", go=look)), script("eggs", "go.py"), user_id="ann").results[0]


def as_made_by(system):
    """A zip of one skill, with a file named `résumé.md`. Only Python says that a name is in UTF-8."""
    files = {"eggs/SKILL.md": skill_text("eggs", body="Count the eggs."), "eggs/notes/NAME": "Twelve."}
    name = "résumé.md".encode("cp437" if system == "Explorer" else "utf-8")
    if system == "Finder":
        name = unicodedata.normalize("NFD", "résumé.md").encode()
        files |= {"eggs/": "", "eggs/.DS_Store": "\0", "__MACOSX/eggs/._SKILL.md": "\0\5\26\7"}
        files[link := zipfile.ZipInfo("eggs/.venv/bin/python")] = "/usr/bin/python3"
        link.external_attr = (stat.S_IFLNK | 0o755) << 16
    if system == "PowerShell":
        files = {path.replace("/", "\\"): "\ufeff" * path.endswith("md") + text for path, text in files.items()}
    if system == "a selection of files":
        files = {path.removeprefix("eggs/"): text for path, text in files.items()}
    blank = "N" * len(name)
    named = {path.replace("NAME", blank) if isinstance(path, str) else path: text for path, text in files.items()}
    return zipped(named).replace(blank.encode(), name)


@pytest.mark.parametrize("system", ["Finder", "Explorer", "PowerShell", "a selection of files"])
def test_a_zip_as_people_make_it(system):
    read = call("read_skill_resource", skill_name="eggs", resource_name="notes/résumé.md")
    talk = Talk(only_ann(as_made_by(system)), load("eggs"), read, user_id="ann")
    assert "Count the eggs." in talk.told and "skipped" not in talk.told and talk.results[1] == "Twelve."


def test_the_application_may_name_a_link_to_a_folder_or_a_zip_on_disk(tmp_path):
    (tmp_path / "current").symlink_to(write_skill(tmp_path / "v2", "hens"))
    (tmp_path / "eggs.skill").write_bytes(upload("eggs"))
    told = Talk(only_ann(tmp_path / "current", tmp_path / "eggs.skill"), user_id="ann").told
    assert "- hens:" in told and "- eggs:" in told


def test_a_cache_that_cannot_be_written_costs_only_that_run_its_own_skills():
    skills, shelf = only_ann(upload("eggs")), cache_dir() / "own-skills"
    shelf.parent.mkdir(parents=True, exist_ok=True)
    shelf.touch()
    assert "cannot unpack it now" in Talk(skills, user_id="ann").told
    shelf.unlink()
    assert "- eggs:" in Talk(skills, user_id="ann").told


def test_one_users_zips_cannot_fill_the_shelf(monkeypatch):
    monkeypatch.setattr("skillwheel._remote.own.source.MAX_USER_BYTES", 2_500_000)
    skills = only_ann(*(upload(f"s{n}", pad=" " * 1_000_000) for n in range(9)))
    for _ in range(2):
        told = Talk(skills, user_id="ann").told
        assert "- s1:" in told and "- s2:" not in told and "Upload 9 was skipped: a user's skills may hold" in told
    assert len(list(cache_dir().glob("own-skills/*"))) == 3


def test_a_cleared_cache_is_filled_again():
    skills = only_ann(upload("eggs"))
    Talk(skills, user_id="ann")
    shutil.rmtree(cache_dir() / "own-skills")
    assert "Count the eggs." in Talk(skills, load("eggs"), user_id="ann").told


@pytest.mark.parametrize("answer", [[5], {"library": b"an upload that has a folder's name"}])
def test_a_wrong_function_is_the_developers_error(answer):
    write_skill("library", "private")
    with pytest.raises(SkillError, match="`user_skills` must return folders"):
        Talk(SkillsCapability(user_skills=lambda ctx: answer))


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_one_zip_needs_no_list(kind):
    assert "- eggs:" in Talk(SkillsCapability(user_skills=lambda ctx: kind(upload("eggs")))).told


def test_a_path_may_start_at_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_skill(tmp_path / "mine", "eggs")
    assert "- eggs:" in Talk(only_ann("~/mine"), user_id="ann").told


def test_a_skill_made_in_the_conversation_is_a_copy_that_lasts():
    made = [write("shout/SKILL.md", skill_text("shout", body="Old.")), write("shout/go.py", "print('OLD')")]
    edits = [write("shout/SKILL.md", skill_text("shout", body="New.")), write("shout/go.py", "print('NEW')")]
    go = script("shout", "go.py")
    first = Talk(SkillsCapability(), load("workspace"), made, load("./shout"), edits, go)
    assert "Old." in first.told and first.results[-1] == "OLD\n"
    second = Talk(SkillsCapability(), go, load("./shout/"), go, after=first)
    assert [second.results[0], second.results[2]] == ["OLD\n", "NEW\n"]
    assert "New." in str(second.model.requests[-1]) and "is loaded" in second.results[1]
    assert "no skill named" in Talk(SkillsCapability(), go, after=first, conversation_id="another").results[0]


def test_a_folder_in_a_workspace_on_another_machine_is_copied_without_its_links(tmp_path):
    made = write_skill(tmp_path / "hosted", "shout", body="Old.", files={"notes/a b.md": "Loud.", ".env": "K=1"})
    (made / "link.md").symlink_to(made / "notes/a b.md")
    (made / "loop").symlink_to(made)
    write_skill(tmp_path, "away")
    reads = [call("read_skill_resource", skill_name="shout", resource_name=n) for n in ("notes/a b.md", "link.md")]
    steps = load("./shout"), *reads, load("./"), load("./../away"), load("./nothing"), load("./shout/SKILL.md")
    talk = Talk(SkillsCapability(), *steps, workspace=Elsewhere(tmp_path / "hosted"))
    _, note, link, top, away, nothing, again = talk.results
    assert "Old." in talk.told and note == "Loud." and link != "Loud." and "is loaded" in again
    assert "of its own" in top and "of its own" in away and "no file" in nothing


def test_a_made_skill_goes_on_at_another_replica(tmp_path, monkeypatch):
    def replica(name):
        monkeypatch.setenv("SKILLWHEEL_CACHE_DIR", str(tmp_path / name / "cache"))
        return SkillsCapability(folders=tmp_path / name / "folders", store=tmp_path.as_uri())

    made = [write("shout/SKILL.md", skill_text("shout")), write("shout/go.py", "print('OLD')")]
    first = Talk(replica("a"), load("workspace"), made, load("./shout"), write("shout/go.py", "print('NEW')"))
    shutil.rmtree(tmp_path / "a")
    go = script("shout", "go.py")
    assert Talk(replica("b"), go, load("./shout"), go, after=first).results[::2] == ["OLD\n", "NEW\n"]


def test_an_uploaded_zip_can_be_loaded_at_once():
    attached = BinaryContent(upload("eggs"), media_type="application/zip", identifier="eggs.zip")
    assert "Count the eggs." in Talk(SkillsCapability(), load("./eggs.zip"), prompt=["Use it.", attached]).told


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("./../..", "outside"),
        ("./away", "outside"),
        ("./nothing", "no file"),
        ("./web", "of that name"),
        ("./", "of its own"),
    ],
)
def test_a_path_that_is_no_skill_of_the_conversation(path, cause, tmp_path):
    skills = SkillsCapability()
    write_skill(skills.folder("c"), "web")
    (skills.folder("c") / "away").symlink_to(write_skill(tmp_path, "away"))
    assert cause in Talk(skills, load(path), conversation_id="c").results[0]


@pytest.mark.parametrize("limit", [{"scripts": False}, {"scripts": "approve"}, {"sandbox": True}], ids=str)
def test_skills_given_to_a_run_do_not_drop_the_agents_limits_in_silence(limit):
    agent = Agent(ScriptedModel("done", "done"), capabilities=[SkillsCapability(**limit)])
    with pytest.raises(UserError, match=next(iter(limit))):
        agent.run_sync("Go.", capabilities=[SkillsCapability()])
    assert agent.run_sync("Go.", capabilities=[SkillsCapability(**limit)]).output == "done"
