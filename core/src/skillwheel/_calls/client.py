"""Uses skills with no agent: for the CLI, for servers, and for other agent frameworks."""

from __future__ import annotations

import asyncio
import json
import os
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import anyio.to_thread
from pydantic_ai import (
    ApprovalRequired,
    ModelResponse,
    ModelRetry,
    RunContext,
    RunUsage,
    ToolDefinition,
    ToolFailed,
)
from pydantic_ai.models import Model
from pydantic_ai.models.function import FunctionModel
from pydantic_core import to_json

from skillwheel._calls.builtin_tools import introduction
from skillwheel._calls.listing import Shown, names_in
from skillwheel._calls.neutral_tools import Approve, NeutralTool, neutral_tools
from skillwheel._calls.operations import CallRequest
from skillwheel._calls.session import Session
from skillwheel._calls.skill_code import validate_arguments
from skillwheel._calls.state import Revision, States
from skillwheel._calls.transfers import paths_of
from skillwheel._errors import SkillError, SkillNotFoundError
from skillwheel._host.host import Host
from skillwheel._host.paths import locate
from skillwheel._loading.failures import as_tool_failure
from skillwheel._names import one_line, suggest, tool_name

SAVED_FORMAT_VERSION = 1


async def _no_model(*_: object) -> ModelResponse:
    raise SkillError("This call needs a model, and it was made outside an agent.")


