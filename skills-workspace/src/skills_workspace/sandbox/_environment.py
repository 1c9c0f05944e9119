"""The variables that a command needs. None of the application's others reaches it."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterable
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path

from skills_workspace.sandbox._command import Command
from skills_workspace.sandbox._errors import SandboxError
from skills_workspace.sandbox._installed import toolchain_variables
from skills_workspace.sandbox._libraries import extra_libraries
from skills_workspace.sandbox._scratch import scratch_folder, short_name
from skills_workspace.sandbox._system import program_path

PYTHON_SETTINGS = dict.fromkeys(("PYTHONDONTWRITEBYTECODE", "PYTHONUTF8", "PYTHONUNBUFFERED", "PYTHONNOUSERSITE"), "1")

_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ")
_ON_WINDOWS = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "PROGRAMFILES", "PROGRAMFILES(X86)", "PROGRAMDATA"),
    *("USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP", "PROCESSOR_ARCHITECTURE"),
)
_TEMPORARY = ("TMPDIR", "TEMP", "TMP") if os.name == "nt" else ("TMPDIR",)
_unpacking = threading.Lock()


def inherited_environment() -> dict[str, str]:
    """Returns the application's variables that programs need, which are no secrets."""
    names = (*_INHERITED, *(_ON_WINDOWS if os.name == "nt" else ()))
    return {name: os.environ[name] for name in names if name in os.environ}


def environment_for(command: Command) -> tuple[dict[str, str], list[str]]:
    """Returns a command's variables, and the paths that it must be able to read for them. It blocks."""
    given, policy = command.environment, command.policy
    if command.plain:
        return dict(given), []
    settings, (links, libraries) = _settings_folder(), extra_libraries()
    environment = inherited_environment() | PYTHON_SETTINGS | toolchain_variables(path := program_path())
    if temporary := policy.temporary if policy else command.temporary:
        environment |= dict.fromkeys(_TEMPORARY, short_name(os.fspath(temporary)))
    if home := command.home or (policy and (temporary or command.folder)):
        environment |= {"HOME": short_name(os.fspath(home)), "GIT_CONFIG_SYSTEM": str(settings / "gitconfig")}
    if policy:
        environment["TAR_OPTIONS"] = "--no-same-owner"  # As root, tar would fail to give each file to its owner.
        environment["SHELL"] = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"
        environment["npm_config_update_notifier"] = "false"  # Any use of npm would be reported as a refused connection.
    if policy and sys.platform == "darwin":  # There Java asks the system for these, and no file can stand in.
        folders = {"user.home": environment["HOME"], "java.io.tmpdir": environment.get("TMPDIR", environment["HOME"])}
        environment["JAVA_TOOL_OPTIONS"] = " ".join(f'-D{name}="{folder}"' for name, folder in folders.items())
    environment |= given
    environment["PATH"] = _joined([given.get("PATH"), *path])
    environment["PYTHONPATH"] = _joined([settings, given.get("PYTHONPATH"), links])
    return environment, [str(path) for path in (settings, links, *libraries) if path]


def _joined(folders: Iterable[str | Path | None]) -> str:
    return os.pathsep.join(str(folder) for folder in folders if folder)


def _settings_folder() -> Path:
    """Returns the files that set up programs for a command. One of them guards a script's imports."""
    packaged = resources.files("skills_workspace.sandbox") / "settings"
    if not packaged.is_dir():
        raise SandboxError("This build of the application left out the data files of skills-workspace.")
    if isinstance(packaged, Path):
        return packaged
    with _unpacking:  # The application is a zip, which programs cannot read.
        if not (copy := scratch_folder() / "settings").exists():
            _unpack(packaged, copy)
    return copy


def _unpack(source: Traversable, target: Path) -> None:
    if source.is_dir():
        target.mkdir()
        for entry in source.iterdir():
            _unpack(entry, target / entry.name)
    else:
        target.write_bytes(source.read_bytes())
