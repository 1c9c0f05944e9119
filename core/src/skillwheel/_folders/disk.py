"""The place on disk that holds every conversation's folders. Its layout is a stored format."""

from __future__ import annotations

import hashlib
import json
import os
import stat
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from skillwheel._errors import SkillError
from skillwheel._folders.store import STORE_VARIABLE, Store, open_store
from skillwheel._places import data_dir
from skillwheel.cache import make_private_folder
from skillwheel.trees import remove_tree, walk

LOCATION_VARIABLE = "SKILLWHEEL_FOLDERS"
TEMPORARY_SECONDS = 24 * 3600
SWEEP_SECONDS = 3600

_KINDS = ("files", "temporary", "records")


def conversation_key(conversation_id: str, user_id: str | None) -> str:
    """Returns the name of a conversation's folders. It is a hash, since a client may choose the id."""
    return hashlib.sha256(json.dumps([str(conversation_id), user_id and str(user_id)]).encode()).hexdigest()[:32]


class Disk(NamedTuple):
    """Holds `files`, `temporary`, `records` and `retention` under each conversation's key, and long `outputs`.

    Attributes:
        url: That of the store, if there is one. The disk then holds only working copies.
        keep_seconds: How long an unused conversation's files are kept, if not for ever.
        limit: The most bytes that one conversation's folder holds.
    """

    root: Path
    url: str | None
    keep_seconds: float | None
    limit: int

    @classmethod
    def at(
        cls, location: str | os.PathLike[str] | None, url: str | None, keep_seconds: float | None = None, limit: int = 0
    ) -> Disk:
        """Returns the one at a location, or at the usual one."""
        chosen = location or os.environ.get(LOCATION_VARIABLE) or data_dir() / "conversations"
        root, url = Path(chosen).expanduser().resolve(), url or os.environ.get(STORE_VARIABLE) or None
        _known[cls(root, url, None, 0)] = time.monotonic()
        return cls(root, url, keep_seconds, limit)

    @classmethod
    def holding(cls, key: str, identity: str, *, fetch: bool) -> Disk:
        """Returns where this process has a conversation's files, which were written in the place with this identity."""
        known = [*sorted(_known.copy(), key=_known.__getitem__, reverse=True), cls.at(None, None)]
        for disk in sorted(known, key=lambda disk: not disk.has_identity(identity)):
            if fetch and disk.store:
                disk.store.working_copy(key, None)
            if disk.has_identity(identity) or any((disk.root / kind / key).exists() for kind in ("files", "records")):
                return disk
        return known[0]

    @property
    def store(self) -> Store | None:
        """The store that `store=` names."""
        return open_store(self.url, self.root) if self.url else None

    def make(self, *names: str) -> Path:
        """Returns a folder in it, made if need be."""
        try:
            make_private_folder(self.root)
            make_private_folder(folder := self.root.joinpath(*names))
        except OSError as error:
            fix = f"Give `folders=`, or set {LOCATION_VARIABLE}, to a place that can be written."
            raise SkillError(f"The working folder cannot be made in {self.root}: {error.strerror}. {fix}") from error
        return folder

    def identity(self) -> str:
        """Returns a word that is the same for all who share this place, and for nobody else."""
        marks = self.root / "identity"
        if not (marks.is_dir() and os.listdir(marks)):  # It is made by renaming, as Windows replaces no folder.
            draft = self.make("outputs", word := os.urandom(8).hex())
            (draft / word).touch()
            with suppress(OSError):  # Another worker was first.
                draft.replace(marks)
        return min(os.listdir(marks))

    def has_identity(self, word: str) -> bool:
        """Whether this is the place whose `identity` that is."""
        return os.path.isfile(self.root / "identity" / word)

    @contextmanager
    def in_use(self, key: str) -> Iterator[None]:
        """Keeps a conversation's folders from being cleared, and removes them afterwards if they hold nothing."""
        # One that the application asked for stays, since it may be about to put a file there.
        removable = _KINDS[1:] if (self.root / "files" / key).exists() else _KINDS
        try:
            while True:
                with _locked(self.make("records", key), exclusive=False) as held:
                    if held:
                        os.utime(self.root / "records" / key)
                        yield
                        return
        finally:
            with _locked(self.root / "records" / key, exclusive=True) as alone:
                for kind in removable if alone else ():
                    _remove_if_empty(self.root / kind / key)
            self.mark_used(key)

    def mark_used(self, key: str) -> None:
        """Notes the use of a conversation's files, with their own retention, since applications may share a disk."""
        with suppress(OSError):
            os.utime(self.root / "files" / key)
            if self.keep_seconds is None or self.url:  # A store has the retention itself.
                (self.root / "retention" / key).unlink()
            else:
                (self.make("retention") / key).write_text(str(self.keep_seconds))

    def delete(self, key: str) -> None:
        """Deletes all that is kept for a conversation, or raises."""
        if self.store:
            self.store.delete_conversation(key)
        self._delete_here(key)

    def _delete_here(self, key: str) -> None:
        paths = [*(self.root / kind / key for kind in _KINDS), *self.root.glob(f"outputs/{key}-*")]
        if left := [path for path in paths if not remove_tree(path)]:
            raise SkillError(f"Some files in {left[0]} could not be deleted. They are in use, or are another user's.")
        remove_tree(self.root / "retention" / key)

    def unused(self, seconds: float, kind: str = "files") -> list[str]:
        """Returns the keys of the conversations that have a folder of this kind, and were not used for so long."""
        keys = [path.name for path in self.root.glob(f"{kind}/*")]
        return [key for key in keys if _idle_seconds(self.root / any_kind / key for any_kind in _KINDS) >= seconds]

    def sweep(self) -> None:
        """Clears old temporary files and empty folders, and conversations past their retention."""
        for output in self.root.glob("outputs/*"):
            if _idle_seconds([output]) > TEMPORARY_SECONDS:
                remove_tree(output)
        for key in self.unused(TEMPORARY_SECONDS, "temporary"):
            remove_tree(self.root / "temporary" / key)
        for kind in ("files", "records"):
            for key in self.unused(TEMPORARY_SECONDS, kind):
                _remove_if_empty(self.root / kind / key)
        for mark in self.root.glob("retention/*"):
            with suppress(OSError, ValueError, SkillError):
                if _idle_seconds(self.root / kind / mark.name for kind in _KINDS) > float(mark.read_text()):
                    self._delete_here(mark.name)

    def sweep_if_due(self) -> None:
        """Sweeps in the background, if nobody who shares the place has for an hour."""
        mark = self.root / "swept"
        if _idle_seconds([mark]) > SWEEP_SECONDS:
            mark.touch()
            threading.Thread(target=self.sweep, name="skillwheel-sweep", daemon=True).start()


