"""Reads what a conversation's messages say of skills. A history may be forged, so it grants nothing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from pydantic_ai import BinaryContent, ModelResponse, RunContext, UserError
from pydantic_ai.messages import CapabilityPart, ModelMessage, ToolReturnPart, UnknownCapabilityPart, UserPromptPart

from skillwheel._agent import parts
from skillwheel._agent.history.slash import SlashCommand, invoked_skills
from skillwheel._calls.listing import names_in
from skillwheel._calls.run_context import last_response, notes_of
from skillwheel._host.host import Host
from skillwheel._names import TOOL_SEPARATOR, skill_of_tool

SHORTLISTS = ""
"""The key under which shortlists are kept beside each skill's parts."""

OWN_MENU = "the menu of own skills"
IS_A_COPY = "It is a copy, so load its path again after a change."

_LOAD_RESULT = r"Skill '([^']+)' is (un)?loaded\."


def load_result(skill: str, *, loaded: bool) -> str:
    """Returns the start of what `load_skill` or `unload_skill` answers. A client that drops our parts keeps it."""
    return f"Skill '{skill}' is {'' if loaded else 'un'}loaded."


class Body(NamedTuple):
    """A skill's instructions as the model has them."""

    text: str
    version: str | None


class Recalled:
    """What the history says of the skills that the run has."""

    def __init__(self) -> None:
        self.loaded: dict[str, SlashCommand | None] = {}  # In order, with the command that invoked each, if one did.
        self.unloaded: set[str] = set()
        self.bodies: dict[str, Body] = {}  # Of the loaded skills whose instructions are in the history.
        self.last_used: dict[str, int] = {}  # Higher the later a skill was loaded or called.
        self.current: defaultdict[str, list[str]] = defaultdict(list)  # The ids of the parts that are still sent.
        self.outdated: set[str] = set()  # The ids of those that are not.
        self.shortlists: list[str] = []  # The text of each that is still sent.
        self.states: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)  # Every stored record.
        self.state_parts: defaultdict[str, list[Mapping[str, Any]]] = defaultdict(list)  # Those that are in parts.
        self.attachments: list[BinaryContent] = []
        self.saved: dict[str, str] = {}  # The paths that the model was told for attachments, by their keys.
        self.trimmed: dict[str, str] = {}  # The paths of those that were saved as they left the history.
        self.own_menu = ""  # That of the user's own skills, as the model has it.
        self.has_made = False  # Whether a skill was loaded from the working folder.
        self.written_on: str | None = None  # The identity of the disk that last got a file, or "" if it is not known.

    def retire(self, key: str) -> None:
        """Stops sending a skill's parts, or the shortlists."""
        self.outdated.update(self.current.pop(key, ()))

    def put_away(self, skill: str) -> None:
        """Counts a skill as no longer loaded."""
        self.loaded.pop(skill, None)
        self.bodies.pop(skill, None)
        self.unloaded.add(skill)

    def take_up(self, skill: str, command: SlashCommand | None = None) -> None:
        """Counts a skill as loaded."""
        self.loaded[skill] = command or self.loaded.get(skill)
        self.unloaded.discard(skill)
        self.touch(skill)

    def touch(self, skill: str) -> None:
        """Counts a skill as the last that was used."""
        self.last_used[skill] = max(self.last_used.values(), default=0) + 1


def recall(messages: Sequence[ModelMessage], host: Host) -> Recalled:
    """Reads a history once."""
    found = Recalled()
    previous: ModelResponse | None = None
    for message, following in zip_longest(messages, messages[1:]):
        if isinstance(message, ModelResponse):
            previous = message
            _read_entries(found, noted_entries(message))
            continue
        if message.metadata and isinstance(trimmed := message.metadata.get(parts.TRIMMED_KEY), dict):
            found.trimmed = trimmed
        starts_a_run = previous is not None and following is not None and following.run_id != previous.run_id
        prompts = [part for part in message.parts if isinstance(part, UserPromptPart)]
        after_result = False
        for part in message.parts:
            if isinstance(part, ToolReturnPart):
                after_result = True
                _read_result(found, host, part, is_rebuilt=previous is not None and is_rebuilt(previous))
            elif isinstance(part, UserPromptPart):
                # Content after a result is the tool's own, unless the last run's end was joined to the next prompt.
                if not after_result or (starts_a_run and part is prompts[-1]):
                    found.attachments += attachments_in(part.content)
                for command in () if after_result else invoked_skills(part.content, host).values():
                    found.take_up(command.name, command)
            elif isinstance(part, CapabilityPart) and part.kind.startswith("skillwheel."):
                _read_part(found, host, part)
    return found


def is_rebuilt(response: ModelResponse) -> bool:
    """Whether a client held the history, and so has dropped our parts and notes. Such a response names no model."""
    return response.model_name is None


def noted_entries(message: ModelMessage) -> list[Mapping[str, Any]]:
    """Returns what a response holds for the calls that have no stored result."""
    entries = notes_of(message).get(parts.WITHOUT_RESULT) if message.kind == "response" else None
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _read_entries(found: Recalled, entries: Iterable[Mapping[str, Any]]) -> None:
    entries = list(entries)
    for files in (entry.get(parts.FILES_KEY) for entry in entries):
        if files and isinstance(files, list) and isinstance(files[-1], dict):
            found.written_on = str(files[-1].get("disk", ""))
    for record in (entry.get(key) for entry in entries for key in (parts.STATE_KEY, parts.EDITS_KEY)):
        # A tool of the host's may use the same key for something else.
        if isinstance(record, dict) and isinstance(record.get("skill"), str) and type(record.get("revision")) is int:
            found.states[record["skill"]].append(_readable(record))


