"""Splits a SKILL.md into its keys and its body, recovering what a reader would from a header that is not valid."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass, field
from typing import Any

from skillwheel import _lazy
from skillwheel._errors import SkillError

MAX_FRONTMATTER_BYTES = 64 * 1024

PROSE_KEYS = frozenset({"description", "when_to_use", "argument-hint"})
"""Keys whose unquoted value is prose, where ` #`, `[` and `!` mean nothing."""

_KNOWN_KEYS = {
    key.replace("_", "-"): key
    for key in (
        *PROSE_KEYS,
        *("name", "license", "compatibility", "metadata", "allowed-tools"),
        *("disable-model-invocation", "user-invocable", "context"),
    )
}
# Patterns stay text, since a start that finds every header in the cache needs none.
# Editors turn three hyphens into a dash.
_FENCE = r"(?:-{3,}|[—–]-?)[^\S\n]*"
_OPENING = rf"[\s\ufeff\u200b]*{_FENCE}\n"
_LATE_OPENING = rf"(?m)^{_FENCE}\n(?=(?:name|description):)"
_CLOSING = rf"\n(?:{_FENCE}|\.\.\. *)(?:\n|\Z)"
_KEY = r"[\"']?(\w[\w.-]*)[\"']?[^\S\n]*[:：](?!//)"
_NOT_A_HEADER_LINE = rf"(?m)^(?:[^\S\n]*{_FENCE}$|(?!{_KEY}|- )\S)"
_BLOCK_MARK = r"[|>][+-]?"
_QUOTED_START = r"""(["'])[^"']*[^\s"']\1[\s,.:;]"""
_TERMINAL_COLOUR = r"\x1b\[[\d;]*m"
_PREAMBLE_CHARACTERS = 2000


@dataclass(eq=False, repr=False)
class Frontmatter:
    """What was read, with the line of each key and of each fault. Lines count from one."""

    body: str
    keys: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)
    faults: list[tuple[int, str]] = field(default_factory=list)
    present: bool = True


def split_frontmatter(text: str) -> tuple[str | None, int, Frontmatter]:
    """Finds the header without parsing it. Returns its text, its first line, and a result that has no keys yet."""
    faults = []
    opening, preamble = re.match(_OPENING, text), ""
    if opening is None:
        opening = re.search(_LATE_OPENING, text[:_PREAMBLE_CHARACTERS])
        # After a code fence it may be an example of a header.
        if opening is None or "```" in (preamble := text[: opening.start()]):
            missing = "there is no frontmatter. Start the file with `name` and `description` between two `---` lines."
            return None, 1, Frontmatter(text, faults=[(1, missing)], present=False)
        faults.append((1, "there is text before the frontmatter. Move it below."))
    start = opening.end()
    if closing := re.compile(_CLOSING).search(text, start - 1):
        end, body_start = closing.start() + 1, closing.end()
    else:
        faults.append((1, "the frontmatter is not closed. End it with a `---` line."))
        stop = re.compile(_NOT_A_HEADER_LINE).search(text, start)
        end = body_start = stop.start() if stop else len(text)
    header = text[start:end]
    if len(header.encode()) > MAX_FRONTMATTER_BYTES:
        raise SkillError(f"the frontmatter is over {MAX_FRONTMATTER_BYTES // 1024} KiB. Move the text into the body.")
    return header, text.count("\n", 0, start) + 1, Frontmatter(preamble + text[body_start:], faults=faults)


def parse_frontmatter(text: str) -> Frontmatter:
    """Reads a file's text, whose lines end in LF."""
    header, first_line, result = split_frontmatter(text)
    if header is None:
        return result
    try:
        entries = _read_yaml(header)
    except _lazy.entries.InvalidYamlError as error:
        fix = "Put quotes around values that hold `: ` or start with punctuation."
        result.faults.append((first_line + error.line, f"the frontmatter is not valid YAML: {error}. {fix}"))
        entries = _recover(header)
    if not entries and header.strip():
        # Two rules around ordinary text: it is part of the instructions.
        result.body = text if result.body.strip() else ""
    for entry in entries:
        key, line = known_key(entry.key), first_line + entry.line
        if key in result.keys:
            result.faults.append((line, f"`{key}` is given twice, and the last one counts. Remove the other."))
        elif key != entry.key:
            result.faults.append((line, f"`{entry.key}` was read as `{key}`. Spell it that way."))
        result.keys[key], result.lines[key] = entry.value, line
    return result


def known_key(key: str) -> str:
    """Returns the usual spelling of a key that we honour, and any other as it is."""
    return _KNOWN_KEYS.get(key.lower().replace("_", "-"), key)


def _read_yaml(header: str) -> list[_lazy.entries.Entry]:
    entries = _lazy.entries.parse_entries(header)
    lines = header.splitlines()
    for index, entry in enumerate(entries):
        if not entry.quoted and known_key(entry.key) in PROSE_KEYS:
            end = entries[index + 1].line if index + 1 < len(entries) else len(lines)
            if entry.line < end and re.match(_KEY, lines[entry.line].lstrip()) and not header.lstrip().startswith("{"):
                entries[index] = entry._replace(value=_as_written(lines[entry.line : end]))
    return entries


def _recover(header: str) -> list[_lazy.entries.Entry]:
    """The one rule: each unindented `key:` starts an entry, which is YAML if it can be, and otherwise its own text."""
    lines = textwrap.dedent(re.sub(_TERMINAL_COLOUR, "", header)).split("\n")
    starts = [(number, match[1]) for number, line in enumerate(lines) if (match := re.match(_KEY, line))]
    entries = []
    for index, (start, key) in enumerate(starts):
        own = lines[start : starts[index + 1][0] if index + 1 < len(starts) else None]
        try:
            entry = _read_yaml("\n".join(own))[0]
        except _lazy.entries.InvalidYamlError:
            entry = None
        if entry is None or entry.key != key:
            entry = _lazy.entries.Entry(key, _as_written(own[:1] if key == "name" else own), start, quoted=False)
        entries.append(entry._replace(line=start))
    return entries


def _as_written(lines: list[str]) -> str:
    """Folds an entry's lines into the text that follows its key."""
    first = lines[0].lstrip()
    key = re.match(_KEY, first)
    pieces = [first[key.end() if key else 0 :].strip()]
    if re.fullmatch(_BLOCK_MARK, pieces[0]):
        pieces.clear()
    after_gap = False
    for line in lines[1:]:
        if after_gap and line[:1].strip():
            break
        after_gap = not line.strip()
        if not after_gap and not (line.startswith("#") or line.lstrip().startswith("# ")):
            pieces.append(line.strip())
    text = " ".join(pieces).strip()
    is_wrapped = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" and not re.match(_QUOTED_START, text)
    return text[1:-1] if is_wrapped else text
