"""Calls into one open skill's code, with its deps, and gives its tools their public names."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import AbstractToolset, InstructionPart, RunContext, Tool, ToolsetTool
from pydantic_core import to_json

from skillwheel._calls.approvals import tool_version, version_check
from skillwheel._calls.current import call_in_progress
from skillwheel._calls.operations import CallResult
from skillwheel._calls.run_context import tool_context
from skillwheel._calls.skill_call import SkillCall
from skillwheel._calls.state import restore_state, save_state
from skillwheel._errors import SkillError
from skillwheel._loading.behaviour import Behaviour
from skillwheel._loading.failures import UNLIMITED_RETRIES, ForgivingValidator, as_tool_failure
from skillwheel._loading.lifespan import open_deps
from skillwheel._names import SKILL_METADATA_KEY, tool_name


@dataclass(kw_only=True)
class SkillTool(ToolsetTool[Any]):
    """A skill's tool under its public name, with the tool that it stands for."""

    inner: ToolsetTool[Any]


@dataclass(eq=False, repr=False)
class OpenSkill:
    """One run's view of a skill."""

    name: str
    behaviour: Behaviour
    toolset: AbstractToolset[Any]
    deps: Any
    strict: bool

    @classmethod
    async def enter(cls, stack: AsyncExitStack, call: SkillCall, behaviour: Behaviour) -> OpenSkill:
        """Opens the skill's lifespan and connects its toolsets, in a task of their own."""
        ctx = call.ctx
        call_in_progress.set(call)
        with behaviour.contract.explaining():
            deps = await open_deps(stack, behaviour.declared, ctx.deps)
        opened = cls(call.skill.name, behaviour, behaviour.toolset, deps, call.options["strict"])
        if not behaviour.fixed:
            opened.toolset = await opened.toolset.for_run(opened._context(ctx))
            await stack.enter_async_context(opened.toolset)
        return opened

    def _context(self, ctx: RunContext[Any]) -> RunContext[Any]:
        return tool_context(ctx, self.deps)

    async def tools(self, ctx: RunContext[Any], version: str) -> dict[str, ToolsetTool[Any]]:
        """Returns the tools for this step, by public name. An approval holds for this version of the skill alone."""
        if (fixed := self.behaviour.fixed_tools) and fixed[0] == version:
            return fixed[1]
        ctx = self._context(ctx)
        self.toolset = await self.toolset.for_run_step(ctx)
        tools: dict[str, ToolsetTool[Any]] = {}
        is_fixed, contract = self.behaviour.fixed, self.behaviour.contract
        listed = await self.toolset.get_tools(ctx)
        contract.check({*listed, *self.behaviour.function_names})
        for own_name, inner in listed.items():
            name = tool_name(self.name, own_name, taken=tools)
            metadata = {**(inner.tool_def.metadata or {}), SKILL_METADATA_KEY: self.name}
            kind = "unapproved" if contract.needs_approval(own_name) else inner.tool_def.kind
            tool_def = replace(inner.tool_def, name=name, kind=kind, metadata=metadata, toolset_id=None)
            check = version_check(name, tool_version(tool_def, version))
            tools[name] = SkillTool(
                toolset=inner.toolset,
                tool_def=tool_def,
                max_retries=UNLIMITED_RETRIES,
                args_validator=ForgivingValidator(inner.args_validator, name, self.strict),
                args_validator_func=self._guarded(name, check, own) if (own := inner.args_validator_func) else check,
                inner=inner,
            )
            is_fixed &= own is None
        if is_fixed:
            self.behaviour.fixed_tools = version, tools
        return tools

    async def toolset_instructions(self, ctx: RunContext[Any]) -> list[str]:
        """Returns what the skill's toolsets say of themselves."""
        found = None if self.behaviour.fixed else await self.toolset.get_instructions(self._context(ctx))
        parts = [found] if isinstance(found, str | InstructionPart) else found or ()
        return [part if isinstance(part, str) else part.content for part in parts]

    async def call_tool(self, call: SkillCall, tool: SkillTool, args: dict[str, Any], saved: Any) -> CallResult:
        """Calls a tool with validated arguments."""
        inner = tool.inner
        return await self._call(call, saved, lambda own: self.toolset.call_tool(inner.tool_def.name, args, own, inner))

    async def call_function(self, call: SkillCall, function: Tool[Any], args: Any, saved: Any) -> CallResult:
        """Calls a resource or script in code. A list of arguments goes to its parameters in order."""
        schema = function.function_schema
        if isinstance(args, list):
            parameters = list(schema.json_schema.get("properties", ()))
            if len(args) > len(parameters):
                raise SkillError(f"{function.name} takes at most these arguments: {', '.join(parameters) or 'none'}.")
            args = dict(zip(parameters, args, strict=False))
        validated = ForgivingValidator(schema.validator, function.name, self.strict).validate_python(args or {})
        return await self._call(call, saved, lambda own: schema.call(validated, own))

    async def _call(self, call: SkillCall, saved: Any, run: Callable[[RunContext[Any]], Awaitable[Any]]) -> CallResult:
        state_type = self.behaviour.declared.state_type
        state = restore_state(self.name, state_type, saved) if state_type else None
        # A second default differs if it holds a random id or the time, and then the first must be saved.
        before = save_state(self.name, state_type()) if state_type and saved is None else saved
        call.state = state
        with self.behaviour.contract.explaining():
            value = await run(self._context(call.ctx))
        after = None if state is None else save_state(self.name, state)
        return CallResult(value, None if to_json(after) == to_json(before) else after)

    def _guarded(
        self, name: str, check: Callable[..., Awaitable[None]], validate: Callable[..., Any]
    ) -> Callable[..., Awaitable[None]]:
        """Wraps a tool's `args_validator` function, so that it gets the skill's deps and its faults stay its own."""

        async def guarded(ctx: RunContext[Any], /, **args: Any) -> None:
            await check(ctx)
            with as_tool_failure(name, strict=self.strict), self.behaviour.contract.explaining():
                if isinstance(result := validate(self._context(ctx), **args), Awaitable):
                    await result

        return guarded


async def validate_arguments(ctx: RunContext[Any], tool: ToolsetTool[Any], raw: Any) -> dict[str, Any]:
    """Validates a call as an agent does, for the callers that have no agent beside the tool."""
    # As JSON, since that is what a model sends, and strict types accept different things from Python.
    args: dict[str, Any] = tool.args_validator.validate_json(raw or "{}" if isinstance(raw, str) else to_json(raw))
    if tool.args_validator_func is not None:
        await tool.args_validator_func(ctx, **args)
    return args
