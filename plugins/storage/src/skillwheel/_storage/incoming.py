"""Makes a working copy match the store, without losing what was changed in it meanwhile."""

from __future__ import annotations

import hashlib
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from skillwheel._storage.bucket import Bucket, StoreError
from skillwheel._storage.manifest import Item, same
from skillwheel._storage.outgoing import MAX_PACKED_FILE_BYTES
from skillwheel._storage.state import State
from skillwheel._storage.tree import Tree, stamp_of
from skillwheel.plugin import one_line, storable

PARALLEL_READS = 8


class ContentMissingError(StoreError):
    """The store lacks a file's bytes. Usually another replica has replaced the file since its list was read."""

    def __init__(self, path: str) -> None:
        super().__init__(f"The store's copy of {_shown(path)} is missing or damaged.")


class Incoming:
    """One pass over the paths that differ in the store.

    Attributes:
        yielded: Whether the change that was made here to the path `yielding` was given up.
    """

    def __init__(self, bucket: Bucket, tree: Tree, state: State, yielding: str | None) -> None:
        self._bucket, self._tree, self._state, self._yielding = bucket, tree, state, yielding
        self.yielded = False

    def apply(self) -> None:
        """Brings every change down. What it has done stays noted if it fails halfway."""
        stored, tree = self._state.stored, self._tree
        paths = sorted(p for p in {*stored, *self._state.agreed} if not same(stored.get(p), self._agreed(p)))
        files: dict[str, Item] = {}
        with tree.changing():
            for path in reversed(paths):
                if path not in stored:
                    self._delete(path)
            for path, item in ((path, stored[path]) for path in paths if path in stored):
                self._open_folder(path.rpartition("/")[0])
                if item.kind == "folder":
                    if (ours := self._ours(path)) and ours.kind != "folder":
                        self._make_room(path, item)
                    self._open_folder(path, item.mode)
                    self._state.agreed[path] = item, ()
                elif same(self._ours(path), item):
                    self._state.agreed[path] = item, ()
                elif item.kind == "link":
                    self._make_room(path, item)
                    tree.link(path, item.content)
                    self._state.agreed[path] = item, ()
                else:
                    files[path] = item
            for path, pieces in self._contents(files):
                self._write(path, files[path], pieces)

    def _agreed(self, path: str) -> Item | None:
        return self._state.agreed[path][0] if path in self._state.agreed else None

    def _ours(self, path: str) -> Item | None:
        if (status := self._tree.status(path)) is None:
            return None
        if path in self._state.agreed and self._state.agreed[path][1] == stamp_of(status):
            return self._agreed(path)
        return self._tree.identified(path, status)

    def _open_folder(self, path: str, mode: int | None = None) -> None:
        for moved in self._tree.open_folder(path, mode):
            self._state.notice(f"Another server made the folder {_shown(path)}. What was there is {_shown(moved)}.")

    def _delete(self, path: str) -> None:
        ours, status = self._ours(path), self._tree.status(path)
        if ours and status and (ours.kind == "folder" or same(ours, self._agreed(path))):
            self._open_folder(path.rpartition("/")[0])
            self._tree.remove(path, status)
        elif ours:
            self._state.notice(f"Another server deleted {_shown(path)} while it was changed here. It has been kept.")
        del self._state.agreed[path]

    def _make_room(self, path: str, theirs: Item) -> None:
        """Clears a path, unless a file can replace what is there in one step. A change made here gets another name."""
        ours, status = self._ours(path), self._tree.status(path)
        both = f"Another server changed {_shown(path)} at the same time, and its version is there now."
        if not same(ours, self._agreed(path)) and not same(ours, theirs):
            if path == self._yielding:
                self.yielded = True
            elif ours is None or path.startswith("records/"):
                self._state.notice(f"{both} The change that was made here is undone, so make it again if need be.")
            elif ours.kind != "folder":
                self._state.notice(f"{both} The one that was made here is {_shown(self._tree.move_aside(path))}.")
                return
        needs_clearing = status and (theirs.kind != "file" or stat.S_ISDIR(status.st_mode))
        if status and needs_clearing and not self._tree.remove(path, status):
            self._state.notice(f"{both} The folder that was there is {_shown(self._tree.move_aside(path))}.")

    def _write(self, path: str, item: Item, pieces: Iterable[bytes]) -> None:
        with self._tree.writing(path, item) as file:
            file.writelines(checked(path, item, pieces))
            self._make_room(path, item)  # Only now, since a command may have changed it during the download.
        status = self._tree.status(path)
        is_untouched = status and (status.st_size, status.st_mtime_ns) == (item.size, item.modified_ns)
        self._state.agreed[path] = item, stamp_of(status) if status and is_untouched else ()

    def _contents(self, files: dict[str, Item]) -> Iterator[tuple[str, Iterable[bytes]]]:
        """Yields each file's bytes. One request gets all that share an object, and large files come in pieces."""
        packs: defaultdict[str, dict[str, Item]] = defaultdict(dict)
        for path, item in files.items():
            if 0 < item.size <= MAX_PACKED_FILE_BYTES:
                packs[item.holder][path] = item
            else:
                yield path, content_of(self._bucket, item)
        holders = list(packs)
        with ThreadPoolExecutor(PARALLEL_READS) as pool:
            for first in range(0, len(holders), PARALLEL_READS):
                batch = holders[first : first + PARALLEL_READS]
                for unpacked in pool.map(self._unpack, batch, map(packs.__getitem__, batch)):
                    yield from unpacked

    def _unpack(self, holder: str, files: dict[str, Item]) -> list[tuple[str, list[bytes]]]:
        start, end = (
            min(item.offset for item in files.values()),
            max(item.offset + item.size for item in files.values()),
        )
        data = b"".join(self._bucket.read(holder, start, end))
        return [(path, [data[item.offset - start : item.offset - start + item.size]]) for path, item in files.items()]


def content_of(bucket: Bucket, item: Item) -> Iterator[bytes]:
    """Yields a file's bytes in pieces. Each is fetched while the one before it is checked and written."""
    if not item.size:
        return
    pieces = bucket.read(item.holder, item.offset, item.offset + item.size)
    with ThreadPoolExecutor(1) as ahead:
        coming = ahead.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = ahead.submit(next, pieces, None)
            yield piece


def checked(path: str, item: Item, pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yields the pieces, and then raises unless they were the item's content."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
        yield piece
    if digest.hexdigest() != item.content:
        raise ContentMissingError(path)


def _shown(path: str) -> str:
    root, _, rest = path.partition("/")
    name = one_line(storable(rest), 200)
    return repr(name) if root == "files" else f"the conversation's record {name!r}"
