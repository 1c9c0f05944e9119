"""An MCP server as a skill that holds no connection."""

from __future__ import annotations

import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

from skillwheel import Origin, Skill, SkillError
from skillwheel._mcp.client.address import Endpoint, PerUser, Program, as_texts, ask, split_command
from skillwheel._mcp.client.policy import CALL_TIMEOUT_SECONDS, CONNECT_TIMEOUT_SECONDS, ServerPolicy
from skillwheel._mcp.extra import require_extra
from skillwheel._mcp.limits import MAX_PROCESSES

if TYPE_CHECKING:
    from pydantic_ai import AbstractToolset, RunContext

ORIGIN_KIND = "mcp"

ValuesOfRun = Callable[["RunContext[Any]"], Mapping[str, str] | Awaitable[Mapping[str, str]]]
TokenOfRun = Callable[["RunContext[Any]"], str | Awaitable[str | None] | None]


class McpSkill(Skill):
    """Makes its toolset at the first load, so that discovery imports neither pydantic-ai nor MCP."""

    def __init__(
        self, name: str, description: str, content: str, server: object, policy: ServerPolicy, origin: Origin
    ) -> None:
        super().__init__(name, description or f"The tools of the MCP server {name}.", content, origin=origin)
        if not self.name:
            raise SkillError("An MCP skill needs a name.")
        self._server, self._policy = server, policy
        del self.tools

    @cached_property
    def tools(self) -> tuple[AbstractToolset[Any], ...]:  # type: ignore[override]
        from skillwheel._mcp.client.connection import Connection

        return (Connection(self.name, self._server, self._policy),)


def skill_from_mcp(
    server: str | Sequence[str | os.PathLike[str]] | Any,
    *,
    name: str,
    description: str = "",
    content: str = "",
    env: Mapping[str, str] | Iterable[str] | ValuesOfRun = (),
    cwd: str | os.PathLike[str] | None = None,
    headers: Mapping[str, str] | ValuesOfRun | None = None,
    token: str | TokenOfRun | None = None,
    transport: Literal["http", "sse"] | None = None,
    include_tools: str | Iterable[str] | None = None,
    exclude_tools: str | Iterable[str] = (),
    requires_approval: str | Iterable[str] | bool = False,
    connect_timeout: float = CONNECT_TIMEOUT_SECONDS,
    timeout: float = CALL_TIMEOUT_SECONDS,
    share_connection: bool = False,
    max_processes: int = MAX_PROCESSES,
) -> Skill:
    """Returns an MCP server as a skill. A run connects when it needs the server, and disconnects when it ends.

    Inside `async with agent`, the connection is kept for the same user's later runs. `env`, `headers` and `token`
    each also take a function of the `RunContext`, sync or async, which gives each user their own.

    Args:
        server: A URL, or a command as a list or a line. Or a pydantic-ai `MCPToolset`, or anything that makes one,
            which runs that overlap then share.
        name: The skill's name, and the prefix of its tools.
        description: What the server does and when to use it. The model chooses by this, before any connection.
        content: Your instructions. The server's own follow them.
        env: For a command, the variables to give it, or the names of those it may inherit.
        cwd: For a command, its working folder.
        headers: For a URL, the headers to send, such as `X-Api-Key`.
        token: For a URL, a bearer token.
        transport: For a URL, `sse` is the older transport. The default is `http` unless the path ends in `/sse`.
        include_tools: Keep only these tools, by the server's names for them.
        exclude_tools: Leave out these tools.
        requires_approval: The tools that need approval, or True for all.
        connect_timeout: The seconds after which a silent server is a failed load.
        timeout: The seconds after which a call fails.
        share_connection: Inside `async with agent`, users with the same credentials share one connection, and with it
            whatever the server remembers.
        max_processes: The most copies of a command that run at once.

    Raises:
        SkillError: The extra is missing, or the arguments do not fit the kind of server.
    """
    require_extra()
    if isinstance(server, str) and "://" in server.strip().partition(" ")[0]:
        fixed = _headers({} if callable(headers) else headers or {}, None if callable(token) else token)
        server = Endpoint(server.strip(), fixed, transport)
    elif isinstance(server, str | Sequence):
        argv = split_command(server) if isinstance(server, str) else [os.fspath(word) for word in server]
        if len(argv) == 1 and argv[0].endswith(".py"):
            argv.insert(0, sys.executable)
        folder = None if cwd is None else os.path.abspath(os.path.expanduser(cwd))
        server = Program(argv, {} if callable(env) else _environment(env), folder)
    if (env or cwd) and not isinstance(server, Program):
        raise SkillError("`env` and `cwd` are for a server that is given as a command.")
    if (headers or token or transport) and not isinstance(server, Endpoint):
        raise SkillError("`headers`, `token` and `transport` are for a server that is given as a URL.")
    excluded = _names(exclude_tools)
    approval = requires_approval if isinstance(requires_approval, bool) else _names(requires_approval)
    restrictions = {"exclude_tools": excluded, "requires_approval": () if isinstance(approval, bool) else approval}
    policy = ServerPolicy(
        include=None if include_tools is None else _names(include_tools),
        exclude=excluded,
        approval=approval,
        must_exist=tuple((option, tool) for option, tools in restrictions.items() for tool in sorted(tools)),
        connect_timeout=connect_timeout,
        timeout=timeout,
        share_connection=share_connection,
        max_processes=max_processes,
    )
    place = repr(server) if isinstance(server, Program | Endpoint) else name
    if any(map(callable, (env, headers, token))):
        server = PerUser(partial(_for_user, server, env, headers, token))
    return McpSkill(
        name, description, content, server, policy, Origin(ORIGIN_KIND, f"MCP server {place}", trusted=False)
    )


async def _for_user(
    server: Program | Endpoint, env: Any, headers: Any, token: Any, ctx: RunContext[Any]
) -> Program | Endpoint:
    if isinstance(server, Program):
        variables = as_texts("env", await ask(env, ctx))
        return replace(server, env=variables, filled_in=variables)
    own = as_texts("headers", await ask(headers, ctx)) if callable(headers) else {}
    own = _headers(own, (await ask(token, ctx) or "") if callable(token) else None)
    return replace(server, headers=_headers({**server.headers, **own}, None))


def _headers(headers: Mapping[str, str], token: object) -> dict[str, str]:
    """Returns headers by lower-case names, so that one user's replaces a fixed one however each is spelt."""
    found = {name.lower(): value.strip() for name, value in headers.items()}
    if token is not None:
        if not (text := as_texts("token", {"the token": token})["the token"].strip()):
            raise SkillError("there is no `token` for its MCP server.")
        found["authorization"] = f"Bearer {text}"
    return found


def _names(names: str | Iterable[str]) -> frozenset[str]:
    return frozenset([names] if isinstance(names, str) else names)


def _environment(env: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    if isinstance(env, Mapping):
        return {name: str(value) for name, value in env.items()}
    return {name: os.environ[name] for name in _names(env) if name in os.environ}
