"""The files that the user attached: when they are saved, and what the model is told of them."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import anyio.to_thread
from pydantic_ai import BinaryContent, RunContext, UserPromptPart
from pydantic_ai.messages import OperatorSource

from skillwheel import _lazy
from skillwheel._agent import parts
from skillwheel._agent.history.reading import Recalled, attachments_in
from skillwheel._calls.run_context import carry
from skillwheel._host.host import Host
from skillwheel._names import one_line

if TYPE_CHECKING:
    from skillwheel._calls.operations import Operations, Upload

logger = logging.getLogger("skillwheel")

_MISSING = (
    "Files from earlier in this conversation are not in the working folder. They were deleted, or are on another "
    "server, which the application can share with `store=`. An attachment may lack the edits that were made to it. "
    "Tell the user if that matters."
)


class Attachments:
    """They are saved when the first skill that works on files needs them, or when they leave the history."""

    def __init__(self, host: Host, operations: Operations, known: Recalled, new: Sequence[BinaryContent]) -> None:
        self._host, self._operations = host, operations
        self._told, self._trimmed, self._written_on = known.saved, dict(known.trimmed), known.written_on
        self._waiting: list[Upload] = [*((file, False) for file in known.attachments), *((file, True) for file in new)]
        self._unchecked: dict[str, Upload] = {}
        self._skills: set[str] = set()
        self._saving = asyncio.Lock()

    async def offer(self, ctx: RunContext[Any], skill: str) -> None:
        """Does as `share` for a skill that is loaded. Those that an earlier run saved are checked only for a call."""
        self._skills.add(skill)
        await self.share(ctx, skill, check=ctx.in_durable_context)

    async def before_call(self, ctx: RunContext[Any], skill: str) -> None:
        """Puts back any that the folder lacks, if the skill works on files."""
        if skill in self._skills:
            await self.share(ctx, skill)

    async def share(self, ctx: RunContext[Any], skill: str = "", *, check: bool = True) -> None:
        """Saves those that the folder lacks, and tells the model any path that it has not been told."""
        async with self._saving:
            uploads, self._waiting = self._unchecked | await _by_key(ctx, self._waiting), []
            self._unchecked = {
                key: one for key, one in uploads.items() if not check and key in self._told and not one[1]
            }
            paths, problems = await self._save(
                ctx, skill, {k: v for k, v in uploads.items() if k not in self._unchecked}
            )
            told, self._told = self._told, self._trimmed | self._told | paths
            if self._told != told or problems:
                self._tell(ctx, self.describe(), *problems)

    async def _save(
        self, ctx: RunContext[Any], skill: str, uploads: dict[str, Upload]
    ) -> tuple[dict[str, str], list[str]]:
        saved = await self._operations.save(ctx, skill, list(uploads.values())) if uploads else []
        problems = {f"An attachment was not saved: {error}": None for error in saved if not isinstance(error, str)}
        return {key: path for key, path in zip(uploads, saved, strict=True) if isinstance(path, str)}, list(problems)

    async def keep_trimmed(self, ctx: RunContext[Any]) -> None:
        """Saves those that a history processor took away before any skill needed them, and notes their paths."""
        if self._waiting and self._host.menu.text:
            prompts = (part for message in ctx.messages for part in message.parts if isinstance(part, UserPromptPart))
            left = {id(file.data) for prompt in prompts for file in attachments_in(prompt.content)}
            gone = [upload for upload in self._waiting if id(upload[0].data) not in left]
            self._waiting = [upload for upload in self._waiting if id(upload[0].data) in left]
            paths, problems = await self._save(ctx, "", await _by_key(ctx, gone))
            self._trimmed |= paths
            for problem in problems:
                logger.warning("%s", problem)
        if self._trimmed:
            carry(ctx, parts.TRIMMED_KEY, dict(self._trimmed))

    def tell_if_missing(self, ctx: RunContext[Any]) -> None:
        """Tells the model, after the first call that used the folder, if the history's files are not in it."""
        if self._written_on is not None and (found := self._operations.found_folder) is not None:
            disk, written_on, self._written_on = self._host.disk, self._written_on, None
            if not found or (written_on and not disk.url and not disk.has_identity(written_on)):
                self._tell(ctx, _MISSING, self.describe())

    def _tell(self, ctx: RunContext[Any], *sentences: str) -> None:
        text = " ".join(filter(None, sentences))
        ctx.enqueue(parts.FilesPart(content=text, source=OperatorSource(), attachments=dict(self._told)))

    def describe(self) -> str:
        """Returns a sentence with the path of each one that is saved, or nothing."""
        names = ", ".join(f"`{one_line(str(path))}`" for path in self._told.values())
        return names and f"The user's attachments are saved in the working folder as {names}."


async def _by_key(ctx: RunContext[Any], uploads: Sequence[Upload]) -> dict[str, Upload]:
    def by_key() -> dict[str, Upload]:
        return {_lazy.transfers.attachment_key(upload[0]): upload for upload in uploads}

    # Workflow code has no threads, and its engine takes no large file.
    return await anyio.to_thread.run_sync(by_key) if uploads and not ctx.in_durable_context else by_key()
