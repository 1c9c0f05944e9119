"""Agent Skills for pydantic-ai that install with pip and cost nothing until they are used."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, Any

from skillwheel._calls.current import agent_scope, app_deps, current_store, skill_state, working_folder
from skillwheel._catalog.discovery import discover
from skillwheel._catalog.registry import SkillRegistry
from skillwheel._catalog.skill import Origin, Skill, SkillResource, Subagent
from skillwheel._catalog.sources.locations import ProjectFolder, default_locations
from skillwheel._errors import Diagnostic, MissingSettingsError, SkillError, SkillNotFoundError, SkillWarning
from skillwheel._places import cache_dir, data_dir, own_python
from skillwheel._what_to_install import MissingPluginFinder

if TYPE_CHECKING:
    from skillwheel._agent.capability import SkillsCapability
    from skillwheel._agent.events import FileProducedEvent, SkillActivityEvent, SkillProgressEvent
    from skillwheel._agent.install import install, uninstall
    from skillwheel._agent.produced import files_produced
    from skillwheel._agent.toolset import SkillsToolset
    from skillwheel._calls.client import SkillClient
    from skillwheel._calls.fairness import FairLimiter
    from skillwheel._calls.neutral_tools import NeutralTool
    from skillwheel._catalog.specifications import hookimpl
    from skillwheel._catalog.usage import UsageEvent
    from skillwheel._folders.working import WorkingFolder
    from skillwheel._format.needs import Needs
    from skillwheel._progress import report_progress
    from skillwheel._search.text_index import TextIndex
    from skillwheel.mcp import skill_from_mcp as skill_from_mcp

    toolset: SkillsToolset

# Plugins put modules of their own in this package, and an editable install keeps them in other folders.
__path__ = pkgutil.extend_path(__path__, __name__)
sys.meta_path.append(MissingPluginFinder)

__all__ = [
    "Diagnostic",
    "FairLimiter",
    "FileProducedEvent",
    "MissingSettingsError",
    "Needs",
    "NeutralTool",
    "Origin",
    "ProjectFolder",
    "Skill",
    "SkillActivityEvent",
    "SkillClient",
    "SkillError",
    "SkillNotFoundError",
    "SkillProgressEvent",
    "SkillRegistry",
    "SkillResource",
    "SkillWarning",
    "SkillsCapability",
    "SkillsToolset",
    "Subagent",
    "TextIndex",
    "UsageEvent",
    "WorkingFolder",
    "agent_scope",
    "app_deps",
    "cache_dir",
    "current_store",
    "data_dir",
    "default_locations",
    "discover",
    "files_produced",
    "hookimpl",
    "install",
    "own_python",
    "report_progress",
    "skill_state",
    "toolset",
    "uninstall",
    "working_folder",
]
if PathFinder.find_spec("mcp", __path__):
    __all__ += ["skill_from_mcp"]

# Imported on use, so that discovery and the read-only commands do not pay for pydantic-ai or an extra.
_LAZY = {
    "FairLimiter": "_calls.fairness",
    "FileProducedEvent": "_agent.events",
    "UsageEvent": "_catalog.usage",
    "WorkingFolder": "_folders.working",
    "files_produced": "_agent.produced",
    "SkillActivityEvent": "_agent.events",
    "SkillProgressEvent": "_agent.events",
    "report_progress": "_progress",
    "Needs": "_format.needs",
    "NeutralTool": "_calls.neutral_tools",
    "SkillClient": "_calls.client",
    "SkillsCapability": "_agent.capability",
    "SkillsToolset": "_agent.toolset",
    "TextIndex": "_search.text_index",
    "hookimpl": "_catalog.specifications",
    "install": "_agent.install",
    "skill_from_mcp": "mcp",
    "uninstall": "_agent.install",
}


def __getattr__(name: str) -> Any:
    if name == "toolset":
        return globals().setdefault(name, __getattr__("SkillsToolset")())
    if name in _LAZY:
        return getattr(importlib.import_module(f"skillwheel.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'skillwheel' has no attribute {name!r}")
