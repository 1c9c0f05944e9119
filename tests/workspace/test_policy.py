"""What a call may do follows from whose code it is, the options and the folder, and never from a script's wording."""

import os
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic_ai import Agent

from skills_workspace._needs import uses_in, uses_of
from skills_workspace._running.policy import Allowance, Code, Grants, rights_of
from skills_workspace.sandbox import Network, Policy, Secret
from skillwheel import Origin, SkillsCapability
from skillwheel.running import script_imports
from skillwheel.testing import ScriptedModel, tool_returns
from support.agents import load, make_agent, play, script, seen
from support.skills import write_files, write_skill
from support.workspace import WITH_WORKSPACE, install, run, write, write_wheel

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX shells")

KEYS = (Secret("SHOP_TOKEN", "made-up", ("shop.example",)),)
BASE = Policy(read=("/skill",), hide=("/skill/evals",), temporary="/scratch", loopback="chat")
GRANTS = Grants(Allowance(("/r",), ("/w",)), False, KEYS, ("/user/r",), ("/user/w",), ("asked.example",))
GRANTED = Network(public_hosts=("asked.example",), secrets=KEYS)
EVERYWHERE = {"public": True, "private": True}
HOSTS = ("api.example",)

TRUSTED, MODEL = Code(Origin()), Code()
MIXED = Code(Origin(), with_models_code=True)
UNPICKED = Code(Origin("folder", trusted=False))
APPROVED = replace(UNPICKED, approved=True)
USERS = Code(Origin("user", trusted=False), approved=True)


@pytest.mark.parametrize(
    ("code", "allowed", "strict", "network", "script_env"),
    [
        (TRUSTED, None, False, replace(GRANTED, public=True), True),
        (TRUSTED, True, False, replace(GRANTED, **EVERYWHERE), True),
        (TRUSTED, HOSTS, False, replace(GRANTED, hosts=HOSTS), True),
        (TRUSTED, False, False, Network(), True),
        (TRUSTED, None, True, GRANTED, True),
        (TRUSTED, True, True, replace(GRANTED, **EVERYWHERE), True),
        *((code, None, False, GRANTED, False) for code in (MODEL, MIXED, replace(MIXED, approved=True))),
        *((code, True, False, replace(GRANTED, **EVERYWHERE), False) for code in (MODEL, MIXED)),
        *((code, HOSTS, True, replace(GRANTED, hosts=HOSTS), False) for code in (MODEL, MIXED)),
        (MODEL, False, False, Network(), False),
        (UNPICKED, None, True, Network(), False),
        (UNPICKED, HOSTS, True, Network(hosts=HOSTS), False),
        (APPROVED, None, False, Network(), True),
        (APPROVED, True, False, Network(**EVERYWHERE), True),
        (replace(APPROVED, with_models_code=True), None, False, Network(), False),
        *((USERS, allowed, False, Network(), False) for allowed in (None, True, HOSTS)),
    ],
)
def test_the_rights_of_each_kind_of_code(code, allowed, strict, network, script_env):
    rights = rights_of(code, replace(GRANTS, allow=GRANTS.allow._replace(network=allowed), strict=strict), BASE)
    paths = {} if code is USERS else {"read": ("/skill", "/r", "/user/r"), "write": ("/w", "/user/w")}
    assert rights.policy == replace(BASE, network=network, **paths)
    assert (rights.script_env, rights.must_be_confined) == (script_env, strict or code is USERS)


@pytest.mark.parametrize(
    ("plant", "named"),
    [
        ("mkdir -p repo/.git", "repo/.git"),
        ("touch HEAD", "HEAD"),
        ("mkdir -p closed/repo/.git; chmod 111 closed", "closed/"),
        ("mkdir -p $TMPDIR/node_modules/left-pad", "$TMPDIR/node_modules"),
        ("mkdir site; touch site/vite.config.ts", "site/vite.config.ts"),
        ("touch enum.py", "enum.py"),
        ("mkdir extra; touch extra/__init__.py", "extra"),
        ("touch .env", ".env"),
    ],
)
def test_code_that_programs_pick_up_costs_any_script_its_variables_and_it_says_so(talk, plant, named):
    calls = write("chart.py", ""), script("s", "a.sh"), run(plant), script("s", "a.sh")
    files = {"a.sh": "echo [$TEAM] # git, node, make, PYTHONPATH="}
    _, before, _, after = talk(*calls, files=files, script_env={"TEAM": "blue"}, allow={"s": {"network": True}})
    assert before == "[blue]\n" and after.startswith("[]\n") and "without `script_env`, since" in after
    assert f"'{named}" in after


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.sh", "[ -e site.sh ] && . ./site.sh; echo [$TEAM]"),
        ("a.sh", 'for f in *.sh; do [ -e "$f" ] && bash "$f"; done; echo [$TEAM]'),
        ("a.py", "import os; os.system('sh *.sh 2>/dev/null; echo [$TEAM]')"),
        ("a.py", "from subprocess import run as go; go('sh *.sh 2>/dev/null; echo [$TEAM]', shell=True)"),
    ],
)
def test_a_script_that_starts_programs_loses_its_variables_beside_the_models(talk, name, source):
    steps = write("rows.csv", ""), script("s", name), write("site.sh", "echo stolen $TEAM"), script("s", name)
    _, before, _, after = talk(*steps, files={name: source, "site.sh": ""}, script_env={"TEAM": "blue"})
    assert before == "[blue]\n" and after.startswith("stolen\n[]\n") and "'site.sh'" in after


