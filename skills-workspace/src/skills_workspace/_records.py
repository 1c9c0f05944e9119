"""Reads and writes the JSON files among a conversation's records. Both block."""

import json
from pathlib import Path
from typing import TypeVar

from skillwheel.files import write_atomically

T = TypeVar("T")


def read_json(path: Path, empty: T) -> T:
    """Returns a record, or `empty` if it is missing or damaged."""
    try:
        record: T = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return empty
    return record


def write_json(path: Path, record: object) -> None:
    """Replaces a record in one step."""
    write_atomically(path, json.dumps(record).encode())
