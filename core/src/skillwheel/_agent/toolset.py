"""The one merged toolset."""

from __future__ import annotations

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent import futures
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import anyio.to_thread
from pydantic_ai import AbstractToolset, RunContext, ToolsetTool, UserError
from pydantic_ai.models import Model

from skillwheel._agent.files import ConversationFiles
from skillwheel._agent.run import PASS_ONE, TOOLSET_ID, SkillsRun
from skillwheel._calls.builtin_tools import builtin_tools
from skillwheel._calls.on_demand import SessionOnDemand
from skillwheel._catalog.discovery import Directories, DiscoveryOptions, discover
from skillwheel._catalog.registry import SkillRegistry
from skillwheel._catalog.skill import Skill
from skillwheel._errors import SkillError
from skillwheel._host.host import Host
from skillwheel._options import DepsT, RunOptions, checked_options, split_options
from skillwheel._what_to_install import Secrets

if TYPE_CHECKING:
    from skillwheel._calls.client import SkillClient
    from skillwheel._calls.operations import Operations


class ToolsetOptions(DiscoveryOptions, RunOptions[DepsT], total=False):
    """The keyword arguments of `SkillsToolset` and `SkillsCapability`."""

    secrets: Secrets | Callable[[RunContext[DepsT]], Secrets | Awaitable[Secrets | None] | None]


class SkillsToolset(ConversationFiles, AbstractToolset[DepsT]):
    """Every skill as one toolset, which supplies its own instructions. One can serve many agents and runs at once.

    Args:
        directories: One path or several, as for `discover`, whose other arguments it takes too. Or a registry.
        registry: A registry to use instead of discovering one.
        options: How the skills run. `RunOptions` describes each.
    """

    def __init__(
        self,
        directories: Directories | SkillRegistry = (),
        *,
        registry: SkillRegistry | None = None,
        **options: Unpack[ToolsetOptions[DepsT]],
    ) -> None:
        discovery, chosen = split_options(options)
        checked, self._given = checked_options(chosen), chosen.keys()
        if isinstance(directories, SkillRegistry):
            registry, directories = directories, ()
        if registry is None:
            registry = discover(directories, **discovery)
        elif directories:
            raise SkillError("Give a registry or the arguments to discover one, not both.")
        elif further := {keyword: value for keyword, value in discovery.items() if keyword != "strict"}:
            registry = registry.with_options(further)
        self._host = Host(registry, checked)
        if checked["store"] or checked["folders"]:
            _ = self.host.disk.store  # A wrong URL is an error at once, and `files_produced` learns of the place.
        self._reloading = threading.Lock()
        self.durable_operations: Callable[[Host], Operations] | None = None
        self._scopes: dict[asyncio.AbstractEventLoop, tuple[int, AsyncExitStack]] = {}

    @property
    def id(self) -> str:
        return TOOLSET_ID

    @property
    def tool_name_conflict_hint(self) -> str:
        return PASS_ONE

    @property
    def registry(self) -> SkillRegistry:
        """The skills that new runs get."""
        return self.host.registry

    def reload(self) -> None:
        """Picks up new, changed and removed skills for later runs. Python code that is already imported stays."""
        self._replace_registry(SkillRegistry.reload)

    def _replace_registry(self, change: Callable[[SkillRegistry], SkillRegistry]) -> None:
        with self._reloading:
            self._host = Host(change(self.registry), self.host.options, previous=self.host)

    def skill(
        self, function: Callable[[], str] | None = None, /, *, name: str = "", description: str = "", **options: Any
    ) -> Any:
        """Makes a skill for this toolset alone from a function that returns its instructions.

        The function's name and docstring are the default name and description, and the other arguments are `Skill`'s.
        It returns the `Skill`, whose own decorators then add tools, resources and scripts.
        """

        def add(function: Callable[[], str]) -> Skill:
            summary = description or inspect.getdoc(function) or ""
            skill = Skill(name or function.__name__, summary, inspect.cleandoc(_text_of(function)), **options)
            self._replace_registry(lambda registry: registry.with_skill(skill))
            return skill

        return add(function) if function else add

    def client(
        self,
        deps: Any = None,
        model: Model | None = None,
        *,
        conversation_id: str | None = None,
        user_id: str | None = None,
    ) -> SkillClient:
        """Returns a client that uses these skills with no agent, by the same path and rules.

        With a `conversation_id` it works in that conversation's private folder, and otherwise in the current one.
        """
        from skillwheel._calls.client import SkillClient

        return SkillClient(self.host, deps, model, conversation_id, user_id)

    @property
    def host(self) -> Host:
        """The skills that new runs get, with the options applied."""
        return self._host

    async def __aenter__(self) -> Self:
        loop = asyncio.get_running_loop()
        entered, scope = self._scopes.get(loop) or (0, AsyncExitStack())
        self._scopes[loop] = entered + 1, scope
        return self

    async def __aexit__(self, *exception: Any) -> None:
        loop = asyncio.get_running_loop()
        entered, scope = self._scopes.pop(loop, (1, AsyncExitStack()))
        if entered > 1:
            self._scopes[loop] = entered - 1, scope
        else:
            await scope.aclose()

    async def for_run(self, ctx: RunContext[Any]) -> AbstractToolset[Any]:
        capability = ctx.capabilities.get(TOOLSET_ID)
        has_hooks = self.durable_operations is not None
        if not has_hooks and getattr(capability, "toolset", self) is not self:
            raise UserError(PASS_ONE)
        if has_hooks and ctx.agent:
            ctx.agent.effective_root_capability.apply(self._refuse_to_loosen)
        if ctx.in_durable_context:
            if self.durable_operations is None:
                raise UserError("A bare SkillsToolset cannot run durably. Use capabilities=[SkillsCapability()].")
            host = await self.host.for_run(ctx)
            return SkillsRun(host, self.durable_operations(host), has_hooks=True)
        if self.host.options["reload"]:
            await anyio.to_thread.run_sync(self.reload)
        host, entered = await self.host.for_run(ctx), self._scopes.get(asyncio.get_running_loop())
        return SkillsRun(host, SessionOnDemand(host, entered[1] if entered else None), has_hooks=has_hooks)

    def _refuse_to_loosen(self, capability: object) -> None:
        """A capability that is passed to `run()` replaces the agent's, and with it the agent's limits."""
        replaced = getattr(capability, "toolset", self)
        if replaced is not self and isinstance(replaced, SkillsToolset):
            for name, limit in (("scripts", False), ("scripts", "approve"), ("sandbox", True)):
                if replaced.host.options.get(name) == limit and name not in self._given:
                    raise UserError(f"These skills replace the agent's, which have {name}={limit!r}. Set `{name}` too.")

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        return builtin_tools(self, self.host) if self.registry else {}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        raise UserError("SkillsToolset works through `for_run`. Outside an agent, use `client()`.")


def _text_of(function: Callable[[], Any]) -> str:
    if not inspect.iscoroutinefunction(function):
        return cast(str, function() or "")
    # In a thread, since a decorator can run while an event loop does.
    with futures.ThreadPoolExecutor(1) as pool:
        return cast(str, pool.submit(asyncio.run, function()).result() or "")
