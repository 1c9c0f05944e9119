"""Runs a script or a model's command in the working folder, and returns what the model is told."""

from __future__ import annotations

import asyncio
import os
from contextlib import AsyncExitStack, nullcontext
from dataclasses import replace

import anyio.to_thread
from pydantic_ai.workspaces import WorkspaceError

from skills_workspace._running.changes_elsewhere import reporting_changes
from skills_workspace._running.elsewhere import run_elsewhere
from skills_workspace._running.jobs import calls as job_calls
from skills_workspace._running.jobs.lifetime import adopt, place_for_a_job
from skills_workspace._running.planning import Plan, plan_for
from skills_workspace._running.results import as_output, told
from skills_workspace._running.started import Started
from skills_workspace._running.time_limits import CALL_SECONDS, TimeLimit, time_limit
from skills_workspace._running.work import Work
from skillwheel import FairLimiter, SkillError
from skillwheel.running import SkillCall

MAX_RUNNING = max(8, 2 * (os.cpu_count() or 1))

_running = FairLimiter(MAX_RUNNING)


async def execute(call: SkillCall, work: Work) -> str:
    """Returns the output, or raises `SkillError` with the output and the cause of the failure."""
    if work.is_script and call.in_hosted_sandbox:
        work = replace(work, models_code="your commands run in the same sandbox")
    try:
        with work.cleanup:
            if work.waiting == "a while":
                await job_calls.give_head_start(call)
            async with _running:
                job_calls.make_way(call, for_the_model=work.is_the_models)
                if not work.is_the_models and (other := job_calls.models_code_beside(call)):
                    work = replace(work, models_code=f"{other} is running, and could change what it uses")
                plan = await plan_for(call, work)
                output = await (_here(call, plan) if plan.command else _elsewhere(call, plan))
    except (WorkspaceError, OSError) as error:
        raise SkillError(f"{work.name} could not be started: {error}") from error
    except SkillError as failure:
        if work.waiting != "call" and (notes := await job_calls.news(call)):
            raise SkillError(as_output(str(failure), "", *notes)) from failure
        raise
    return output if work.waiting == "call" else as_output(output, "", *await job_calls.news(call))


async def _elsewhere(call: SkillCall, plan: Plan) -> str:
    assert call.folder.workspace is not None
    time = time_limit(plan.work.timeout, call.options["script_timeout"], as_job=False)
    async with reporting_changes(call.folder, call.folder.workspace):
        finished = await run_elsewhere(call.folder.workspace, plan.work, plan.given, time.seconds)
    return await told(call, call.skill, plan, time.explained(finished))


async def _here(call: SkillCall, plan: Plan) -> str:
    work, is_unset = plan.work, call.options["script_timeout"] is None
    in_background = work.waiting == "none"
    may_become_job = work.waiting == "a while" and is_unset and job_calls.model_has_job_tool(call)
    time = time_limit(work.timeout, call.options["script_timeout"], as_job=in_background or may_become_job)
    async with AsyncExitStack() as unless_adopted:
        if in_background:
            with place_for_a_job(call) as jobs:
                job = await adopt(call, jobs, await _start(call, plan, time, unless_adopted))
            unless_adopted.pop_all()
            return job_calls.introduce(call, job)
        started = await _start(call, plan, time, unless_adopted)
        is_inline = work.is_script and work.waiting == "call"  # Its output is part of a skill's instructions.
        with nullcontext() if is_inline else started.output.shown():
            patience = CALL_SECONDS if may_become_job and time.seconds > CALL_SECONDS else None
            await asyncio.wait([started.task], timeout=patience)
        if not started.task.done():
            try:
                with place_for_a_job(call) as jobs:
                    job = await adopt(call, jobs, started)
            except SkillError as error:
                started.stop(f"was stopped after {CALL_SECONDS:g} s, since it could not become a job ({error})")
                await started.ended()
            else:
                unless_adopted.pop_all()
                state = f"{work.name} has not ended after {CALL_SECONDS:g} s. {job_calls.introduce(call, job)}"
                return as_output(job.unread(), "", state, plan.note)
    return await told(call, call.skill, replace(plan, note=plan.note or started.loss), started.finished())


async def _start(call: SkillCall, plan: Plan, time: TimeLimit, stack: AsyncExitStack) -> Started:
    """Starts the process, which is killed when the stack closes."""
    room = await anyio.to_thread.run_sync(call.folder.room)
    started = Started(call, plan, time, room)
    stack.push_async_callback(started.ended)
    stack.callback(started.stop, "was stopped with its call")
    return started
