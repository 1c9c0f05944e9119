"""The built-in tools in a form that any agent framework takes: JSON in, and text out."""

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pydantic_ai import ApprovalRequired, BinaryContent, CallDeferred, ToolFailed, ToolReturn
from pydantic_core import to_json

from skillwheel._calls.builtin_tools import builtin_definition
from skillwheel._calls.paging import as_text
from skillwheel._errors import SkillError

Approve = Callable[[str, dict[str, Any]], bool | Awaitable[bool]]
Perform = Callable[[str, dict[str, Any], bool], Awaitable[Any]]
"""Carries out a built-in tool, given its name, its valid arguments, and whether it was approved."""


@dataclass(frozen=True)
class NeutralTool:
    """A tool for any agent framework.

    Attributes:
        name: What the model calls it.
        description: When to use it.
        parameters: The JSON schema of its arguments.
        call: Takes the arguments, as a mapping or JSON text, and returns the text for the model, of a failure too.
    """

    name: str
    description: str
    parameters: dict[str, Any]
    call: Callable[[Mapping[str, Any] | str], Awaitable[str]] = field(repr=False)


def neutral_tools(perform: Perform, approve: Approve | None, *, scripts: bool) -> list[NeutralTool]:
    """Returns the tools through which a model uses skills."""
    names = ["load_skill", "list_skills", "read_skill_resource", "run_skill_script", "call_skill_tool"]
    definitions = [builtin_definition(name)[0] for name in names if scripts or name != "run_skill_script"]
    turn = asyncio.Lock()

    async def call(name: str, given: Mapping[str, Any] | str) -> str:
        # A framework starts a response's calls together, and cannot know which of them build on one another.
        async with turn:
            return await _call(perform, approve, name, given)

    # Each schema is a copy, since frameworks change it in place.
    return [
        NeutralTool(d.name, d.description or "", copy.deepcopy(d.parameters_json_schema), partial(call, d.name))
        for d in definitions
    ]


async def _call(perform: Perform, approve: Approve | None, name: str, given: Mapping[str, Any] | str) -> str:
    try:
        args = builtin_definition(name)[1].validate_json(given or "{}" if isinstance(given, str) else _as_json(given))
        try:
            return _for_model(await perform(name, args, False))
        except ApprovalRequired:
            answer = approve(name, args) if approve else False
            if not (await answer if inspect.isawaitable(answer) else answer):
                raise SkillError("The call needs approval and did not get it, so it did not run.") from None
            return _for_model(await perform(name, args, True))
    except (SkillError, ToolFailed) as failure:
        return f"Error: {failure}"
    except CallDeferred:
        return "Error: this tool is answered outside the run, which works only in a pydantic-ai agent."


def _as_json(arguments: Mapping[str, Any]) -> bytes:
    try:
        return to_json(arguments)
    except ValueError:
        raise SkillError("The arguments are not valid JSON. Fix them and call it again.") from None


def _for_model(value: Any) -> str:
    if isinstance(value, ToolReturn):
        return "\n".join(_for_model(part) for part in (value.return_value, value.content) if part is not None)
    if isinstance(value, BinaryContent):
        return f"[A file of type {value.media_type}, which cannot be shown here.]"
    if isinstance(value, list) and any(isinstance(item, BinaryContent) for item in value):
        return "\n".join(map(_for_model, value))
    return as_text(value)
