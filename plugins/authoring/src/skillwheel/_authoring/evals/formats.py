"""Turns the text of an eval file into lists, mappings and scalars."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable
from typing import Any

import yaml

from skillwheel import SkillError
from skillwheel.plugin import one_line, storable

MAX_CHARACTERS = 10_000_000
"""Of one file's values once YAML's aliases are written out, which could otherwise fill the memory."""
MAX_DEPTH = 30

PROMPT_KEYS = ("query", "prompt", "question", "user_prompt", "input", "task")
TRIGGER_KEYS = ("should_trigger", "expect_activation", "should_activate", "expected_trigger", "expect_trigger")

_ROWS_BEFORE_HEADER = 10


def plain_key(key: object) -> str:
    """Returns a key in one spelling, so that `shouldTrigger` and `Should trigger` are `should_trigger`."""
    return "_".join(re.findall(r"\w+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(key)))).lower()


def parse(text: str, suffix: str) -> Any:
    """Returns what a file holds, with plain keys. `suffix` is one of `PARSERS`."""
    try:
        return _Tidier().tidy(PARSERS[suffix](text)) if text.strip() else None
    except RecursionError:
        raise SkillError("it is nested too deeply.") from None
    except json.JSONDecodeError as error:
        hint = "JSON has straight double quotes, and no comments or trailing commas."
        raise SkillError(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}. {hint}") from None
    except (yaml.YAMLError, csv.Error, ValueError, OverflowError) as error:
        raise SkillError(f"it is not valid {suffix[1:].upper()}: {one_line(str(error), 400)}") from None


class _Tidier:
    def __init__(self) -> None:
        self._room = MAX_CHARACTERS

    def tidy(self, value: Any, depth: int = 0) -> Any:
        self._room -= 10 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0 or depth > MAX_DEPTH:
            raise SkillError("it is too large or nested too deeply. Split it into simpler files.")
        if isinstance(value, list):
            return [self.tidy(item, depth + 1) for item in value]
        if not isinstance(value, dict):
            # A lone surrogate, from half of an escaped emoji, could be neither sent nor printed.
            return storable(value) if isinstance(value, str) else value
        merged = self.tidy(value.get("<<", []), depth + 1)
        bases = merged if isinstance(merged, list) else [merged]
        inherited = {key: item for base in reversed(bases) if isinstance(base, dict) for key, item in base.items()}
        return inherited | {plain_key(key): self.tidy(item, depth + 1) for key, item in value.items() if key != "<<"}


def _json_values(text: str) -> Any:
    """Reads one value, or one after another as in JSON Lines."""
    decoder, values, position = json.JSONDecoder(strict=False), [], 0
    while start := re.compile(r"\S").search(text, position):
        value, position = decoder.raw_decode(text, start.start())
        values.append(value)
    return values[0] if len(values) == 1 else values


def _yaml_values(text: str) -> Any:
    # This loader leaves each scalar as text, so `value: 1.10` and `value: no` stay as they were typed.
    documents = [document for document in yaml.load_all(text, yaml.BaseLoader) if document]
    return documents[0] if len(documents) == 1 else documents


def _table(text: str) -> list[dict[str, str]] | None:
    """Reads the rows under the first line that names a prompt column and another. That line gives the delimiter."""
    lines = text.split("\n")
    for start, line in enumerate(lines[:_ROWS_BEFORE_HEADER]):
        for delimiter in ",;\t|":
            header = [plain_key(cell) for cell in next(csv.reader([line], delimiter=delimiter), [])]
            if len(header) > 1 and not set(header).isdisjoint(PROMPT_KEYS):
                return _rows("\n".join(lines[start + 1 :]), header, delimiter, start + 1)
    return None


def _rows(text: str, header: list[str], delimiter: str, lines_above: int) -> list[dict[str, str]]:
    reader, rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True), []
    for cells in reader:
        if any(cell.strip() for cell in cells[len(header) :]):
            line = lines_above + reader.line_num
            raise SkillError(f"line {line} has more cells than the header. Put quotes around text with {delimiter!r}.")
        if row := {key: cell.strip() for key, cell in zip(header, cells, strict=False) if cell.strip()}:
            rows.append(row)
    return rows


PARSERS: dict[str, Callable[[str], Any]] = {
    ".json": _json_values,
    ".jsonl": _json_values,
    ".yaml": _yaml_values,
    ".yml": _yaml_values,
    ".csv": _table,
    ".tsv": _table,
}
