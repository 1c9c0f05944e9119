"""What calls do with pydantic-ai's `RunContext`: give it to a skill's tools, emit events, and keep notes.

Notes go in a response's metadata, which is stored with the history and sent to no model.
"""

from itertools import takewhile
from typing import Any

from pydantic_ai import CustomEvent, ModelResponse, RunContext


class _ToolContext(RunContext[Any]):
    async def emit(self, event: Any, /) -> Any:
        if isinstance(event, CustomEvent):
            await emit_as_application(self, event)
            return event
        return await super().emit(event)


def tool_context(ctx: RunContext[Any], deps: Any) -> RunContext[Any]:
    """Returns the context with a skill's deps, able to emit a `CustomEvent` as any tool of the application can."""
    # A durable engine's own kind of context stays what it is.
    own: RunContext[Any] = object.__new__(_ToolContext if type(ctx) is RunContext else type(ctx))
    vars(own).update(vars(ctx), deps=deps)
    return own


async def emit_as_application(ctx: RunContext[Any], event: CustomEvent) -> None:
    """Emits through the step's own context: the framework refuses a `CustomEvent` from a capability's tool."""
    step = ctx.tool_manager.ctx if ctx.tool_manager else None
    while step is not None and step.tool_name and step.tool_manager and step.tool_manager.ctx is not step:
        step = step.tool_manager.ctx
    if step is not None:
        event.tool_call_id, event.tool_name = ctx.tool_call_id, ctx.tool_name
        await step.emit(event)


def is_called_by_code(ctx: RunContext[Any]) -> bool:
    """Whether another tool makes this call, as one that runs a model's code does, so that no model reads the result."""
    return bool(ctx.tool_manager and ctx.tool_manager.ctx and ctx.tool_manager.ctx.tool_name)


_KEY = "skillwheel"


def last_response(ctx: RunContext[Any]) -> ModelResponse | None:
    """Returns the response whose calls are being answered."""
    # Inside a durable step the context has no messages, and the workflow has done the checking.
    messages = vars(ctx).get("messages", ())
    return next((message for message in reversed(messages) if message.kind == "response"), None)


def noted(ctx: RunContext[Any], what: str) -> Any:
    """Returns what `note` was told of something in the latest response."""
    return notes_of(last_response(ctx)).get(what)


def noted_anywhere(ctx: RunContext[Any], what: str) -> Any:
    """Returns what `note` was last told of something, in any response."""
    found = (notes_of(message).get(what) for message in reversed(ctx.messages) if message.kind == "response")
    return next(filter(None, found), None)


def notes_of(response: ModelResponse | None) -> dict[str, Any]:
    """Returns all that was noted in a response."""
    notes = ((response and response.metadata) or {}).get(_KEY)
    return notes if isinstance(notes, dict) else {}


def note(ctx: RunContext[Any], what: str, value: Any) -> None:
    """Notes something about the calls of the latest response."""
    if response := last_response(ctx):
        response.metadata = {**(response.metadata or {}), _KEY: {**notes_of(response), what: value}}


def carry(ctx: RunContext[Any], key: str, value: object) -> None:
    """Moves what a run must not forget to its newest request, which no compaction or trimming has taken away."""
    for message in takewhile(lambda message: message.run_id == ctx.run_id, reversed(ctx.messages)):
        if message.metadata and message.metadata.pop(key, None):
            break
    ctx.messages[-1].metadata = (ctx.messages[-1].metadata or {}) | {key: value}
