"""What a plugin needs besides `skillwheel` itself. docs/plugins.md introduces it.

Each name is imported when it is first used, so a plugin's entry module can import from here at no cost to discovery.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from skillwheel._catalog.discovery import DiscoveryOptions
from skillwheel._catalog.hooks import Option, Report, SourceRequest
from skillwheel._catalog.registry import SkillRegistry
from skillwheel._catalog.skill import Skill
from skillwheel._catalog.sources.packages import find_module_spec
from skillwheel._catalog.specifications import hookimpl
from skillwheel._errors import Diagnostic
from skillwheel._names import (
    one_line,
    printable,
    redact,
    setting_variable,
    shorten,
    slugify,
    storable,
    suggest,
    tool_name,
)

if TYPE_CHECKING:
    from skillwheel._agent.history.slash import parse_slash_command
    from skillwheel._agent.toolset import ToolsetOptions
    from skillwheel._calls.builtin_tools import builtin_definition
    from skillwheel._calls.client import SkillClient
    from skillwheel._calls.skill_call import OwnSkillSource
    from skillwheel._catalog.usage import UsageEvent
    from skillwheel._cli import console
    from skillwheel._cli.common import reads_skills
    from skillwheel._folders.store import Store, WorkingCopy
    from skillwheel._format.requirements import script_needs
    from skillwheel._loading.contract import ToolContract
    from skillwheel._loading.failures import as_tool_failure
    from skillwheel._loading.lifespan import LifespanTask
    from skillwheel._options import split_options
    from skillwheel._progress import Progress, watch_progress
    from skillwheel.plugin._reading import SkillDocument, SkillEntryPoint, SkillFolder, import_skill

__all__ = [  # noqa: RUF022 (grouped by use)
    # Hooks, and what they take and return
    "hookimpl",
    "Diagnostic",
    "Option",
    "OwnSkillSource",
    "Report",
    "Skill",
    "SkillRegistry",
    "SourceRequest",
    "UsageEvent",
    # Commands
    "console",
    "reads_skills",
    # Reading skills where they lie
    "SkillDocument",
    "SkillEntryPoint",
    "SkillFolder",
    "ToolContract",
    "find_module_spec",
    "import_skill",
    "script_needs",
    # Offering skills through something other than an Agent
    "DiscoveryOptions",
    "Progress",
    "SkillClient",
    "ToolsetOptions",
    "split_options",
    "as_tool_failure",
    "builtin_definition",
    "parse_slash_command",
    "watch_progress",
    # Keeping a connection open between runs
    "LifespanTask",
    # What replicas share
    "Store",
    "WorkingCopy",
    # Names, and text that is safe to show
    "one_line",
    "printable",
    "redact",
    "setting_variable",
    "shorten",
    "slugify",
    "storable",
    "suggest",
    "tool_name",
]

_LAZY = {
    "LifespanTask": "_loading.lifespan",
    "Progress": "_progress",
    "watch_progress": "_progress",
    "OwnSkillSource": "_calls.skill_call",
    "SkillClient": "_calls.client",
    "SkillDocument": "plugin._reading",
    "SkillEntryPoint": "plugin._reading",
    "SkillFolder": "plugin._reading",
    "Store": "_folders.store",
    "WorkingCopy": "_folders.store",
    "ToolContract": "_loading.contract",
    "ToolsetOptions": "_agent.toolset",
    "UsageEvent": "_catalog.usage",
    "as_tool_failure": "_loading.failures",
    "builtin_definition": "_calls.builtin_tools",
    "console": "_cli.common",
    "import_skill": "plugin._reading",
    "parse_slash_command": "_agent.history.slash",
    "reads_skills": "_cli.common",
    "script_needs": "_format.requirements",
    "split_options": "_options",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY:
        return getattr(importlib.import_module(f"skillwheel.{_LAZY[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
