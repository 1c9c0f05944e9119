"""What a skill's code can reach while one of its calls runs."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from contextlib import AsyncExitStack

    from skillwheel._calls.skill_call import SkillCall
    from skillwheel._folders.store import Store
    from skillwheel._folders.working import WorkingFolder

T = TypeVar("T")


call_in_progress: ContextVar[SkillCall | None] = ContextVar("skillwheel_call", default=None)


def current_call(asker: str = "current_call") -> SkillCall:
    """Returns the call that a skill's tool, resource or script is answering. Elsewhere, the error names `asker`."""
    call = call_in_progress.get()
    if call is None:
        raise RuntimeError(f"{asker}() works only inside a skill's tool, resource or script.")
    return call


def skill_state(state_type: type[T]) -> T:
    """Returns the skill's state in this conversation. Change it in place; it is saved if the call succeeds."""
    call = current_call("skill_state")
    if not isinstance(call.state, state_type):
        raise TypeError(f"Skill {call.skill.name!r} needs `state_type={state_type.__name__}` to use that state.")
    return call.state


def app_deps() -> Any:
    """Returns the application's deps, for a skill whose lifespan or `deps_type` has taken their place in `ctx.deps`."""
    return current_call("app_deps").ctx.deps


def agent_scope() -> AsyncExitStack | None:
    """Returns a stack that closes when `async with agent` ends, for what runs may reuse. Outside that block, None."""
    return current_call("agent_scope").agent_scope


def working_folder() -> WorkingFolder:
    """Returns the folder that holds this conversation's files."""
    return current_call("working_folder").folder


def current_store() -> Store | None:
    """Returns what the application's replicas share, if it gave `store=`."""
    return current_call("current_store").host.disk.store
