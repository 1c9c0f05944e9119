"""What the folder and package sources share: finding a folder's SKILL.md, and reading many through the cache."""

import os
from collections.abc import Iterator, Mapping
from functools import cache
from operator import attrgetter
from typing import Any

from skillwheel._errors import SkillError
from skillwheel._format.document import (
    MAX_SKILL_FILE_BYTES,
    SKILL_FILE,
    Header,
    decode,
    file_digest,
    make_header,
    name_from_path,
    read_bytes,
)
from skillwheel._format.frontmatter import parse_frontmatter
from skillwheel.cache import FileRecord, file_stamp

_IN_FOLDER = os.sep + SKILL_FILE
_DIGEST = Header._fields.index("digest")


def usual_skill_file(folder: str) -> tuple[str, int] | None:
    """Returns the path and stamp of a folder's SKILL.md, at the cost of one system call."""
    path = folder + _IN_FOLDER
    try:
        return path, file_stamp(os.stat(path), path)
    except OSError:
        return None


def skill_file_among(entries: list[os.DirEntry[str]]) -> tuple[str, int] | None:
    """Returns the path and stamp of a skill.md in any letter case. A broken link counts, so that it gets reported."""
    for entry in [entry for entry in entries if entry.name.lower() == "skill.md"]:
        return entry.path, file_stamp(entry.stat(follow_symlinks=os.path.exists(entry.path)), entry.path)
    return None


def sorted_entries(folder: str) -> list[os.DirEntry[str]]:
    """Lists a folder in an order that does not depend on the file system."""
    with os.scandir(folder) as entries:
        return sorted(entries, key=attrgetter("name"))


def read_headers(identity: object, stamps: Mapping[str, int]) -> Iterator[tuple[str, Header | str]]:
    """Yields each file's path with its header, or with the reason why it has none."""
    record = FileRecord[tuple[Any, ...]](Header._fields, identity, stamps)

    @cache
    def by_digest() -> dict[bytes, tuple[Any, ...]]:
        return {fields[_DIGEST]: fields for _, fields in record.known.values()}

    def read(path: str) -> tuple[Any, ...]:
        # A copy has new stamps, and is known again by its bytes.
        raw = read_bytes(path, MAX_SKILL_FILE_BYTES)
        digest = file_digest(path, raw)
        return by_digest().get(digest) or tuple(
            make_header(parse_frontmatter(decode(raw)), name_from_path(path), digest)
        )

    for path, result in record.read_changed(read):
        if isinstance(result, Exception):
            yield path, str(result) if isinstance(result, SkillError) else f"it cannot be read: {result!r}."
        else:
            yield path, tuple.__new__(Header, result)
