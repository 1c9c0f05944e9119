"""A conversation's installed packages: a recorded list, and the shared folders in the cache that are built from it."""

import os
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Protocol, TypedDict

import anyio.to_thread

from skills_workspace._installing import node as _node
from skills_workspace._installing import programs as _programs
from skills_workspace._installing import python as _python
from skills_workspace._installing.names import with_extras
from skills_workspace._installing.node_links import link_packages
from skills_workspace._installing.shared_cache import cached_install, place_of
from skills_workspace._needs import lacking, missing_in
from skills_workspace._records import read_json, write_json
from skillwheel import SkillError, WorkingFolder, report_progress, working_folder
from skillwheel.commands import Packages
from skillwheel.trees import try_lock

RECORD_FILE = "installs-1.json"
"""A stored format: each ecosystem's name, with its `Entry`."""


class Entry(TypedDict):
    """What was asked for and the versions that it came to, each by package."""

    requested: dict[str, str]
    pinned: dict[str, str]


class Ecosystem(Protocol):
    """What the modules for Python, Node.js and programs all have."""

    async def install(self, packages: Mapping[str, str], folder: Path, place: Path, asked_for: Collection[str]) -> None:
        """Fills a folder that will be moved to `place`. The packages that are not `asked_for` are dependencies."""

    def label(self, name: str, pinned: str) -> str: ...
    def skipped_scripts(self, folder: Path) -> list[str]: ...
    def source(self) -> object: ...
    def versions(self, folder: Path) -> dict[str, str]: ...
    def provided(self, folder: Path) -> set[str]: ...
    def environment(self, folder: Path) -> dict[str, str]: ...


_ECOSYSTEMS: dict[str, Ecosystem] = {"python": _python, "node": _node, "programs": _programs}
_LOCK_POLL_SECONDS = 0.005


async def add(wanted: Mapping[str, dict[str, str]]) -> tuple[list[str], list[str]]:
    """Installs packages beside the conversation's others.

    Returns:
        The packages with their versions, and those whose install scripts were skipped.
    """
    while True:  # Sub-agents share the list, so another may change it during the install.
        before = await _read_record()
        added = {kind: await _added(kind, before.get(kind), packages) for kind, packages in wanted.items() if packages}
        after = before | {kind: entry for kind, (entry, _) in added.items()}
        if await anyio.to_thread.run_sync(_replace_record, working_folder(), before, after):
            break
    installed, skipped = [], []
    for kind, (entry, folder) in added.items():
        installed += [_ECOSYSTEMS[kind].label(name, entry["pinned"].get(name, name)) for name in wanted[kind]]
        skipped += await anyio.to_thread.run_sync(_ECOSYSTEMS[kind].skipped_scripts, folder)
    return installed, skipped


async def _added(kind: str, before: Entry | None, packages: dict[str, str]) -> tuple[Entry, Path]:
    earlier = before["requested"] if before else {}
    if kind == "python":
        packages = {name: with_extras(text, earlier.get(name)) for name, text in packages.items()}
    requested = earlier | packages
    folder = await _folder(kind, requested, requested, requested)
    return Entry(requested=requested, pinned=_ECOSYSTEMS[kind].versions(folder)), folder


async def recorded() -> Packages:
    """Returns the conversation's packages for a command, built again if the cache has lost any of their files."""
    return await _as_packages(await _folders(await _read_record()))


def _link_node_packages(work: WorkingFolder, folder: Path) -> None:
    if work.path and not (work.workspace and work.workspace.read_only):
        work.prepare()
        link_packages(work.path, folder / "node_modules", private=work.private)


async def needed_by(script: Path, skill_folder: Path, failure: str) -> Packages | None:
    """Returns the conversation's packages if a script uses one that the machine lacks, or failed for want of one."""
    if not (record := await _read_record()):
        return None
    wanted = missing_in(failure) if failure else await anyio.to_thread.run_sync(lacking, script, skill_folder)
    folders = await _folders(record) if wanted else {}
    needed = any(not wanted.isdisjoint(_ECOSYSTEMS[kind].provided(folder)) for kind, folder in folders.items())
    return await _as_packages(folders) if needed else None


async def _folders(record: Mapping[str, Entry]) -> dict[str, Path]:
    folders = {}
    for kind, entry in record.items():
        try:
            folder = await _folder(kind, entry["requested"], entry["pinned"], entry["requested"])
            if _ECOSYSTEMS[kind].versions(folder) != entry["pinned"]:  # Another conversation built it anew.
                folder = await _folder(kind, entry["pinned"], entry["pinned"], entry["requested"])
        except SkillError as error:
            raise SkillError(f"This conversation's packages had to be installed again. {error}") from error
        folders[kind] = folder
    return folders


async def _folder(
    kind: str, known_as: Mapping[str, str], packages: Mapping[str, str], asked_for: Collection[str]
) -> Path:
    async def fill(draft: Path) -> None:
        report_progress(f"Installing {', '.join(asked_for)}")
        await ecosystem.install(packages, draft, place_of(f"workspace-{kind}", identity), asked_for)

    ecosystem = _ECOSYSTEMS[kind]
    identity = sorted(known_as.items()), sorted(asked_for), await anyio.to_thread.run_sync(ecosystem.source)
    return await cached_install(f"workspace-{kind}", identity, fill)


async def _as_packages(folders: Mapping[str, Path]) -> Packages:
    if "node" in folders:
        await anyio.to_thread.run_sync(_link_node_packages, working_folder(), folders["node"])
    environment: dict[str, str] = {}
    # A Python that was asked for as a program comes before the application's.
    for kind, folder in sorted(folders.items(), key=lambda item: item[0] != "programs"):
        for name, value in _ECOSYSTEMS[kind].environment(folder).items():
            environment[name] = f"{environment[name]}{os.pathsep}{value}" if name in environment else value
    return Packages(list(folders.values()), environment)


async def _read_record() -> dict[str, Entry]:
    folder = working_folder()
    return await anyio.to_thread.run_sync(lambda: _record_at(folder.records() / RECORD_FILE)) if folder.path else {}


def _record_at(path: Path) -> dict[str, Entry]:
    return read_json(path, {})


def _replace_record(work: WorkingFolder, before: dict[str, Entry], after: dict[str, Entry]) -> bool:
    """Writes the record and returns True, unless it is no longer as it was before."""
    path = work.records() / RECORD_FILE
    while (lock := try_lock(work.temporary() / "installs.lock")) is None:
        time.sleep(_LOCK_POLL_SECONDS)
    with lock:
        if unchanged := _record_at(path) == before:
            write_json(path, after)
    return unchanged