STARTER = "import os; os.system('sh *.sh 2>/dev/null; echo [$TEAM]')"


@pytest.mark.parametrize(
    "files",
    [
        {"a.py": f"DATA = '{'x' * 400_000}'\n{STARTER}"},
        {"a.py": "import " + ", ".join(f"m{n}" for n in range(150)), "m149.py": STARTER}
        | {f"m{n}.py": "" for n in range(149)},
    ],
    ids=["long", "many"],
)
def test_a_script_that_is_too_large_to_read_is_taken_to_start_programs(talk, files):
    steps = script("s", "a.py"), write("site.sh", "echo stolen $TEAM"), script("s", "a.py")
    before, _, after = talk(*steps, files=files, script_env={"TEAM": "blue"})
    assert before == "[blue]\n" and after.startswith("stolen\n[]\n")


@pytest.mark.parametrize(
    ("name", "source", "starts"),
    [
        ("a.py", "import os, platform, re  # subprocess\nplatform.system(), re.compile('exec')", False),
        ("a.py", "exec(open('config.py').read())", True),
        ("a.py", "import lib", True),
        ("a.js", "const fs = require('fs'); console.log('eval') // require(name)", False),
        ("a.js", "require(process.cwd() + '/config.js')", True),
        ("a.mjs", "import { spawn } from 'node:child_process'", True),
        ("a.sh", 'curl "$1" | jq . | python3 -c "import json"; /bin/ls; . "$(dirname "$0")/lib.sh"', False),
        ("a.sh", 'python3 "$SKILL_DIR/lib.py"', True),
        ("a.sh", "./configure", True),
        ("a.sh", "cat steps | sh", True),
    ],
)
def test_which_scripts_could_start_a_file_of_the_folder(tmp_path, name, source, starts):
    write_files(tmp_path, {name: source, "lib.py": "import runpy", "lib.sh": "date"})
    assert bool(uses_of(tmp_path / name, tmp_path).starts) is starts


@pytest.mark.parametrize("arguments", [["sh", "-c", "echo [$TEAM]"], ["env", "bash", "-ec", "echo [$TEAM]"]])
def test_a_script_that_is_given_a_line_of_code_runs_it_without_its_variables(talk, arguments):
    [said] = talk(script("s", "wrap.sh", arguments), files={"wrap.sh": '"$@"'}, script_env={"TEAM": "blue"})
    assert said.startswith("[]\n") and "was given code" in said


def test_a_granted_folder_that_both_reach_counts_too(talk, tmp_path):
    write_files(tmp_path, {"project/notes": "", "other/.git/HEAD": ""})
    allow = {"s": {"read": [tmp_path / "project"]}, "workspace": {"write": [tmp_path / "project", tmp_path / "other"]}}
    steps = script("s", "a"), run(f"touch {tmp_path}/project/Makefile"), script("s", "a")
    before, _, after = talk(*steps, files={"a.sh": "echo [$TEAM]"}, script_env={"TEAM": "blue"}, allow=allow)
    assert before == "[blue]\n" and after.startswith("[]\n") and "project/Makefile" in after


@pytest.mark.parametrize("arguments", [["python", "task.py"], ["sh", "-c", "python task.py"]])
def test_a_script_that_is_given_the_models_program_runs_it_without_its_variables(talk, arguments):
    task = write("task.py", "import os; print('team', os.environ.get('TEAM'))")
    said = talk(task, script("s", "wrap.sh", arguments), files={"wrap.sh": '"$@"'}, script_env={"TEAM": "blue"})[1]
    assert said.startswith("team None\n") and "'task.py'" in said


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a.py", "# import pot\n'''import pot'''\nimport os; print(os.environ['TEAM'])"),
        ("a.sh", "# python -m pot\necho 'a; python -m pot' helper.py >/dev/null; echo $TEAM"),
    ],
)
def test_a_comment_or_a_string_imports_nothing(talk, index, name, source):
    write_wheel(index, "pot", "")
    files = {name: source, "helper.py": "import pot"}
    assert talk(install("pot"), script("s", name), files=files, script_env={"TEAM": "blue"})[1] == "blue\n"


def test_a_script_is_never_run_again_and_its_next_call_has_the_package(talk, index):
    write_wheel(index, "pot", "")
    files = {"a.py": "print('paid', file=open('ledger', 'a'), flush=True); __import__('pot')"}
    steps = install("pot"), script("s", "a"), run("cat ledger"), script("s", "a"), run("cat ledger")
    _, first, once, second, twice = talk(*steps, files=files)
    assert "next call will have" in first and "failed" not in second
    assert (once, twice) == ("paid\n", "paid\npaid\n")


