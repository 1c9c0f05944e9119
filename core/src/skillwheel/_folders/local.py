"""Names the files of a working folder, and looks through them."""

import os
import re
import stat
import time
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillwheel._format.files import PASSED_OVER
from skillwheel._names import printable, storable
from skillwheel.trees import DRAFT, walk

MAX_NAME_BYTES = 120
MAX_WATCHED_ENTRIES = 2_000
"""In a folder that is not ours and has more, only the files that skills write themselves count as produced."""

BLOCK_BYTES = 4096
_UNCOUNTED_OVERHEAD_BYTES = 16 * BLOCK_BYTES
_DRAFT_SECONDS = 60

_UNSAFE_IN_A_NAME = re.compile(r"[^\w.,+@=() -]")
_DEVICE_ON_WINDOWS = re.compile(r"(?i)(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)")


def safe_name(name: str) -> str:
    """Returns a plain file name: no folder, not hidden, not an option, and with nothing that a shell would run."""
    last = unicodedata.normalize("NFC", printable(storable(name))).replace("\\", "/").rpartition("/")[2]
    safe = _UNSAFE_IN_A_NAME.sub(lambda found: found[0] if unicodedata.category(found[0])[0] == "M" else "_", last)
    stem, suffix = split_suffix(safe.lstrip(".- ").rstrip(". ") or "file")
    plain = stem.encode()[:MAX_NAME_BYTES].decode(errors="ignore") + suffix[:20]
    return f"_{plain}" if _DEVICE_ON_WINDOWS.match(plain) else plain


def split_suffix(name: str) -> tuple[str, str]:
    """Returns a file name without its suffix, and the suffix. `.tar.gz` is one suffix."""
    stem, suffix = os.path.splitext(name)
    return (stem[:-4], stem[-4:] + suffix) if stem.lower().endswith(".tar") else (stem, suffix)


class Snapshot(NamedTuple):
    """The size and time of each file by its relative path, and the bytes that count against `folder_limit`."""

    files: dict[str, tuple[int, int]]
    used: int


def take_snapshot(root: Path, *, ours: bool = True) -> Snapshot | None:
    """Looks through a folder, and clears old drafts from one of ours. Returns None if another has too many entries."""
    files, content, disk = {}, 0, 0
    entries = walk(root, grant=0o500) if ours else walk(root, skip=PASSED_OVER)
    with suppress(OSError):
        for seen, (path, name, folder, status) in enumerate(entries):
            if not ours and seen >= MAX_WATCHED_ENTRIES:
                return None
            # Blocks include space that is only set aside, and even an empty file takes some of the disk.
            disk += max(status.st_size, getattr(status, "st_blocks", 0) * 512, BLOCK_BYTES)
            if not stat.S_ISREG(status.st_mode):
                continue
            content += status.st_size
            if name.endswith(".draft") and DRAFT.fullmatch(os.path.basename(name)):
                if ours and time.time() - status.st_ctime > _DRAFT_SECONDS:
                    with suppress(OSError):
                        os.unlink(name, dir_fd=folder)
            elif path:
                files[path] = status.st_size, status.st_mtime_ns
    return Snapshot(files, max(content, disk - _UNCOUNTED_OVERHEAD_BYTES))


def without_tools_files(names: Collection[str], folder: Snapshot) -> list[str]:
    """Returns the names in order, less those in a tool's own folder, such as `.git` or a virtual environment."""
    marks = (name for name in folder.files if name.endswith("/pyvenv.cfg")) if names else ()
    environments = tuple(mark.removesuffix("pyvenv.cfg") for mark in marks)
    return sorted(n for n in names if PASSED_OVER.isdisjoint(n.split("/")) and not n.startswith(environments))
