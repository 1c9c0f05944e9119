"""The toolset of one run."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic_ai import AbstractToolset, ApprovalRequired, FunctionToolset, InstructionPart, RunContext, ToolsetTool
from pydantic_ai.tools import ToolAnnotations

from skillwheel import _lazy
from skillwheel._agent import parts
from skillwheel._agent.conversation import Conversation, subagent_focus
from skillwheel._agent.tool_limit import ToolLimit
from skillwheel._calls.approvals import can_ask
from skillwheel._calls.builtin_tools import (
    BUILTIN_NAMES,
    FILE_TOOLS,
    builtin_tool,
    builtin_tools,
    introduction,
    usable_file_tools,
)
from skillwheel._calls.run_context import is_called_by_code, note, noted, noted_anywhere
from skillwheel._calls.state import Revision
from skillwheel._catalog.skill import Skill
from skillwheel._errors import SkillError
from skillwheel._host.host import Host
from skillwheel._loading.failures import as_tool_failure
from skillwheel._names import SKILL_METADATA_KEY, TOOL_SEPARATOR, one_line, skill_of_tool

if TYPE_CHECKING:
    from skillwheel._calls.operations import CallRequest, Operations

TOOLSET_ID = "skills"
PASS_ONE = "An agent takes one SkillsToolset or SkillsCapability: pass one, and give it all the skills."

_LONG_ANSWER = "long answer"


class SkillsRun(AbstractToolset[Any]):
    """Offers the built-in tools and those of the loaded skills. Its cost follows those, not the registry."""

    def __init__(self, host: Host, operations: Operations, *, has_hooks: bool) -> None:
        self.host, self._operations, self._has_hooks = host, operations, has_hooks
        self.conversation = Conversation(host, operations)
        self.limit = ToolLimit(self.conversation)
        self.produced: dict[str, Any] = {}  # The record of each file, by its name.
        self._builtin: dict[str, ToolsetTool[Any]] = {}
        self._loaded_at_step: set[str] = set()
        self._held_up: set[tuple[str | None, int]] = set()  # The steps in which later calls wait for an approval.
        self._seen: set[Skill] = set()
        self._started = self._has_long_answer = False
        self._starting = asyncio.Lock()
        self._ctx: RunContext[Any] | None = None

    @property
    def id(self) -> str:
        return TOOLSET_ID

    @property
    def label(self) -> str:
        return "SkillsToolset"

    @property
    def tool_name_conflict_hint(self) -> str:
        return PASS_ONE

    async def __aexit__(self, *exception: Any) -> None:
        await self._operations.aclose()
        if self._ctx and self._operations.produced:  # Made after the last call, by work that outlasted its own.
            _note_without_result(self._ctx, {parts.FILES_KEY: _lazy.produced.as_records(self._operations.produced)})

    async def _start(self, ctx: RunContext[Any]) -> None:
        async with self._starting:
            if not self._started:
                self._operations.can_ask = can_ask(ctx)
                await self.conversation.start(ctx)
                self._builtin = self._builtin_tools(ctx)
                self._has_long_answer = bool(self.host.delegated and noted_anywhere(ctx, _LONG_ANSWER))
                self._started = True

    def _builtin_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        # Workflow code may not look at files, and a replay must find every tool that was called.
        needed = FILE_TOOLS if ctx.in_durable_context else usable_file_tools(self.host)
        return builtin_tools(self, self.host, needed) if len(self.host) or self.host.own else {}

    def _focus(self) -> Sequence[str]:
        """Returns the skills of the sub-agent that is asking, if one is."""
        focus = subagent_focus.get()
        return focus.skills if focus and focus.conversation is self.conversation else ()

    async def get_instructions(self, ctx: RunContext[Any]) -> InstructionPart | None:
        if not self._started:
            await self._start(ctx)
        text = "\n\n".join(
            filter(None, (introduction(self.host), *(body.text for body in self.conversation.preloaded.values())))
        )
        return InstructionPart(text) if text else None

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        conversation = self.conversation
        if not self._started:
            await self._start(ctx)
        if skills := self._focus():
            described = [await conversation.states.describe(ctx, skill) for skill in skills]
            own = {name: _model_facing(tool) for each in described for name, tool in each.tools.items()}
            return builtin_tools(self, self.host, subagent_of=skills[0]) | own
        self._ctx = ctx
        conversation.states.write_parts(ctx)
        by_skill = await conversation.loaded_tools(ctx)
        if "run_skill_script" not in self._builtin and (new := set(map(self.host.skill, by_skill)) - self._seen):
            self._seen |= new
            for skill in new:  # It may have gained files, or have come from the working folder.
                self.host.file_tools.pop(skill, None)
            self._builtin = self._builtin_tools(ctx)
        self._loaded_at_step = set(by_skill)
        tools = self._builtin | {name: tool for tools in by_skill.values() for name, tool in tools.items()}
        if self._has_long_answer:  # The parent may have no other use for this tool.
            tools.setdefault("read_skill_resource", builtin_tool(self, "read_skill_resource"))
        if conversation.has_many:
            tools["unload_skill"] = builtin_tool(self, "unload_skill")
        if not self._has_hooks:
            tools = self._do_the_hooks_work(ctx, tools)
        return tools if self.host.menu.text or self.host.own or conversation.granted else {}

    def _do_the_hooks_work(
        self, ctx: RunContext[Any], tools: dict[str, ToolsetTool[Any]]
    ) -> dict[str, ToolsetTool[Any]]:
        """A bare toolset never sees a request. So it guesses the host's tools, and changes the history itself."""
        toolsets = ctx.agent.toolsets if ctx.agent and len(tools) > len(self._builtin) else ()
        others = sum(len(toolset.tools) for toolset in toolsets if isinstance(toolset, FunctionToolset))
        left_out = self.limit.fit(ctx, [tool.tool_def for tool in tools.values()], others)
        ctx.messages[:] = self.conversation.to_send(ctx.messages, keep_state=True)
        return {name: tool for name, tool in tools.items() if name not in left_out}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        request = _lazy.operations.CallRequest
        with as_tool_failure(name, strict=self.host.options["strict"]):
            match name:
                case "list_skills":
                    return await self._operations.browse(ctx, tool_args.get("query"), tool_args.get("page", 1))
                case "load_skill":
                    return await self._load(ctx, tool_args["name"])
                case "unload_skill":
                    return self._unload(ctx, self._named(tool_args["name"]))
                case "execute_skill":
                    return await self._execute(ctx, self._named(tool_args["skill_name"]), tool_args["request"])
                case "read_skill_resource":
                    skill, target = self._named(tool_args["skill_name"]).name, tool_args["resource_name"]
                    use = request(skill, "resource", target, tool_args.get("args"), tool_args.get("offset", 0))
                case "run_skill_script":
                    skill, target = self._named(tool_args["skill_name"]).name, tool_args["script_name"]
                    use = request(skill, "script", target, tool_args.get("args"), stdin=tool_args.get("stdin"))
                    await self.conversation.attachments.share(ctx, skill)
                case _:
                    use = request((tool.tool_def.metadata or {})[SKILL_METADATA_KEY], "tool", name, tool_args)
            async with _lazy.events.activity(ctx, use.skill, use.kind, use.name):
                return await self._recorded(ctx, use.skill, self._use(ctx, use, tool.tool_def.sequential))

    def _is_out_of_turn(self, ctx: RunContext[Any]) -> bool:
        return (ctx.run_id, ctx.run_step) in self._held_up and not ctx.tool_call_approved

    async def _use(self, ctx: RunContext[Any], use: CallRequest, is_sequential: bool) -> Any:
        self.conversation.touch(use.skill)
        await self.conversation.attachments.before_call(ctx, use.skill)
        script = f"{use.skill} {use.name}"
        use = replace(
            use,
            in_use=[*self._focus(), *self.conversation.loaded],
            can_ask=can_ask(ctx),
            paged=use.kind != "tool" or (self.host.options["page_results"] and not is_called_by_code(ctx)),
            approved_version=noted(ctx, script) if ctx.tool_call_approved else None,
            is_out_of_turn=self._is_out_of_turn(ctx),
        )
        try:
            return await self.conversation.states.use(ctx, use)
        except ApprovalRequired as approval:
            if is_sequential and not is_called_by_code(ctx):
                self._held_up.add((ctx.run_id, ctx.run_step))
            if use.kind == "script" and (version := (approval.metadata or {}).pop("version", None)):
                note(ctx, script, version)
            raise

    async def _recorded(self, ctx: RunContext[Any], skill: str, call: Awaitable[Any]) -> Any:
        """Returns a call's result with the change of state and the files that came of it."""
        before = self.conversation.states.latest[skill]
        try:
            result = await call
        except Exception:
            _note_without_result(ctx, await self._changes(ctx, skill, before))
            raise
        changes = await self._changes(ctx, skill, before)
        if self._focus():  # A sub-agent's own results are not stored.
            _note_without_result(ctx, changes)
            return result
        return parts.with_metadata(result, changes) if changes else result

    async def _changes(self, ctx: RunContext[Any], skill: str, before: Revision) -> dict[str, Any]:
        produced = await _lazy.produced.take_produced(self._operations, ctx, skill)
        self.conversation.attachments.tell_if_missing(ctx)
        for record in produced:
            key = record.get("listing") or record["name"]
            self.produced[key] = (
                record | {"deliverable": True} if "deliverable" in self.produced.get(key, ()) else record
            )
        return self.conversation.states.metadata(skill, before) | ({parts.FILES_KEY: produced} if produced else {})

    def _named(self, name: str) -> Skill:
        skill = self.host.skill_for_model(name, self.conversation.granted)
        if (focus := self._focus()) and skill.name not in focus:
            raise SkillError(f"You have only the skill {focus[0]!r}.")
        return skill

    async def _load(self, ctx: RunContext[Any], name: str) -> str:
        """Loads a skill, given its name, that of one of its tools, or its path in the working folder."""
        if name.startswith("./"):
            if self._is_out_of_turn(ctx):
                raise _lazy.operations.waiting_for_its_turn()
            return await self.conversation.load_path(ctx, name)
        owner = self.host.get(skill_of_tool(name)) if TOOL_SEPARATOR in name and not self.host.get(name) else None
        if owner and (withheld := next((tool for tool in self.limit.withheld if tool.endswith(name)), None)):
            return self.limit.ask_for(withheld)
        was_put_away = any(tool.endswith(name) for tool in self.limit.left_out)
        if name in BUILTIN_NAMES or (owner and owner.name in self._loaded_at_step and not was_put_away):
            advice = "Use only the tools that you have, or call it from your code if it is listed as a function."
            raise SkillError(f"The tool {one_line(name, 80)} is not available here. {advice}")
        skill = self._named(owner.name if owner else name)
        if skill.name in self.host.delegated:
            raise SkillError(f"Skill {skill.name!r} runs as a sub-agent. Call execute_skill with it and the task.")
        again = f" The call to {one_line(name, 80)} did not run: make it again if you have that tool." if owner else ""
        return await self.conversation.load(ctx, skill.name) + again

    def _unload(self, ctx: RunContext[Any], skill: Skill) -> str:
        if skill.name not in self.conversation.loaded:
            raise SkillError(f"Skill {skill.name!r} is not loaded.")
        if skill.name in self.conversation.preloaded:
            raise SkillError(f"Skill {skill.name!r} is always loaded here.")
        return self.conversation.unload(ctx, skill.name)

    async def _execute(self, ctx: RunContext[Any], skill: Skill, request: str) -> str:
        if skill.name not in self.host.delegated:
            raise SkillError(f"Skill {skill.name!r} is not a sub-agent. Call load_skill with it.")
        async with _lazy.events.activity(ctx, skill.name, "subagent"):
            answer = await _lazy.subagents.run_subagent(self.conversation, ctx, skill, request)
        if not _lazy.paging.is_long(answer):
            return answer
        note(ctx, _LONG_ANSWER, True)
        self._has_long_answer = True
        return await self._operations.page(ctx, skill.name, answer)


def _note_without_result(ctx: RunContext[Any], changes: dict[str, Any]) -> None:
    if changes:
        note(ctx, parts.WITHOUT_RESULT, [*(noted(ctx, parts.WITHOUT_RESULT) or ()), {**changes, "run_id": ctx.run_id}])


def _model_facing(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    """Keeps a sub-agent's tool from being moved into the code of the parent's model, where it cannot be reached."""
    annotations = replace(tool.tool_def.annotations or ToolAnnotations(), model_facing=True)
    return replace(tool, tool_def=replace(tool.tool_def, annotations=annotations))
