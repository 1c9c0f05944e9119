"""Keeps the skills' states in the conversation's messages, and shares them with an AG-UI client.

A change goes first into the metadata of the call's own result, so that it is stored however the run then ends. The
next request copies it into a part, which is what survives compaction.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel
from pydantic_ai import RunContext
from pydantic_ai.messages import OperatorSource
from pydantic_core import to_json

from skillwheel import _lazy
from skillwheel._agent import parts
from skillwheel._agent.history.reading import Recalled
from skillwheel._calls.run_context import emit_as_application
from skillwheel._calls.state import Revision, States
from skillwheel._host.host import Host

if TYPE_CHECKING:
    from skillwheel._calls.operations import Operations

SMALL_STATE_BYTES = 8_000
"""A state up to this size is always stored whole, so that any tail of the history that has its last change has it."""

MAX_EDIT_PARTS = 64
"""After this many parts with edits, the state is stored whole again. So no more than this survive a compaction."""

Record = Mapping[str, Any]
"""`skill` and `revision`, with the whole `state`, or with the `edits` since the revision `base`."""


class _InParts(NamedTuple):
    revision: Revision = Revision()
    edit_parts: int = 0


class StoredStates(States):
    """The states of an agent's conversation."""

    def __init__(self, operations: Operations) -> None:
        super().__init__(operations)
        self._in_parts: defaultdict[str, _InParts] = defaultdict(_InParts)
        self._client_has: set[str] | None = None

    def restore(self, ctx: RunContext[Any], recalled: Recalled, host: Host) -> None:
        """Starts from the history, and then from what an AG-UI client sent under each skill's name."""
        for name, records in recalled.states.items():
            self.latest[name], is_whole = _latest_revision(records)
            if not is_whole:
                self._lost.add(name)
        self.note_parts(recalled)
        if not (hasattr(ctx.deps, "state") and _lazy.events.shares_state(ctx.deps)):
            return
        sent = ctx.deps.state
        if isinstance(sent, BaseModel):
            sent = sent.model_dump(mode="json", by_alias=True, exclude_unset=True)
        self._client_has = set()
        for name, state in sent.items() if isinstance(sent, Mapping) else ():
            if state is not None and host.get(name):
                self._client_has.add(name)
                self._seeds[name] = state
                self._lost.discard(name)

    def note_parts(self, recalled: Recalled) -> None:
        """Learns which states the history's parts hold, at the start and after it was trimmed."""
        self._in_parts.clear()
        for name, records in recalled.state_parts.items():
            revision, is_whole = _latest_revision(records)
            if is_whole:
                latest = max(records, key=lambda record: record["revision"])
                self._in_parts[name] = _InParts(revision, latest.get("slot", -1) + 1)

    async def _changed(self, ctx: RunContext[Any], skill: str, before: Any, after: Any) -> None:
        if self._client_has is not None:
            patch = _lazy.events.state_patch(skill, before if skill in self._client_has else None, after)
            self._client_has.add(skill)
            await emit_as_application(ctx, _lazy.events.SkillStateEvent(patch=patch))

    def metadata(self, skill: str, since: Revision) -> dict[str, Any]:
        """Returns what a call's result must hold of the change since a revision, if there is one."""
        if self.latest[skill].number == since.number:
            return {}
        record = self._record(skill, since)
        key = parts.STATE_KEY if "state" in record else parts.EDITS_KEY
        return {key: {**record, "format_version": parts.FORMAT_VERSION}}

    def write_parts(self, ctx: RunContext[Any]) -> None:
        """Queues a part for each state that is newer than its last."""
        for name, revision in self.latest.items():
            stored, slot = self._in_parts[name]
            if name not in self._lost and revision.number != stored.number:
                record = self._record(name, stored if slot < MAX_EDIT_PARTS else Revision())
                fields: dict[str, Any] = {"content": f"{name}: saved", "source": OperatorSource(), **record}
                ctx.enqueue(
                    parts.SkillStatePart(**fields) if "state" in record else parts.StateEditsPart(slot=slot, **fields)
                )
                self._in_parts[name] = _InParts(revision, 0 if "state" in record else slot + 1)

    def _record(self, skill: str, since: Revision) -> Record:
        """Returns a skill's latest state as edits to an earlier revision, or whole where that is hardly longer."""
        number, state = self.latest[skill]
        text = to_json(state)
        if since.state is not None and len(text) > SMALL_STATE_BYTES:
            edits = list(_lazy.edits.diff(since.state, state))
            # Python takes 1 for True and ignores the order of keys, and the stored state must not.
            if len(to_json(edits)) < len(text) / 2 and to_json(_lazy.edits.patched(since.state, edits)) == text:
                return {"skill": skill, "revision": number, "base": since.number, "edits": edits}
        return {"skill": skill, "revision": number, "state": state}


def _latest_revision(records: Iterable[Record]) -> tuple[Revision, bool]:
    """Returns the highest revision among a skill's records, and whether all that it builds on is among them."""
    by_number: dict[int, Record] = {}
    for record in records:
        if "state" in record or "state" not in by_number.get(record["revision"], ()):
            by_number[record["revision"]] = record
    number, chain = max(by_number, default=0), []
    try:
        record = by_number[number]
        while "state" not in record:
            chain.append(by_number.pop(record["revision"])["edits"])
            record = by_number[record["base"]]
        edits = [edit for edits in reversed(chain) for edit in edits]
        return Revision(number, _lazy.edits.patched(record["state"], edits)), True
    except (LookupError, TypeError, ValueError, AttributeError):
        return Revision(number), False
