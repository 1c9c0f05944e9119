"""The toolset with what needs hooks: early tool calls, trimmed histories, agent specs and durable runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

from pydantic_ai import AbstractToolset, ModelResponse, RunContext, ToolCallPart, ToolDefinition, UserError
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, durable_operation
from pydantic_ai.messages import ToolAvailabilityDeltaPart
from pydantic_ai.models import Model, ModelRequestContext

from skillwheel import _lazy
from skillwheel._agent import parts
from skillwheel._agent.conversation import Conversation
from skillwheel._agent.files import ConversationFiles
from skillwheel._agent.run import PASS_ONE, TOOLSET_ID, SkillsRun
from skillwheel._agent.toolset import SkillsToolset, ToolsetOptions
from skillwheel._calls.builtin_tools import BUILTIN_NAMES
from skillwheel._calls.run_context import carry, last_response
from skillwheel._catalog.discovery import Directories
from skillwheel._catalog.registry import SkillRegistry
from skillwheel._host.host import Host
from skillwheel._names import SKILL_METADATA_KEY, TOOL_SEPARATOR, skill_of_tool
from skillwheel._options import DepsT
from skillwheel._providers.capability import ProviderRules

if TYPE_CHECKING:
    from pydantic_ai.durable_exec import DurabilityEngineSpec


@dataclass(init=False, eq=False, repr=False)
class SkillsCapability(ConversationFiles, AbstractCapability[DepsT]):
    """Gives an agent skills. With no arguments, every installed one. It takes the arguments of `SkillsToolset`.

    Attributes:
        id: Give another if a capability of the agent has this one. The names of durable steps contain it.
        toolset: The toolset that it wraps, for `client` and `@skill`.
    """

    id: str | None = field(default=TOOLSET_ID, kw_only=True)

    def __init__(
        self,
        directories: Directories | SkillRegistry = (),
        *,
        registry: SkillRegistry | None = None,
        id: str | None = None,
        **options: Unpack[ToolsetOptions[DepsT]],
    ) -> None:
        self.id, self._rules = id or self.id, ProviderRules()
        self.toolset = SkillsToolset(directories, registry=registry, **options)
        self.toolset.durable_operations = lambda host: _lazy.durable.DurableOperations(self.toolset, self._step, host)

    def __eq__(self, other: object) -> bool:
        return self is other

    __hash__ = object.__hash__

    @property
    def registry(self) -> SkillRegistry:
        """The skills that new runs get."""
        return self.toolset.registry

    def reload(self) -> None:
        """Picks up new, changed and removed skills for later runs."""
        self.toolset.reload()

    @property
    def host(self) -> Host:
        """The toolset's skills and options."""
        return self.toolset.host

    @classmethod
    def from_spec(cls, directories: str | list[str] | None = None, **options: Any) -> SkillsCapability:
        """Makes the capability from an agent spec, whose keys are the constructor's arguments."""
        return cls(directories or (), **options)

    @classmethod
    def combine(cls, capabilities: Sequence[AbstractCapability[Any]]) -> AbstractCapability[Any]:
        raise UserError(PASS_ONE)

    def get_toolset(self) -> SkillsToolset[DepsT]:
        return self.toolset

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for run in _runs_in(ctx):
            conversation, parameters = run.conversation, request_context.model_request_parameters
            conversation.streaming = request_context.streaming
            await conversation.announce(ctx)
            await conversation.restate(ctx)
            # Only here are the host's filters, and its other tools, known.
            left_out = run.limit.fit(ctx, parameters.function_tools, len(parameters.output_tools))
            tools = [tool for tool in parameters.function_tools if tool.name not in left_out]
            if left_out:
                request_context.model_request_parameters = replace(parameters, function_tools=tools)
            _declare_added_tools(ctx, conversation, tools)
        return request_context

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        for run in _runs_in(ctx):
            request_context.messages = run.conversation.to_send(request_context.messages)
            if run.produced:
                carry(ctx, parts.FILES_KEY, list(run.produced.values()))
            await run.conversation.attachments.keep_trimmed(ctx)
        return await self._rules.prepare_model_request(ctx, request_context)

    def get_ordering(self) -> CapabilityOrdering:
        return self._rules.get_ordering()

    def get_wrapper_model(self, model: Model) -> Model | None:
        return self._rules.get_wrapper_model(model)

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> ModelResponse:
        return await self._rules.on_model_request_error(ctx, request_context=request_context, error=error)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        """Hands a call to a skill's tool that is not there to `load_skill`. A second such call would end the run."""
        runs = _runs_in(ctx) if response.tool_calls else []
        if not (runs and ctx.tool_manager):
            return response
        offered = set(ctx.tool_manager.tools or ()).difference(runs[0].limit.left_out)
        if all(call.tool_name in offered for call in response.tool_calls):
            return response
        parts = [_redirect(runs[0].host, p, offered) if isinstance(p, ToolCallPart) else p for p in response.parts]
        return replace(response, parts=parts)

    def durable_unsupported_reason(self, spec: DurabilityEngineSpec) -> str | None:
        return "with reload=True a replay could meet other skills" if self.host.options["reload"] else None

    @durable_operation("step")
    async def _step(self, ctx: RunContext[Any], step: _lazy.durable.Step) -> _lazy.durable.StepResult:
        return await _lazy.durable.perform_step(self.host, ctx, step)


def _declare_added_tools(ctx: RunContext[Any], conversation: Conversation, tools: list[ToolDefinition]) -> None:
    """The framework takes the tools of a run's first request for old ones, and would rewrite the cached prefix."""
    skills, conversation.loaded_before_request = conversation.loaded_before_request, []
    added = [tool.name for tool in tools if (tool.metadata or {}).get(SKILL_METADATA_KEY) in skills]
    if added and last_response(ctx):
        ctx.enqueue(ToolAvailabilityDeltaPart(tools_added=added))


def _redirect(host: Host, call: ToolCallPart, offered: set[str]) -> ToolCallPart:
    # A wrapper may have put a prefix on all of our tools.
    prefixes = (name.removesuffix("list_skills") for name in offered if name.endswith("list_skills"))
    prefix = min(prefixes, key=len, default=None)
    if call.tool_name in offered or prefix is None:
        return call
    tool = call.tool_name.removeprefix(prefix)
    name = skill_of_tool(tool)
    is_ours = tool in BUILTIN_NAMES or host.get(name) is not None
    if not is_ours and (TOOL_SEPARATOR not in tool or any(o.startswith(name + TOOL_SEPARATOR) for o in offered)):
        return call
    if f"{prefix}load_skill" not in offered:
        return replace(call, tool_name=f"{prefix}list_skills", args={"query": name})
    return replace(call, tool_name=f"{prefix}load_skill", args={"name": tool if is_ours else name})


def _runs_in(ctx: RunContext[Any]) -> list[SkillsRun]:
    """Returns the skills among a run's toolsets."""
    found: list[AbstractToolset[Any]] = []
    if ctx.tool_manager:
        ctx.tool_manager.toolset.apply(found.append)
    return [member for member in found if isinstance(member, SkillsRun)]
