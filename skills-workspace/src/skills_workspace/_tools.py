"""The skill's tools and settings."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio.to_thread
from pydantic import Field, NonNegativeFloat, PositiveFloat
from pydantic_ai import FunctionToolset, RunContext, ToolDefinition

from skills_workspace import _access, _commands, _files, _report
from skills_workspace._approval import Approvals, ToolName
from skills_workspace._installing import installs as _installs
from skills_workspace._installing import programs as _programs
from skills_workspace._installing.request import Request
from skills_workspace._paths import expanded, reported
from skills_workspace._running.jobs import calls as job_calls
from skills_workspace._running.jobs.lifetime import jobs_of
from skills_workspace._services.askable import Askable
from skillwheel import Skill, SkillError, SkillResource, working_folder
from skillwheel.commands import CommandPolicy, Packages, command_policy, skills_in_use
from skillwheel.running import current_call

_OWN_SKILLS = 'To use a skill that you made here, call `load_skill("./NAME")`.'


class _WorkspaceSkill(Skill):
    may_ask_for: Askable
    may_install: bool | list[str] = False

    async def packages_for(self, script: Path, folder: Path, failure: str) -> Packages | None:
        """Returns what the model installed, if this script needs any of it."""
        return await _installs.needed_by(script, folder, failure)


def skill(
    *,
    install: bool | list[str] = True,
    skip_approval: list[Literal["run", "write", "edit", "install"]] | bool = False,
    may_ask_for: list[str | Path] | str | Path | None = None,
) -> Skill:
    """Makes the skill.

    Args:
        install: Whether the model may install packages, or the names of those that it may.
        skip_approval: The tools that need no approval outside a confined private folder, or True for all.
        may_ask_for: The folders and host patterns within which the model may ask the user for access.
    """
    approvals, allowed = Approvals(skip_approval), install
    askable = Askable([may_ask_for] if isinstance(may_ask_for, str | Path) else may_ask_for or ())

    async def run(
        ctx: RunContext[Any], command: str, timeout: PositiveFloat | None = None, background: bool = False
    ) -> str:
        """Run a bash command in the working folder. No `cd`, `export` or process that it starts outlasts it.

        Args:
            command: The command. Use a here-document for several lines of code.
            timeout: Seconds, to stop it sooner than usual.
            background: Run it as a job, such as a server for later commands.
        """
        await approvals.require(ctx, "run")
        return await _commands.run(command, timeout, background=background, can_install=bool(allowed))

    async def job(id: int, wait: NonNegativeFloat = 30, stop: bool = False) -> str:
        """Get a job's new output, waiting up to `wait` seconds for some, or stop the job."""
        current_call().keep_turn()
        return await job_calls.follow(current_call(), id, wait, stop)

    async def read(
        path: str,
        offset: Annotated[int, Field(ge=0)] = 0,
        pages: Annotated[str, Field(coerce_numbers_to_str=True)] = "",
        encoding: str = "",
    ) -> Any:
        """Read a text file, look at an image or PDF, or list a folder.

        Args:
            path: Relative to the working folder, or a full path.
            offset: Where to go on in a long text.
            pages: Of a PDF, as "1-3,7".
        """
        current_call().keep_turn()
        return await _files.read(working_folder(), await _access.admitted(path), offset, pages, encoding)

    async def write(ctx: RunContext[Any], path: str, content: str) -> str:
        """Make or replace a text file."""
        if current_call().is_out_of_turn:  # The earlier call may be what grants the path.
            await approvals.require(ctx, "write")
        folder, path = working_folder(), await _access.admitted(path, to_write=True)
        if not (file := expanded(folder, path)).rpartition("/")[2]:
            raise SkillError("Give the path of a file. The folders above it are made as needed.")
        await approvals.require(ctx, "write")
        await folder.write_bytes(file, content.encode(errors="replace"))
        return f"Wrote {await reported(folder, path)}."

    async def edit(ctx: RunContext[Any], path: str, old: str, new: str, encoding: str = "") -> str:
        """Replace text in a file. `old` must occur exactly once."""
        await approvals.require(ctx, "edit")
        path = await _access.admitted(path, to_write=True)
        await _files.edit(working_folder(), path, old, new, encoding)
        return f"Edited {await reported(working_folder(), path)}."

    async def deliver(paths: list[str]) -> str:
        """Give the user these finished files of the working folder. Zip a folder first."""
        current_call().keep_turn()
        return await _files.deliver(working_folder(), paths)

    async def install_packages(
        ctx: RunContext[Any],
        python: list[str] | None = None,
        node: list[str] | None = None,
        programs: list[str] | None = None,
    ) -> str:
        """Install packages for this conversation's commands and scripts.

        Args:
            python: PyPI names, as "pillow>=11", or a requirements.txt.
            node: npm names, as "docx@9", or a package.json.
            programs: conda-forge names, as "ffmpeg".
        """
        if working_folder().path is None:
            raise SkillError("The workspace is on another machine. Use `run` with its own pip or npm.")
        if current_call().is_out_of_turn:  # The earlier call may be what writes or grants a list of packages.
            await approvals.require(ctx, "install")
        request = await Request.of(python or [], node or [], programs or [], allowed)
        await approvals.require(ctx, "install")
        return await request.install()

    def is_offered(ctx: RunContext[CommandPolicy], tool: ToolDefinition) -> bool:
        if tool.name == "request_access":
            policy = ctx.deps
            return policy.can_ask and policy.confined and policy.on_this_machine and policy.scripts is not False
        if tool.name == "job":
            return ctx.deps.has_jobs
        off: tuple[ToolName, ...] = ("run", "install") if ctx.deps.scripts is False else () if allowed else ("install",)
        return tool.name not in off and (tool.name != "install" or ctx.deps.on_this_machine)

    async def on_arrival(skill: str) -> str:
        if (await command_policy()).scripts is False or working_folder().path is None:
            return ""
        arrived = [other for other in skills_in_use() if other.name == skill]
        confined = (await command_policy()).confined
        return await anyio.to_thread.run_sync(_report.of_skill, arrived[0], bool(allowed), confined) if arrived else ""

    async def machine(ctx: RunContext[CommandPolicy]) -> str:
        if ctx.deps.scripts is False:
            return "Commands and installs are turned off here."
        if working_folder().path is None:
            return ""
        report = await anyio.to_thread.run_sync(_report.of_machine, bool(allowed), ctx.deps.confined)
        own = _OWN_SKILLS if current_call().registry.own_skill_source else ""
        return " ".join(filter(None, (report, await _access.briefing(askable), own)))

    tools: FunctionToolset[Any] = FunctionToolset([read, write, edit, deliver], sequential=True, instructions=machine)
    # The mark by which other capabilities know a shell tool, and apply their rules for one.
    tools.add_function(run, metadata={"code_arg_name": "command", "code_arg_language": "shell"})
    tools.add_function(job)
    tools.add_function(install_packages, name="install", prepare=_without_what_is_unavailable)
    if askable:
        tools.add_function(_access.asking_tool(askable))
    made = _WorkspaceSkill(
        tools=[tools.filtered(is_offered)],
        resources=[SkillResource(name="on-arrival", content=on_arrival)],
        lifespan=_policy,
    )
    made.may_install, made.may_ask_for = allowed, askable
    return made


def _without_what_is_unavailable(ctx: RunContext[Any], install: ToolDefinition) -> ToolDefinition:
    if _programs.is_available():
        return install
    schema = install.parameters_json_schema
    others = {name: value for name, value in schema["properties"].items() if name != "programs"}
    return replace(install, parameters_json_schema=schema | {"properties": others})


@asynccontextmanager
async def _policy() -> AsyncIterator[CommandPolicy]:
    jobs_of(current_call())  # A conversation that has a run is not idle.
    yield await command_policy()
