import json
import os
import random
import string
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.metadata import Metadata

from skillwheel import discover
from skillwheel.testing import SkillTester
from support.environments import run, uv
from support.plugins import remote, write_plugin
from support.skills import skill_text, write_files, write_skill

pytestmark = pytest.mark.filterwarnings("ignore::skillwheel.SkillWarning")

NOISE = "".join(random.Random(1).choices(string.ascii_letters + string.digits * 2, k=64))
KEY = f"-----BEGIN RSA PRIVATE KEY-----\n{NOISE}\n-----END RSA PRIVATE KEY-----\n"


def script(*dependencies, python=""):
    return f"# /// script\n# requires-python = {python!r}\n# dependencies = {list(dependencies)}\n# ///\n"


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed_files(result):
    """The skills' files, which must be the same in the wheel and the sdist."""
    made = json.loads(result.stdout)
    in_wheel = {name.split("/", 1)[1] for name in members(made["wheel"]) if ".dist-info/" not in name} - {"__init__.py"}
    with tarfile.open(made["sdist"]) as archive:
        assert {name.split("/", 2)[2] for name in archive.getnames() if name.count("/") > 2} == in_wheel
    return in_wheel


def metadata(wheel):
    return Metadata.from_email(next(data for name, data in members(wheel).items() if name.endswith("/METADATA")))


@pytest.fixture
def pack(skillwheel):
    return lambda *arguments, **options: skillwheel("pack", "--json", *arguments, **options)


def test_a_library_installs_with_the_same_descriptions_and_bytes(pack, site):
    tool = {"scripts/run.sh": "#!/bin/sh\necho ran", "a, b/é.bin": bytes(range(256)), "dist/x.js": "1", "lib.so": "2"}
    write_skill("team/skills/group", "tools", files=tool).joinpath("scripts/run.sh").chmod(0o755)
    odd = {
        "Odd Folder/skill.md": b"\xef\xbb\xbf---\r\nname: Star Finder\r\ndescription: Use when: stars #1\r\n---\r\nGo",
        "数据/SKILL.md": skill_text("数据", "分析数据"),
        "bare/SKILL.md": "# No header at all",
        "broken/SKILL.md": b"\xff\xfe",
        "LICENSE": "Terms",
    }
    write_files("team/skills", odd)
    result = pack("team/skills")
    assert "broken" in result.stderr
    made = json.loads(result.stdout)
    assert Path(made["wheel"]) == Path("dist/skills_team-0.1.0-py3-none-any.whl")
    run(sys.executable, "-m", "pip", "install", "--no-index", "--target", site, made["wheel"])

    originals, installed = discover("team/skills", entry_points=False), discover()
    assert sorted(originals) == ["bare", "star-finder", "tools", "数据"]
    for name, original in originals.items():
        assert installed[name].description == original.description
        assert installed[name].path.read_bytes() == original.path.read_bytes()
    for name in tool:
        assert (installed["tools"].directory / name).read_bytes() == (originals["tools"].directory / name).read_bytes()
    assert os.access(installed["tools"].directory / "scripts/run.sh", os.X_OK)
    assert "ran" in SkillTester("tools").script("run")

    uv("build", "--quiet", "--wheel", "--out-dir", "rebuilt", made["sdist"])
    ours, rebuilt = members(made["wheel"]), members(next(Path("rebuilt").glob("*.whl")))
    assert ours.keys() == rebuilt.keys()
    assert all(ours[name] == rebuilt[name] for name in ours if not name.endswith(("METADATA", "WHEEL", "RECORD")))


def test_packing_a_folder_from_inside_twice_gives_the_same_bytes(pack, monkeypatch):
    monkeypatch.chdir(write_skill(".", "notes", header="license: mit\nmetadata:\n  version: '2.1'\n"))
    first = pack()
    before = {file.name: file.read_bytes() for file in Path("dist").iterdir()}
    assert packed_files(pack()) == {"notes/SKILL.md"}
    assert {file.name: file.read_bytes() for file in Path("dist").iterdir()} == before
    found = metadata(json.loads(first.stdout)["wheel"])
    assert (found.name, str(found.version), found.license_expression) == ("skills-notes", "2.1", "MIT")


