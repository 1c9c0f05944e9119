"""What a conversation's messages hold for skills.

The kinds of part and their fields are a stored format, and so is this module's name, which DBOS pickles. The module
must be imported before an application reads a stored history, or pydantic-ai takes the parts for unknown ones.
"""

# No postponed annotations: Temporal's sandbox cannot resolve them when it decodes these types.
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai import ModelMessage, ToolReturn
from pydantic_ai.messages import CapabilityPart, CompactionSurvival, DataCapabilityPart, InstructionCapabilityPart

FORMAT_VERSION = 1

STATE_KEY = "skillwheel"
EDITS_KEY = "skillwheel_edits"
FILES_KEY = "skillwheel_files"
"""Where a tool result's metadata holds a whole state, the edits to one, and the files that the call produced."""

TRIMMED_KEY = "skillwheel_attachments"
"""Where a request's metadata holds the paths of the attachments that were trimmed from the history, by their keys."""

WITHOUT_RESULT = "calls without a stored result"
"""The note of a response that lists the same for a failed call, and for those of a sub-agent."""

_LATEST_OF_EACH_SKILL = CompactionSurvival(keep_latest_by=("skill",))


@dataclass(kw_only=True, repr=False)
class SkillInstructionsPart(
    InstructionCapabilityPart, namespace="skillwheel", name="instructions", compaction_survival=_LATEST_OF_EACH_SKILL
):
    """A loaded skill's body, with its `version` in `metadata`; or, with `unloaded` there, word that it is gone."""

    skill: str
    format_version: int = FORMAT_VERSION


@dataclass(kw_only=True, repr=False)
class InvokedAgainPart(
    InstructionCapabilityPart, namespace="skillwheel", name="invoked_again", compaction_survival=_LATEST_OF_EACH_SKILL
):
    """The lines of a loaded skill's body that a further slash command fills in differently."""

    skill: str
    format_version: int = FORMAT_VERSION


@dataclass(kw_only=True, repr=False)
class SkillStatePart(
    DataCapabilityPart[str],
    namespace="skillwheel",
    name="state",
    tag="skill_state",
    note="The accompanying {frame} is bookkeeping and needs no reply.",
    compaction_survival=_LATEST_OF_EACH_SKILL,
):
    """A skill's state after a change. The model sees the content alone, never `state`."""

    skill: str
    revision: int
    state: Any
    format_version: int = FORMAT_VERSION


@dataclass(kw_only=True, repr=False)
class StateEditsPart(
    DataCapabilityPart[str],
    namespace="skillwheel",
    name="state_edits",
    tag="skill_state_edits",
    note="The accompanying {frame} is bookkeeping and needs no reply.",
    compaction_survival=CompactionSurvival(keep_latest_by=("skill", "slot")),
):
    """The edits to a large state since the revision `base`. `slot` counts those since the state was stored whole."""

    skill: str
    revision: int
    base: int
    edits: list[Any]
    slot: int
    format_version: int = FORMAT_VERSION


@dataclass(kw_only=True, repr=False)
class FilesPart(
    DataCapabilityPart[str],
    namespace="skillwheel",
    name="files",
    tag="working_folder",
    note="The accompanying {frame} names files in the working folder.",
    compaction_survival=CompactionSurvival(keep_latest_by=()),
):
    """Where the user's attachments were saved, by their keys."""

    attachments: dict[str, str]
    format_version: int = FORMAT_VERSION


@dataclass(kw_only=True, repr=False, eq=False)
class WithheldToolsPart(
    DataCapabilityPart[str],
    namespace="skillwheel",
    name="withheld_tools",
    tag="withheld_tools",
    note="The accompanying {frame} names tools that did not fit. To get one, give its name to load_skill.",
):
    """The last tools of a skill that has more than a request can hold."""


@dataclass(kw_only=True, repr=False, eq=False)
class ShortlistPart(
    DataCapabilityPart[str],
    namespace="skillwheel",
    name="shortlist",
    tag="relevant_skills",
    note="The accompanying {frame} lists skills that may fit the next message.",
):
    """The skills ranked for one user message. With `replaces` in `metadata`, the earlier ones are no longer sent."""


@dataclass(kw_only=True, repr=False, eq=False)
class OwnSkillsPart(
    DataCapabilityPart[str],
    namespace="skillwheel",
    name="own_skills",
    tag="user_skills",
    note="The accompanying {frame} lists the user's own skills. They are used as any other skill is.",
    compaction_survival=CompactionSurvival(keep_latest_by=()),
):
    """The menu of the skills that `user_skills` gave. It takes the place of any earlier one."""


@dataclass(kw_only=True, repr=False)
class PausedSubagentPart(
    DataCapabilityPart[str],
    namespace="skillwheel",
    name="paused_subagent",
    tag="paused_subagent",
    note="The accompanying {frame} is bookkeeping and needs no reply.",
):
    """A sub-agent that waits for approval: its messages as JSON text, and the ids of the calls that wait."""

    call_id: str
    messages: str
    waiting: list[str]
    streaming: bool
    format_version: int = FORMAT_VERSION


def with_metadata(result: Any, own: Mapping[str, Any]) -> ToolReturn[Any]:
    """Returns a call's result with our entries in its metadata, beside what the tool put there."""
    returned = result if isinstance(result, ToolReturn) else ToolReturn(result)
    theirs = returned.metadata
    # A dictionary with a `type` is an event for the client, which must not get our entries with it.
    if theirs is None or (isinstance(theirs, dict) and "type" not in theirs):
        return replace(returned, metadata={**(theirs or {}), **own})
    return replace(returned, metadata=[*(theirs if isinstance(theirs, list) else [theirs]), dict(own)])


def without_parts(messages: list[ModelMessage], ids: Container[str], kinds: Container[str]) -> list[ModelMessage]:
    """Returns a history without the capabilities' parts that have these ids or are of these kinds."""

    def is_sent(part: object) -> bool:
        return not isinstance(part, CapabilityPart) or not (part.record_id in ids or part.kind in kinds)

    sent: list[ModelMessage] = []
    for message in messages:
        if message.kind == "response" or all(map(is_sent, message.parts)):
            sent.append(message)
        elif kept := [part for part in message.parts if is_sent(part)]:
            sent.append(replace(message, parts=kept))
    return sent
