"""A conversation's files as the application reaches them, and the record of those that a run produced."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import anyio.to_thread
from pydantic_ai import ModelMessage, RunContext, ToolReturnPart
from pydantic_ai.workspaces import Workspace, WorkspaceBackend

from skillwheel import _lazy
from skillwheel._agent import parts
from skillwheel._agent.history.reading import metadata_entries, noted_entries
from skillwheel._calls.run_context import emit_as_application
from skillwheel._errors import SkillError, SkillNotFoundError
from skillwheel._host.host import Host

if TYPE_CHECKING:
    from skillwheel._calls.operations import Operations, ProducedFile


class ConversationFiles:
    """The methods that the toolset and the capability share. Give each the `user_id` that the runs have."""

    if TYPE_CHECKING:

        @property
        def host(self) -> Host: ...

    def folder(self, conversation_id: str, user_id: str | None = None) -> Path:
        """Returns a conversation's working folder, made if need be."""
        if self.host.options["folders"] is False:
            return Path.cwd()
        disk, key = self.host.disk, _lazy.disk.conversation_key(conversation_id, user_id)
        if disk.store:
            disk.store.working_copy(key, disk.keep_seconds)
        folder = disk.make("files", key)
        disk.mark_used(key)
        return folder

    async def read_file(
        self, conversation_id: str, path: str, user_id: str | None = None, *, workspace: WorkspaceBackend | None = None
    ) -> bytes:
        """Returns a file of a conversation, for a download. A path or a link that leads out raises `SkillError`."""
        if workspace is None and (store := self.store):
            key, disk = _lazy.disk.conversation_key(conversation_id, user_id), self.host.disk
            data = await anyio.to_thread.run_sync(store.read_alone, key, str(path), disk.limit, disk.keep_seconds)
            if data is not None:
                return data
        async with self._files_of(conversation_id, user_id, workspace) as folder:
            return await folder.read_bytes(path, self.host.options["folder_limit"])

    async def write_file(
        self,
        conversation_id: str,
        path: str,
        data: bytes,
        user_id: str | None = None,
        *,
        workspace: WorkspaceBackend | None = None,
    ) -> None:
        """Makes or replaces a file of a conversation, for an upload. With a store, it is stored when this returns."""
        async with self._files_of(conversation_id, user_id, workspace) as folder:
            await folder.write_bytes(path, data)

    @asynccontextmanager
    async def _files_of(
        self, conversation_id: str, user_id: str | None, backend: WorkspaceBackend | None
    ) -> AsyncIterator[_lazy.working.WorkingFolder]:
        if self.host.options["folders"] is False and backend is None:
            raise SkillError("With `folders=False`, a conversation has no files of its own.")
        workspace = backend if backend is None or isinstance(backend, Workspace) else Workspace(backend)
        key = _lazy.disk.conversation_key(conversation_id, user_id)
        folder = _lazy.working.WorkingFolder(key, self.host.disk, workspace, private=backend is None)
        try:
            yield folder
        except SkillNotFoundError as error:
            if folder.existed is False and self.store is None:
                fix = "If another replica has them, give every replica the same `store=`."
                raise SkillNotFoundError(f"{error} This machine has no files for the conversation. {fix}") from None
            raise
        finally:
            await folder.finish()

    @property
    def store(self) -> _lazy.disk.Store | None:
        """What the application's replicas share, if it gave `store=`."""
        return self.host.disk.store

    def delete_folder(self, conversation_id: str, user_id: str | None = None) -> None:
        """Deletes a conversation's files, in the store too. It raises `SkillError` if any are left."""
        self.host.disk.delete(_lazy.disk.conversation_key(conversation_id, user_id))


class _Result(Protocol):
    @property
    def run_id(self) -> str: ...
    def all_messages(self) -> list[ModelMessage]: ...
    def new_messages(self) -> list[ModelMessage]: ...


def files_produced(result: _Result, *, deliverables: bool = False) -> list[Path]:
    """Returns the files that a run made or changed in its working folder, and that are still there.

    With `deliverables`, it returns only those that were marked as being for the user.
    For a workspace on another machine, the paths are relative to it.
    """
    results = (part for message in result.new_messages() for part in message.parts if isinstance(part, ToolReturnPart))
    noted = (entry for message in result.all_messages() for entry in noted_entries(message))
    entries = [entry for part in results for entry in metadata_entries(part)]
    entries += [entry for entry in noted if entry.get("run_id") == result.run_id]
    entries += [message.metadata or {} for message in result.all_messages() if message.run_id == result.run_id]
    files = [_lazy.operations.ProducedFile(**record) for entry in entries for record in entry.get(parts.FILES_KEY, ())]
    gone = {Path(name) for name, file in {file.relative_path: file for file in files}.items() if file.removed}
    wanted = [file for file in files if file.deliverable or not deliverables]
    with _lazy.outside_sandbox():  # Finding the folders imports modules that a workflow's sandbox would break.
        paths = [path for path in dict.fromkeys(_lazy.transfers.paths_of(wanted)) if path not in gone]
    # A later command may have left a link in a file's place, to have the application send out one of its own.
    return [path for path in paths if not path.is_absolute() or (os.path.isfile(path) and path.resolve() == path)]


def carry(ctx: RunContext[Any], key: str, value: object) -> None:
    """Moves what a run must not forget to its newest request, which no compaction or trimming has taken away."""
    for message in takewhile(lambda message: message.run_id == ctx.run_id, reversed(ctx.messages)):
        if message.metadata and message.metadata.pop(key, None):
            break
    ctx.messages[-1].metadata = (ctx.messages[-1].metadata or {}) | {key: value}


async def take_produced(operations: Operations, ctx: RunContext[Any], skill: str) -> list[dict[str, Any]]:
    """Emits an event for each file that was produced since the last call, and returns their records."""
    produced, operations.produced[:] = list(operations.produced), []
    for file in (file for file in produced if not file.removed):
        await emit_as_application(
            ctx, _lazy.events.FileProducedEvent(skill=skill, path=file.name, deliverable=file.deliverable)
        )
    return as_records(produced)


def as_records(produced: list[ProducedFile]) -> list[dict[str, Any]]:
    """Returns files as the history keeps them."""
    return [
        {name: value for name, value in vars(file).items() if value} for file in _lazy.transfers.for_history(produced)
    ]
