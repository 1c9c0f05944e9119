"""The skills as an MCP server, on stdio or HTTP."""

from __future__ import annotations

import os
import secrets
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, redirect_stdout
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Unpack

from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware

from skillwheel import Skill, SkillError, SkillRegistry, discover
from skillwheel._mcp.agent_plugins.server_skill import PluginServer
from skillwheel._mcp.client.skill import McpSkill
from skillwheel._mcp.limits import DEFAULT_PORT, MAX_PROCESSES, MAX_TOOLS
from skillwheel._mcp.server.conversations import IDLE_SECONDS, MAX_CONNECTED, Conversations
from skillwheel._mcp.server.extension import SkillsExtension
from skillwheel._mcp.server.pipes import standard_pipes
from skillwheel._mcp.server.tool_record import tool_record
from skillwheel._mcp.server.tools import SESSION_HEADER, Tools
from skillwheel.plugin import DiscoveryOptions

if TYPE_CHECKING:
    from starlette.applications import Starlette
    from starlette.types import ASGIApp, Receive, Scope, Send

    from skillwheel import SkillsToolset
    from skillwheel.plugin import SkillClient, ToolsetOptions

SHUTDOWN_SECONDS = 5

_FOR_AGENTS_ONLY = ("mode", "subagents", "preload", "autoload", "reload", "select")
_FLAGS = ("scripts", "sandbox", "folders")
_INTRODUCTION = (
    "Skills are instructions and tools for particular tasks. When a task matches a skill, call load_skill first, then "
    "follow its instructions and use its tools. list_skills searches them all."
)