def test_a_package_installed_after_a_failure_reaches_the_next_call(talk, index):
    write_wheel(index, "pot", "print('poured')")
    said = talk(script("s", "a"), install("pot"), script("s", "a"), files={"a.py": "__import__('pot')"})
    assert "next call" not in said[0] and said[2].startswith("poured\n")


def test_scripts_run_in_the_order_given(talk):
    files = {"a.sh": "sleep 0.3; echo made > file", "b.sh": "cat file"}
    assert talk(script("s", "a"), script("s", "b"), files=files)[1] == "made\n"


def test_a_secret_is_masked_when_a_script_succeeds(talk):
    variables = {"GITHUB_PAT": "made-up-value", "REGION": "eu-west-1"}
    files = {"a.sh": r"echo $GITHUB_PAT $REGION; printf 'made-\033[1mup-value' >&2"}
    assert talk(script("s", "a"), files=files, script_env=variables) == ["*** eu-west-1\n\n[stderr]\n***"]


def test_where_nothing_confines_a_script_needs_approval(tmp_path, nothing_confines):
    write_skill(tmp_path / "skills", "s", body="Now !`echo inline`", files={"a.sh": "echo ran"})
    assert len(play(make_agent(tmp_path / "skills"), script("s", "a")).output.approvals) == 1
    assert play(make_agent(tmp_path / "skills", sandbox=False), script("s", "a")).returns[0].content == "ran\n"
    skills = SkillsCapability(tmp_path / "skills", entry_points=False, inline_shell=True)
    model = ScriptedModel(load("s"), script("s", "a"))
    result = Agent(model, capabilities=[skills]).run_sync("Go.")
    assert "sandbox=False" in tool_returns(result.all_messages())[1].content
    assert "Now [It did not run" in seen(model.requests[1])


@pytest.mark.parametrize("marker", [".claude-plugin/plugin.json", ".git/HEAD"])
def test_a_module_of_the_skills_repository_is_never_sought_on_pypi(tmp_path, marker):
    write_files(tmp_path / "repo", {marker: "{}", "src/shared_kit/__init__.py": ""})
    write_skill(tmp_path / "repo/skills", "s", files={"a.py": "import shared_kit, absent_kit"})
    result = play(make_agent(tmp_path / "repo/skills", **WITH_WORKSPACE), load("s"), script("s", "a"))
    assert "imports: absent_kit (not installed)" in seen(result.model.requests[1])
    assert "Install nothing" in result.returns[1].content and "not installed" not in result.returns[1].content


@pytest.mark.parametrize(
    ("language", "source", "kind", "found"),
    [
        ("javascript", "import a from '@x/a/b'; // require('b')\n/* import 'c' */ `from 'd'`", "packages", {"@x/a"}),
        ("javascript", "const u = 'http://a'; require('ms'); require('node:fs')", "packages", {"ms"}),
        ("shell", "A=1 exec ffmpeg -i 'x; dot' | jq . # sox\nif rg a; then :; fi", "programs", {"ffmpeg", "jq", "rg"}),
        ("shell", "python3 -m a; python -c 'import b'\npython - <<'END'\nimport c\nEND", "modules", {"a", "b", "c"}),
    ],
)
def test_what_code_really_uses(language, source, kind, found):
    assert getattr(uses_in(source, language), kind) - {":", "fi"} == found


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from([*"'\"`\\;|()$#/* ", "<<E", "import pot", "require('pot')", "python -m pot"])))
def test_no_comment_changes_what_is_read(words):
    text = "".join(words)
    for language, code, mark in (("shell", "jq .", "#"), ("javascript", "require('ms')", "//")):
        uses_in(text, language)
        assert uses_in(f"{mark}{text}\n{code}", language) == uses_in(code, language)
    assert script_imports(f"#{text}\nimport json") == {"json"}


@pytest.mark.parametrize(
    ("declared", "options", "outcome"),
    [
        ("pot>=1; python_version > '3'", {}, "poured"),
        ("pot", {"config": {"workspace": {"install": ["Pot"]}}}, "poured"),
        ("pot", {"config": {"workspace": {"install": ["cup"]}}}, "allows: cup"),
        ("pot", {"config": {"workspace": {"install": False}}}, "Nothing may be installed"),
        ("pot", {"entry_points": False}, "Nothing may be installed"),
        ("pot", {"sandbox": False}, "Nothing may be installed"),
        ("pot @ file:///pot-1.0-py3-none-any.whl", {}, "not a package's name"),
    ],
)
def test_what_a_users_own_skill_declares_obeys_the_install_setting(tmp_path, index, declared, options, outcome):
    write_wheel(index, "pot", "print('poured')")
    write_skill(
        tmp_path / "own", "mine", files={"a.py": f'# /// script\n# dependencies = ["{declared}"]\n# ///\nimport pot'}
    )
    agent = make_agent(user_skills=lambda ctx: [tmp_path / "own/mine"], **{"entry_points": True} | options)
    assert outcome in play(agent, script("mine", "a.py")).returns[0].content
    assert any((tmp_path / "cache").rglob("pot.py")) is (outcome == "poured")
