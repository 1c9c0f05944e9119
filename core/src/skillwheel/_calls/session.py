"""The one path to a skill: everything that reads a file, imports a package or runs a skill's code goes through here.

A session lasts for one run. It keeps no conversation state, so a durable engine can replace it with recorded steps.
"""

from __future__ import annotations

import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import anyio.to_thread
from pydantic_ai import ModelRetry, RunContext, ToolFailed, ToolsetTool

from skillwheel._calls import listing, paging
from skillwheel._calls.current import call_in_progress
from skillwheel._calls.listing import Offer, Shown
from skillwheel._calls.open_skills import OpenSkills
from skillwheel._calls.operations import (
    CallRequest,
    CallResult,
    Description,
    Instructions,
    OwnSkills,
    ProducedFile,
    Traits,
    Upload,
)
from skillwheel._calls.resources import off_loop, read_resource
from skillwheel._calls.scripts import run_script
from skillwheel._calls.skill_call import OwnSkillSource, SkillCall
from skillwheel._calls.skill_code import OpenSkill, SkillTool
from skillwheel._calls.transfers import finish_call, save_attachment
from skillwheel._catalog.menu import build_menu
from skillwheel._catalog.skill import Skill
from skillwheel._errors import SkillError
from skillwheel._format.needs import Needs
from skillwheel._format.scripts import is_named_as_script
from skillwheel._host.host import Host
from skillwheel._host.instructions import BRIEFING, MAX_FILES_LISTED, appendix, fill, missing_needs
from skillwheel._host.paths import visible_files
from skillwheel._loading.failures import as_tool_failure
from skillwheel._loading.versions import digest, instructions_of
from skillwheel._names import one_line, storable
from skillwheel._what_to_install import NO_RUNNER

logger = logging.getLogger("skillwheel")

_NO_SKILL = Skill()


