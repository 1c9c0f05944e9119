"""Fills in the variables and home folders of an `mcpServers` file, as the programs that share the format do."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from skillwheel import SkillError
from skillwheel.plugin import one_line

_EDITORS_FOLDERS = (".vscode", ".cursor", ".gemini", ".roo")
_HOMES = ("HOME", "USERPROFILE")
_SYSTEM = (*_HOMES, "APPDATA", "LOCALAPPDATA", "PATH")
_VARIABLE = re.compile(
    r"\$\{(?:env:)?(?P<name>[^{}]*?)(?::-(?P<default>(?:[^{}]|\{[^{}]*\})*))?\}"
    r"|\{env:(?P<opencode>\w+)\}"
    r"|%(?P<windows>USERPROFILE|APPDATA|LOCALAPPDATA)%"
    # A home folder counts where a path starts: at the start of a value, after an option's `=`, or in a list of paths.
    r"|(?:^|(?<=[=:]))(?:\$HOME(?=[/\\:]|$)|~(?=[/\\]))|^~$"
)
# Unlike `host:~/notes`, whose home folder is on another machine.
_LIST_OF_PATHS = re.compile(r"(?:[\w-]+=)?(?:[/~.]|\$\{?(?:env:)?(?:\w*PATH|HOME|userHome|workspaceFolder)\b)")


def has_variable(text: str) -> bool:
    """Whether a text names a variable in braces."""
    return "${" in text or "{env:" in text


def project_of(file: str) -> str | None:
    """Returns the project that a file in an editor's folder belongs to. One in the home folder belongs to none."""
    project, folder = os.path.split(os.path.dirname(file))
    return project if folder in _EDITORS_FOLDERS and project != os.path.expanduser("~") else None


@dataclass
class Variables:
    """The values for one server of one file.

    Attributes:
        file: The file's absolute path.
        folder: The working folder when the file was read.
        inputs: The defaults of the values for which an editor would ask.
        of_user: One user's values, which take the place of the environment.
        used: The values that were filled in, by their names.
    """

    file: str
    folder: str
    inputs: Mapping[str, str]
    of_user: Mapping[str, str] | None = None
    used: dict[str, str] = field(default_factory=dict)

    @property
    def project(self) -> str:
        """The folder at which relative paths start."""
        return project_of(self.file) or self.folder

    def expand(self, text: str, *, homes: bool = True) -> str:
        """Returns text with its variables filled in, in one pass, so that a value is never read again."""
        return _VARIABLE.sub(lambda match: self._value(match, homes), text)

    def _value(self, match: re.Match[str], homes: bool) -> str:
        if match.lastgroup is None:
            is_here = match.string[match.start() - 1 : match.start()] != ":" or _LIST_OF_PATHS.match(match.string)
            return os.path.expanduser("~") if homes and is_here else match[0]
        name, default = match["name"] or match["opencode"] or match["windows"] or "", match["default"]
        if (place := self._places().get(name)) is not None:
            return place
        key = name.removeprefix("input:")
        if self.of_user is None:
            found = os.environ.get(name) if key == name else None
        else:
            # Never the operator's own value, which would let one user act as the operator.
            found = self.of_user.get(key, os.environ.get(name) if name in _SYSTEM else None)
        if found and name not in _SYSTEM:
            self.used[key] = found
        if default is not None and not found:
            return self.expand(default, homes=homes)
        if default is None:
            default = os.path.expanduser("~") if name in _HOMES else self.inputs.get(key) if key != name else None
        if default is None and (found is None or (not found and self.of_user is not None)):
            raise self._missing(one_line(name, 60))
        return found or default or ""

    def _missing(self, name: str) -> SkillError:
        return SkillError(self._why_missing(name))

    def _why_missing(self, name: str) -> str:
        if self.of_user is not None:
            return f"it needs {name.removeprefix('input:')}, which the `variables` function did not give."
        if name.startswith("input:"):
            return f"it asks the editor for `{name}`. Use ${{NAME}} and set that variable, or pass `variables`."
        return f"it needs the variable {name}, which is not set."

    def _places(self) -> dict[str, str]:
        return {
            **dict.fromkeys(("workspaceFolder", "workspaceRoot", "cwd"), self.project),
            **dict.fromkeys(("pathSeparator", "/"), os.sep),
            "workspaceFolderBasename": os.path.basename(self.project),
            "userHome": os.path.expanduser("~"),
            "CLAUDE_PROJECT_DIR": os.environ.get("CLAUDE_PROJECT_DIR") or self.project,
            "CLAUDE_PLUGIN_ROOT": os.path.dirname(self.file).removesuffix(f"{os.sep}.claude-plugin"),
        }