@pytest.mark.parametrize("path", [".", "skills-demo", "skills-demo/src/skills_demo/demo"])
def test_a_skill_with_tools_is_not_packed_without_them(skillwheel, pack, path):
    skillwheel("new", "demo")
    assert "is a package already" in pack(path, status=1).stderr


def test_one_markdown_file_takes_nothing_beside_it(pack):
    write_files(".", {"Review.md": "Review the code.", "diary.txt": "private"})
    assert packed_files(pack("Review.md", "--name", "Acme.Review", "--version", "1.0")) == {"review/SKILL.md"}
    assert Path("dist/acme_review-1.0.tar.gz").exists()


def test_secrets_and_caches_stay_out(pack, tmp_path):
    secret = [".env", "conf/prod.env", ".ssh/config", "id_rsa", ".netrc", "credentials.json", "token.json", "a.p12"]
    secret += ["secrets.yaml", "client_secret_1.json", "tls.key", "local.db", "data/cache.csv"]
    litter = ["__pycache__/a.pyc", "b.pyc", "vendor/.git/config", "node_modules/a.js", ".mypy_cache/a", ".DS_Store"]
    litter += ["env/pyvenv.cfg", "env/lib/a.py", "notes.md~"]
    wanted = [".env.example", "references/secrets.md", "scripts/credentials.py", "assets/tokens.json", "keep.db"]
    keys = {"server.pem": KEY, "robot.json": json.dumps({"private_key": KEY}), "deploy": KEY}
    files = dict.fromkeys(secret + litter + wanted, "x") | keys | {".gitignore": "data/\n!keep.db"}
    folder = write_skill("project/.claude/skills", "app", files=files | {"ca.pem": "-----BEGIN CERTIFICATE-----"})
    write_files(".", {"project/.git/HEAD": "", "project/.gitignore": ".claude/\n*.db", "outside.txt": "private"})
    write_files(folder.parent, {"shared/style.md": "shared"})
    links = {"out": tmp_path / "outside.txt", "alias": ".env", "loop": ".", "gone": "nothing", "shared": "../shared"}
    for name, target in (links | {"db": "local.db"}).items():
        (folder / name).symlink_to(target)
    result = pack(folder.parent)
    assert packed_files(result) == {f"app/{name}" for name in ("SKILL.md", "ca.pem", "shared/style.md", *wanted)}
    assert "Left out app/id_rsa" in result.stderr and "pyc" not in result.stderr
    chosen = packed_files(pack(folder, "--keep", "data/", "--keep", "token.json", "--exclude", "*.pem"))
    assert {"app/data/cache.csv", "app/token.json"} <= chosen and "app/ca.pem" not in chosen


def test_a_gitignore_that_lists_what_to_keep(pack):
    write_skill(".", "app", files={".gitignore": "*\n!*.md", "a.md": "", "private.txt": ""})
    assert packed_files(pack("app")) == {"app/SKILL.md", "app/a.md"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("scripts/a.py", f"TOKEN = 'ghp_{NOISE[:36]}'"),
        ("SKILL.md", f"Use sk-ant-api03-{NOISE}"),
        ("notes.md", KEY),
        ("config.json", json.dumps({"api_key": NOISE[:32]})),
    ],
)
def test_a_credential_inside_a_file_stops_the_pack(pack, name, text):
    write_skill(".", "app", files={name: f"Notes\n{text}"})
    refusal = pack("app", status=1).stderr
    assert f"{Path(name)}:2" in refusal and NOISE[:20] not in refusal and not Path("dist").exists()
    assert f"app/{name}" in packed_files(pack("app", "--keep", name))


def test_placeholders_are_no_credentials(pack):
    examples = f"AKIAIOSFODNN7EXAMPLE ghp_{'x' * 36} -----BEGIN PRIVATE KEY-----\n...\n"
    write_skill(".", "app", body=examples, files={"config.json": '{"api_key": "put-your-own-api-key-here"}'})
    assert packed_files(pack("app")) == {"app/SKILL.md", "app/config.json"}


