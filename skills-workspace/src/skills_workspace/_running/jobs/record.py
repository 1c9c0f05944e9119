"""Numbers a conversation's jobs, and keeps what the model has not heard of them for a later run in any process."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import TypedDict

from skills_workspace._records import read_json, write_json
from skillwheel import WorkingFolder

RECORD_FILE = "jobs-1.json"
"""A stored format, which `_Record` describes."""

MAX_FILES_KEPT = 1000

_writing = threading.Lock()


class Untold(TypedDict):
    """What to tell the model of a job that is gone, and the files that no call has reported."""

    text: str
    files: list[str]


class _Record(TypedDict):
    count: int
    untold: dict[str, Untold]


class JobRecord:
    """The record in one conversation's folder. All of it blocks."""

    def __init__(self, folder: WorkingFolder) -> None:
        self.path: Path = folder.records() / RECORD_FILE

    def _read(self) -> _Record:
        return read_json(self.path, _Record(count=0, untold={}))

    @contextmanager
    def _changing(self) -> Iterator[_Record]:
        with _writing:
            before = deepcopy(record := self._read())
            yield record
            if record != before:
                write_json(self.path, record)

    def count(self) -> int:
        """Returns how many jobs the conversation has had."""
        return self._read()["count"]

    def add(self, label: str) -> int:
        """Returns a new job's number. Its entry is what the model hears if this process dies."""
        with self._changing() as record:
            record["count"] = number = record["count"] + 1
            text = f"Job {number} ({label}) is not running here any more: the process that started it has gone."
            record["untold"][str(number)] = Untold(text=text, files=[])
        return number

    def leave(self, number: int, text: str, files: list[str]) -> None:
        """Keeps a job's ending for a later run."""
        with self._changing() as record:
            record["untold"][str(number)] = Untold(text=text, files=files[:MAX_FILES_KEPT])

    def forget(self, number: int) -> None:
        """Notes that the model knows how a job ended."""
        with self._changing() as record:
            record["untold"].pop(str(number), None)

    def take(self, but: Collection[int]) -> dict[int, Untold]:
        """Returns and forgets the entries of all other jobs than these."""
        if not self.path.exists():
            return {}
        with self._changing() as record:
            untold = record["untold"]
            return {int(number): untold.pop(number) for number in list(untold) if int(number) not in but}