_known: dict[Disk, float] = {}
"""When this process last asked for each. A history names no path, so its files are looked for in these."""


def _idle_seconds(paths: Iterable[Path]) -> float:
    latest = 0.0
    for path in paths:
        with suppress(OSError):
            latest = max(latest, path.stat().st_mtime)
    return time.time() - latest


@contextmanager
def _locked(folder: Path, *, exclusive: bool) -> Iterator[bool]:
    """Yields whether the lock is held on a folder that still exists. An exclusive lock is never waited for."""
    with ExitStack() as stack:
        held = True
        if sys.platform != "win32":  # Windows itself keeps a folder that is in use.
            import fcntl

            try:
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
                held = os.path.samestat(os.fstat(descriptor), folder.stat())
            except (BlockingIOError, FileNotFoundError):
                held = False
            except OSError:
                held = not exclusive  # With no locks on this file system, nothing is cleared.
        yield held


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        if folder.parent.name == "temporary" and _holds_only_our_folders(folder):
            remove_tree(folder)
        folder.rmdir()


def _holds_only_our_folders(temporary: Path) -> bool:
    """Ours are the homes, `tmp`, and the sandbox's mount points in it. An empty folder that a command made is kept."""
    for entry in walk(temporary, grant=0o500):
        _, *inner = parts = (entry.path or "//").split("/")
        is_ours = not inner or (parts[:-1] == ["tmp"] and os.path.lexists(f"/tmp/{inner[0]}"))
        if not (is_ours and stat.S_ISDIR(entry.status.st_mode)):
            return False
    return True