def test_declared_requirements_become_dependencies(pack):
    files = {
        "scripts/a.py": script("Requests[socks]>=2", "numpy==1.26", "skillwheel", python=">=3.9"),
        "scripts/b": "#!/usr/bin/env -S uv run\n" + script("requests<3", "numpy>=2", python=">=3.10"),
        "requirements.txt": b"\xef\xbb\xbf# Ours\r\n-r more/base.txt\r\nrich==13.0 \\\r\n  --hash=sha256:00  # why\r\n",
        "more/base.txt": "-r ../requirements.txt\npywin32; sys_platform == 'win32'",
        "assets/template/requirements.txt": "django",
    }
    write_skill(".", "app", files=files)
    result = pack("app")
    found = metadata(json.loads(result.stdout)["wheel"])
    expected = ["numpy", 'pywin32; sys_platform == "win32"', "requests[socks]<3,>=2", "rich==13.0"]
    assert list(map(str, found.requires_dist)) == expected
    assert "3.10" in found.requires_python and "3.9" not in found.requires_python
    assert "No one version" in result.stderr and "skillwheel, which is not on PyPI" in result.stderr


@pytest.mark.parametrize(
    ("first", "second", "compatible"),
    [
        (">1", "<1.0.1", True),
        (">=1,!=1.*", "<3", True),
        ("~=1.4", "!=1.4.*", True),
        ("==2.0rc1", "<=2", True),
        ("<2", "!=0", True),
        ("~=1.4.0", ">=1.5", False),
        ("==1.*", "==2.*", False),
        (">=2", "<2", False),
    ],
)
def test_versions_are_dropped_only_when_none_suits_every_script(pack, first, second, compatible):
    write_skill(".", "app", files={"a.py": script(f"x{first}"), "b.py": script(f"x{second}")})
    [needed] = metadata(json.loads(pack("app").stdout)["wheel"]).requires_dist
    assert needed.specifier == (f"{first},{second}" if compatible else "")


@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    lines=st.lists(st.sampled_from(["a>=1", "B.c", "d[e]", "", "# f", "--pre"]), max_size=5),
    tail=st.sampled_from(["", "  ", " # note"]),
    end=st.sampled_from(["\n", "\r\n"]),
    description=st.text(max_size=30),
)
def test_any_layout_of_requirements_gives_valid_metadata(pack, lines, tail, end, description):
    text = end.join(line + tail for line in lines).encode()
    write_skill(".", "app", json.dumps(f"a{description}", ensure_ascii=False), files={"requirements.txt": text})
    found = metadata(json.loads(pack("app").stdout)["wheel"])
    names = {"a>=1": "a", "B.c": "b-c", "d[e]": "d"}
    assert {needed.name for needed in found.requires_dist or ()} == {names[line] for line in lines if line in names}


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({"requirements.txt": "--extra-index-url https://me:hunter2@example.com\nours"}, (), "cannot depend on"),
        ({"a.py": script("x @ https://me:hunter2@example.com/x.whl")}, (), "credential"),
        ({"a.py": script("not a requirement")}, (), "a.py is not valid"),
        ({"pyproject.toml": "[project.entry-points.agent_skills]\napp = 'app:skill'"}, (), "is a package already"),
        ({"SKILL.md": ""}, (), "no usable SKILL.md"),
        ({}, ("--name", "../x"), "package's name"),
        ({}, ("--version", "one"), "package's version"),
    ],
)
def test_refusals_name_their_cause(pack, files, options, cause):
    write_skill(".", "app", files=files)
    refusal = pack("app", *options, status=1).stderr
    assert cause in refusal and "hunter2" not in refusal and not Path("dist").exists()


@pytest.mark.parametrize(("file", "is_told"), [("scripts/a.py", True), ("notes.md", False)])
def test_the_author_of_scripts_hears_what_must_be_installed_to_run_them(pack, file, is_told):
    write_skill(".", "app", files={file: "print(1)"})
    assert ("pip install ./core ./skills-workspace" in " ".join(pack("app").stderr.split())) is is_told


def test_what_a_vendor_plugin_loses_is_named(pack):
    body = "See [notes](../../NOTES.md), [the other](../other/SKILL.md) and [an example](../none.md)."
    files = {"skills/chore/SKILL.md": skill_text("chore", body=body), "NOTES.md": "Shared."}
    root = write_plugin("vendor", "kit", layout="claude", skills=["other"], servers={"api": remote()}, files=files)
    printed = pack(root).stderr
    assert "chore links to files outside its folder, which are not packed: ../../NOTES.md.\n" in printed
    assert "no server, command or agent" in printed
    assert pack(root / "skills/other").stderr == ""
