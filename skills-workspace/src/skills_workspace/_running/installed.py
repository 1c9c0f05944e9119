"""Gives a script the packages that the model installed, if it needs them. They then count as the model's code."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol, runtime_checkable

import anyio.to_thread

from skills_workspace._needs import missing_in
from skills_workspace._records import read_json, write_json
from skills_workspace._running.work import Packages
from skillwheel.running import Script, SkillCall

RECORD_FILE = "lacked-1.json"
"""A stored format: for each script, the lines in which it said that a module or program was missing."""

MAX_LINES_KEPT = 20
MAX_LINE_CHARACTERS = 300

_NEXT_CALL = (
    "The script turned out to need a package that you installed, and its next call will have that. "
    "It may have done part of its work, so check before you call it again."
)


@runtime_checkable
class PackageProvider(Protocol):
    """A skill that installs packages for the model. One that arrives with other skills is asked before each script."""

    async def packages_for(self, script: Path, folder: Path, failure: str) -> Packages | None:
        """Returns the conversation's packages if this script needs them.

        Args:
            script: The file that is to run.
            folder: The folder of the script's skill.
            failure: What an earlier run without the packages said, or nothing.
        """


async def installed_for(call: SkillCall, script: Script) -> Packages | None:
    """Returns the conversation's packages if the script imports one, or once failed for want of one."""
    lacked = await anyio.to_thread.run_sync(lambda: _record(call).get(_key(script), []))
    return await _provided(call, script, "") or (await _provided(call, script, "\n".join(lacked)) if lacked else None)


async def note_what_it_lacked(script: Script, call: SkillCall, failure: str) -> str:
    """Keeps what a failed script missed for its next call, and says so if that is installed.

    A library may need another, as pandas does openpyxl, which no reading of the script shows.
    """

    def note() -> None:
        record, key = _record(call), _key(script)
        record[key] = list(dict.fromkeys([*lines, *record.get(key, [])]))[:MAX_LINES_KEPT]
        write_json(call.folder.records() / RECORD_FILE, record)

    lines = [line[:MAX_LINE_CHARACTERS] for line in failure[:20_000].splitlines() if missing_in(line)]
    if not lines:
        return ""
    await anyio.to_thread.run_sync(note)
    return _NEXT_CALL if await _provided(call, script, "\n".join(lines)) else ""


async def _provided(call: SkillCall, script: Script, failure: str) -> Packages | None:
    for provider in await call.companions():
        if isinstance(provider, PackageProvider) and (
            packages := await provider.packages_for(script.path, script.folder, failure)
        ):
            return packages
    return None


def _key(script: Script) -> str:
    return f"{script.folder.name}/{script.name}"


def _record(call: SkillCall) -> dict[str, list[str]]:
    return read_json(call.folder.records() / RECORD_FILE, {})
