"""A conversation's files as the application reaches them."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread
from pydantic_ai.workspaces import Workspace, WorkspaceBackend

from skillwheel import _lazy
from skillwheel._errors import SkillError, SkillNotFoundError
from skillwheel._host.host import Host

if TYPE_CHECKING:
    from skillwheel._folders.store import Store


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
    def store(self) -> Store | None:
        """What the application's replicas share, if it gave `store=`."""
        return self.host.disk.store

    def delete_folder(self, conversation_id: str, user_id: str | None = None) -> None:
        """Deletes a conversation's files, in the store too. It raises `SkillError` if any are left."""
        self.host.disk.delete(_lazy.disk.conversation_key(conversation_id, user_id))
