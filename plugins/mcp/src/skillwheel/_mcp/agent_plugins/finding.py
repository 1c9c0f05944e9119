"""Finds the plugins in a folder. One whose files have not changed is not read again."""

from __future__ import annotations

import os
from typing import Any

from skillwheel import Diagnostic, SkillError
from skillwheel._mcp.agent_plugins.records import STANDARD_MANIFEST, VENDOR_MANIFESTS, Contents, Server, stamp_of
from skillwheel.cache import cache_entry, prune, read_record, write_record
from skillwheel.plugin import SkillFolder

MAX_SEARCH_DEPTH = 5
"""A marketplace keeps its plugins in groups, and Claude Code's own copies are under a version."""

RULES = 2
"""Raise this when the same files are read differently, so that the cache is not believed."""

MANIFESTS = (STANDARD_MANIFEST, *VENDOR_MANIFESTS)

_NO_MANIFEST = f"it has no manifest, so it is not a plugin. Add one of: {', '.join(MANIFESTS)}."
_PARTS = {"skills", "commands", "mcp.json", ".mcp.json", "SKILL.md"}


def is_plugin(folder: str) -> bool:
    """Whether a folder has a manifest."""
    return any(os.path.lexists(os.path.join(folder, name)) for name in MANIFESTS)


def has_a_plugin_or_nothing(path: str) -> bool:
    """Whether a folder can be what the developer meant. It is empty once its last plugin has been removed."""
    for folder, folders, files in os.walk(path, followlinks=True):
        if is_plugin(folder) or (folder == path and all(name[0] == "." for name in (*folders, *files))):
            return True
        is_deep = folder.count(os.sep) - path.count(os.sep) >= MAX_SEARCH_DEPTH
        folders[:] = [] if is_deep else [name for name in folders if name not in SkillFolder.PASSED_OVER]
    return False


class Search:
    """One look through some folders.

    Attributes:
        faults: What stood in the way.
    """

    def __init__(self, identity: object) -> None:
        self._entry = cache_entry("agent-plugins", (RULES, Contents._fields, Server._fields, identity))
        self._known: dict[str, tuple[Any, ...]] = read_record(self._entry) or {}
        self._current: dict[str, tuple[Any, ...]] = {}
        self._visited: set[str] = set()
        self._has_changed = False
        self.faults: list[Diagnostic] = []

    def plugins_in(self, folder: str, depth: int = 0) -> list[tuple[str, Contents]]:
        """Returns a folder's own path and contents if it is a plugin, and otherwise those of the plugins below it."""
        try:
            if contents := self._read(folder):
                return [(folder, contents)]
            if (real := os.path.realpath(folder)) in self._visited:
                return []
            self._visited.add(real)
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if entry.name not in SkillFolder.PASSED_OVER}
        except (OSError, SkillError) as error:
            cause = f"it cannot be read: {error.strerror}." if isinstance(error, OSError) else str(error)
            self.faults.append(Diagnostic(folder, cause))
            return []
        reported = len(self.faults)
        below = [entries[name] for name in sorted(entries) if name[0] != "."] if depth < MAX_SEARCH_DEPTH else []
        found = [plugin for entry in below if entry.is_dir() for plugin in self.plugins_in(entry.path, depth + 1)]
        if not found and not _PARTS.isdisjoint(entries):
            self.faults[reported:] = [Diagnostic(folder, _NO_MANIFEST)]
        return found

    def _read(self, folder: str) -> Contents | None:
        known = self._known.get(folder)
        for path, stamp in known[-1].items() if known else ():
            if stamp_of(path) != stamp:
                known = None
                break
        if known is None:
            if not is_plugin(folder):
                return None
            from skillwheel._mcp.agent_plugins.reading import read_plugin

            known, self._has_changed = tuple(read_plugin(folder)), True
        self._current[folder] = known
        return tuple.__new__(Contents, known)

    def save(self) -> None:
        """Keeps what was read for the next search."""
        if self._has_changed or len(self._current) != len(self._known):
            if not self._known:
                prune(self._entry.parent)
            write_record(self._entry, self._current)
