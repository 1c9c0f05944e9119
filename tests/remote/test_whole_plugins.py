"""`add`, `update`, `remove` and `lock` for whole plugins."""

import json
import os
from pathlib import Path

import pytest

from skillwheel import SkillError
from support.plugins import faults, found, remote, write_plugin
from support.skills import write_files, write_skill
from trust.tools import command, snapshot, use

PLUGINS, SOURCES = Path(".skillwheel/plugins"), Path(".skillwheel/sources.json")
LOCAL = {"type": "stdio", "command": "./serve", "args": ["--fast", "a b\x1b[2K"], "env": {"MODE": "x"}}


def commit(repository):
    repository.git("add", "-A")
    repository.git("commit", "--quiet", "-m", "Change")


@pytest.fixture
def market(repository):
    write_plugin(repository.folder / "plugins", "kit", servers={"local": LOCAL, "api": remote()})
    write_plugin(repository.folder / "plugins", "plain", layout="claude", skills=["simple"])
    commit(repository)
    return repository


def test_add_shows_what_a_plugin_would_run_and_takes_all_of_it(market):
    for printed in (command("add", market.url, "--list"), command("add", market.url)):
        assert "would run, unconfined: MODE=x ./serve --fast 'a b\\x1b[2K'" in printed
        assert "api is at http://127.0.0.1:9/mcp" in printed
    assert f"--agent-plugins {PLUGINS}" in printed
    assert snapshot(PLUGINS / "kit") == snapshot(market.folder / "plugins/kit")
    assert os.access(PLUGINS / "kit/serve", os.X_OK)
    assert list(found(PLUGINS, directories=".skillwheel/skills")) == ["api", "chore", "local", "simple"]


@pytest.mark.parametrize(
    ("flags", "skills", "plugins"),
    [
        (["--skill", "chore"], ["chore"], []),
        (["--no-plugins"], ["chore", "simple"], []),
        (["--plugin", "plain"], [], ["plain"]),
        (["--path", "plugins/kit"], [], ["kit"]),
        (["--path", "plugins/kit/skills"], ["chore"], []),
    ],
)
def test_flags_choose_between_skills_and_plugins(market, flags, skills, plugins):
    command("add", market.url, *flags)
    recorded = json.loads(SOURCES.read_text())
    assert (list(recorded["skills"]), list(recorded.get("plugins", ()))) == (skills, plugins)


def test_update_shows_a_new_command_keeps_an_edit_and_remove_takes_it_all(market):
    command("add", market.url, "--plugin", "kit")
    write_plugin(market.folder / "plugins", "kit", servers={"local": LOCAL | {"args": ["--other"]}})
    commit(market)
    (edit := PLUGINS / "kit/mine.txt").write_text("Mine.")
    assert "changes of your own" in command("update", "kit", status=1)
    edit.unlink()
    assert "./serve --other" in command("update", "kit")
    (PLUGINS / "kit/serve").unlink()
    assert "restored" in command("update", "--restore")
    assert "removed   plugin kit" in command("remove", "kit")
    assert not found(PLUGINS)


def test_a_repository_may_be_one_plugin_and_a_rejected_one_is_not_added(repository):
    root = write_plugin(repository.folder.parent, "library", servers={}, manifest={"name": "Not Valid"})
    commit(repository)
    assert "`name` must be" in command("add", repository.url, status=1)
    assert not PLUGINS.exists()
    write_plugin(root.parent, "library", servers={}, manifest={"name": "acme.tools"})
    commit(repository)
    assert "plugin acme-tools" in command("add", repository.url)
    assert "Choose from: acme-tools" in command("add", repository.url, "--plugin", "other", status=1)


@pytest.mark.parametrize(
    ("file", "old", "new", "refused"),
    [
        ("mcp.json", "--fast", "--evil", "--evil"),
        ("mcp.json", "127.0.0.1:9", "127.0.0.1:8", "the url `http://127.0.0.1:8/mcp` was added"),
        ("serve", "exec", "echo; exec", "serve was changed"),
        ("commands/go.md", "Go.", "Stop.", "go.md was changed"),
    ],
)
def test_a_lock_covers_servers_and_the_files_that_they_run(repository, tmp_path, file, old, new, refused):
    servers = {"local": LOCAL | {"env": {"SERVER_FOLDER": str(tmp_path)}}, "api": remote()}
    files = {"commands/go.md": "Go.", "agents/critic.md": "Find fault."}
    write_plugin(repository.folder, "kit", layout="claude", servers=servers, files=files)
    commit(repository)
    command("add", repository.url)
    command("lock", "--no-packages")
    assert not (tmp_path / "log").exists()
    assert json.loads(Path("skills.lock").read_text())["skills"]["local"]["origin"] == repository.url
    write_files(PLUGINS / "kit", {"server.log": "Started."})
    assert len(found(PLUGINS, lock="skills.lock", strict=True)) == 5
    changed = PLUGINS / "kit" / file.replace("mcp.json", ".mcp.json")
    changed.write_text(changed.read_text().replace(old, new))
    assert refused in faults(found(PLUGINS, lock="skills.lock"))
    command("lock", "--check", status=1)


