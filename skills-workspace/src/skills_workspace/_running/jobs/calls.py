"""What the model is told of its jobs, and what it may not do while one runs."""

from __future__ import annotations

import asyncio
from time import monotonic

import anyio.to_thread

from skills_workspace._running.jobs.lifetime import Job, jobs_of, known_jobs
from skills_workspace._running.jobs.record import JobRecord
from skills_workspace._running.results import as_output
from skills_workspace._running.started import running_beside
from skillwheel import SkillError
from skillwheel.running import SkillCall

MAX_WAIT_SECONDS = 600
HEAD_START_SECONDS = 2.0
"""A model often starts a server and calls it in one response, so a new job has this long before anything else runs."""


def can_have_jobs(call: SkillCall) -> bool:
    """Whether a process can outlast this call."""
    return not call.is_durable and call.folder.path is not None


def model_has_job_tool(call: SkillCall) -> bool:
    """Whether the model that made this call was offered `job`, whatever the application has filtered or renamed."""
    offered = call.ctx.tool_manager.tools if can_have_jobs(call) and call.ctx.tool_manager else None
    return any(name.endswith("workspace__job") for name in offered or ())


def models_code_beside(call: SkillCall) -> str | None:
    """Names a job of the conversation that still runs, or the model's code in another of its runs."""
    if job := next((job for job in known_jobs(call) if job.is_running), None):
        return f"job {job.number}"
    return "another command" if any(other.plan.work.is_the_models for other in running_beside(call)) else None


def make_way(call: SkillCall, *, for_the_model: bool) -> None:
    """Comes before anything runs or writes, since a script that is running could run whatever that leaves.

    Such a script loses the public network. Variables cannot be taken back, so this raises if one holds `script_env`.
    Two scripts that run alone cost each other nothing until one becomes a job.
    """
    jobs = {job.started: job for job in known_jobs(call)}
    running = [other for other in running_beside(call) if (for_the_model or other in jobs) and not other.task.done()]
    if holder := next((other for other in running if other.plan.holds_script_env), None):
        title = jobs[holder].title if holder in jobs else holder.plan.work.name
        fix = "Wait for it, or stop it, with `job`." if holder in jobs else "Another run started it. Try again later."
        raise SkillError(
            f"{title} has the application's `script_env`, so nothing else may run or write until it ends. {fix}"
        )
    for other in running:
        other.share_the_folder()


async def give_head_start(call: SkillCall) -> None:
    """Waits until each of the conversation's jobs has had its head start, or has ended."""
    for job in jobs.running() if (jobs := jobs_of(call)) else ():
        if (left := job.started.began + HEAD_START_SECONDS - monotonic()) > 0:
            await asyncio.wait([job.started.task], timeout=left)


def introduce(call: SkillCall, job: Job) -> str:
    """Returns how to go on with a job that has just been made."""
    ends = "the conversation goes idle" if call.agent_scope else "you give your final answer"
    usual = f"It runs as job {job.number}, until it ends or {ends}. Use `job` to wait for its output or to stop it."
    loss = " It loses the public network if you run or write anything meanwhile."
    return usual + loss if job.started.plan.holds_network and not job.started.plan.holds_script_env else usual


async def news(call: SkillCall) -> list[str]:
    """Reports the files that jobs have made, and returns a note for each job whose end the model has not heard of."""
    return list((await _news(call)).values())


async def _news(call: SkillCall) -> dict[int, str]:
    if call.folder.path is None:
        return {}
    jobs, notes = jobs_of(call), {}
    for job in list(jobs.by_number.values()) if jobs else ():
        call.folder.report(await job.take_files())
        if not job.is_running and not job.is_announced:
            job.is_announced, notes[job.number] = True, f"{job.ending()} `job` has its output."
    known = {job.number for job in known_jobs(call)}
    if jobs and jobs.starting:  # Its entry may be in the record already.
        return notes
    for number, untold in (await anyio.to_thread.run_sync(lambda: JobRecord(call.folder).take(known))).items():
        call.folder.report(untold["files"])
        notes[number] = untold["text"]
    return notes


async def follow(call: SkillCall, number: int, wait: float, stop: bool) -> str:
    """Returns a job's new output, after waiting for some or stopping the job."""
    call.keeps_end = True
    jobs = jobs_of(call)
    if jobs is None or (job := jobs.by_number.get(number)) is None:
        return await _of_one_that_is_gone(call, number)
    with job.started.output.shown():
        if stop:
            job.started.stop("was stopped")
            await job.started.ended()
        else:
            await job.started.wait_for_output(min(wait, MAX_WAIT_SECONDS))
    has_ended = job.is_announced = not job.is_running
    notes = await _news(call)
    if not has_ended and notes.pop(number, None) is None:
        output = job.unread()
        state = f"{job.title} is still running{'' if output else ', and has printed nothing new'}."
        return as_output(output, "", state, *notes.values())
    call.folder.report(await job.take_files())
    await anyio.to_thread.run_sync(lambda: JobRecord(call.folder).forget(number))
    jobs.by_number.pop(number, None)
    try:
        return as_output(await job.result(call), "", *notes.values())
    except SkillError as failure:
        raise SkillError(as_output(str(failure), "", *notes.values())) from failure


async def _of_one_that_is_gone(call: SkillCall, number: int) -> str:
    notes = await _news(call)
    if told := notes.pop(number, None):
        return as_output(told, "", *notes.values())
    if 1 <= number <= await anyio.to_thread.run_sync(lambda: JobRecord(call.folder).count()):
        return as_output(f"Job {number} has ended, and has no more output.", "", *notes.values())
    running = ", ".join(job.title for job in known_jobs(call) if job.is_running) or "none"
    raise SkillError(as_output(f"There is no job {number}. Running now: {running}.", "", *notes.values()))
