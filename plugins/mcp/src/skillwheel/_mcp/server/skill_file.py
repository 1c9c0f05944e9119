"""The SKILL.md that is published: the author's own bytes where every client reads them alike, else a fixed copy."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import yaml
from mcp.extensions.skills import types
from mcp.extensions.skills.client import verify_file

from skillwheel import Skill, SkillError
from skillwheel.digests import content_digest
from skillwheel.files import read_bytes
from skillwheel.plugin import SkillDocument, slugify, storable

MAX_CACHED_FILES = 256
MAX_CACHED_BYTES = 64 * 1024

_STRICT_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?---\r?\n(.*?)\r?\n---(?:\r?\n|\Z)", re.DOTALL)


class SkillFile(NamedTuple):
    """A SKILL.md, and its header as JSON values."""

    content: bytes
    frontmatter: dict[str, Any]


def published_name(skill: Skill) -> str:
    """Returns a skill's name as the formats allow it, in which `plugin:skill` is `plugin-skill`."""
    return slugify(skill.name) if ":" in skill.name else skill.name


def by_published_name(skills: Iterable[Skill]) -> dict[str, Skill]:
    """Of two skills with one such name, the one whose own it is has it."""
    chosen: dict[str, Skill] = {}
    for skill in skills:
        if (name := published_name(skill)) == skill.name or name not in chosen:
            chosen[name] = skill
    return chosen


def skill_file(skill: Skill, *, compared: bool) -> SkillFile:
    """Returns a skill's SKILL.md.

    Args:
        skill: A skill whose name the specification allows.
        compared: Whether the client compares its own reading of the header with ours, as MCP clients must. They
            differ on `yes`, `1e3` or a date, so such a header is written again with quotes.
    """
    # A file does not say that its name clashes, nor that it is a plugin's command or agent.
    is_plain = skill.origin.kind != "plugin" or (":" not in skill.name and SkillDocument.is_skill_file(str(skill.path)))
    if skill.path is None or not is_plain:
        return _rewritten(skill, f"\n{skill.content}\n")
    raw = read_bytes(skill.path, SkillDocument.MAX_BYTES)
    return (_recently_served if len(raw) <= MAX_CACHED_BYTES else _served)(raw, skill.name, compared)


def _served(raw: bytes, name: str, compared: bool) -> SkillFile:
    document = SkillDocument(raw, name)
    # With no fault, the core's reader has seen the whole header, and found no alias and no deep nesting.
    if not document.faults and (header := _STRICT_HEADER.match(raw)):
        with suppress(ValueError, TypeError, yaml.YAMLError):
            keys = yaml.load(header[1], yaml.CSafeLoader)
            if _conforms(name, keys, document) and (not compared or _read_alike(header, keys)):
                return SkillFile(raw, keys)
    if document.name != name:
        raise SkillError("its name has changed since discovery. Start the server again.")
    return _rewritten(document, document.body)


_recently_served = lru_cache(MAX_CACHED_FILES)(_served)


def _conforms(name: str, keys: Any, document: SkillDocument) -> bool:
    """Whether the standard keys have the specification's types. One entry that has not fails a client's whole list."""
    if not isinstance(keys, dict) or keys.get("name") != name:
        return False
    description, compatibility = keys.get("description"), keys.get("compatibility", "any")
    tools = keys.get("allowed-tools", "")
    return (
        # YAML cuts a description at ` #`, and the core does not.
        isinstance(description, str)
        and description.split() == document.description.split()
        and len(description) <= SkillDocument.MAX_DESCRIPTION_LENGTH
        and isinstance(compatibility, str)
        and 0 < len(compatibility) <= SkillDocument.MAX_COMPATIBILITY_LENGTH
        and isinstance(keys.get("license", ""), str)
        and isinstance(keys.get("metadata", {}), dict)
        and all(isinstance(tool, str) for tool in (tools if isinstance(tools, list) else [tools]))
    )


def _read_alike(header: re.Match[bytes], keys: dict[str, Any]) -> bool:
    """Asks the SDK, which reads YAML 1.2, whether it agrees with PyYAML's 1.1. Raises `ValueError` if not."""
    uri = f"skill://{keys['name']}/{SkillDocument.FILE_NAME}"
    listed = types.SkillResource(uri=uri, digest=content_digest(header[0]), size=len(header[0]))
    verify_file(types.Skill(uri=uri, frontmatter=keys, resources=[listed]), SkillDocument.FILE_NAME, header[0])
    return b"\t" not in header[0]  # PyYAML without libyaml refuses a tab.


def _rewritten(skill: Skill, body: str) -> SkillFile:
    """Writes the header as the core read it."""
    keys = {"name": "", "description": "", **skill.frontmatter}
    keys |= {"name": published_name(skill), "description": skill.description[: SkillDocument.MAX_DESCRIPTION_LENGTH]}
    keys |= {} if skill.model_invocable else {"disable-model-invocation": True}
    keys |= {"context": "fork"} if skill.forked else {}
    repairs: dict[str, Any] = {
        "license": skill.license or "",
        "compatibility": (skill.compatibility or "")[: SkillDocument.MAX_COMPATIBILITY_LENGTH],
        "allowed-tools": " ".join(skill.allowed_tools),
        "metadata": skill.metadata if isinstance(keys.get("metadata"), dict) else "",
        "disable-model-invocation": not skill.model_invocable,
        "user-invocable": skill.user_invocable,
    }
    keys = {key: _as_json(repairs.get(key, value)) for key, value in keys.items() if repairs.get(key) != ""}
    return SkillFile(f"{SkillDocument.write_header(keys)}\n{body}".encode(errors="replace"), keys)


def _as_json(value: Any) -> Any:
    """Returns a value, which for a skill in code may be of any type, with what YAML versions agree on."""
    if isinstance(value, dict):
        return {_as_json(str(key)): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value if value is None or type(value) in (bool, int) else storable(str(value))
