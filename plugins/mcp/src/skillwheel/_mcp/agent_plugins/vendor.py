"""A server's entry as Claude Code and Codex write it in a plugin."""

from __future__ import annotations

import os
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace

from skillwheel import SkillError
from skillwheel._mcp.agent_plugins.standard import inside
from skillwheel._mcp.client.address import Endpoint, Program
from skillwheel._mcp.client.entry import Entry
from skillwheel._mcp.client.json_file import JsonObject
from skillwheel._mcp.client.variables import Variables, has_variable


class VariableNotGivenError(SkillError):
    """An entry holds a variable that the developer has not named."""


@dataclass
class _PluginVariables(Variables):
    data: str = ""

    def _places(self) -> dict[str, str]:
        return super()._places() | {"CLAUDE_PROJECT_DIR": os.getcwd()} | _own_places(self.folder, self.data)

    def _missing(self, name: str) -> SkillError:
        name = name.removeprefix("input:")
        return VariableNotGivenError(
            f"it needs the variable {name}, which the application has not given its plugin. The developer can give "
            f'it with AgentPlugins(FOLDER, env=["{name}"]), or --agent-plugins FOLDER={name}.'
        )


def _own_places(root: str, data: str) -> dict[str, str]:
    places = {"PLUGIN_ROOT": root, "PLUGIN_DATA": data}
    return places | {f"CLAUDE_{name}": place for name, place in places.items()}


def address(
    entry: Entry, root: str, data: str, named: Mapping[str, str], defaults: Mapping[str, str]
) -> Program | Endpoint:
    """Returns where a server is. Its variables come from `named`, and never from the environment."""
    entry = Entry(entry.settings | {"headers": _headers(entry, named)})
    variables = _PluginVariables(os.path.join(root, ".mcp.json"), root, defaults, named, data=data)
    if file := entry.place("envfile", variables):
        inside(root, file, "`envFile`")
    found = entry.address(variables)
    if isinstance(found, Endpoint):
        return found
    program, *arguments = found.argv
    if program.startswith(("./", "../")):
        program = inside(root, os.path.join(found.cwd or root, program), "`command`")
    env = {**named, **found.env, **_own_places(root, data)}
    return replace(found, argv=[program, *arguments], env=env, cwd=found.cwd or root, filled_in=named)


def takes_variables(entry: Entry) -> bool:
    """Whether the variables that a plugin is given can make a difference to a server at a URL."""
    in_codex_keys = not entry.settings.keys().isdisjoint(("envhttpheaders", "bearertokenenvvar"))
    return in_codex_keys or has_variable(f"{entry.text('url')} {entry.settings.get('headers')}")


def _headers(entry: Entry, named: Mapping[str, str]) -> JsonObject:
    """Returns the headers with those that Codex has keys of its own for."""
    fixed, by_variable = (entry.settings.get(key) or JsonObject([]) for key in ("headers", "envhttpheaders"))
    if not (isinstance(fixed, JsonObject) and isinstance(by_variable, JsonObject)):
        raise SkillError("`headers` must be an object of names and values.")
    headers = copy(fixed)
    headers.update({name: f"${{{variable}}}" for name, variable in by_variable.items() if str(variable) in named})
    if variable := entry.text("bearertokenenvvar"):
        headers["Authorization"] = f"Bearer ${{{variable}}}"
    return headers
