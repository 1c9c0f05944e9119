"""A plugin's MCP server as a skill. Nothing of MCP is imported, and no variable is read, until it is loaded."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from skillwheel import Origin, Skill
from skillwheel._mcp.agent_plugins.records import Contents, Server

if TYPE_CHECKING:
    from pydantic_ai import AbstractToolset, RunContext

    from skillwheel._mcp.client.address import Endpoint, Program
    from skillwheel._mcp.client.policy import ServerPolicy

ORIGIN_KIND = "plugin-server"

VariablesOf = Callable[["RunContext[Any]", str], Awaitable[Mapping[str, str]]]


class PluginServer(Skill):
    """`metadata` has its `command` or its `url`, as the plugin writes it."""

    def __init__(
        self, name: str, server: Server, plugins: list[str], plugin: Contents, variables: VariablesOf, policy: Any
    ) -> None:
        users = f"the plugin {plugins[0]}" if len(plugins) == 1 else f"{len(plugins)} plugins"
        super().__init__(
            server.name,
            server.description or f"The tools of the MCP server {server.name}, for the skills of {users}.",
            metadata={"command" if server.is_program else "url": server.shown},
            origin=Origin(ORIGIN_KIND, plugin.real_root, version=server.digest, trusted=False),
        )
        self.name = name
        self._server, self._plugin, self._variables, self._policy = server, plugin, variables, policy
        del self.tools

    @cached_property
    def tools(self) -> tuple[AbstractToolset[Any], ...]:  # type: ignore[override]
        from skillwheel._mcp.client.address import PerUser
        from skillwheel._mcp.client.connection import Connection
        from skillwheel._mcp.client.entry import Entry
        from skillwheel._mcp.client.policy import ServerPolicy
        from skillwheel._mcp.extra import require_extra

        require_extra()
        policy: ServerPolicy = Entry.read(self._entry()).restrict(ServerPolicy(**self._policy))
        return (Connection(self.name, PerUser(self._address), policy),)

    def _entry(self) -> Any:
        from skillwheel._mcp.client.json_file import parse_json

        settings = self._server.settings
        return parse_json(settings if self._plugin.is_standard else settings.replace("${user_config.", "${input:"))

    async def _address(self, ctx: RunContext[Any]) -> Program | Endpoint:
        from skillwheel._mcp.agent_plugins import standard, vendor
        from skillwheel._mcp.client.address import Program
        from skillwheel._mcp.client.entry import Entry

        plugin, named = self._plugin, await self._variables(ctx, self._plugin.name)
        data = self._data_folder(ctx) if self._server.is_program else ""
        if plugin.is_standard:
            found = standard.address(self._entry(), plugin.real_root, data, named)
        else:
            found = vendor.address(Entry.read(self._entry()), plugin.real_root, data, named, plugin.defaults)
        if isinstance(found, Program) and found.cwd and found.cwd.startswith(data + os.sep):
            os.makedirs(found.cwd, exist_ok=True)
        return found

    def _data_folder(self, ctx: RunContext[Any]) -> str:
        """Makes the folder that this user has for this copy of the plugin. An update leaves it as it is."""
        from skillwheel import data_dir
        from skillwheel._mcp.client.address import digest, owner_of
        from skillwheel.cache import make_private_folder, prune

        of_plugin = data_dir() / "plugin-data" / f"{self._plugin.name}-{digest(self._plugin.real_root)[:12]}"
        kind, owner = owner_of(ctx.user_id, ctx.conversation_id)
        folder = of_plugin / f"{kind}s" / digest(owner)[:32]
        if kind == "conversation" and not folder.exists():
            prune(folder.parent)  # Nobody ever says that a conversation is over.
        make_private_folder(folder)
        os.utime(folder)
        return os.path.realpath(folder)