class SkillClient:
    """One conversation's worth of skills, used directly. Make it with `SkillsToolset.client`, in `async with`.

    Each method raises `SkillError` with what a model would be told, or pydantic-ai's `ApprovalRequired` for a call
    that needs approval and was not given `approved=True`. Results come whole unless `paged=True` says that a model
    will read them.
    """

    def __init__(
        self,
        host: Host,
        deps: Any = None,
        model: Model | None = None,
        conversation_id: str | None = None,
        user_id: str | None = None,
    ) -> None:
        self._ctx = RunContext(
            deps=deps,
            model=model or FunctionModel(_no_model),
            usage=RunUsage(),
            conversation_id=conversation_id or os.urandom(16).hex(),
            user_id=user_id,
        )
        self._private_folder = conversation_id is not None
        self._loaded: dict[str, None] = {}
        self._described: list[str] = []
        self._asked_about: dict[tuple[str, str], str | None] = {}
        self._one_at_a_time = asyncio.Lock()
        self._selected = not (host.options["select"] or host.options["user_skills"])
        self._own_menu = ""
        self._attach(host, {})

    def _attach(self, host: Host, states: dict[str, Revision]) -> None:
        self._whole_or_selected, self._session = host, Session(host, private_folder=self._private_folder)
        self._states = States(self._session)
        self._states.latest.update(states)

    @property
    def _host(self) -> Host:
        if not self._selected:
            raise SkillError("With `select` or `user_skills`, a client must be entered first: use it in `async with`.")
        return self._whole_or_selected

    async def __aenter__(self) -> Self:
        if not self._selected:
            self._attach(await self._whole_or_selected.for_run(self._ctx), self._states.latest)
            if self._whole_or_selected.options["user_skills"]:
                self._own_menu = (await self._session.own(self._ctx, made=False)).menu
            self._selected = True
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Closes every lifespan and connection. State stays, and a later call opens its skill again."""
        await self._session.aclose()
        self._session.skills.reopen()

    def save(self) -> str:
        """Returns the conversation as JSON text: which skills are loaded, and their states."""
        states = {name: state for name, (_, state) in self._states.latest.items() if state is not None}
        return json.dumps({"format_version": SAVED_FORMAT_VERSION, "loaded": list(self._loaded), "states": states})

    def restore(self, saved: str | bytes) -> None:
        """Goes on from what `save` returned. Like a history, it grants no skill that the client does not have."""
        try:
            record = json.loads(saved)
            if record["format_version"] > SAVED_FORMAT_VERSION:
                raise SkillError("A later version of skillwheel saved this conversation. Upgrade to go on with it.")
            states = {name: Revision(1, state) for name, state in record["states"].items()}
            self._loaded = dict.fromkeys(map(str, record["loaded"]))
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise SkillError("This is not a conversation that `SkillClient.save` returned.") from error
        self._states.latest.clear()
        self._states.latest.update(states)

    @property
    def loaded(self) -> list[str]:
        """The skills that this conversation has loaded."""
        return list(self._loaded)

    @property
    def has_state(self) -> bool:
        """Whether any call has changed a skill's state."""
        return any(state is not None for _, state in self._states.latest.values())

    @property
    def connected(self) -> bool:
        """Whether there is anything for `aclose` to close."""
        return any(opened.behaviour.needs_opening for opened in self._session.skills.opened.values())

    @property
    def files_produced(self) -> list[Path]:
        """The files that this client's calls have made or changed."""
        return list(dict.fromkeys(paths_of(self._session.produced, fetch=False)))

    @property
    def deliverables(self) -> list[Path]:
        """Those of them that were marked as being for the user."""
        return list(dict.fromkeys(paths_of([file for file in self._session.produced if file.deliverable], fetch=False)))

    def remembers(self, skill: str) -> bool:
        """Whether a skill that is open has state, deps or a connection, so that one call can affect the next."""
        opened = self._session.skills.opened.get(self._host.skill(skill).name)
        return bool(opened and (opened.behaviour.needs_opening or opened.behaviour.declared.state_type))

    def offered(self, skill: str) -> str:
        """Returns the name of a skill that a model may choose. One that only users may invoke is not found."""
        return self._host.skill_for_model(skill).name

    def instructions(self) -> str:
        """Returns the standing instructions, with the menu, that go with `definitions`."""
        return introduction(self._host, delegates=False)

    def definitions(self, approve: Approve | None = None) -> list[NeutralTool]:
        """Returns a fixed list of tools that give a model of any agent framework these skills.

        Their calls run one at a time, in the order in which they are made.

        Args:
            approve: Is asked, with the tool's name and arguments, about each call that needs approval. Without it,
                such a call does not run.
        """
        return neutral_tools(self._perform, approve, scripts=self._host.options["scripts"] is not False)

    async def shortlist(self, message: str) -> str:
        """Returns the text to send with a user's message about skills that the menu does not describe, or nothing."""
        offer = await self._session.offer(self._ctx, message, Shown([*self._described, *self._loaded]))
        self._described += names_in(offer.text)[0]
        own, self._own_menu = self._own_menu and f"The user's own skills:\n{self._own_menu}", ""
        return "\n\n".join(filter(None, (own, offer.text and f"Skills that may fit this message:\n{offer.text}")))

    async def browse(self, query: str | None = None, page: int = 1) -> str:
        """Returns a page of the best matches for a query, or of all skills, as `list_skills` does."""
        has_any = len(self._host) or self._host.own
        return await self._session.browse(self._ctx, query, page) if has_any else "There are no skills."

    async def load(self, skill: str, arguments: str | None = None) -> str:
        """Loads a skill, and returns its instructions, followed by what it needs and lacks."""
        name = self._host.skill(skill).name
        instructions = await self._session.load(self._ctx, name, arguments)
        self._loaded[name] = None
        return "\n\n".join([instructions.text, *instructions.missing])

    async def missing(self, skill: str) -> list[str]:
        """Returns a sentence, with the fix, for each thing that a skill declares and this client lacks."""
        return await self._session.missing(self._ctx, self._host.skill(skill).name)

    async def loaded_with(self, skill: str) -> list[str]:
        """Returns the skills that an agent loads with this one: those that it requires, and its companions."""
        return (await self._states.with_what_it_brings(self._ctx, self._host.skill(skill).name))[1:]

    async def tools(self, skill: str) -> list[ToolDefinition]:
        """Loads a skill's code, and returns its tools under their public names."""
        description = await self._session.describe(self._ctx, self._host.skill(skill).name)
        return [tool.tool_def for tool in description.tools.values()]

    async def call(
        self, skill: str, tool: str, args: dict[str, Any] | str, *, approved: bool = False, paged: bool = False
    ) -> Any:
        """Calls a tool by its own or its public name. `args` is a dictionary or JSON text."""
        skill = self._host.skill(skill).name
        tools = (await self._states.describe(self._ctx, skill)).tools
        name = tool if tool in tools else tool_name(skill, tool)
        if name not in tools:
            near = suggest(name, tools) or " It has no tools."
            raise SkillNotFoundError(f"Skill {skill!r} has no tool named {one_line(tool, 80)!r}.{near}")
        found = tools[name]
        async with self._one_at_a_time if found.tool_def.sequential else nullcontext():
            return await self._use(CallRequest(skill, "tool", name, args, paged=paged), approved, found)

    async def read(self, skill: str, resource: str, offset: int = 0, args: dict[str, Any] | None = None) -> Any:
        """Returns a page of a resource, or its binary content."""
        return await self._use(CallRequest(self._host.skill(skill).name, "resource", resource, args, offset), False)

    async def locate(self, skill: str, resource: str) -> tuple[Path, Path] | None:
        """Returns the folder and the file that `read` would open for this name, or None if it stands for no file."""
        find = partial(locate, self._host, self._host.skill(skill), resource)
        found = await anyio.to_thread.run_sync(lambda: find() or find(loosely=True))
        return (found.folder, found.path) if found else None

    async def run(
        self, skill: str, script: str, args: Any = None, *, stdin: str | None = None, approved: bool = False
    ) -> Any:
        """Runs a script with a list or mapping of arguments, and returns the first page of its output."""
        return await self._use(
            CallRequest(self._host.skill(skill).name, "script", script, args, 0, stdin, paged=True), approved
        )

    async def _use(self, use: CallRequest, approved: bool, tool: Any = None) -> Any:
        ctx = replace(self._ctx, tool_name=use.name, tool_call_approved=approved)
        use = replace(use, in_use=self.loaded, approved_version=self._asked_about.pop((use.skill, use.name), None))
        try:
            with as_tool_failure(use.name, strict=self._host.options["strict"]):
                if tool is not None:
                    use = replace(use, args=await validate_arguments(ctx, tool, use.args))
                    if tool.tool_def.kind == "unapproved" and not approved:
                        raise ApprovalRequired
                return await self._states.use(ctx, use)
        except ApprovalRequired as approval:
            self._asked_about[use.skill, use.name] = (approval.metadata or {}).get("version")
            raise
        except (ToolFailed, ModelRetry) as failure:
            raise SkillError(failure.message) from failure.__cause__

    async def _perform(self, name: str, args: dict[str, Any], approved: bool) -> Any:
        if name == "list_skills":
            return await self.browse(args.get("query"), args.get("page", 1))
        skill = self.offered(args.get("skill_name") or args.get("name", ""))
        if name == "read_skill_resource":
            return await self.read(skill, args["resource_name"], args.get("offset", 0), args.get("args"))
        if name == "run_skill_script":
            return await self.run(
                skill, args["script_name"], args.get("args"), stdin=args.get("stdin"), approved=approved
            )
        if name == "call_skill_tool":
            return await self.call(skill, args["tool_name"], args.get("args") or {}, approved=approved, paged=True)
        paragraphs = [await self._with_its_tools(skill)]
        for other in [other for other in await self.loaded_with(skill) if other not in self.loaded]:
            with suppress(SkillError):
                paragraphs.append(await self._with_its_tools(other))
        return "\n\n".join(paragraphs)

    async def _with_its_tools(self, skill: str) -> str:
        text = await self.load(skill)
        tools = await self.tools(skill)
        lines = [
            f"- {tool.name}: {tool.description or ''} {to_json(tool.parameters_json_schema).decode()}" for tool in tools
        ]
        return "\n".join([f"{text}\n\nThe tools of `{skill}`, for call_skill_tool:", *lines]) if lines else text
