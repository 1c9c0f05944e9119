"""A script or command that runs on this machine, in a task of its own so that it can outlast its call."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic

import anyio

from skills_workspace._running.output import Output
from skills_workspace._running.planning import Plan
from skills_workspace._running.time_limits import TimeLimit
from skills_workspace.sandbox import Finished, Limits, Process, SandboxError
from skillwheel import SkillError
from skillwheel.running import SkillCall

QUIET_SECONDS = 1.0
"""New output is handed over once no more has come for this long, so that a burst takes one call."""

_running: dict[Started, Path] = {}


def running_beside(call: SkillCall) -> list[Started]:
    """Returns what runs in this process for the call's conversation: its jobs, and the calls of its other runs."""
    place = _place(call) if _running else None
    return [started for started, its_place in _running.copy().items() if its_place == place]


def _place(call: SkillCall) -> Path:
    return call.folders_root / call.conversation


class Started:
    """One process, from its start to its end.

    Attributes:
        folder: The view of the working folder through which its size is watched.
        needs: A file whose deletion means that the conversation is gone.
        began: When it was started, by the monotonic clock.
        loss: What it has lost since it started, as a sentence.
        task: It ends when the process has, and cancelling it kills the process.
    """

    def __init__(self, call: SkillCall, plan: Plan, time: TimeLimit, room: int | None) -> None:
        assert plan.command is not None
        self.plan, self.folder, self.output = plan, call.folder, Output(plan.hidden)
        self.needs: Path | None = None
        self.began, self.loss = monotonic(), ""
        self._time, self._limit = time, call.options["folder_limit"]
        self._least = None if room is None else min(room, 0)  # A folder that is over its limit may still be cleared.
        command = replace(plan.command, limits=Limits(time.seconds, watch=self._watch))
        self._process = Process(command, on_output=self.output.add, on_connection=plan.on_connection)
        self._cleanup = plan.work.cleanup.pop_all()
        self.task = asyncio.create_task(self._run(), name="skillwheel-process")
        _running[self] = _place(call)
        self.task.add_done_callback(lambda _: _running.pop(self))

    async def _run(self) -> Finished | SkillError:
        try:
            return self._time.explained(await self._process.run())
        except (SandboxError, SkillError, OSError) as error:
            return SkillError(str(error))
        finally:
            self.output.close()
            self._cleanup.close()

    def _watch(self) -> str | None:
        if self.needs and not self.needs.exists():
            return "lost its conversation's folder"
        if self._least is not None and (self.folder.room() or 0) < self._least:
            return f"took the working folder past its limit of {self._limit:,} bytes (`folder_limit`)"
        return None

    def finished(self) -> Finished:
        """Returns how it ended, or raises if it could not start."""
        if self.task.cancelled():
            return Finished(1, "", "", "was stopped when the application's event loop closed", "request")
        if isinstance(outcome := self.task.result(), SkillError):
            raise outcome
        return outcome

    def stop(self, reason: str) -> None:
        """Has it killed, with this reason, unless it has ended."""
        self._process.stop(reason)

    def share_the_folder(self) -> None:
        """Takes away the network that it had only while the model's code could not run with it."""
        if self.plan.holds_network:
            self._process.withdraw_public_network()
            self.loss = "It lost the public network when you ran or wrote something beside it."

    async def ended(self) -> None:
        """Waits for the end of one that was stopped, even while the run is being cancelled."""
        with anyio.CancelScope(shield=True):
            await asyncio.wait([self.task])

    async def wait_for_output(self, seconds: float) -> None:
        """Waits until it has printed something and paused, or has ended, or the time is up."""
        grew = self.output.grew
        with anyio.move_on_after(seconds):
            if not self.task.done():
                await grew.wait()
            while grew.is_set() and not self.task.done():
                grew.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(grew.wait(), QUIET_SECONDS)