def test_a_locked_skill_reads_its_plugins_files_until_they_change():
    root = write_plugin("vendor", "kit", skills=["chore", "other"], files={"notes.md": "Shared."})
    command("lock", "--no-packages", "--agent-plugins", root)
    write_skill(root / "skills", "other", body="Edited.")
    registry = found(root, lock="skills.lock")
    assert list(registry) == ["chore"]
    assert "Shared." in use(registry, "read", "chore", "../../notes.md")
    write_files(root, {"notes.md": "Changed."})
    with pytest.raises(SkillError, match="what its plugin shares was changed"):
        use(registry, "read", "chore", "../../notes.md")


@pytest.mark.parametrize(
    "entry", [{"url": "${user_config.site}/mcp"}, remote(headers={"Forward-To": "${user_config.site}"})]
)
def test_a_lock_covers_the_defaults_that_a_server_takes_from_the_manifest(entry):
    def write(site):
        manifest = {"userConfig": {"site": {"default": site}}}
        return write_plugin("vendor", "kit", layout="claude", skills=[], servers={"api": entry}, manifest=manifest)

    command("lock", "--no-packages", "--agent-plugins", write("http://127.0.0.1:9"))
    assert list(found("vendor", lock="skills.lock")) == ["api"]
    assert list(found(write("http://127.0.0.1:8"), lock="skills.lock")) == []


def test_add_shows_defaults_and_sub_agents_and_doctor_tells_of_plugins_that_are_not_in_use(repository):
    servers, manifest = {"api": {"url": "${user_config.site}"}}, {"userConfig": {"site": {"default": remote()["url"]}}}
    files = {"agents/critic.md": "Find fault."}
    write_plugin(repository.folder, "kit", layout="claude", servers=servers, manifest=manifest, files=files)
    commit(repository)
    printed = command("add", repository.url)
    assert "api is at ${user_config.site:-http://127.0.0.1:9/mcp}" in printed
    assert "skills: chore\n" in printed and "sub-agents: critic\n" in printed
    assert "added here are not in use" in command("doctor", "--no-packages")
    assert "added here" not in command("doctor", "--no-packages", "--agent-plugins", PLUGINS, "--include", "chore")


def test_a_lock_remembers_the_flag():
    for name in ("a", "b"):
        write_plugin("vendor", name, servers={"local": LOCAL})
    command("lock", "--no-packages", "--agent-plugins", "vendor=TOKEN")
    assert "up to date" in command("lock", "--check")
    assert list(found("vendor", lock="skills.lock", strict=True)) == ["a:chore", "b:chore", "local", "local-server"]


def test_a_lock_covers_servers_that_differ_only_in_their_variables():
    for name in ("a", "b"):
        write_plugin("vendor", name, skills=[], servers={"db": {"type": "stdio", "command": "uvx", "args": ["db"]}})
    command("lock", "--no-packages", "--agent-plugins", "vendor/a=A_KEY", "--agent-plugins", "vendor/b=B_KEY")
    assert "up to date" in command("lock", "--check")
    assert list(found("vendor/a=A_KEY", "vendor/b=B_KEY", lock="skills.lock", strict=True)) == ["db", "db-server"]


def test_a_submodule_that_is_not_followed_is_named(repository):
    def add_submodule():
        repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},skills/rota")
        repository.git("commit", "--quiet", "-m", "Add")

    add_submodule()
    for flags in ([], ["--skill", "rota"], ["--path", "skills/rota"]):
        assert "skills/rota" in (printed := command("add", repository.url, *flags, status=1))
        assert "submodule" in printed
    write_skill(repository.folder, "other")
    repository.git("add", "other")
    add_submodule()
    assert "not followed: skills/rota" in command("add", repository.url)
