"""Keeps users' zips unpacked in the cache, each under its digest, so that a later run only looks them up."""

from __future__ import annotations

import errno
import os
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from skillwheel import Origin, Skill, SkillError, cache_dir
from skillwheel._remote.index_archives import unpack_archive
from skillwheel._remote.own.packing import fingerprint, zip_of
from skillwheel._remote.unpacking import MAX_SKILL_BYTES, too_large
from skillwheel.cache import make_private_folder, remove
from skillwheel.files import read_bytes
from skillwheel.plugin import SkillFolder

MAX_REMEMBERED = 4096
MAX_SHELF_BYTES = 2 * 1024**3

_PASSING_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EIO, errno.EACCES, errno.ENOENT)
"""These are the machine's and not the zip's, so they are not remembered."""

_BLOCK_BYTES = 4096
_BYTES_BETWEEN_MEASURES = MAX_SHELF_BYTES // 64
"""Measuring the shelf for every zip would make each cost more than the last."""


class Unpacked(NamedTuple):
    """The skills in one zip, why any others were skipped, and the file whose time says when they were last used."""

    skills: Sequence[Skill]
    problems: Sequence[str]
    mark: str | None = None
    size: int = 0


class Shelf:
    """Threads may share one. Skills are found by their content, so no user can name another's."""

    def __init__(self) -> None:
        self._remembered: OrderedDict[object, Unpacked] = OrderedDict()
        self._lock = threading.Lock()
        self._unmeasured = _BYTES_BETWEEN_MEASURES

    def known(self, source: bytes | Path) -> Unpacked | None:
        """Returns what `take` would, if that needs nothing unpacked."""
        with suppress(SkillError):
            return self._recall(_key(source))
        return None

    def take(self, source: bytes | Path) -> Unpacked:
        """Returns the skills of a zip or a folder. It blocks."""
        try:
            key = _key(source := _real(source))
        except SkillError as error:
            return Unpacked((), [str(error)])
        if (unpacked := self._recall(key)) is None:
            try:
                unpacked = self._unpack(source if isinstance(source, bytes) else zip_of(source))
            except OSError as error:
                return Unpacked((), [f"this server cannot unpack it now: {error.strerror}."])
            except SkillError as error:
                unpacked = Unpacked((), [str(error)])
                if getattr(error.__cause__, "errno", None) in _PASSING_FAULTS:
                    return unpacked
            with self._lock:
                self._remembered[key] = unpacked
                if len(self._remembered) > MAX_REMEMBERED:
                    self._remembered.popitem(last=False)
        return unpacked

    def _unpack(self, data: bytes) -> Unpacked:
        entry = cache_dir() / "own-skills" / sha256(data).hexdigest()[:32]
        if not (entry / "size").exists():
            if self._unmeasured >= _BYTES_BETWEEN_MEASURES:
                self._unmeasured = 0
                _make_room(entry.parent)
            self._unmeasured += _write(entry, data)
        return _read(entry)

    def _recall(self, key: object) -> Unpacked | None:
        with self._lock:
            if (unpacked := self._remembered.get(key)) is None:
                return None
            self._remembered.move_to_end(key)
        try:
            if unpacked.mark:
                os.utime(unpacked.mark)
        except OSError:  # The cache was cleared.
            return None
        return unpacked


def _real(source: bytes | Path) -> bytes | Path:
    """The application named this path itself, so it may be a link, or a zip on disk."""
    if isinstance(source, bytes):
        return source
    return Path(os.path.realpath(source)) if os.path.isdir(source) else read_bytes(source, MAX_SKILL_BYTES)


def _key(source: bytes | Path) -> object:
    if isinstance(source, Path):
        return fingerprint(source)
    if len(source) > MAX_SKILL_BYTES:
        raise too_large()
    return sha256(source).digest()


def _read(entry: Path) -> Unpacked:
    os.utime(mark := entry / "size")
    skills, problems, origin = [], [], Origin("user", "the user's own", version=entry.name, trusted=False)
    for found in SkillFolder(entry / "skill").skills(origin):
        if isinstance(found, Skill):
            skills.append(found)
        elif found.kind == "skipped":
            problems.append(found.message.replace(str(entry), ""))
    return Unpacked(skills, problems or ([] if skills else ["it has no SKILL.md."]), str(mark), int(mark.read_text()))


def _write(entry: Path, data: bytes) -> int:
    """Returns how much of the disk it takes."""
    make_private_folder(entry.parent)
    draft, sizes = Path(tempfile.mkdtemp(dir=entry.parent, prefix="draft-")), []
    try:
        (draft / "skill").mkdir()
        unpack_archive(
            data, draft / "skill", lambda files, size: sizes.append(size + _BLOCK_BYTES * (files + 3)), is_upload=True
        )
        (draft / "size").write_text(str(sum(sizes)))
        if not (entry / "size").exists():
            remove(entry)
            with suppress(OSError):  # Another process was first.
                draft.rename(entry)
    finally:
        remove(draft)
    return sum(sizes)


def _make_room(shelf: Path) -> None:
    """Removes the entries that were used longest ago, until the rest are within the bound."""
    entries = []
    for mark in shelf.glob("*/size"):
        with suppress(OSError, ValueError):
            entries.append((mark.stat().st_mtime, int(mark.read_text()), mark))
    kept = 0
    for _, size, mark in sorted(entries, reverse=True):
        kept += size
        if kept > MAX_SHELF_BYTES:
            mark.unlink(missing_ok=True)
            remove(mark.parent)