class SkillsServer:
    """Serves skills to any MCP client. The skills and the list of tools stay fixed while it runs.

    Args:
        directories: One path or several, or a registry, as for `SkillsToolset`, whose other arguments it takes too.
            Here `scripts` is False unless it is given.
        approve: Serve the tools and scripts that need approval, and approve every call of them.
        max_tools: Past this many tools of skills, `call_skill_tool` stands in for them all.
        companions: Serve the packages that arrive with other skills, such as `workspace`. `include` can name them too.
    """

    def __init__(
        self,
        directories: str | os.PathLike[str] | Iterable[str | os.PathLike[str] | Skill] | SkillRegistry = (),
        *,
        approve: bool = False,
        max_tools: int = MAX_TOOLS,
        companions: bool = False,
        **options: Unpack[ToolsetOptions],
    ) -> None:
        given: dict[str, Any] = {**options, "scripts": options.get("scripts") or False}
        for name in given.keys() & _FOR_AGENTS_ONLY:
            raise SkillError(f"`{name}` is for agents, and means nothing to a server.")
        if not isinstance(directories, SkillRegistry):
            companions = companions or given.get("include") is not None
            discovery = {name: given.pop(name) for name in DiscoveryOptions.__annotations__ if name in given}
            directories = discover(directories, **discovery)
        self.registry = registry = directories
        # A client has file tools and a shell of its own.
        served = {n: s for n, s in registry.items() if companions or not (s.origin.has_code and s.companion)}
        self._options, self._names = given, frozenset(served)
        offered = [skill for skill in served.values() if skill.model_invocable]
        only_flags = all(name in _FLAGS and isinstance(value, bool | None) for name, value in given.items())
        if not only_flags:
            self._toolset  # noqa: B018 (a wrong option is refused at once)
        record = partial(tool_record, offered, (sorted(given.items()), approve, max_tools), max_tools)
        can_record = only_flags and not registry.guarded
        self._tools = Tools(
            self._new_client, offered, record if can_record else lambda: None, approve=approve, max_tools=max_tools
        )
        self._extension = SkillsExtension(registry, served)
        # Idle clients must not hold every process that another MCP server may have.
        relays = any(isinstance(skill, McpSkill | PluginServer) for skill in offered)
        self._max_connected = MAX_PROCESSES // 2 if relays else MAX_CONNECTED
        pinned = given.get("pin") or ()
        pinned = [pinned] if isinstance(pinned, str) else [name for name in pinned if name in served]
        budget = {"budget": given["menu_budget"]} if given.get("menu_budget") else {}
        menu = registry.prompt(pinned=pinned, among=self._names, **budget)
        self._instructions = f"{_INTRODUCTION}\n\n{menu}" if menu else None

    @cached_property
    def _toolset(self) -> SkillsToolset:
        """Made when it is first needed, since importing pydantic-ai takes about as long as the rest of the start."""
        from skillwheel import SkillsToolset

        # The client has the model, so a skill that asks for a sub-agent is loaded like any other.
        direct = {skill.name: False for skill in self.registry.values() if skill.forked}
        names = None if len(self._names) == len(self.registry) else self._names
        return SkillsToolset(self.registry, subagents=direct, select=lambda ctx: names, **self._options)

    def _new_client(self) -> SkillClient:
        return self._toolset.client(conversation_id=f"mcp-{secrets.token_hex(16)}")

    def sdk_server(self) -> Server[Any]:
        """Returns the SDK's server, for a transport on which each connection is one client, such as `mcp.Client`."""
        return self._server(lambda: Conversations(self._new_client, None, self._max_connected))

    def _server(self, conversations: Callable[[], Conversations]) -> Server[Any]:
        @asynccontextmanager
        async def lifespan(server: object) -> AsyncIterator[Conversations]:
            async with conversations().running() as running:
                yield running

        server = Server(
            "skillwheel",
            version=version("skillwheel"),
            instructions=self._instructions,
            lifespan=lifespan,
            get_tool_input_schema=self._tools.input_schema,
            on_list_tools=self._tools.list,
            on_call_tool=self._tools.call,
        )
        self._extension.add_to(server)
        return server

    async def run_stdio(self) -> None:
        """Serves one client on the standard streams until it closes them. What skills print goes to stderr."""
        server = self.sdk_server()
        async with standard_pipes() as wire, stdio_server(wire, wire) as (reading, writing):
            with redirect_stdout(sys.stderr):
                await server.run(
                    reading, writing, server.create_initialization_options(NotificationOptions(tools_changed=True))
                )

    def http_app(
        self, *, token: str | None = None, origins: str | Iterable[str] = (), idle_timeout: float = IDLE_SECONDS
    ) -> Starlette:
        """Returns an ASGI application with MCP at `/mcp` and the index at `/.well-known/agent-skills/index.json`.

        Args:
            token: The bearer token that every request must have. Without one, only this machine is served.
            origins: The web pages that may call it, beside its own.
            idle_timeout: The seconds after which a quiet client's lifespans and connections are closed.
        """
        from skillwheel._mcp.server.guard import Guard, check_token, read_origins
        from skillwheel._mcp.server.index import Index

        check_token(token)
        allowed = read_origins(origins)
        if not idle_timeout > 0:
            raise SkillError("`idle_timeout` must be above zero.")
        conversations = Conversations(self._new_client, idle_timeout, self._max_connected)
        app = self._server(lambda: conversations).streamable_http_app(
            # The SDK's own check would cover `/mcp` alone.
            transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
            custom_starlette_routes=Index(self.registry).routes(),
        )
        app.add_middleware(_EndsSessions, conversations)
        app.add_middleware(Guard, token, allowed)
        if allowed:
            app.add_middleware(CORSMiddleware, allowed, ["*"], ["*"], expose_headers=[SESSION_HEADER])
        return app

    async def run_http(
        self,
        host: str = "127.0.0.1",
        port: int = DEFAULT_PORT,
        *,
        token: str | None = None,
        origins: str | Iterable[str] = (),
        on_listening: Callable[[str], object] | None = None,
    ) -> None:
        """Serves `http_app` until the process is interrupted.

        Args:
            host: The address to listen on. Any but loopback needs a token.
            port: The port, or 0 for a free one.
            token: As for `http_app`.
            origins: As for `http_app`.
            on_listening: Is given the server's base URL.
        """
        import uvicorn

        from skillwheel.remote import is_loopback

        host = "127.0.0.1" if host == "localhost" else host.strip("[]")
        if token is None and not is_loopback(host):
            raise SkillError(f"Other machines can reach {host or 'that address'}, so serving on it needs a token.")
        app = self.http_app(token=token, origins=origins)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
        with _listen(host, port) as listener:
            if on_listening is not None:
                on_listening(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
            await uvicorn.Server(config).serve([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise SkillError(f"Cannot listen on {host} port {port}: {error.strerror}. Choose another.") from error
    # Connections inherit it. Without it each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _EndsSessions:
    """Closes a conversation when its client ends the session, of which the SDK tells no handler."""

    def __init__(self, app: ASGIApp, conversations: Conversations) -> None:
        self._app, self._conversations = app, conversations

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "DELETE":
            await self._conversations.end(Headers(scope=scope).get(SESSION_HEADER, ""))
        await self._app(scope, receive, send)
