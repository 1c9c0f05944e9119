"""Writes a skill's instructions into the conversation, and word that they are gone."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic_ai import RunContext, UserError
from pydantic_ai.messages import OperatorSource, OperatorText, UserSource

from skillwheel._agent import parts
from skillwheel._agent.history.reading import Body, Recalled

if TYPE_CHECKING:
    from skillwheel._calls.operations import Instructions


def send_body(
    ctx: RunContext[Any],
    known: Recalled,
    name: str,
    new: Instructions,
    above: Body | None,
    *,
    is_operators: bool,
    is_own: bool,
) -> None:
    """Appends a skill's body in place of any other, or only the lines that differ from the one `above`."""
    part: parts.SkillInstructionsPart | parts.InvokedAgainPart
    if above and (text := _what_differs(name, above, new)):
        part = parts.InvokedAgainPart(content=OperatorText(text), source=UserSource(), skill=name)
    else:
        known.retire(name)
        known.bodies[name] = Body(new.text, new.version)
        part = _instructions(name, new.text, version=new.version, **({"own": True} if is_own else {}))
    known.current[name].append(part.record_id)
    _enqueue(ctx, part, is_operators=is_operators)


def send_unloaded(ctx: RunContext[Any], name: str, why: str) -> None:
    """Says that a skill was put away. That is never taken back, which would cost the cached prefix a second time."""
    text = f"The skill `{name}` was put away{why}. Load it again if you need it."
    _enqueue(ctx, _instructions(name, text, unloaded=True), is_operators=True)


def _what_differs(name: str, above: Body, new: Instructions) -> str | None:
    """Returns a short text that stands for the new body, or None if it must be sent whole."""
    if above.version != new.version:
        return None
    lines = set(above.text.splitlines())
    changed = "\n".join(line for line in new.text.splitlines() if line not in lines)
    if len(changed) > max(len(new.text) // 2, 500):
        return None
    text = f"The user invoked `{name}` again. Follow its instructions as they were first given above"
    return f"{text}, except that these lines now stand:\n{changed}" if changed else f"{text}."


def _instructions(name: str, text: str, **metadata: Any) -> parts.SkillInstructionsPart:
    return parts.SkillInstructionsPart(content=OperatorText(text), source=UserSource(), skill=name, metadata=metadata)


def _enqueue(
    ctx: RunContext[Any], part: parts.SkillInstructionsPart | parts.InvokedAgainPart, *, is_operators: bool
) -> None:
    if is_operators:
        # The framework refuses the application's voice to text that holds one of its own tags.
        with suppress(UserError):
            ctx.enqueue(replace(part, source=OperatorSource()))
            return
    ctx.enqueue(part)
