"""What is known of a plugin once its files have been read. It is plain data, so that it can be cached."""

from __future__ import annotations

import os
from typing import NamedTuple

from skillwheel.cache import file_stamp

STANDARD_MANIFEST = "plugin.json"
VENDOR_MANIFESTS = (".claude-plugin/plugin.json", ".codex-plugin/plugin.json")

Fault = tuple[str, str, str]
"""A diagnostic's place, message and kind."""


class Server(NamedTuple):
    """One MCP server of a plugin.

    Attributes:
        shown: Its command line or URL, as the plugin writes it, with the manifest's defaults.
        digest: It differs whenever the settings or their defaults do.
        identity: The same for every plugin that names this very server.
        settings: Its entry, as JSON.
        takes_variables: Whether it gets any of the variables that its plugin is given.
    """

    name: str
    description: str
    shown: str
    digest: str
    identity: str
    settings: str
    is_program: bool
    takes_variables: bool


class Contents(NamedTuple):
    """A plugin's parts, by their absolute paths. One that is rejected has no name.

    Attributes:
        is_standard: Whether it follows Agent Plugins, which allows only valid skills, and only its own two variables.
        skills: Where a SKILL.md may be.
        commands: Each command's file and name.
        agents: Each agent's file, and the servers whose tools it names.
        servers: The fields of each `Server`.
        defaults: The values for which Claude Code would ask the user.
        watched: The stamp of each file and folder from which all this follows.
    """

    name: str
    is_standard: bool
    real_root: str
    skills: list[str]
    commands: list[tuple[str, str]]
    agents: list[tuple[str, list[str]]]
    servers: list[tuple[object, ...]]
    defaults: dict[str, str]
    faults: list[Fault]
    watched: dict[str, int]


def stamp_of(path: str) -> int:
    """Returns a number that differs whenever a file or a folder's list may have changed, or 0 if it is missing."""
    try:
        return file_stamp(os.stat(path), path)
    except OSError:
        return 0
