"""The folder in which one conversation's files are read and made."""

from __future__ import annotations

import asyncio
import hashlib
import itertools
import os
import stat
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import cached_property
from pathlib import Path

import anyio.to_thread
from pydantic_ai import workspaces

from skillwheel._errors import SkillError, SkillNotFoundError
from skillwheel._folders.disk import Disk
from skillwheel._folders.local import BLOCK_BYTES, Snapshot, safe_name, split_suffix, take_snapshot, without_tools_files
from skillwheel._folders.store import WorkingCopy
from skillwheel._format.files import is_env_file
from skillwheel._names import one_line
from skillwheel.trees import open_inside, try_lock, writing_inside

MAX_READ_BYTES = 100 * 1024 * 1024

_LOCAL_BACKENDS = (workspaces.LocalWorkspaceBackend, workspaces.WindowsWorkspaceBackend)


class WorkingFolder:
    """A conversation's private folder, or else the run's workspace or the current folder. `working_folder` gives it.

    Paths are relative to it, or absolute inside it. One that leads out, through a link too, raises `SkillError`.

    Attributes:
        private: Whether skillwheel made it for this conversation alone.
        workspace: The pydantic-ai workspace that the run has, if any.
        existed: Whether a private one existed when the call first used it, or None until then.
        deliverables: The relative paths that `deliver` was given.
        removed: Those of the files that this call deleted in a workspace on another machine.
    """

    def __init__(self, key: str, disk: Disk, workspace: workspaces.Workspace | None, *, private: bool) -> None:
        self.private, self.workspace = private, workspace
        self.existed: bool | None = None
        self.deliverables: set[str] = set()
        self.removed: list[str] = []
        self._key, self._disk = key, disk
        self._held, self._lock = ExitStack(), threading.RLock()
        self._copy: WorkingCopy | None = None
        self._before: Snapshot | None = None
        self._room: int | None = None
        self._written: dict[str, None] = {}
        self._admitted: set[str] = set()
        self._numbers: dict[str, Iterator[int]] = {}
        self._watching = self._holding = False

    @cached_property
    def path(self) -> Path | None:
        """Where it is on this machine, or None for a workspace elsewhere. `prepare` makes it."""
        if self.workspace is None:
            return self._disk.root / "files" / self._key if self.private else Path.cwd().resolve()
        backend = self.workspace.backend
        return Path(backend.ref.id).resolve() if isinstance(backend, _LOCAL_BACKENDS) else None

    def prepare(self) -> None:
        """Makes the folder if need be, and starts to watch for the files that this call produces. It blocks."""
        if self.private:
            self._make("files")
        with self._lock:
            if not self._watching:
                self._watching, self._before = True, self._snapshot()

    def temporary(self) -> Path:
        """Makes and returns the conversation's folder for `home` and `tmp`, which expires a day after its last use."""
        self._make("temporary", "home")
        return self._make("temporary", "tmp").parent

    def records(self) -> Path:
        """Makes and returns a folder for notes on the conversation. It lasts as its files do. No command sees it."""
        return self._make("records")

    def _make(self, kind: str, *inner: str) -> Path:
        self._fetch()
        with self._lock:
            if not self._holding:
                self._held.enter_context(self._disk.in_use(self._key))
                self._holding = True
                self._disk.sweep_if_due()
        return self._disk.make(kind, self._key, *inner)

    def _fetch(self) -> None:
        if self._copy is None and (store := self._disk.store):  # With no lock, since it may wait for the event loop.
            copy = store.working_copy(self._key, self._disk.keep_seconds)
            self._copy = self._copy or copy
        with self._lock:
            if self.private and self.existed is None:
                self.existed = os.path.isdir(self._disk.root / "files" / self._key)

    def room(self) -> int | None:
        """Prepares the folder, and returns how many more bytes a private one may hold, temporary files included."""
        self.prepare()
        if self.private:
            listed = self._before if self._room is None else None  # A call measures before it writes or runs anything.
            snapshots = listed or self._snapshot(), take_snapshot(self._disk.root / "temporary" / self._key)
            self._room = self._disk.limit - sum(found.used for found in snapshots if found)
        return self._room

    async def read_bytes(self, path: str | os.PathLike[str], limit: int = MAX_READ_BYTES) -> bytes:
        """Returns a file's content, unless it is over `limit` bytes."""

        def read() -> bytes:
            root, real = self._locate(path)
            with open_inside(root, real.relative_to(root).as_posix()) as file:
                if self.private:
                    self._disk.mark_used(self._key)
                return file.read(min(os.fstat(file.fileno()).st_size, limit) + 1)

        with _explained("read", path):
            if self.path is None:
                assert self.workspace is not None
                data = await self.workspace.read_bytes(os.fspath(path))
            else:
                data = await anyio.to_thread.run_sync(read)
        if len(data) > limit:
            raise SkillError(f"{_shown(path)} is over the limit of {limit:,} bytes.")
        return data

    async def exists(self, path: str | os.PathLike[str]) -> bool:
        """Whether there is a file or folder at a path."""
        with _explained("looked for", path):
            if self.path is None:
                assert self.workspace is not None
                return await self.workspace.exists(os.fspath(path))
            return await anyio.to_thread.run_sync(lambda: self._locate(path)[1].exists())

    async def write_bytes(self, path: str | os.PathLike[str], data: bytes) -> None:
        """Makes or replaces a file, and the folders above it."""
        with _explained("written", path):
            async with self._turn_at(path):
                await self._write(os.fspath(path), data, replace=True)

    async def update(self, path: str | os.PathLike[str], change: Callable[[bytes], bytes]) -> None:
        """Replaces a file with what `change` makes of its content, and loses no other run's or replica's update.

        `change` runs in a thread, and runs again if another replica was first.
        """
        with _explained("written", path):
            async with self._turn_at(path):
                while True:
                    data = await anyio.to_thread.run_sync(change, await self.read_bytes(path))
                    name = await self._write(os.fspath(path), data, replace=True)
                    if not self._copy or await anyio.to_thread.run_sync(self._copy.save, f"files/{name}"):
                        return

    @asynccontextmanager
    async def _turn_at(self, path: str | os.PathLike[str]) -> AsyncIterator[None]:
        """Waits until no other call on this machine writes a file. It waits in no thread, since those are few."""
        if self.workspace and self.path is None:
            place = f"{self.workspace.ref} {await self.workspace.resolve(os.fspath(path))}"
        else:
            place = str(await anyio.to_thread.run_sync(self.locate, path))
        lock = self._disk.make("locks") / hashlib.sha256(os.fsencode(place.lower())).hexdigest()
        while (held := try_lock(lock)) is None:  # noqa: ASYNC110 (another process may hold it)
            await anyio.sleep(0.005)
        with held:
            yield

    async def save(self, name: str, data: bytes) -> str:
        """Saves a file under a safe form of this name that no other file has, and returns that name."""
        stem, suffix = split_suffix(plain := safe_name(name))
        for number in self._numbers.setdefault(plain, itertools.count(1)):
            with _explained("saved", candidate := plain if number == 1 else f"{stem}-{number}{suffix}"):
                try:
                    await self._write(candidate, data, replace=False)
                except FileExistsError:
                    continue
            break
        return candidate

    async def _write(self, path: str, data: bytes, *, replace: bool) -> str | None:
        """Returns the file's relative path, unless it is a temporary file."""

        def write() -> str | None:
            root, real = self._locate(path)
            assert self.path is not None
            if not replace and os.path.lexists(self.path / path):
                raise FileExistsError
            # Measuring at every write would make many files quadratic, so it is done only when room seems short.
            room = self._room if (self._room or 0) > len(data) else self.room()
            if room is not None and len(data) > room + (real.stat().st_size if real.is_file() else 0):
                limit = f"{self._disk.limit:,} bytes (`folder_limit`)"
                raise SkillError(f"The working folder would pass its limit of {limit}. Delete some files.")
            with writing_inside(root, name := real.relative_to(root).as_posix(), replace=replace) as file:
                file.write(data)
            self._room = room and room - len(data) - BLOCK_BYTES
            return name if root == self.path else None

        if self.workspace is not None and self.workspace.read_only:
            raise SkillError("The workspace is read-only.")
        if self.path is None:
            assert self.workspace is not None
            if not replace and await self.workspace.exists(path):
                raise FileExistsError
            await self.workspace.write_bytes(path, data)
        name = await anyio.to_thread.run_sync(write) if self.path else await self._relative(path)
        self.report([name] if name else [])
        return name

    async def _relative(self, path: str) -> str | None:
        """Returns a path from the top of the working folder, or None if it does not lie in it."""
        if self.workspace and self.path is None:
            paths = self.workspace.paths
            name = paths.relpath(await self.workspace.resolve(path), await self.workspace.working_dir())
            return None if name.split(paths.sep)[0] == ".." else name.replace(paths.sep, "/")
        root, real = await anyio.to_thread.run_sync(self._locate, path)
        return real.relative_to(root).as_posix() if root == self.path else None

    def report(self, names: Iterable[str]) -> None:
        """Counts files as produced by this call, given their relative paths, where it cannot see them change."""
        self._written |= dict.fromkeys(names)

    async def deliver(self, path: str | os.PathLike[str]) -> None:
        """Marks a file as one that is for the user. It counts as produced by this call."""
        with _explained("delivered", path):
            if (name := await self._relative(os.fspath(path))) is None:
                raise SkillError(f"{_shown(path)} will not be kept. Move it into the working folder first.")
            if self.workspace and self.path is None:
                is_file = not (await self.workspace.stat(name)).is_dir
            else:
                is_file = stat.S_ISREG(self.locate(name).stat().st_mode)
        if not is_file:
            raise SkillError(f"{_shown(path)} is not a file. Name the files in it, or make an archive of them.")
        self.deliverables.add(name)

    def locate(self, path: str | os.PathLike[str]) -> Path:
        """Returns where a path leads, for a folder on this machine. It blocks."""
        with _explained("looked for", path):
            return self._locate(path)[1]

    def admit(self, real_path: str) -> None:
        """Lets this call use one file or folder outside, which the application or the user has granted."""
        self._admitted.add(real_path)

    def _locate(self, path: str | os.PathLike[str]) -> tuple[Path, Path]:
        """Returns the folder that a path lies in, and the path with its links resolved."""
        assert self.path is not None
        if self.private:
            self._fetch()
        text, temporary = os.fspath(path), self._disk.root / "temporary" / self._key
        if (real := Path(text)).is_absolute() and str(real) in self._admitted and not is_env_file(real.name):
            return Path(real.anchor), real  # It is opened from there, so that no link on the way is followed.
        roots = (self.path, temporary / "home", temporary / "tmp")
        if not any(Path(text).is_relative_to(root) for root in roots):
            # As a confined command sees them.
            for prefix, inner in (("~/", "home"), ("/tmp/", "tmp")):
                if text.startswith(prefix):
                    text = f"{self.temporary()}/{inner}/{text.removeprefix(prefix)}"
                    break
        real = Path(os.path.realpath(self.path / text))
        root = next((root for root in roots if real.is_relative_to(root)), None)
        if root is None:
            raise SkillError(f"{_shown(path)} is outside the working folder. Give a path inside it.")
        is_anothers = root == self.path and real.is_relative_to(self._disk.root)
        if not self.private and (is_env_file(real.name) or is_anothers):
            raise SkillError(f"{_shown(path)} is private to the application.")
        return root, real

    def _snapshot(self) -> Snapshot | None:
        return take_snapshot(self.path, ours=self.private) if self.path else None

    def twin(self) -> WorkingFolder:
        """Returns the same folder for work that outlasts this call. Whoever asks must `prepare` and `finish` it."""
        return WorkingFolder(self._key, self._disk, self.workspace, private=self.private)

    async def changes(self) -> list[str]:
        """Stores what has changed, and returns the relative paths of the files produced since it was last asked."""

        def look() -> Iterable[str]:
            if self._copy:
                self._copy.save()
            if (before := self._before) is None or (after := self._snapshot()) is None:
                return self._written
            self._before = after
            changed = {*self._written, *(name for name, now in after.files.items() if before.files.get(name) != now)}
            return without_tools_files(changed & after.files.keys(), after)

        names = await anyio.to_thread.run_sync(look) if self._copy or self._before else self._written
        self._written = {}
        return [*names, *sorted(self.deliverables.difference(names))]

    async def finish(self) -> list[str]:
        """Ends the call that it was made for, and returns its `changes`."""
        with anyio.CancelScope(shield=True):
            try:
                names = await self.changes()
            except SkillError:
                if not ((task := asyncio.current_task()) and task.cancelling()):
                    raise
                names = []  # An error would take the place of the cancellation. The next call stores them.
            finally:
                if self._holding:
                    self._holding = False
                    await anyio.to_thread.run_sync(self._held.close)
        return names


def _shown(path: str | os.PathLike[str]) -> str:
    return repr(one_line(os.fspath(path), 200))


@contextmanager
def _explained(verb: str, path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise SkillNotFoundError(f"There is no file {_shown(path)} in the working folder.") from None
    except (OSError, ValueError, workspaces.WorkspaceError) as error:
        raise SkillError(f"{_shown(path)} cannot be {verb}: {getattr(error, 'strerror', None) or error}.") from error