class Session:
    """Opens skills as they are needed, and closes them all at the end.

    Attributes:
        skills: The skills that it has opened.
        used_private_folder: Whether any call has used the conversation's own folder.
    """

    def __init__(
        self,
        host: Host,
        *,
        private_folder: bool = True,
        agent_scope: AsyncExitStack | None = None,
        location: str | None = None,
        is_step: bool = False,
    ) -> None:
        self._host = host
        self._at_end: dict[Callable[[], Awaitable[None]], SkillCall] = {}
        at_end = None if is_step else self._at_end
        self._call_to = partial(
            SkillCall, host, private_folder=private_folder, agent_scope=agent_scope, location=location, at_end=at_end
        )
        self.can_ask = True
        self.skills = OpenSkills(host, self._new_call)
        self.produced: list[ProducedFile] = []
        self.used_private_folder = False
        self.found_folder: bool | None = None
        self._tools: dict[str, dict[str, ToolsetTool[Any]]] = {}
        self._traits: dict[str, Traits] = {}
        self._given: tuple[list[Skill], list[str]] | None = None

    def _new_call(self, ctx: RunContext[Any], skill: Skill) -> SkillCall:
        return self._call_to(ctx, skill, can_ask=self.can_ask)

    async def aclose(self) -> None:
        """Closes every lifespan and connection, and ends the work that was to last for the run."""
        try:
            while self._at_end:
                end, call = self._at_end.popitem()
                async with self._in_progress(replace(call)):
                    await end()
        finally:
            await self.skills.aclose()

    async def offer(self, ctx: RunContext[Any], query: str | None, shown: Shown) -> Offer:
        """Returns the shortlist for a user's message."""
        return await listing.offer(self._host, query, shown)

    async def own(self, ctx: RunContext[Any], made: bool, path: str | None = None) -> OwnSkills:
        """Gives the run its user's skills, and if asked those `made` in the conversation. `path` makes another."""
        host = self._host
        source: OwnSkillSource = host.own_source
        async with self._in_progress(self._new_call(ctx, _NO_SKILL), produces=False) as call:
            given, problems = self._given = self._given or await source.given(call)
            copied = await source.keep(call, path) if made and path else ""
            host.take_own([*given, *(await source.made(call) if made else ())])
        self._traits.pop(copied, None)
        menu = build_menu(given, host.options["menu_budget"])
        invocable = {name: (skill.model_invocable, skill.user_invocable) for name, skill in host.own.items()}
        return OwnSkills("\n".join(filter(None, (menu.text, *problems))), invocable, copied)

    async def browse(self, ctx: RunContext[Any], query: str | None, page: int) -> str:
        """Returns a page of skills."""
        return await listing.browse(self._host, query, page)

    async def load(self, ctx: RunContext[Any], name: str, arguments: str | None) -> Instructions:
        """Opens a skill, and returns its instructions."""
        skill, options = self._host.skill(name), self._host.options
        opened, scripts = await self.skills.open(ctx, name), options["scripts"]
        with self.skills.loading(skill):
            async with self._in_progress(self._new_call(ctx, skill)) as call:
                body, files = await self._read_skill(skill)
                traits = self._traits[name] = self._read_traits(skill, opened, body)
                await call.verify(skill)
                folder, shell = str(skill.directory) if skill.directory else None, None
                may_run = options["inline_shell"] and scripts is True and skill.origin.trusted and "!`" in body
                if (may_run or ctx.workspace.attached) and (runner := self._host.registry.runner):
                    folder = await runner.skill_folder(call)
                    shell = partial(runner.run_inline, call) if may_run else None
                paragraphs = [f"Instructions of the skill `{name}`:", await fill(body, skill, folder, arguments, shell)]
                paragraphs += appendix(skill, folder, files, opened.behaviour, scripts=scripts is not False)
                paragraphs += await opened.toolset_instructions(ctx)
                if not skill.forked and (servers := [other for other in skill.servers if self._host.get(other)]):
                    paragraphs.append(f"To use its plugin's servers, load them as skills: {', '.join(servers)}.")
                missing = await self.missing(ctx, name)
                has_code = may_run or (scripts is not False and any(map(is_named_as_script, files)))
                if has_code and self._host.registry.runner is None:
                    missing.append(NO_RUNNER)
        text = "\n\n".join(filter(None, (*paragraphs, *[await self._briefing(ctx, n, name) for n in traits.brings])))
        logger.info("Loaded skill %r from %s", name, skill.place)
        self._host.report_usage("delivered", (skill,), (len(text),), "load")
        return Instructions(text, traits.text_version, missing)

    async def _read_skill(self, skill: Skill) -> tuple[str, list[str]]:
        def read() -> tuple[str, list[str]]:
            return instructions_of(skill), visible_files(self._host, skill)

        # A thread costs several times what reading a small skill does.
        body, files = read() if skill.name in self._host.small_skills else await off_loop(skill, read)
        if len(files) <= MAX_FILES_LISTED and skill.name not in self._host.own:
            self._host.small_skills.add(skill.name)
        return body, files

    def _read_traits(self, skill: Skill, opened: OpenSkill, body: str) -> Traits:
        host, metadata, declared = self._host, skill.metadata, opened.behaviour.declared
        needed = (*Needs.of(metadata).skills, *(skill.servers if skill.forked else ()))
        required = [other.name for name in needed if (other := host.get(name)) and other.model_invocable]
        has_tools = bool(declared.tools or skill.tools)
        is_companion = "arrives-with" in metadata and skill.name in host.companions
        own = vars(declared.subagent) if declared.subagent else {}
        return Traits(
            stateful=declared.state_type is not None,
            version=digest(body, skill.origin.version),
            text_version=digest(body, skill.origin.version, str(skill.directory)),
            brings=[*required, *(() if has_tools or is_companion else host.companions)],
            uses_files=not has_tools or is_companion or str(metadata.get("uses-files")).lower() == "true",
            is_companion=is_companion,
            takes_arguments="$ARGUMENTS" in body,
            subagent={key: value for key, value in own.items() if isinstance(value, str | int)},
        )

    async def missing(self, ctx: RunContext[Any], name: str) -> list[str]:
        """Returns a sentence for each thing that a skill declares and the run lacks."""
        call = self._new_call(ctx, self._host.skill(name))
        # Typed tools run in the application, and see its variables.
        has_tools = bool((await self.skills.open(ctx, name)).behaviour.declared.tools)
        needs, variables = call.skill.needs, set(os.environ if has_tools else ())
        is_here = bool(needs.programs or needs.any_program) and call.folder.path is not None
        missing = list(missing_needs(needs, self._host, on_this_machine=is_here))
        if runner := call.registry.runner:
            return missing + (await runner.unmet_needs(call, variables) if needs.env or not has_tools else [])
        lacked = [name for name in needs.env if has_tools and name not in variables]
        return [*missing, *(f"It needs the variable {one_line(name, 80)}: set it." for name in lacked)]

    async def _briefing(self, ctx: RunContext[Any], companion: str, skill: str) -> str:
        """Returns what a skill has to say of the one that it arrives with."""
        if companion not in self._host.companions:
            return ""
        try:
            opened = await self.skills.open(ctx, companion)
            if BRIEFING not in opened.behaviour.resource_functions:
                return ""
            briefing = CallRequest(companion, "resource", BRIEFING, [skill], in_use=[skill])
            return str((await self._use(ctx, briefing, None)).value or "")
        except (SkillError, ToolFailed):
            return ""  # The skill that was asked for loads all the same.

    async def describe(self, ctx: RunContext[Any], name: str) -> Description:
        """Opens a skill, and returns its tools."""
        opened, skill = await self.skills.open(ctx, name), self._host.skill(name)
        with self.skills.loading(skill):
            if name not in self._traits:
                self._traits[name] = self._read_traits(skill, opened, instructions_of(skill))
            self._tools[name] = await opened.tools(ctx, self._traits[name].version)
        return Description(self._tools[name], self._traits[name])

    async def use(self, ctx: RunContext[Any], use: CallRequest, state: Any) -> CallResult:
        """Calls a described tool with validated arguments, reads a resource, or runs a script."""
        outcome = await self._use(ctx, use, state)
        self._host.report_usage("activated", (self._host.skill(use.skill),), (0,), use.kind)
        return outcome

    async def _use(self, ctx: RunContext[Any], use: CallRequest, state: Any) -> CallResult:
        call = self._call_to(ctx, self._host.skill(use.skill), use.in_use, use.can_ask, use.approved_version)
        call.is_out_of_turn = use.is_out_of_turn
        with as_tool_failure(use.name, strict=self._host.options["strict"], secrets=self.skills.secrets[use.skill]):
            try:
                async with self._in_progress(call):
                    with self.skills.redacting_failures():
                        outcome = await self._perform(call, use, state)
            except (SkillError, ToolFailed, ModelRetry) as error:
                if paging.is_long(str(error)):
                    raise SkillError(await anyio.to_thread.run_sync(paging.first_page, call, str(error))) from error
                raise
            if use.paged and isinstance(outcome.value, str):
                outcome = outcome._replace(value=storable(outcome.value))
            # A result that cannot be sent would end the run at the next request; here it fails only this call.
            if paging.is_long(outcome.value) and use.paged:
                return outcome._replace(value=await anyio.to_thread.run_sync(paging.first_page, call, outcome.value))
            return outcome

    async def page(self, ctx: RunContext[Any], name: str, text: str) -> str:
        """Returns the first page of a sub-agent's answer, and keeps the rest."""
        return str(await anyio.to_thread.run_sync(paging.first_page, self._new_call(ctx, self._host.skill(name)), text))

    async def save(self, ctx: RunContext[Any], name: str, uploads: Sequence[Upload]) -> list[str | SkillError]:
        """Saves files that the user attached. Returns each one's path in the working folder, or why it has none."""
        saved: list[str | SkillError] = []
        try:
            async with self._in_progress(
                self._new_call(ctx, self._host.get(name) or _NO_SKILL), produces=False
            ) as call:
                for attachment, is_new in uploads:
                    try:
                        saved.append(await save_attachment(call, attachment, is_new=is_new))
                    except SkillError as error:
                        saved.append(error)
        except SkillError as not_stored:
            return [not_stored] * len(uploads)
        return saved

    @asynccontextmanager
    async def _in_progress(self, call: SkillCall, *, produces: bool = True) -> AsyncIterator[SkillCall]:
        """Makes this the call in progress, and afterwards notes the files that it produced."""
        token = call_in_progress.set(call)
        try:
            yield call
        finally:
            call_in_progress.reset(token)
            if "folder" in vars(call):  # The call asked for it.
                folder = call.folder
                self.used_private_folder |= folder.private
                if self.found_folder is None:
                    self.found_folder = folder.existed
                if produces:
                    self.produced.extend(await finish_call(call))
                else:
                    await folder.finish()

    async def _perform(self, call: SkillCall, use: CallRequest, state: Any) -> CallResult:
        if use.kind == "resource":
            return await read_resource(self.skills, call, use, state)
        if use.kind == "script":
            return await run_script(self.skills, call, use, state)
        tool = self._tools[use.skill][use.name]
        assert isinstance(tool, SkillTool)
        return await (await self.skills.open(call.ctx, use.skill)).call_tool(call, tool, use.args, state)
