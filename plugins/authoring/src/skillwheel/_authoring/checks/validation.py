"""Checks a skill file against the Agent Skills specification."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from skillwheel import SkillError
from skillwheel._authoring.checks.declarations import check_needs
from skillwheel._authoring.checks.links import broken_links
from skillwheel.plugin import SkillDocument, one_line, slugify

SPECIFIED_KEYS = frozenset({"name", "description", "license", "compatibility", "metadata", "allowed-tools"})
FOLDER_RULE = "`name` must be the name of the skill's folder"

_FLOW_STYLE = re.compile(r"^ *(?:[\w-]+:\s+|- )[\[{]", re.MULTILINE)


@dataclass(frozen=True)
class Finding:
    """A rule that a skill breaks (`error`), or something that other agents may not take as meant (`warning`)."""

    file: str
    line: int | None
    severity: Literal["error", "warning"]
    message: str

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.severity}: {self.message}"


def validate_file(path: str) -> list[Finding]:
    """Returns what is wrong with one skill file, in the order of its lines."""
    try:
        document = SkillDocument.read(path)
    except SkillError as error:
        return [Finding(path, 1, "error", str(error))]
    faults = list(document.faults)
    if document.header is not None:
        faults += _broken_rules(path, document)
    faults += _missing_links(path, document)
    findings = [Finding(path, line, "error", message) for line, message in faults]
    findings += [Finding(path, line, "warning", message) for line, message in _unportable(document)]
    findings += [Finding(path, *fault) for fault in check_needs(document)]
    return sorted(findings, key=lambda finding: finding.line or 0)


def _broken_rules(path: str, document: SkillDocument) -> Iterator[tuple[int, str]]:
    keys, lines = document.frontmatter, document.key_lines
    if not document.text.startswith("---"):
        yield 1, "the file must start with `---`."
    if SkillDocument.is_skill_file(path) and os.path.basename(path) not in (
        SkillDocument.FILE_NAME,
        SkillDocument.FILE_NAME.lower(),
    ):
        yield 1, f"the file must be named {SkillDocument.FILE_NAME}."
    for key in keys.keys() - SPECIFIED_KEYS:
        yield lines[key], f"`{one_line(key, 60)}` is not a key of the specification. Move it under `metadata`."
    limits = {
        "name": SkillDocument.MAX_NAME_LENGTH,
        "description": SkillDocument.MAX_DESCRIPTION_LENGTH,
        "compatibility": SkillDocument.MAX_COMPATIBILITY_LENGTH,
    }
    for key, limit in limits.items():
        value = keys.get(key, "")
        if not isinstance(value, str):
            yield lines[key], f"`{key}` must be text."
        elif len(value) > limit:
            yield lines[key], f"`{key}` has {len(value)} characters, and the limit is {limit}."
    if not isinstance(keys.get("metadata") or {}, dict):
        yield lines["metadata"], "`metadata` must be a mapping of keys to values."
    if isinstance(name := keys.get("name"), str) and slugify(name):
        name = unicodedata.normalize("NFKC", name.strip())
        if name[: SkillDocument.MAX_NAME_LENGTH].rstrip("-") != slugify(name) or name.endswith("-"):
            yield lines["name"], f"`name` may hold only lower-case letters, digits and single hyphens: {slugify(name)}."
        elif SkillDocument.is_skill_file(path) and name != unicodedata.normalize("NFKC", Path(path).parent.name):
            yield lines["name"], f"{FOLDER_RULE}, {Path(path).parent.name!r}."


def _unportable(document: SkillDocument) -> Iterator[tuple[int, str]]:
    keys, lines = document.frontmatter, document.key_lines
    metadata = keys.get("metadata")
    if isinstance(metadata, dict) and not all(isinstance(value, str) for value in metadata.values()):
        yield lines["metadata"], "the specification has only text values under `metadata`."
    if isinstance(keys.get("allowed-tools"), list):
        yield lines["allowed-tools"], "the specification has `allowed-tools` as one string with spaces."
    header, first_line = document.header, document.header_line
    for line, written in enumerate((header or "").split("\n"), first_line):
        if re.match(r"description:\s*(?:#|[^\s\"'|>].* #)", written):
            yield line, "other loaders cut the description at ` #`. Put it in quotes."
    if flow := _FLOW_STYLE.search(header or ""):
        line = first_line + flow.string.count("\n", 0, flow.end())
        yield line, "skills-ref refuses YAML's `[...]` and `{...}`. Use indented lines."


def _missing_links(path: str, document: SkillDocument) -> Iterator[tuple[int, str]]:
    for line, target in broken_links(document.body, Path(path).parent):
        yield document.body_line + line, f"the link to {one_line(target, 200)!r} leads to no file."
