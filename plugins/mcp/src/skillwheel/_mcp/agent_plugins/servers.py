"""Checks a plugin's entry for a server, and works out which other entries name the same one."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shlex
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any

from skillwheel import SkillError
from skillwheel._mcp.agent_plugins import standard, vendor
from skillwheel._mcp.agent_plugins.records import Contents, Server
from skillwheel._mcp.client.entry import Entry
from skillwheel._mcp.client.variables import has_variable
from skillwheel.plugin import slugify

# These take a package's name, where other programs may run whatever project their folder holds.
_PACKAGE_RUNNERS = ("npx", "bunx", "pnpx", "uvx", "pipx")
_PROJECT_FILES = {"package.json", "pyproject.toml", "deno.json", "go.mod", "Cargo.toml", "Makefile", "src"}
_NOT_IDENTITY = ("url", "command", "args", "type", "description", "title", "note", "oauth")
_OWN_PLACE = re.compile(r"PLUGIN_(?:ROOT|DATA)")
_USER_SETTING = re.compile(r"\$\{(?:env:)?(?:user_config\.|input:)([^{}]*)\}")


def read_server(name: str, written: Any, plugin: Contents, names_in_root: Collection[str]) -> Server:
    """Returns a server, or raises with what is wrong with its entry."""
    if not slugify(name):
        raise SkillError("its name needs a letter or a digit.")
    root, is_standard = plugin.real_root, plugin.is_standard
    no_data_yet = os.path.join(root, ".data-of-no-user")
    if is_standard:
        standard.address(written, root, no_data_yet, {})
    entry, settings = Entry.read(written), json.dumps(written)
    if not is_standard:
        with suppress(vendor.VariableNotGivenError):  # Loading it will say so.
            vendor.address(entry, root, no_data_yet, {}, {})
    is_program = entry.is_program
    whole = is_standard or (isinstance(entry.settings.get("command"), str) and "args" in entry.settings)
    if is_program:
        words = ([entry.text("command")] if whole else entry.words("command")) + entry.words("args")
    else:
        words = [entry.text("url")]
    if not any(words[:1]):
        raise SkillError("it needs either a `command` or a `url`.")
    shown = shlex.join([*_assignments(entry.settings.get("env")), *words]) if is_program else words[0]
    defaults = {key: plugin.defaults[key] for key in _USER_SETTING.findall(settings) if key in plugin.defaults}
    # The name, the description and the spelling of the transport do not make it another server.
    same = {key: value for key, value in entry.settings.items() if value and key not in _NOT_IDENTITY}
    is_own = any(map(has_variable, words)) or (is_program and _runs_own_code(words, entry.settings, names_in_root))
    return Server(
        name=slugify(name),
        description=entry.text("description"),
        shown=_spelt_out(_with_defaults(shown, defaults)),
        digest=_digest(entry.settings, *defaults.values()),
        identity=_digest(words if is_program else shown.rstrip("/"), same, defaults, root if is_own else None),
        settings=settings,
        is_program=is_program,
        takes_variables=is_program or (not is_standard and vendor.takes_variables(entry)),
    )


def _with_defaults(text: str, defaults: Mapping[str, str]) -> str:
    def spell(setting: re.Match[str]) -> str:
        return f"{setting[0][:-1]}:-{defaults[setting[1]]}}}" if setting[1] in defaults else setting[0]

    return _USER_SETTING.sub(spell, text)


def _spelt_out(text: str) -> str:
    """Someone reads this to decide whether to trust it, so no character may be lost or move the cursor."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def _assignments(env: object) -> list[str]:
    """A variable such as NODE_OPTIONS decides what runs as much as an argument does."""
    return [f"{name}={value}" for name, value in env.items()] if isinstance(env, dict) else []


def _runs_own_code(argv: list[str], settings: Mapping[str, Any], names_in_root: Collection[str]) -> bool:
    """Whether the same command may run something else in another plugin's folder."""
    if settings.get("cwd") or settings.get("envfile") or _OWN_PLACE.search(json.dumps(settings)):
        return True
    stems = {name.partition(".")[0] for name in names_in_root}
    paths = [word.rpartition("=")[2] for word in argv]
    if any(path.startswith(".") or re.split(r"[./\\:]", path)[0] in stems - {""} for path in paths):
        return True
    return PureWindowsPath(argv[0]).stem not in _PACKAGE_RUNNERS and not _PROJECT_FILES.isdisjoint(names_in_root)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
