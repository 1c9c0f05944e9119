"""A skill's state while calls change it: kept consistent, and moved between stored JSON and the tools' model."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import BaseModel, ValidationError
from pydantic_ai import RunContext
from pydantic_core import PydanticSerializationError, from_json, to_json

from skillwheel._errors import SkillError
from skillwheel._loading.failures import describe_errors

if TYPE_CHECKING:
    from skillwheel._calls.operations import CallRequest, Description, Operations


class Revision(NamedTuple):
    """A state as JSON values. Changes are numbered, since parallel calls' results are not stored as they ended."""

    number: int = 0
    state: Any = None


class States:
    """Runs the calls of a skill that has state one at a time, and keeps what each successful call leaves."""

    def __init__(self, operations: Operations) -> None:
        self.latest: defaultdict[str, Revision] = defaultdict(Revision)
        self._seeds: dict[str, Any] = {}
        self._lost: set[str] = set()
        self._stateless: set[str] = set()
        self._operations = operations
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def describe(self, ctx: RunContext[Any], skill: str) -> Description:
        """Returns a skill's tools for this step, and learns whether its calls may run side by side."""
        description = await self._operations.describe(ctx, skill)
        if not description.traits.stateful:
            self._stateless.add(skill)
        return description

    async def with_what_it_brings(self, ctx: RunContext[Any], skill: str) -> list[str]:
        """Returns a skill, and every skill that it brings or that those bring, less any of them that cannot open."""
        names, opened = [skill], []
        for name in names:
            try:
                brings = (await self.describe(ctx, name)).traits.brings
            except SkillError:
                if name == skill:
                    raise
                continue
            opened.append(name)
            names += [other for other in dict.fromkeys(brings) if other not in names]
        return opened

    async def use(self, ctx: RunContext[Any], use: CallRequest) -> Any:
        """Carries out a request with the skill's current state, and returns its result."""
        if use.skill in self._stateless:
            return (await self._operations.use(ctx, use, None)).value
        async with self._locks[use.skill]:
            if use.skill in self._lost:
                self._lost.remove(use.skill)
                self.latest[use.skill] = Revision(self.latest[use.skill].number + 1)
                lost = f"The history holds only part of the state of skill {use.skill!r}, so the call did not run"
                raise SkillError(f"{lost}. Tell the user. The next call starts from an empty state.")
            before = self._seeds.get(use.skill, self.latest[use.skill].state)
            value, after = await self._operations.use(ctx, use, before)
            if after is not None:
                self._seeds.pop(use.skill, None)
                self.latest[use.skill] = Revision(self.latest[use.skill].number + 1, after)
                await self._changed(ctx, use.skill, before, after)
            return value

    async def _changed(self, ctx: RunContext[Any], skill: str, before: Any, after: Any) -> None:
        """Is told of each change, in order."""


_MASK = b"**********"


def restore_state(skill: str, state_type: type[BaseModel], saved: Any) -> BaseModel:
    """Returns a new object for one call, so that a call that fails changes nothing."""
    if saved is None:
        return state_type()
    unfit = f"The saved state of skill {skill!r} no longer fits {state_type.__name__}"
    fix = "Migrate it in a `before` validator, or start a new conversation."
    text = to_json(saved)
    try:
        state = state_type.model_validate_json(text)
    except ValidationError as error:
        raise SkillError(f"{unfit}: {describe_errors(error)}. {fix}") from error
    # A renamed field would otherwise pass as an ignored extra beside a default: a silent reset.
    if (restored := _dump(state)) != saved and (dropped := _dropped_fields(state_type, text, restored)):
        raise SkillError(f"{unfit}: it has no place for {', '.join(dropped)}. {fix}")
    return state


def _dropped_fields(state_type: type[BaseModel], text: bytes, restored: Any) -> list[str]:
    try:
        state_type.model_validate_json(text, extra="forbid")
    except ValidationError as error:
        unknown = [item["loc"] for item in error.errors() if item["type"] == "extra_forbidden"]
        return [".".join(map(str, place)) for place in unknown if not _holds(restored, place)]
    return []


def _holds(value: Any, place: tuple[int | str, ...]) -> bool:
    for step in place[:-1]:
        with suppress(LookupError, TypeError):  # The place also names the members of unions, which are not keys.
            value = value[step]
    return isinstance(value, dict) and place[-1] in value


def save_state(skill: str, state: BaseModel) -> Any:
    """Returns the state as JSON values, after checking that it can be restored."""
    try:
        saved = _dump(state)
        text = to_json(saved)
        if has_infinity := _holds_infinity(text):  # A history would store it as null, and pydantic reads the word.
            saved = from_json(to_json(saved, inf_nan_mode="strings"))
        restored = type(state).model_validate_json(to_json(saved) if has_infinity else text)
        if has_infinity and to_json(_dump(restored)) != text:
            raise SkillError(f"Skill {skill!r} has infinity or NaN in its state, in a field that is not a plain float.")
        if _MASK in text and restored != state:
            raise SkillError(f"Skill {skill!r} has a secret in its state, which is plain JSON. Use a lifespan.")
    except (ValidationError, PydanticSerializationError) as error:
        problem = describe_errors(error) if isinstance(error, ValidationError) else "it is not JSON"
        raise SkillError(f"The call left skill {skill!r} with state that cannot be saved: {problem}.") from error
    return saved


def _holds_infinity(text: bytes) -> bool:
    return (b"Infinity" in text or b"NaN" in text) and to_json(from_json(text), inf_nan_mode="null") != text


def _dump(state: BaseModel) -> Any:
    return state.model_dump(mode="json", by_alias=True, round_trip=True, warnings=False)