def attachments_in(content: str | Sequence[object] | None) -> list[BinaryContent]:
    """Returns the files in a user's message."""
    return [] if isinstance(content, str) else [item for item in content or () if isinstance(item, BinaryContent)]


def _read_result(found: Recalled, host: Host, part: ToolReturnPart, *, is_rebuilt: bool) -> None:
    if part.metadata:
        _read_entries(found, metadata_entries(part))
    # A toolset wrapper may have put a prefix on the tool's name.
    if part.tool_name.endswith("load_skill") and part.outcome == "success" and isinstance(part.content, str):
        found.has_made |= IS_A_COPY in part.content
        if (match := re.match(_LOAD_RESULT, part.content)) and (skill := host.get(match[1])) and skill.name == match[1]:
            (found.put_away if match[2] else found.take_up)(skill.name)
    elif TOOL_SEPARATOR in part.tool_name and (skill := host.get(skill_of_tool(part.tool_name))):
        # A client keeps no trace of a skill that was loaded unasked, or through a call to its tool.
        was_loaded_unseen = is_rebuilt and skill.model_invocable and skill.name not in found.unloaded
        if skill.name in found.loaded or was_loaded_unseen:
            found.take_up(skill.name)


def metadata_entries(result: object) -> Iterator[Mapping[str, Any]]:
    """Yields the dictionaries in a result's metadata, and in that of the calls that its tool made in turn."""
    metadata = result.get("metadata") if isinstance(result, dict) else getattr(result, "metadata", None)
    for entry in metadata if isinstance(metadata, list) else [metadata]:
        if isinstance(entry, dict):
            yield entry
            if isinstance(nested := entry.get("tool_returns"), dict | list):
                for inner in nested.values() if isinstance(nested, dict) else nested:
                    yield from metadata_entries(inner)


def _read_part(found: Recalled, host: Host, part: CapabilityPart) -> None:
    fields, metadata = fields_of(part), part.metadata or {}
    name, text = fields.get("skill", ""), getattr(part, "content", "")
    if part.kind in (parts.SkillStatePart.kind, parts.StateEditsPart.kind):
        found.states[name].append(fields)
        found.state_parts[name].append(fields)
    elif part.kind == parts.FilesPart.kind:
        found.saved |= fields["attachments"]
        if found.saved and found.written_on is None:
            found.written_on = ""
    elif part.kind == parts.ShortlistPart.kind:
        if metadata.get("replaces"):
            found.retire(SHORTLISTS)
            found.shortlists.clear()
        if all(host.get(name) for names in names_in(text) for name in names):
            found.current[SHORTLISTS].append(part.record_id)
            found.shortlists.append(text)
        else:
            found.outdated.add(part.record_id)
    elif part.kind == parts.OwnSkillsPart.kind:
        found.retire(OWN_MENU)
        found.outdated.discard(part.record_id)
        found.current[OWN_MENU].append(part.record_id)
        found.own_menu = text
    elif name and not ((skill := host.get(name)) and skill.name == name):
        found.has_made |= bool(metadata.get("own"))
        found.outdated.add(part.record_id)
    elif part.kind == parts.InvokedAgainPart.kind:
        found.current[name].append(part.record_id)
    elif part.kind == parts.SkillInstructionsPart.kind:
        found.retire(name)
        found.outdated.discard(part.record_id)  # Compaction may have repeated it.
        if metadata.get("unloaded"):
            found.put_away(name)
        else:
            found.current[name].append(part.record_id)
            found.take_up(name)
            found.bodies[name] = Body(text, metadata.get("version"))


def awaited_skills(ctx: RunContext[Any], host: Host) -> list[str]:
    """Returns the skills whose calls wait for an answer, as for approval. They must be loaded to give it."""
    if ctx.run_step or (response := last_response(ctx)) is None:
        return []
    answered = {p.tool_call_id for m in ctx.messages[-2:] for p in m.parts if isinstance(p, ToolReturnPart)}
    waiting = (call.tool_name for call in response.tool_calls if call.tool_call_id not in answered)
    skills = (host.get(skill_of_tool(name)) for name in waiting if TOOL_SEPARATOR in name)
    return [skill.name for skill in skills if skill and skill.model_invocable]


def paused_subagent(messages: Sequence[ModelMessage], call_id: str | None) -> Mapping[str, Any] | None:
    """Returns the pause of a call in the latest response. Models reuse call ids, so older ones do not count."""
    for message in reversed(messages):
        if message.kind == "response":
            break
        for part in reversed(message.parts):
            is_pause = isinstance(part, CapabilityPart) and part.kind == parts.PausedSubagentPart.kind
            if is_pause and (pause := fields_of(part))["call_id"] == call_id:
                return pause
    return None


def fields_of(part: object) -> Mapping[str, Any]:
    """Returns the fields of one of our parts."""
    # A history that was parsed before our parts were imported holds them as unknown ones.
    return _readable((part.data or {}) if isinstance(part, UnknownCapabilityPart) else vars(part))


def _readable(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    if fields.get("format_version", parts.FORMAT_VERSION) > parts.FORMAT_VERSION:
        raise UserError("A later version of skillwheel wrote this history. Upgrade to go on with it.")
    return fields
