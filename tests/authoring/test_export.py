import itertools
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import skills_ref
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from skillwheel import default_locations, discover
from skillwheel.testing import SkillTester
from support.environments import cli
from support.plugins import remote, write_plugin
from support.skills import skill_text, write_files, write_package, write_skill

CODE = """
from pydantic_ai import Tool
from skillwheel import Skill, SkillResource
print("imported")
def add(a: int, b: int = 1) -> int:
    "Add two numbers."
    return a + b
def wipe() -> None:
    "Wipe the beads."
skill = Skill(tools=[add, Tool(wipe, requires_approval=True)], resources=[SkillResource(name="../sums", content="1")])
"""
FOLDER = Path(".agents/skills/abacus")


@pytest.fixture
def abacus(site):
    files = {"scripts/go.sh": "echo", "references/old.md": "Old.", ".env": "A=1", "credentials.json": "{}"}
    files |= {"skill.oms.sig": "{}", "secrets/db.md": "", "config.yml": "api_key: q7Rz1LmW9xKt4Bn8Vc2Hs"}
    write_package(site, "abacus", CODE, files=files)
    (site / "pkg_abacus/abacus/scripts/go.sh").chmod(0o755)
    return site / "pkg_abacus/abacus"


@pytest.fixture
def export(skillwheel):
    def run(*arguments, status=0):
        report = json.loads(skillwheel("export", "--json", *arguments, status=status).stdout)
        return {outcome["skill"]: outcome["status"] for outcome in report["skills"]}

    return run


def snapshot(folder):
    return {path.as_posix(): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_an_export_is_valid_and_its_tools_can_be_called_as_it_says(skillwheel, abacus):
    assert "config.yml, credentials.json, secrets/db.md" in skillwheel("export", "abacus").stdout
    assert skills_ref.validate(FOLDER) == []
    names = {Path(name).relative_to(FOLDER).as_posix() for name in snapshot(FOLDER)} - {".skillwheel-export.json"}
    assert names == {"SKILL.md", "scripts/go.sh", "references/old.md", "resources/_._sums"}
    assert os.access(FOLDER / "scripts/go.sh", os.X_OK)
    text = (FOLDER / "SKILL.md").read_text()
    assert "Follow the steps." in text and "Add two numbers." in text and '"required": ["a"]' in text
    add, wipe = (shlex.split(command) for command in re.findall(r"### `skillwheel (.*)`", text))
    assert json.loads(skillwheel(*add, "--args", '{"a": 2}').stdout) == 3
    assert "--approve" in text.partition("wipe")[2] and "needs approval" in skillwheel(*wipe, status=1).stderr
    assert SkillTester("abacus", directories=default_locations()).call("add", a=1) == 2
    assert "Left out abacus" in skillwheel("pack", FOLDER.parent, status=1).stderr


@pytest.mark.parametrize(("to", "folder"), [("claude", ".claude/skills"), ("some/where", "some/where")])
def test_other_destinations(export, abacus, to, folder):
    export("abacus", "--to", to)
    assert skills_ref.validate(Path(folder, "abacus")) == [] and not Path(".agents").exists()


def test_exporting_again_follows_the_package_and_keeps_what_the_user_added(export, abacus):
    assert [export("abacus"), export("abacus")] == [{"abacus": "written"}, {"abacus": "unchanged"}]
    write_files(FOLDER, {"mine.md": "Mine."})
    (abacus / "references/old.md").rename(abacus / "new.md")
    assert export("abacus") == {"abacus": "written"}
    assert (FOLDER / "new.md").exists() and not (FOLDER / "references").exists()
    assert export("--remove") == {"abacus": "removed"}
    assert snapshot(".agents") == {f"{FOLDER.as_posix()}/mine.md": b"Mine."}


@pytest.mark.parametrize("kind", ["foreign", "edited", "in the way", "linked folder", "linked inside", "forged"])
def test_it_touches_only_what_it_wrote(export, abacus, kind):
    export("abacus")
    record = FOLDER / ".skillwheel-export.json"
    if kind == "foreign":
        record.unlink()
    elif kind == "edited":
        write_files(FOLDER, {"SKILL.md": "Edited."})
    elif kind == "in the way":
        write_files(FOLDER, {"new.md": "Mine."})
    elif kind == "forged":
        shutil.copy(FOLDER / "references/old.md", ".agents/old.md")
        record.write_text(record.read_text().replace("references/old.md", "../../old.md"))
    else:
        link = FOLDER if kind == "linked folder" else FOLDER / "references"
        link.symlink_to(link.rename(".agents/moved").resolve())
    (abacus / "references/old.md").rename(abacus / "new.md")
    before = snapshot(".agents")
    assert export("abacus", status=1) == {"abacus": "failed"}
    assert snapshot(".agents") == before


def test_the_export_of_an_uninstalled_skill_goes_and_a_copy_of_it_stays(export, abacus, site):
    write_skill("library", "notes")
    export("abacus", "notes", "--dir", "library")
    shutil.copytree(FOLDER, FOLDER.with_name("my-abacus"))
    assert export("--no-packages") == {}
    shutil.rmtree(site / "pkg_abacus-1.0.dist-info")
    assert export("--no-packages") == {"abacus": "removed"}
    assert sorted(path.name for path in FOLDER.parent.iterdir()) == ["my-abacus", "notes"]


def test_one_broken_skill_costs_only_itself(export, abacus, site):
    write_package(site, "broken", "1 / 0")
    write_package(site, "keyed", "def skill(key: str): ...")
    assert export("broken", "keyed", status=1) == {"broken": "failed", "keyed": "written"}
    assert "`skillwheel call keyed` alone prints" in Path(".agents/skills/keyed/SKILL.md").read_text()


def test_a_skill_for_users_alone_is_exported_only_by_name(export):
    write_skill("library", "deploy", header="disable-model-invocation: true\n")
    assert export("--dir", "library", "--no-packages") == {"deploy": "skipped"}
    export("--dir", "library", "deploy")
    assert skills_ref.read_properties(Path(".agents/skills/deploy")).description.startswith("Use only when the user")


def test_a_header_that_breaks_the_specification_is_fixed(export):
    header = "tags: [a, b]\nallowed-tools:\n  - Read\n  - Bash(git add:*)\nmetadata:\n  deep: {x: 1}\n"
    write_files("library", {"x/SKILL.md": f"---\nname: Star Finder\ndescription: {'long ' * 300}end\n{header}---\nGo"})
    export("--dir", "library", "--no-packages")
    folder = Path(".agents/skills/star-finder")
    assert skills_ref.validate(folder) == [] and "long end" in (folder / "SKILL.md").read_text()
    found = skills_ref.read_properties(folder)
    assert found.metadata == {"tags": '["a", "b"]', "deep": '{"x": "1"}'}
    assert found.allowed_tools == "Read Bash(git add:*)"


@settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.sampled_from("-:#'\"\\\n a{é\x7f\x85\u2028😀") | st.characters(max_codepoint=0xD7FF), max_size=20))
def test_any_description_survives(export, text):
    description = f"a{text}b"
    quoted = '"' + "".join(f"\\U{ord(character):08x}" for character in description) + '"'
    write_skill("library", "notes", quoted, header=f"extra: {quoted}\n")
    export("--dir", "library", "--no-packages")
    original = discover("library")["notes"].description
    assert skills_ref.read_properties(Path(".agents/skills/notes")).description == original
    assert discover(".agents/skills")["notes"].description == original


