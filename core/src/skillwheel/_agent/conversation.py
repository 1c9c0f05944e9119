"""One run's knowledge of its conversation: which skills are loaded, and what the model has of them.

It is read from the history when the run starts, and each change is written back as a message part.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_ai import ModelMessage, RunContext, ToolsetTool
from pydantic_ai.messages import OperatorSource, UserSource

from skillwheel import _lazy
from skillwheel._agent import parts
from skillwheel._agent.attachments import Attachments
from skillwheel._agent.history.bodies import send_body, send_unloaded
from skillwheel._agent.history.reading import (
    IS_A_COPY,
    OWN_MENU,
    SHORTLISTS,
    Body,
    Recalled,
    attachments_in,
    awaited_skills,
    load_result,
    recall,
)
from skillwheel._agent.history.slash import SlashCommand, invoked_skills, message_text, named_manual_skills
from skillwheel._agent.state import StoredStates
from skillwheel._calls.listing import FRAME_CHARACTERS, Shown, names_in
from skillwheel._errors import SkillError
from skillwheel._host.host import Host
from skillwheel._names import SKILL_METADATA_KEY

if TYPE_CHECKING:
    from skillwheel._calls.operations import Description, Instructions, Operations

MANY_SKILLS = 3
"""A conversation that has loaded this many is offered `unload_skill`, and nothing more is loaded unasked."""


class Conversation:
    """Belongs to one run, so that concurrent runs on one agent share nothing that changes.

    Attributes:
        granted: The skills that the user or the host has opened to the model.
        preloaded: The bodies that stand in the instructions.
        loaded_before_request: The skills that this run added by itself, before its first request.
        streaming: Whether the run streams, so that its sub-agents do.
        pauses: The sub-agents that wait for approval, by the id of their call.
    """

    def __init__(self, host: Host, operations: Operations) -> None:
        self.host, self.operations = host, operations
        self.states = StoredStates(operations)
        self.attachments = Attachments(host, operations, Recalled(), ())
        self.granted: set[str] = set()
        self.preloaded: dict[str, Body] = {}
        self.loaded_before_request: list[str] = []
        self.streaming = False
        self.pauses: dict[str | None, Mapping[str, Any]] = {}
        self._known = Recalled()
        self._described: dict[str, Description] = {}
        self._unannounced: list[str] = []
        self._landmark: tuple[int, object] = (0, None)

    @property
    def loaded(self) -> Mapping[str, SlashCommand | None]:
        """The loaded skills in order, each with the command that invoked it, if one did."""
        return self._known.loaded

    @property
    def has_many(self) -> bool:
        """Whether so many skills have been loaded that the model may want to put one away."""
        companions = {name for name, description in self._described.items() if description.traits.is_companion}
        return len({*self.loaded, *self._known.unloaded} - companions - self.preloaded.keys()) >= MANY_SKILLS

    async def start(self, ctx: RunContext[Any]) -> None:
        """Takes up the history, the preloaded skills, and the user's message."""
        known = self._known = await self._recall_with_own_skills(ctx)
        prompt = ctx.prompt if ctx.run_step <= 1 else None
        self.states.restore(ctx, known, self.host)
        self.attachments = Attachments(self.host, self.operations, known, attachments_in(prompt))
        invoked = invoked_skills(prompt, self.host)
        earlier, known.loaded = dict.fromkeys(awaited_skills(ctx, self.host)) | known.loaded, {}
        await self._preload(ctx)
        for name, earlier_command in earlier.items():
            if name not in self.preloaded and (name not in invoked or name in known.bodies):
                await self._resume(ctx, name, earlier_command)
        resumed = set(known.loaded)
        for name, command in invoked.items():
            await self._invoke(ctx, name, command)
        for name in named_manual_skills(prompt, self.host):
            if name not in self.granted:
                self.granted.add(name)
                ctx.enqueue(f"[The user named the skill `{name}`, which is in no list. You may use it if they ask.]")
        if prompt is not None:
            await self._offer(ctx, None if invoked else message_text(prompt))
        self.loaded_before_request = [name for name in known.loaded if name not in resumed]
        self._mark(ctx)

    def _recall(self, ctx: RunContext[Any]) -> Recalled:
        # Mid-run, the last step's parts may still be queued.
        queued = [message for pending in ctx.pending_messages or () for message in pending.messages]
        return recall([*ctx.messages, *queued], self.host)

    async def _recall_with_own_skills(self, ctx: RunContext[Any]) -> Recalled:
        own = await self.operations.own(ctx, made=False) if self.host.options["user_skills"] else None
        known = self._recall(ctx)
        if known.has_made:  # Only a hint: the copies are among the conversation's records.
            with suppress(SkillError):
                await self.operations.own(ctx, made=True)
                known = self._recall(ctx)
        if (menu := own.menu if own else "") != known.own_menu:
            known.retire(OWN_MENU)
            if menu:
                ctx.enqueue(parts.OwnSkillsPart(content=menu, source=UserSource()), placement="before_prompt")
        return known

    async def load_path(self, ctx: RunContext[Any], path: str) -> str:
        """Loads a copy of a skill in the working folder, in place of any earlier copy."""
        await self.attachments.share(ctx)
        name = (await self.operations.own(ctx, True, path)).copied
        self.granted.add(name)
        self._described.pop(name, None)
        self._known.bodies.pop(name, None)
        self._known.loaded.pop(name, None)
        return f"{await self.load(ctx, name)} {IS_A_COPY}"

    async def _preload(self, ctx: RunContext[Any]) -> None:
        known = self._known
        for skill in self.host.preloaded:
            self.granted.add(skill.name)
            with suppress(SkillError):  # Already a diagnostic; the run goes on without that skill.
                for name in await self.states.with_what_it_brings(ctx, skill.name):
                    if name in self.host.delegated or name in self.preloaded:
                        continue
                    if self.host.skill(name).origin.trusted:
                        loaded = await self.operations.load(ctx, name, None)
                        self.preloaded[name] = Body(" ".join([loaded.text, *loaded.missing]), loaded.version)
                        if known.bodies.pop(name, None):
                            known.retire(name)
                        known.take_up(name)
                    elif name not in known.bodies and name not in known.unloaded:
                        await self._load_one(ctx, name)

    async def _resume(self, ctx: RunContext[Any], name: str, command: SlashCommand | None) -> None:
        skill = self.host.skill(name)
        if skill.model_invocable or skill.user_invocable:
            self.granted.add(name)
        if name not in self.granted or name in self.host.delegated:
            self._known.bodies.pop(name, None)
            self._known.retire(name)
        elif name in self._known.bodies:
            self._known.loaded[name] = command
        else:
            with suppress(SkillError):
                await self.load(ctx, name, command)

    async def _invoke(self, ctx: RunContext[Any], name: str, command: SlashCommand) -> None:
        self.granted.add(name)
        if name in self.host.delegated:
            ctx.enqueue(f"[The user invoked the skill `{name}`: call execute_skill with it and their arguments.]")
            return
        await self._load_before_request(ctx, name, command)

    async def _load_before_request(self, ctx: RunContext[Any], name: str, command: SlashCommand | None) -> None:
        """Loads a skill that the user invoked, or with no command one that nobody asked for."""
        self._unannounced.append(name)
        try:
            missing = await self._load_one(ctx, name, command)
            missing += await self._bring(ctx, name, only_trusted=command is None)
        except SkillError as error:
            missing = [str(error)]
        if missing:
            ctx.enqueue(f"[{' '.join(missing)}]")

    async def _offer(self, ctx: RunContext[Any], query: str | None) -> None:
        known, listed = self._known, [names_in(text) for text in self._known.shortlists]
        shown = Shown(
            described=[*(name for described, _ in listed for name in described), *known.loaded],
            named=[name for _, named in listed for name in named],
            characters=sum(len(text) + FRAME_CHARACTERS for text in known.shortlists),
            may_load=self.host.options["autoload"] and not self.has_many,
        )
        offer = await self.operations.offer(ctx, query, shown)
        if offer.replaces:
            known.retire(SHORTLISTS)
        if offer.text:
            metadata = {"replaces": True} if offer.replaces else None
            part = parts.ShortlistPart(content=offer.text, source=OperatorSource(), metadata=metadata)
            ctx.enqueue(part, placement="before_prompt")
        if offer.load and offer.load not in known.loaded and offer.load not in known.unloaded:
            await self._load_before_request(ctx, offer.load, None)

    async def load(self, ctx: RunContext[Any], name: str, command: SlashCommand | None = None) -> str:
        """Loads a skill and those that it brings. Returns what `load_skill` answers."""
        where = "above" if name in self.loaded else "below"
        async with _lazy.events.activity(ctx, name, "load"):
            missing = await self._load_one(ctx, name, command)
        missing += await self._bring(ctx, name)
        return " ".join([load_result(name, loaded=True), f"Its instructions are {where}.", *missing])

    async def _bring(self, ctx: RunContext[Any], name: str, *, only_trusted: bool = False) -> list[str]:
        """Loads the skills that come with one, and returns what they need and lack."""
        # An agent that has a shell of its own is not given a second one unasked.
        passed_over = set(self.host.companions) if _has_shell(ctx) else set()
        pending, missing = list(self._described[name].traits.brings), []
        for other in pending:
            if other in self.loaded or other in passed_over or other in self.host.delegated:
                continue
            passed_over.add(other)
            try:
                if only_trusted and not self.host.skill(other).origin.trusted:
                    raise SkillError(f"It needs the skill `{other}`: load that too.")
                missing += [f"For `{other}`: {need}" for need in await self._load_one(ctx, other)]
                pending += self._described[other].traits.brings
            except SkillError as error:
                missing.append(str(error))
        self._known.touch(name)
        return missing

    async def _load_one(self, ctx: RunContext[Any], name: str, command: SlashCommand | None = None) -> list[str]:
        known = self._known
        has_body = name in known.bodies or name in self.preloaded
        arguments = command.arguments if command else None
        instructions = None if has_body and command is None else await self.operations.load(ctx, name, arguments)
        await self._describe(ctx, name)
        # A parallel call may have loaded it meanwhile.
        if instructions and (command or name not in known.bodies):
            self._send(ctx, name, instructions, holds_user_text=bool(arguments))
        known.take_up(name, command)
        return list(instructions.missing) if instructions else []

    async def _describe(self, ctx: RunContext[Any], name: str) -> Description:
        is_first = name not in self._described
        description = self._described[name] = await self.states.describe(ctx, name)
        if is_first and description.traits.uses_files:
            await self.attachments.offer(ctx, name)
        return description

    def _send(self, ctx: RunContext[Any], name: str, instructions: Instructions, *, holds_user_text: bool) -> None:
        is_operators = self.host.skill(name).origin.trusted and not holds_user_text
        above = self._known.bodies.get(name) or self.preloaded.get(name)
        send_body(ctx, self._known, name, instructions, above, is_operators=is_operators, is_own=name in self.host.own)

    def unload(self, ctx: RunContext[Any], name: str, why: str = "") -> str:
        """Takes a skill's body and tools away, and keeps its state. Returns what `unload_skill` answers."""
        self._known.put_away(name)
        self._known.retire(name)
        self._described.pop(name, None)
        send_unloaded(ctx, name, why)
        return load_result(name, loaded=False)

    def touch(self, name: str) -> None:
        """Notes that a skill was just used."""
        self._known.touch(name)

    def last_used(self, name: str) -> int:
        """Returns a number that is higher the later a skill was used."""
        return self._known.last_used.get(name, 0)

    async def loaded_tools(self, ctx: RunContext[Any]) -> dict[str, dict[str, ToolsetTool[Any]]]:
        """Returns each loaded skill's tools, and brings its body up to date. One that cannot open is not loaded."""
        for name, command in list(self.loaded.items()):
            try:
                is_first = name not in self._described
                version = (await self._describe(ctx, name)).traits.text_version
                if is_first and version and (body := self._known.bodies.get(name)) and body.version != version:
                    await self._send_again(ctx, name, command)
                    await self._bring(ctx, name)
            except SkillError:
                del self._known.loaded[name]
        # By name, since parallel loads do not end in the order in which the history has them.
        return {name: self._described[name].tools for name in sorted(self.loaded)}

    async def announce(self, ctx: RunContext[Any]) -> None:
        """Reports a load that happened before the run could emit events."""
        names, self._unannounced = self._unannounced, []
        for name in names:
            await _lazy.events.report_activity(ctx, name, "load", "", "finished" if name in self.loaded else "failed")

    def _mark(self, ctx: RunContext[Any]) -> None:
        # While the last response keeps its place, nothing was trimmed, and the history need not be read again.
        position = max(len(ctx.messages) - 2, 0)
        self._landmark = position, ctx.messages[position] if ctx.messages else None

    async def restate(self, ctx: RunContext[Any]) -> None:
        """Puts back the bodies and states that a history processor has trimmed away."""
        position, landmark = self._landmark
        intact = position < len(ctx.messages) and ctx.messages[position] is landmark
        self._mark(ctx)
        if intact or not (self._known.bodies or self.states.latest):
            return
        recalled = self._recall(ctx)
        for name in sorted(self._known.bodies.keys() - recalled.bodies.keys()):
            with suppress(SkillError):
                await self._send_again(ctx, name, self.loaded.get(name))
        self.states.note_parts(recalled)
        self.states.write_parts(ctx)

    async def _send_again(self, ctx: RunContext[Any], name: str, command: SlashCommand | None) -> None:
        instructions = await self.operations.load(ctx, name, command.arguments if command else None)
        del self._known.bodies[name]
        self._send(ctx, name, instructions, holds_user_text=bool(command and command.arguments))

    def to_send(self, messages: list[ModelMessage], *, keep_state: bool = False) -> list[ModelMessage]:
        """Returns a history without the parts that are outdated, or are only bookkeeping."""
        has_state = not keep_state and any(number for number, _ in self.states.latest.values())
        if not (self._known.outdated or has_state):
            return messages
        bookkeeping = () if keep_state else (parts.SkillStatePart.kind, parts.StateEditsPart.kind)
        return parts.without_parts(messages, self._known.outdated, bookkeeping)


class Focus(NamedTuple):
    """A sub-agent's conversation, and its skills: its own, and then those that come with it."""

    conversation: Conversation
    skills: Sequence[str]


subagent_focus: ContextVar[Focus | None] = ContextVar("skillwheel_subagent_focus", default=None)
"""Set while a sub-agent lists or calls tools."""


def _has_shell(ctx: RunContext[Any]) -> bool:
    tools = (ctx.tool_manager and ctx.tool_manager.tools) or {}
    marks = [tool.tool_def.metadata or {} for tool in tools.values()]
    return any(mark.get("code_arg_language") == "shell" and SKILL_METADATA_KEY not in mark for mark in marks)
