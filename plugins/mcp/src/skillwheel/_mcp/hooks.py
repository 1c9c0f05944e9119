"""Adds the options for MCP and plugins, and `serve`. Every discovery imports this module, so it imports little."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from skillwheel.plugin import Option, SkillRegistry, hookimpl

if TYPE_CHECKING:
    import click


@hookimpl
def skillwheel_options() -> list[Option]:
    servers = "Also read this mcpServers file."
    plugins = "Also read this plugin, or folder of plugins. FOLDER=NAME,NAME gives its servers those variables."
    types = (str, os.PathLike, Iterable)
    return [
        Option("mcp_config", _servers, "--mcp-config", servers, "FILE", multiple=True, types=types),
        Option("agent_plugins", _plugins, "--agent-plugins", plugins, "FOLDER", multiple=True),
        Option(
            "sign_in", _sign_in, "--sign-in", "Open a browser when an MCP server asks you to sign in.", for_runs=True
        ),
    ]


@hookimpl
def skillwheel_doctor(registry: SkillRegistry) -> None:
    import click

    from skillwheel._mcp.agent_plugins.doctor import added_plugins_not_in_use, plugins_given_as_folders

    command = click.get_current_context(silent=True)
    directories = command.params.get("directories", ()) if command else ()
    for notice in (*plugins_given_as_folders(registry, directories), *added_plugins_not_in_use(registry)):
        registry.report(notice)


@hookimpl
def skillwheel_commands() -> list[click.Command]:
    from skillwheel._mcp.cli import serve

    return [serve]


def _plugins(folders: Any) -> list[object]:
    from skillwheel._mcp.agent_plugins.source import PluginSource, as_folder

    is_several = isinstance(folders, Iterable) and not isinstance(folders, str)
    return [PluginSource([as_folder(folder) for folder in (folders if is_several else [folders])])]


def _sign_in(given: object) -> list[object]:
    from skillwheel._mcp.sign_in.settings import as_way

    return [as_way(given)]


def _servers(files: Any) -> list[object]:
    from skillwheel._mcp.client.servers_file import McpServers

    return [McpServers(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
