"""Reads a skill for the keys and hosts that it seems to need. This is advice for people, and grants nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from weakref import WeakKeyDictionary

import anyio.to_thread

from skillwheel import Skill, SkillError
from skillwheel.credentials import secrets_in
from skillwheel.files import read_bytes

MAX_SCRIPTS_READ = 20
MAX_SCRIPT_BYTES = 100_000
MAX_NAMED = 8
NOT_RUN = frozenset({"assets", "templates", "examples", "references", "tests", "evals"})
"""What lies in these folders is shown or copied, not run by the skill."""

_GITHUB = ("api.github.com", "github.com", "uploads.github.com")
# The keys of services whose programs name neither their variable nor their hosts, or whose hosts have other names.
_KNOWN_HOSTS = {
    "GITHUB_TOKEN": _GITHUB,
    "GH_TOKEN": _GITHUB,
    "HF_TOKEN": ("huggingface.co",),
    "OPENAI_API_KEY": ("api.openai.com",),
    "ANTHROPIC_API_KEY": ("api.anthropic.com",),
    "GEMINI_API_KEY": ("generativelanguage.googleapis.com",),
}
_GH = re.compile(r"\bgh (?:api|auth|gist|issue|label|pr|release|repo|run|search|workflow)\b")
_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".js", ".mjs", ".cjs", ".ts", ".rb")
_NAME = r"([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b"
_READ_BY_SHELL = re.compile(rf"(?:\$\{{?|export ){_NAME}")
_READ_BY_CODE = re.compile(rf"(?:environ(?:\.get)?[(\[]\s*|getenv\(\s*|process\.env[.\[]|ENV\[)['\"]?{_NAME}")
_MADE_BY_SHELL = re.compile(rf"{_NAME}=\"?\$\(")
_URL = re.compile(
    r"https?://((?:[a-zA-Z0-9-]{1,36}\.){1,6}[a-zA-Z]{2,24}(?::(?:[1-5][0-9]{4}|[1-9][0-9]{1,3}))?)(?![\w.{$<-]|:\d)(/[^\s'\"`)]{0,200})?"
)
_FETCHES = re.compile(r"\b(?:curl|wget|git clone|fetch\(|urlopen\(|(?:requests|httpx|axios)\.|GET|POST|PUT|PATCH)")
_NAMES_A_URL = re.compile(r"(?i)(?:url|base|endpoint|api|host)\w{0,20}['\"]? ?[=:] ?f?['\"`]?$")
_LOOKS_LIKE_AN_API = re.compile(r"(?:^|[./-])api(?:[./-]|$)|googleapis\.com|/v\d|/graphql")
_STANDS_FOR_ANOTHER = re.compile(
    r"(?:^|\.)(?:(?:your|my)[\w-]*|example[\w-]*|schemas?|w3|domain|company|acme|target|site|foo|x{3,})\."
    r"|\.(?:example|test|invalid|local|internal)(?::|$)"
)
_SAYS_NO_SERVICE = frozenset(
    [
        "API",
        "KEY",
        "TOKEN",
        "SECRET",
        "ACCESS",
        "AUTH",
        "PAT",
        "BOT",
        "APP",
        "CLIENT",
        "PASSWORD",
        "PERSONAL",
        "COM",
        "WWW",
    ]
)


@dataclass(frozen=True)
class Wants:
    """What a skill seems to need.

    Attributes:
        keys: The hosts that each key's variable seems to be for, which may be none.
        declared: The variables in its `requires-env`.
        hosts: The hosts that its instructions have commands connect to.
        script_hosts: Those that its scripts connect to.
    """

    keys: dict[str, tuple[str, ...]]
    declared: tuple[str, ...]
    hosts: tuple[str, ...]
    script_hosts: tuple[str, ...]


_remembered: WeakKeyDictionary[Skill, Wants] = WeakKeyDictionary()


async def remembered_wants(skill: Skill) -> Wants:
    """Returns `wants_of`, which is worked out once until skills are reloaded."""
    if (wants := _remembered.get(skill)) is None:
        wants = _remembered[skill] = await anyio.to_thread.run_sync(wants_of, skill)
    return wants


def wants_of(skill: Skill) -> Wants:
    """Returns what a skill's instructions, scripts and `requires-env` suggest. It blocks."""
    files = (PurePosixPath(name) for name in skill.files() if name.endswith(_SCRIPT_SUFFIXES))
    # A package's own modules run in the application, which needs no leave to connect.
    run = [f for f in files if NOT_RUN.isdisjoint(f.parts) and (f.parts[0] == "scripts" or not skill.origin.has_code)]
    scripts = tuple(skill.directory / file for file in run[:MAX_SCRIPTS_READ]) if skill.directory else ()
    return _wants_in(skill.content, scripts, skill.needs.env)


def _wants_in(text: str, scripts: Iterable[Path], declared: tuple[str, ...]) -> Wants:
    """Returns what these instructions, scripts and declared variables suggest. It blocks."""
    sources = {}
    for script in scripts:
        with suppress(SkillError):
            sources[script] = read_bytes(script, MAX_SCRIPT_BYTES).decode(errors="replace")
    code = "\n".join(sources.values())
    shell = "\n".join([text, *(source for script, source in sources.items() if script.suffix in (".sh", ".bash"))])
    read = [*_READ_BY_SHELL.findall(shell), *_READ_BY_CODE.findall(code), *_READ_BY_CODE.findall(text)]
    made = set(_MADE_BY_SHELL.findall(shell))
    names = [*declared, *(name for name in read if name not in made and not name.startswith(("YOUR_", "MY_")))]
    if _GH.search(f"{text}\n{code}") and "GH_TOKEN" not in names:
        names.append("GITHUB_TOKEN")
    keys = [name for name in dict.fromkeys(names) if name.isidentifier() and secrets_in({name: "any long value"})]
    in_text, in_scripts = _hosts(text), _hosts(code)
    hosts = in_scripts | in_text
    return Wants(
        {name: _hosts_for(name, hosts, is_only_key=len(keys) == 1) for name in keys[:MAX_NAMED]},
        declared,
        tuple(in_text)[:MAX_NAMED],
        tuple(in_scripts)[:MAX_NAMED],
    )


def _hosts(text: str) -> dict[str, bool]:
    """Returns the hosts that a text connects to and does not just link to, and whether each looks like an API."""
    found: dict[str, bool] = {}
    for url in _URL.finditer(text):
        host, before = url[1].lower(), text[max(0, url.start() - 300) : url.start()].replace("\\\n", " ")
        line, is_api = before.rpartition("\n")[2], bool(_LOOKS_LIKE_AN_API.search(host + (url[2] or "")))
        is_used = _FETCHES.search(line) or _NAMES_A_URL.search(line) or host.startswith("api.")
        if is_used and not line.endswith("](") and not _STANDS_FOR_ANOTHER.search(host):
            found[host] = found.get(host, False) or is_api
    return found


def _hosts_for(variable: str, hosts: dict[str, bool], *, is_only_key: bool) -> tuple[str, ...]:
    if variable in _KNOWN_HOSTS:
        return _KNOWN_HOSTS[variable]
    words = [word.lower() for word in variable.split("_") if len(word) > 2 and word not in _SAYS_NO_SERVICE]
    alike = [host for host in hosts if any(word in host.replace("-", "") for word in words[:1])]
    apis = [host for host in alike or hosts if hosts[host]]
    return tuple((apis or alike) if alike else apis if is_only_key and len(apis) == 1 else ())[:MAX_NAMED]