def test_a_server_of_an_mcp_file_is_called_with_that_file(skillwheel):
    pytest.importorskip("fastmcp")
    from support.mcp_servers import STDIO_SERVER

    servers = {"mcpServers": {"echo": {"command": STDIO_SERVER[0], "args": STDIO_SERVER[1:], "includeTools": "delete"}}}
    write_files(".", {"my servers.json": json.dumps(servers)})
    cli("export", "echo", "--mcp-config", "my servers.json")
    [command] = re.findall(r"### `skillwheel (.*)`", Path(".agents/skills/echo/SKILL.md").read_text())
    assert "deleted" in cli(*shlex.split(command)).stdout


def test_evals_stay_behind_and_the_workspace_skill_goes_only_when_named(export, abacus):
    write_files(abacus, {"evals/evals.json": "[]", "evals/files/answer.txt": "42"})
    (abacus / "answer.txt").symlink_to("evals/files/answer.txt")
    assert export("--include", "abacus", "--include", "workspace") == {"abacus": "written", "workspace": "skipped"}
    assert not (FOLDER / "evals").exists() and not (FOLDER / "answer.txt").exists()
    assert export("workspace") == {"workspace": "written"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It kills a forked copy of the test.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("work", ["first", "update", "remove"])
def test_it_goes_on_after_it_was_killed_at_any_point(export, work):
    options = ("--dir", "library", "--no-packages")

    def publish(version):
        shutil.rmtree("library", ignore_errors=True)
        write_skill("library", "tea", body=version, files={"notes/all.md": version, f"{version}/own.md": version})

    def is_killed_at(step):
        def count(event, arguments):
            changes = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
            if changes and ".agents" in str(arguments) and next(steps) == step:
                os.kill(os.getpid(), 9)

        steps = itertools.count()
        if not (child := os.fork()):
            try:
                sys.addaudithook(count)
                export(*options, *["--remove"] * (work == "remove"))
            finally:
                os._exit(0)
        return os.WIFSIGNALED(os.waitpid(child, 0)[1])

    publish("three")
    export(*options)
    expected = snapshot(".agents")
    for step in itertools.count():
        shutil.rmtree(".agents")
        if work != "first":
            publish("one")
            export(*options)
        publish("two")
        if not is_killed_at(step):
            break
        publish("three")
        assert export(*options) == {"tea": "written"} and snapshot(".agents") == expected
    assert step > 5


@pytest.mark.parametrize("to", ["agents", "plugin"])
def test_what_a_vendor_plugins_skill_loses_is_named(skillwheel, to):
    files = {"skills/chore/SKILL.md": skill_text("chore", body="See [notes](../../NOTES.md)."), "NOTES.md": "Shared."}
    root = write_plugin("vendor", "kit", layout="claude", skills=[], servers={"api": remote()}, files=files)
    printed = skillwheel("export", "chore", "--agent-plugins", root, "--to", to).stdout
    assert "outside its folder: ../../NOTES.md." in printed
    assert "the MCP servers of its plugin are not part of it: api." in printed
