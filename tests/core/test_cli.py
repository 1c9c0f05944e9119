import json
import sys

import pytest

from support.environments import ROOT, cli, run
from support.providers import ProviderServer
from support.skills import write_files, write_package, write_skill

TOOLS = """
from pydantic_ai import Tool
print("noise at import")
def repeat(word: str, times: int = 1) -> str:
    "Repeats."
    return word * times
def wipe() -> str:
    return "wiped"
skill = [repeat, Tool(wipe, requires_approval=True)]
"""


@pytest.fixture
def words(site):
    write_package(site, "words", TOOLS, description=r'"Repeats \e[31mwords."')
    return {"env": {"PYTHONPATH": str(site)}}


def test_reading_commands_import_neither_the_framework_nor_a_skill(words):
    for command in (["list"], ["show", "words"], ["search", "repeat"], ["prompt"], ["--help"]):
        done = run(sys.executable, "-X", "importtime", "-m", "skillwheel", *command, **words)
        assert "pydantic_ai" not in done.stderr and "pkg_words" not in done.stderr
        assert ("words" in done.stdout or command == ["--help"]) and "\x1b" not in done.stdout
    listed = json.loads(cli("list", "--json", "--include", "words", **words).stdout)
    assert [(skill["distribution"], skill["version"]) for skill in listed["skills"]] == [("pkg-words", "1.0")]


def test_piped_arguments_are_utf8_whatever_the_locale(words):
    options = {"env": words["env"] | {"PYTHONIOENCODING": "cp1252"}, "input": '{"word": "é", "times": 2}'}
    piped = ("call", "words", "repeat", "--args", "-")
    assert json.loads(cli(*piped, encoding="utf-8-sig", **options).stdout) == "éé"
    assert "not UTF-8" in cli(*piped, encoding="cp1252", check=False, **options).stderr


@pytest.mark.parametrize("command", [["prompt"], ["search", "tea"]])
def test_a_skill_that_is_missing_from_the_output_is_explained(tmp_path, command):
    write_files(tmp_path, {"tea/SKILL.md": "---\nname: tea\n---\nTea.".encode("utf-16")})
    assert "not UTF-8" in cli(*command, "--dir", tmp_path).stderr


def test_call(words):
    assert json.loads(cli("call", "words", "repeat", "word=12", "--args", '{"times": 2}', **words).stdout) == "1212"
    assert json.loads(cli("call", "words", "wipe", "--approve", **words).stdout) == "wiped"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["call", "words", "wipe"], "--approve"),
        (["call", "words", "repeat", "word=a", "times=x"], "times"),
        (["call", "words", "repeat", "--args", "{"], "not JSON"),
        (["show", "wordz"], "words"),
        (["list", "--dir", "nowhere"], "does not exist"),
        (["ask", "--model", "openai:gpt-5.2", "hi"], "OPENAI_API_KEY"),
    ],
)
def test_a_failure_is_one_line(words, arguments, cause, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    done = cli(*arguments, check=False, **words)
    assert done.returncode and cause in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


def test_ask(words):
    with ProviderServer(
        ("load_skill", {"name": "words"}), ("words__repeat", {"word": "ab", "times": 2}), "Twice."
    ) as server:
        done = cli("ask", "--model", "openai-chat:any", "repeat ab", env=words["env"] | server.env)
    assert done.stdout.endswith("Twice.\n") and server.requests[-1]["messages"][-1]["content"] == "abab"


def test_doctor(words, site):
    write_package(site, "broken", "import not_installed")
    done = cli("doctor", "--include", "words", "--include", "broken", check=False, **words)
    assert done.returncode == 1 and sys.prefix in done.stdout
    assert "words__repeat" in done.stdout and "No module named 'not_installed'" in done.stdout


def test_validate(tmp_path):
    write_skill(tmp_path, "good", body="See [it](a%20b.md#top) and `[x](no.md)`.", files={"a b.md": ""})
    assert "Errors: 0" in cli("validate", tmp_path / "good").stdout
    write_files(
        tmp_path, {"bad/SKILL.md": "---\nname: Bad\ndescription: D\nextra: 1\n---\n\nText\nand [a link](gone.md)\n"}
    )
    done = cli("validate", "--json", tmp_path, check=False)
    assert done.returncode == 1
    assert [finding["line"] for finding in json.loads(done.stdout)["findings"]] == [2, 4, 8]


def test_validate_finds_each_form_of_link_and_no_lookalike(tmp_path):
    bodies = {
        "image": "> - ![a](image.png)",
        "reference": "See [the guide].\n\n[the guide]:\n  <my guide.md>",
        "wrapped": "[a](\nwrapped.md) and [b](https://example.com/b.md)",
        "lookalikes": "```\n[a](code.md)\n```\n\n    [b](indented.md)\n\n\\[c](escaped.md)\n\n[unused]: unused.md",
    }
    for name, body in bodies.items():
        write_skill(tmp_path, name, body=body)
    findings = json.loads(cli("validate", "--json", tmp_path, check=False).stdout)["findings"]
    assert [finding["message"].split("'")[1] for finding in findings] == ["image.png", "my guide.md", "wrapped.md"]


def test_the_examples(monkeypatch):
    monkeypatch.delenv("SKILLWHEEL_MODEL", raising=False)
    assert run(sys.executable, ROOT / "examples/quickstart.py").stdout.endswith("The calculator says: 7/3\n")
    assert run(sys.executable, ROOT / "examples/expenses/app.py").stdout.endswith(
        "Submitted 68.00 euros for employee 17.\n"
    )


def test_doctor_tells_missing_settings_from_a_fault(words, site):
    write_package(site, "keyed", "def skill(key: str):\n    return []")
    report = cli("doctor", "--include", "keyed", **words).stdout
    assert "unset  keyed" in report and "SKILLWHEEL_KEYED_KEY" in report


def test_validate_warns_of_yaml_that_the_reference_refuses(tmp_path):
    done = cli("validate", write_skill(tmp_path, "flow", header='metadata:\n  {"a": "b"}\n'))
    assert ":5: warning: skills-ref refuses" in done.stdout


def test_doctor_tells_of_a_projects_skills_until_it_is_asked_to_read_them(tmp_path):
    write_skill(tmp_path / ".skillwheel/skills", "tally")
    assert "skills holds tally.\nAdd --default-dirs" in cli("doctor", "--no-packages", cwd=tmp_path).stdout
    asked = cli("doctor", "--no-packages", "--default-dirs", cwd=tmp_path, env={"HOME": str(tmp_path / "home")}).stdout
    assert "ok     tally" in asked and "holds tally" not in asked
