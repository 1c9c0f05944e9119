"""Reads one server of an `mcpServers` file, in the spellings of the programs that share the format."""

from __future__ import annotations

import io
import os
import re
import shutil
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any, Literal

from skillwheel import SkillError
from skillwheel._mcp.client.address import Endpoint, Program, split_command
from skillwheel._mcp.client.json_file import JsonObject
from skillwheel._mcp.client.policy import ServerPolicy
from skillwheel._mcp.client.variables import Variables, project_of
from skillwheel.files import read_text
from skillwheel.plugin import one_line

_ALIASES = {
    "serverurl": "url",
    "httpurl": "url",
    "transport": "type",
    "transporttype": "type",
    "environment": "env",
    "httpheaders": "headers",
    "tools": "includetools",
    "enabledtools": "includetools",
    "disabledtools": "excludetools",
}
_PROGRAM_TYPES = ("stdio", "local")
_HTTP_TRANSPORTS: dict[str, Literal["http", "sse"]] = {
    **dict.fromkeys(("http", "streamablehttp", "remote"), "http"),
    "sse": "sse",
}
_WITH_ANOTHER_HOME = ("ssh", "wsl")
_CONTROL = re.compile(r"[\x00-\x1f\ud800-\udfff]")


@lru_cache(256)
def plain(key: str) -> str:
    """Returns a key without what people vary: case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", key).lower()


@dataclass
class Entry:
    """A server's settings. Each reader raises `SkillError` with the key at fault, and never with its value."""

    settings: dict[str, Any]

    @classmethod
    def read(cls, written: object) -> Entry:
        """Takes an entry as the file has it. `null` is the same as a key that is left out."""
        if not isinstance(written, JsonObject):
            raise SkillError("it must be an object with a `command` or a `url`.")
        settings: dict[str, Any] = {}
        for key, value in written.items():
            name = _ALIASES.get(plain(key), plain(key))
            if key in written.repeated or (value is not None and settings.setdefault(name, value) != value):
                raise SkillError(f"`{one_line(key, 60)}` is given twice. Keep one.")
        return cls(settings)

    @property
    def disabled(self) -> bool:
        """Whether the file turns the server off."""
        return self._flag("disabled", default=False) or not self._flag("enabled", default=True)

    def _flag(self, key: str, *, default: bool) -> bool:
        value = str(self.settings.get(key, default)).strip().lower()
        if value not in ("true", "false", "1", "0"):
            raise SkillError(f"`{key}` must be true or false.")
        return value in ("true", "1")

    def text(self, key: str) -> str:
        """Returns a setting that is one piece of text."""
        value = self.settings.get(key, "")
        if not isinstance(value, str):
            raise SkillError(f"`{key}` must be text.")
        return value.strip()

    def words(self, key: str) -> list[str]:
        """Returns a setting that is a list, or a line of words."""
        value = self.settings.get(key, [])
        if isinstance(value, str):
            return split_command(value.strip())
        if not isinstance(value, list):
            raise SkillError(f"`{key}` must be a list of strings.")
        return [_scalar(key, item) for item in value]

    def tool_names(self, key: str) -> frozenset[str] | None:
        """Returns a list of tools, or None if there is none."""
        return frozenset(word.strip(" ,") for word in self.words(key)) if key in self.settings else None

    def restrict(self, policy: ServerPolicy) -> ServerPolicy:
        """Returns the policy with the tools that the entry keeps and leaves out."""
        include, exclude = self.tool_names("includetools"), self.tool_names("excludetools") or frozenset()
        return replace(policy, include=None if include is None or "*" in include else include, exclude=exclude)

    def _mapping(self, key: str, variables: Variables) -> dict[str, str]:
        value = self.settings.get(key) or JsonObject([])
        if not isinstance(value, JsonObject):
            raise SkillError(f"`{key}` must be an object of names and values.")
        for name in value.repeated:
            raise SkillError(f"`{key}` has `{one_line(name, 60)}` twice. Keep one.")
        return {name.strip(): variables.expand(_scalar(key, v)) for name, v in value.items() if v is not None}

    @property
    def is_program(self) -> bool:
        """Whether the server is started here. With both a `command` and a `url`, the `type` decides."""
        kind, url = plain(self.text("type")), self.text("url")
        if kind and kind not in (*_PROGRAM_TYPES, *_HTTP_TRANSPORTS):
            raise SkillError("`type` must be stdio, http or sse.")
        if not kind and bool(url) == bool(self.settings.get("command")):
            raise SkillError("it needs either a `command` or a `url`.")
        return kind in _PROGRAM_TYPES if kind else not url

    def address(self, variables: Variables) -> Program | Endpoint:
        """Returns where the server is, with variables filled in."""
        if not self.is_program:
            transport = _HTTP_TRANSPORTS.get(plain(self.text("type")))
            headers = {name: value.strip() for name, value in self._mapping("headers", variables).items()}
            return Endpoint(variables.expand(self.text("url")), headers, transport, variables.used)
        argv = self._command(variables)
        is_local = PureWindowsPath(argv[0]).stem.lower() not in _WITH_ANOTHER_HOME
        argv += [variables.expand(word, homes=is_local) for word in self.words("args")]
        env = self._env_file(variables) | self._mapping("env", variables)
        return Program(argv, env, self.place("cwd", variables) or project_of(variables.file), variables.used)

    def place(self, key: str, variables: Variables) -> str | None:
        """Returns a setting that names a file or a folder, as an absolute path."""
        path = variables.expand(_path(key, self.text(key)))
        return os.path.normpath(os.path.join(variables.project, os.path.expanduser(path))) if path else None

    def _env_file(self, variables: Variables) -> dict[str, str]:
        if (path := self.place("envfile", variables)) is None:
            return {}
        from dotenv import dotenv_values

        try:
            values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
        except SkillError as error:
            raise SkillError(f"`envFile` cannot be read: {error}") from error
        return {name: value for name, value in values.items() if value is not None}

    def _command(self, variables: Variables) -> list[str]:
        """Returns the program, which may have spaces in its path, or the words of a whole command line."""
        if isinstance(self.settings.get("command"), str):
            program = variables.expand(_path("command", self.text("command")))
            if shutil.which(program):
                return [program]
        # Split before variables are filled in, so that a value stays one argument.
        words = [variables.expand(word) for word in self.words("command")]
        if not words:
            raise SkillError("`command` is empty. Name the program to start.")
        return [os.path.expanduser(_path("command", words[0])), *words[1:]]


def _scalar(key: str, value: object) -> str:
    if not isinstance(value, str | bool):
        raise SkillError(f"the values under `{key}` must be strings.")
    return value if isinstance(value, str) else str(value).lower()


def _path(key: str, text: str) -> str:
    # "C:\new\tool" is valid JSON, and holds a line break and a tab.
    if _CONTROL.search(text):
        raise SkillError(f"`{key}` holds a control character. Write each backslash twice.")
    return text
