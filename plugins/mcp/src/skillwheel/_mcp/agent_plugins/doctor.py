"""Tells of the plugins that are not in use, or only as plain folders of skills."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from skillwheel import Diagnostic, SkillRegistry
from skillwheel._mcp.agent_plugins.finding import Search, is_plugin
from skillwheel.sources_file import PLUGINS_FOLDER, PROJECT_FOLDER

_LEVELS_ABOVE_A_SKILL = 3


def plugins_given_as_folders(registry: SkillRegistry, directories: Iterable[str]) -> Iterator[Diagnostic]:
    """Yields a notice for each such plugin that has more than skills."""
    folders = [skill.directory for skill in registry.values() if skill.origin.kind == "folder" and skill.directory]
    above = {str(place) for folder in folders for place in (folder, *folder.parents[:_LEVELS_ABOVE_A_SKILL])}
    places = [*filter(is_plugin, sorted(above)), *filter(os.path.isdir, map(os.path.abspath, directories))]
    loaded, search = _roots_in_use(registry), Search("doctor")
    for root, contents in dict(plugin for place in places for plugin in search.plugins_in(place)).items():
        parts = {"servers": contents.servers, "commands": contents.commands, "agents": contents.agents}
        if Path(contents.real_root) not in loaded and (lost := [kind for kind, found in parts.items() if found]):
            yield Diagnostic(
                root,
                f"this is a plugin, but it was given as a folder of skills, so its {' and '.join(lost)} are left out. "
                "To have them, give it as `agent_plugins=`, or with --agent-plugins.",
                "notice",
            )


def added_plugins_not_in_use(registry: SkillRegistry) -> Iterator[Diagnostic]:
    """Yields a notice if `add` has kept plugins in this project, and none of them is read."""
    folder = Path(PROJECT_FOLDER, PLUGINS_FOLDER).resolve()
    if any(folder.glob("[!.]*")) and not any(root.is_relative_to(folder) for root in _roots_in_use(registry)):
        advice = "Give this folder as `agent_plugins=`, or with --agent-plugins."
        yield Diagnostic(str(folder), f"the plugins that were added here are not in use. {advice}", "notice")


def _roots_in_use(registry: SkillRegistry) -> set[Path]:
    return {Path(s.origin.location).resolve() for s in registry.values() if s.origin.kind.startswith("plugin")}
