"""The user's cache folder. Whatever is wrong with it costs time, never a wrong result."""

import hashlib
import marshal
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from skillwheel._places import cache_dir
from skillwheel.files import replacing

__all__ = ["cache_entry", "file_stamp", "make_private_folder", "prune", "read_record", "remove", "write_record"]

T = TypeVar("T")

CACHE_FORMAT = 1
"""Raise this when what is cached for the same input changes: parsing rules, analysers, layouts."""

SMALL_LIBRARY = 50
"""Up to this many files, a cache spares only the import of their parser."""

UNUSED_ENTRY_SECONDS = 30 * 24 * 3600

_SECOND = 1_000_000_000
_FINE_TICK, _COARSE_TICK = _SECOND // 50, 2 * _SECOND
_IS_WINDOWS = sys.platform == "win32"


def cache_entry(kind: str, identity: object) -> Path:
    """Returns the place in the cache for the thing of this kind that `identity` describes."""
    digest = hashlib.sha256(ascii((CACHE_FORMAT, sys.version_info[:2], identity)).encode()).hexdigest()
    return cache_dir() / kind / digest[:32]


def file_stamp(status: os.stat_result, path: str | os.PathLike[str] | None = None) -> int:
    """Returns a number that differs whenever the file may have changed. Windows needs `path` to see every edit."""
    changed = status.st_ctime_ns
    if _IS_WINDOWS:  # There that is when the file was made, and an edit may put back the other time.
        changed = (path and _change_time(os.fspath(path))) or status.st_mtime_ns
    # A second write within the file system's tick would leave the same times, so a file that new never matches.
    age = abs(time.time_ns() - changed)
    if age < _COARSE_TICK and (age < _FINE_TICK or not changed % _SECOND):
        return time.time_ns()
    return hash((status.st_mtime_ns, changed, status.st_size, status.st_ino))


def _change_time(path: str) -> int | None:
    """Returns the time of change that Windows keeps, where it does, and `stat` leaves out."""
    import ctypes

    kernel, times, since_1601 = vars(ctypes)["windll"].kernel32, (ctypes.c_int64 * 5)(), 11_644_473_600 * _SECOND
    read_attributes, share_all, existing, folders_too = 0x80, 7, 3, 0x2000000
    handle = ctypes.c_void_p(kernel.CreateFileW(path, read_attributes, share_all, None, existing, folders_too, None))
    kernel.GetFileInformationByHandleEx(handle, 0, times, ctypes.sizeof(times))
    kernel.CloseHandle(handle)
    return int(times[3]) * 100 - since_1601 if times[3] else None


def read_record(path: Path) -> Any:
    """Returns what `write_record` stored, or None if it is missing or damaged."""
    with suppress(OSError, ValueError, EOFError):
        stored = memoryview(path.read_bytes())
        if stored[:4] == zlib.crc32(stored[4:]).to_bytes(4):
            return marshal.loads(stored[4:])
    return None


def write_record(path: Path, value: Any) -> None:
    """Replaces a record in one step. A cache that cannot be written is left as it is."""
    payload = marshal.dumps(value, 2)  # Later versions look for repeated objects, which takes twice as long.
    with suppress(OSError):
        make_private_folder(path.parent)
        with replacing(path) as file:
            file.write(zlib.crc32(payload).to_bytes(4) + payload)


def make_private_folder(folder: Path) -> None:
    """Makes a folder that other users cannot read: the cache holds the text of private skills."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def remove(path: Path) -> None:
    """Removes a file or folder, as far as it can be."""
    from skillwheel.trees import remove_tree

    remove_tree(path)


def prune(folder: Path, seconds: float = UNUSED_ENTRY_SECONDS) -> None:
    """Removes what has not been written for this long."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if time.time() - entry.stat().st_mtime > seconds:
                remove(Path(entry.path))


class PortableEntry:
    """A place in the cache for a thing whose identity holds paths, and which may have been stored before a move.

    Whoever reads `source` must check what is in it, since it may be for another thing of the same likeness.

    Args:
        likeness: What a move leaves as it is, and seldom is the same for two things.
    """

    def __init__(self, kind: str, identity: object, likeness: object) -> None:
        self.path = cache_entry(kind, identity)
        self._pointer = cache_entry(kind, ("alike", likeness))
        self._is_new = not os.path.exists(self.path)
        self.source = self.path.with_name((self._is_new and read_record(self._pointer)) or self.path.name)

    def mark_written(self) -> None:
        """Makes `path` the entry that a moved copy starts from."""
        # Only a new entry clears old ones, so that the cache in a month-old image is not cleared as it is read.
        if self._is_new:
            prune(self.path.parent)
        write_record(self._pointer, self.path.name)


class FileRecord(Generic[T]):
    """What was read from each of many files, kept until the file's stamp changes. With no `identity`, nothing is."""

    def __init__(self, form: object, identity: object, stamps: Mapping[str, int]) -> None:
        self._stamps, self._entry = stamps, None
        if stamps and identity is not None:
            ends = [path.split(os.sep)[-2:] for path in (min(stamps), max(stamps))]
            self._entry = PortableEntry("files", (form, identity), (form, ends))
        self.known: dict[str, tuple[int, T]] = (self._entry and read_record(self._entry.source)) or {}

    def read_changed(self, read: Callable[[str], T]) -> Iterator[tuple[str, T | Exception]]:
        """Yields each path with what `read` returns or raises for it, calling `read` only for files that changed."""
        known, changed = self.known, False
        for path, stamp in self._stamps.items():
            entry = known.get(path)
            if entry is None or entry[0] != stamp:
                try:
                    entry = known[path] = stamp, read(path)
                except Exception as error:
                    yield path, error
                    continue
                changed = True
            yield path, entry[1]
        if self._entry and (changed or len(known) > len(self._stamps)):
            write_record(self._entry.path, {path: known[path] for path in self._stamps if path in known})
            self._entry.mark_written()
