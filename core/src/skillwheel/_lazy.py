"""The modules that only a plugin or the use of a skill needs. Each is imported when it is first named.

An import inside a function would not do: in a workflow, Temporal's sandbox would make a second copy of the module.
"""

import sys
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

_MODULES = """
    _agent.durable _agent.events _agent.history.edits _agent.produced _agent.subagents _calls.operations _calls.paging
    _calls.session _calls.transfers _catalog.specifications _catalog.usage _folders.disk _folders.working
    _format.entries _loading.behaviour _loading.versions _providers.files
"""

if TYPE_CHECKING:
    from skillwheel._agent import durable, events, produced, subagents
    from skillwheel._agent.history import edits
    from skillwheel._calls import operations, paging, session, transfers
    from skillwheel._catalog import specifications, usage
    from skillwheel._folders import disk, working
    from skillwheel._format import entries
    from skillwheel._loading import behaviour, versions
    from skillwheel._providers import files
else:

    def __getattr__(name):
        for path in _MODULES.split():
            if path.endswith(f".{name}"):
                with outside_sandbox():
                    return globals().setdefault(name, __import__(f"skillwheel.{path}", fromlist=["*"]))
        raise AttributeError(name)


def outside_sandbox() -> AbstractContextManager[None]:
    """Returns a block in which Temporal's workflow code imports as any other code does."""
    temporal = sys.modules.get("temporalio.workflow")
    return temporal.unsafe.imports_passed_through() if temporal else nullcontext()
