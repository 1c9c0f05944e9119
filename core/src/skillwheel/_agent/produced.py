"""The record of the files that a run produced: written into its messages, and read back for the application."""

import os
from pathlib import Path
from typing import Any, Protocol

from pydantic_ai import ModelMessage, RunContext, ToolReturnPart

from skillwheel import _lazy
from skillwheel._agent import parts
from skillwheel._agent.events import FileProducedEvent
from skillwheel._agent.history.reading import metadata_entries, noted_entries
from skillwheel._calls.operations import Operations, ProducedFile
from skillwheel._calls.run_context import emit_as_application
from skillwheel._calls.transfers import for_history, paths_of


class _Result(Protocol):
    @property
    def run_id(self) -> str: ...
    def all_messages(self) -> list[ModelMessage]: ...
    def new_messages(self) -> list[ModelMessage]: ...


def files_produced(result: _Result, *, deliverables: bool = False) -> list[Path]:
    """Returns the files that a run made or changed in its working folder, and that are still there.

    With `deliverables`, it returns only those that were marked as being for the user.
    For a workspace on another machine, the paths are relative to it.
    """
    results = (part for message in result.new_messages() for part in message.parts if isinstance(part, ToolReturnPart))
    noted = (entry for message in result.all_messages() for entry in noted_entries(message))
    entries = [entry for part in results for entry in metadata_entries(part)]
    entries += [entry for entry in noted if entry.get("run_id") == result.run_id]
    entries += [message.metadata or {} for message in result.all_messages() if message.run_id == result.run_id]
    files = [ProducedFile(**record) for entry in entries for record in entry.get(parts.FILES_KEY, ())]
    gone = {Path(name) for name, file in {file.relative_path: file for file in files}.items() if file.removed}
    wanted = [file for file in files if file.deliverable or not deliverables]
    with _lazy.outside_sandbox():  # Finding the folders imports modules that a workflow's sandbox would break.
        paths = [path for path in dict.fromkeys(paths_of(wanted)) if path not in gone]
    # A later command may have left a link in a file's place, to have the application send out one of its own.
    return [path for path in paths if not path.is_absolute() or (os.path.isfile(path) and path.resolve() == path)]


async def take_produced(operations: Operations, ctx: RunContext[Any], skill: str) -> list[dict[str, Any]]:
    """Emits an event for each file that was produced since the last call, and returns their records."""
    produced, operations.produced[:] = list(operations.produced), []
    for file in (file for file in produced if not file.removed):
        await emit_as_application(ctx, FileProducedEvent(skill=skill, path=file.name, deliverable=file.deliverable))
    return as_records(produced)


def as_records(produced: list[ProducedFile]) -> list[dict[str, Any]]:
    """Returns files as the history keeps them."""
    return [{name: value for name, value in vars(file).items() if value} for file in for_history(produced)]
