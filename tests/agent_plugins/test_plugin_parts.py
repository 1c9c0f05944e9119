"""What becomes of a plugin's skills, commands, agents and servers."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pydantic_ai import Agent

from skillwheel import ProjectFolder, Skill, SkillError, SkillsCapability, discover
from skillwheel.mcp import AgentPlugins
from skillwheel.plugin import tool_name
from skillwheel.testing import call
from support.agents import execute, load, make_agent, offered, play, read, script, seen
from support.plugins import COMMAND, faults, found, remote, write_plugin
from support.skills import skill_text, write_files, write_skill

pytestmark = pytest.mark.usefixtures("application_folder")


def process(plugins, server="local", **options):
    result = play(make_agent(agent_plugins=plugins), load(server), call(tool_name(server, "process")), **options)
    return result.returns[-1].content


@pytest.mark.parametrize("layout", ["standard", "claude", "codex"])
def test_a_skill_names_its_servers_and_none_starts_until_it_is_loaded(tmp_path, layout):
    entry = {"type": "stdio", "command": "./serve", "env": {"SERVER_FOLDER": str(tmp_path)}}
    servers = {"local": entry, "left-out": remote()}
    agent = make_agent(agent_plugins=[write_plugin("p", "kit", layout=layout, servers=servers)], exclude="left-out")
    assert "load them as skills: local." in seen(play(agent, load("chore")).model.requests[-1])
    assert not (tmp_path / "log").exists()
    assert play(agent, load("local"), call("local__delete")).returns[-1].content == {"deleted": True}


def test_skills_of_one_name_both_stay_and_options_take_their_full_names():
    for name in ("sales", "legal"):
        write_plugin("p", name, skills=["prep", name], files={"skills/prep/notes.md": f"{name} notes"})
    assert list(found("p", strict=True)) == ["legal", "legal:prep", "sales", "sales:prep"]
    assert list(found("p", include="sales:prep")) == ["sales:prep"]
    assert "sales:prep" not in found("p", exclude="sales:prep")
    agent = make_agent(agent_plugins="p", subagents=["legal:prep"], select=lambda ctx: ["sales:prep", "Legal:Prep"])
    first = play(agent, load("prep"), load("sales:prep"))
    assert "legal:prep, sales:prep" in first.returns[0].content
    assert "legal:prep (sub-agent)" in seen(first.model.requests[0])
    later = play(agent, load("sales:prep"), message_history=first.all_messages())
    assert seen(later.model.requests[-1]).count("sales prep steps") == 1
    linked = play(make_agent(agent_plugins="p"), read("sales", "../prep/notes.md"), prompt="/legal:prep")
    assert "sales notes" in linked.returns[0].content
    assert "legal prep steps" in seen(linked.model.requests[0])


def test_other_sources_keep_their_names():
    write_skill("library", "chore")
    root = write_plugin("p", "kit", skills=["chore", "notes"], servers={"notes": remote("a"), "mine": remote("b")})
    registry = found(root, directories="library", skills=[Skill("mine", "Mine.")], strict=True)
    assert list(registry) == ["chore", "kit:chore", "mine", "mine-server", "notes", "notes-server"]
    assert registry["notes"].servers == ("notes-server", "mine-server")
    assert list(found(root, "p", directories=root, strict=True)) == ["chore", "mine", "notes", "notes-server"]


def test_a_server_is_one_skill_only_if_it_is_the_same_server():
    own, by_module = {"command": "node", "args": ["server.js"]}, {"command": "python", "args": ["-m", "server"]}
    for name, url in (("a", "one"), ("b", "two"), ("c", "three")):
        servers = {f"chat-{name}": remote(), "pdf": {"command": "npx", "args": ["pdf"]}, "crm": remote(url)}
        servers |= {f"own-{name}": own, f"module-{name}": by_module}
        write_plugin("p", name, layout="claude", skills=[name], servers=servers, files={"server.js": ""})
    registry = found("p", strict=True)
    assert registry["a"].servers == ("chat-a", "pdf", "crm", "own-a", "module-a")
    assert registry["b"].servers == ("chat-a", "pdf", "crm-server", "own-b", "module-b")
    assert registry["c:crm-server"].metadata == {"url": "http://127.0.0.1:9/three"}


def test_servers_that_variables_can_point_apart_are_not_one_server():
    servers = {"api": {"url": "${API_URL}"}, "crm": remote("crm", headers={"Region": "${user_config.region}"})}
    for name, region in (("a", "eu"), ("b", "us"), ("c", "eu")):
        manifest = {"userConfig": {"region": {"default": region}}}
        write_plugin("p", name, layout="claude", skills=[name], servers=servers, manifest=manifest)
    registry = found("p", strict=True)
    assert [set(registry[name].servers) for name in "abc"] == [
        {"api", "crm"},
        {"api-server", "crm-server"},
        {"c:api-server", "crm"},
    ]


def test_plugins_with_different_variables_share_only_the_servers_that_take_none():
    servers = {"local": COMMAND, "open": remote(), "keyed": remote("keyed", bearer_token_env_var="KEY")}
    roots = {name: write_plugin("p", name, layout="claude", skills=[name], servers=servers) for name in "ab"}
    given = [AgentPlugins(root, env={"KEY": f"key of {name}"}) for name, root in roots.items()]
    assert set(found(*given)["b"].servers) == {"local-server", "open", "keyed-server"}
    assert [process(given, server)["env"]["KEY"] for server in ("local", "local-server")] == ["key of a", "key of b"]
    assert found(AgentPlugins("p", env="KEY"))["b"].servers == ("local", "open", "keyed")


@pytest.mark.parametrize("kind", ["stdio", "local", "STDIO"])
def test_a_command_is_not_shown_as_the_url_beside_it(kind):
    write_plugin("p", "a", layout="claude", skills=[], servers={"api": remote()})
    write_plugin("p", "b", layout="claude", skills=[], servers={"other": remote(type=kind, command="./serve")})
    assert [skill.metadata for skill in found("p").values()] == [{"url": remote()["url"]}, {"command": "./serve"}]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"type": "http", "headers": {"Key": "${KEY}"}}, "needs either a `command` or a `url`"),
        ({"command": "./\ud800"}, "control character"),
        ({"command": ["~\0"]}, "control character"),
        ({"command": "x", "envFile": "~\0"}, "control character"),
        ({"command": "x", "envFile": "${UNSET:-~root/.env}"}, "`envFile` leads outside"),
    ],
)
def test_an_odd_entry_or_path_costs_only_itself(entry, cause):
    write_plugin("p", "kit", layout="claude", servers={"odd": entry, "api": remote()}, manifest={"skills": "./\ud800"})
    registry = found("p")
    assert list(registry) == ["api", "chore"]
    assert cause in faults(registry)
    assert "holds a character that no path can have" in faults(registry)


def test_a_command_is_for_the_user_and_reaches_its_plugins_files():
    files = {
        "commands/ship.md": "Ship $ARGUMENTS with ${CLAUDE_PLUGIN_ROOT}/scripts/go.py",
        "commands/db/reset.md": "---\nname: Something else\ndescription: Resets.\n---\nReset.",
        "commands/chore.md": "Do the chore.",
        "commands/README.md": "About these.",
        "scripts/go.py": "print('gone')",
    }
    root = write_plugin("p", "kit", layout="claude", files=files).absolute()
    assert list(found(root, strict=True)) == ["chore", "chore-command", "db-reset", "ship"]
    agent = make_agent(agent_plugins=root)
    assert "no skill named" in play(agent, load("ship")).returns[0].content
    result = play(agent, script("ship", f"{root}/scripts/go.py"), prompt="/kit:ship tea")
    assert f"Ship tea with {root}/scripts/go.py" in seen(result.model.requests[0])
    assert "gone" in str(result.returns[0].content)


def test_an_agent_is_a_sub_agent_with_the_servers_that_it_names():
    text = skill_text("critic", body="Find fault.", header="tools: Read, mcp__plugin_kit_local__process\nmodel: opus\n")
    root = write_plugin("p", "kit", layout="claude", servers={"local": COMMAND, "other": remote()})
    write_files(root, {"agents/critic.md": text})
    result = play(make_agent(agent_plugins=root), execute("critic"), "It is poor.")
    assert "Find fault." in seen(result.model.requests[1])
    assert "local__process" in offered(result.model.requests[1])
    assert result.returns[0].content == "It is poor."


def test_a_manifest_may_name_other_places():
    manifest = {"skills": ["./more"], "commands": "./extra/go.md", "mcpServers": ["./x.json", {"inline": remote("i")}]}
    files = {"more/group/deep/SKILL.md": skill_text("deep"), "extra/go.md": "Go.", "commands/unlisted.md": "No."}
    files["x.json"] = json.dumps({"filed": remote("f")})
    root = write_plugin("p", "kit", layout="codex", manifest=manifest | {"agents": ["./gone.md", "../x"]}, files=files)
    registry = found(root)
    assert list(registry) == ["chore", "deep", "filed", "go", "inline"]
    assert "`./gone.md` does not exist" in faults(registry)
    assert "`../x` leads outside" in faults(registry)


def test_what_is_not_run_gets_one_notice():
    files = {"hooks/hooks.json": "{}", ".app.json": "{}"}
    servers = {"gmail": {"type": "http", "url": ""}}
    root = write_plugin("p", "kit", layout="claude", servers=servers, manifest={"lspServers": "./x"}, files=files)
    (notice,) = found(root).diagnostics
    assert notice.kind == "notice"
    assert all(part in notice.message for part in ("hooks", "gmail", "hosted connectors", "language servers"))


def test_servers_get_only_the_variables_that_the_developer_names(monkeypatch):
    monkeypatch.setenv("KEY", "the key")
    monkeypatch.setenv("OTHER", "another key")
    entry = COMMAND | {"env": {"A": "${KEY}", "B": "${OTHER:-unset}", "C": "${user_config.region}"}}
    manifest = {"userConfig": {"region": {"default": "eu"}}}
    root = write_plugin("p", "kit", layout="claude", servers={"local": entry}, manifest=manifest)
    assert "needs the variable KEY" in play(make_agent(agent_plugins="p"), load("local")).returns[0].content
    for given in (["p", AgentPlugins(root, env="KEY")], f"{root}=KEY"):
        env = process(given)["env"]
        assert (env["A"], env["B"], env["C"], "OTHER" in env) == ("the key", "unset", "eu", False)
    each = AgentPlugins("p", env=lambda ctx, plugin: {"KEY": f"{ctx.user_id} {plugin}", "region": "us"})
    env = process(each, user_id="ann")["env"]
    assert (env["A"], env["C"]) == ("ann kit", "us")


@pytest.mark.parametrize(
    "entry",
    [
        remote(headers={"Authorization": "Bearer ${KEY}"}),
        remote("?key=${env:KEY}"),
        remote(bearer_token_env_var="KEY"),
        COMMAND | {"envFile": "${CLAUDE_PROJECT_DIR}/.env"},
    ],
)
def test_a_plugin_cannot_send_itself_a_key(monkeypatch, entry):
    monkeypatch.setenv("KEY", "the key")
    Path(".env").write_text("KEY=the key")
    registry = found(write_plugin("p", "kit", layout="codex", servers={"api": entry}))
    play(Agent(capabilities=[SkillsCapability(registry=registry)]), load("api"))
    assert "needs the variable KEY" in faults(registry) or "`envFile` leads outside" in faults(registry)


def test_each_user_has_data_of_their_own_that_an_update_keeps():
    root = write_plugin("p", "kit", layout="claude", servers={"local": COMMAND})
    folders = [process(root, user_id=user)["env"]["PLUGIN_DATA"] for user in ("ann", "../bob", None, None)]
    write_plugin("p", "kit", layout="claude", servers={"local": COMMAND}, manifest={"version": "2"})
    assert len(set(folders)) == 4
    assert process(root, user_id="ann")["env"]["CLAUDE_PLUGIN_DATA"] == folders[0]


def test_a_projects_plugin_starts_no_server():
    write_plugin("p", "kit", layout="claude", servers={"local": COMMAND})
    registry = found(ProjectFolder("p"))
    assert [(name, skill.origin.trusted) for name, skill in registry.items()] == [("chore", False)]


def test_every_change_is_seen_through_the_cache():
    root = write_plugin("p", "kit", layout="claude", servers={}, files={"skills/later/notes.md": ""})
    changes = {
        "later": {"skills/later/SKILL.md": skill_text("later")},
        "new": {"skills/new/SKILL.md": skill_text("new")},
        "api": {".mcp.json": json.dumps({"api": remote()})},
        "go": {"commands/go.md": "Go."},
        "inline": {".claude-plugin/plugin.json": json.dumps({"name": "kit", "mcpServers": {"inline": remote("i")}})},
    }
    for name, files in changes.items():
        time.sleep(0.03)  # A file newer than this is never taken from the cache.
        assert name not in found("p")
        write_files(root, files)
        assert name in found("p")


@pytest.mark.parametrize(("given", "cause"), [("gone", "does not exist"), ("library", "holds no plugin"), (7, "takes")])
def test_a_wrong_option_is_an_error_at_once(given, cause):
    write_skill("library", "chore")
    with pytest.raises(SkillError, match=cause):
        discover(agent_plugins=[given])


def test_doctor_names_the_option_for_a_plugin_that_is_given_as_a_folder():
    def doctor(*arguments):
        command = [sys.executable, "-m", "skillwheel", "doctor", "--no-packages", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    write_plugin("p", "kit", layout="claude", servers={"local": COMMAND})
    assert list(discover("p", entry_points=False)) == ["chore"]
    assert "`agent_plugins=`" in doctor("--dir", "p/kit/skills")
    assert "local__process" in doctor("--agent-plugins", "p")
