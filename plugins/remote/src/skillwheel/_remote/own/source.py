"""Finds a run's own skills, and takes a copy of one that was made in the working folder."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import cast

import anyio.to_thread
from pydantic_ai.workspaces import Workspace, WorkspaceError

from skillwheel import Skill, SkillError, WorkingFolder
from skillwheel._remote.own.packing import zip_in, zip_of
from skillwheel._remote.own.shelf import Shelf, Unpacked
from skillwheel._remote.unpacking import MAX_SKILL_BYTES
from skillwheel.plugin import one_line
from skillwheel.running import SkillCall
from skillwheel.trees import writing_inside

MAX_USER_SKILLS = 100
MAX_MADE_SKILLS = 20
MAX_USER_BYTES = 256 * 1024 * 1024
"""Small zips can unpack to much. With no bound, one user's would push everyone's off the shelf at each run."""

_QUICK_BYTES = 1024 * 1024
"""Looking up so much takes less time than handing the work to a thread."""

_MAX_PROBLEMS_TOLD = 10
_RECORDS = "skills"
_NOT_A_LIST = (str, bytes, bytearray, memoryview, Mapping)
"""The keys of a mapping may be the names of uploads, which must not be taken for paths on this machine."""

_OVER_THE_BOUND = Unpacked((), [f"a user's skills may hold {MAX_USER_BYTES // 2**20} MiB in all."])
_NEEDS_A_FOLDER = "Put the skill in a folder of its own inside the working folder, and load that."


class OwnSkills:
    """Implements `skillwheel.plugin.OwnSkillSource`, which describes each method."""

    def __init__(self) -> None:
        self._shelf = Shelf()

    async def given(self, call: SkillCall) -> tuple[list[Skill], list[str]]:
        answer = ask(call.ctx) if (ask := call.options["user_skills"]) else None
        sources: object = await answer if inspect.isawaitable(answer) else answer
        several = isinstance(sources, Iterable) and not isinstance(sources, _NOT_A_LIST)
        listed = cast(Iterable[object], sources) if several else [] if sources is None else [sources]
        wanted = list(map(_checked, islice(listed, MAX_USER_SKILLS + 1)))
        is_quick = sum(len(source) if isinstance(source, bytes) else _QUICK_BYTES for source in wanted) < _QUICK_BYTES
        taken = _within_bound(self._shelf.known, wanted) if is_quick else []
        if len(taken) < len(wanted):
            taken = await anyio.to_thread.run_sync(_within_bound, self._shelf.take, wanted)
        skills: dict[str, Skill] = {}
        problems = [f"Upload {n} was skipped: {why}" for n, each in enumerate(taken, 1) for why in each.problems]
        for skill in (skill for each in taken for skill in each.skills):
            if len(skills) == MAX_USER_SKILLS:
                problems.append(f"A user may have {MAX_USER_SKILLS} skills, so the rest were skipped.")
                break
            if why := "an earlier one has that name." if skill.name in skills else await _refusal(call, skill):
                problems.append(f"The skill `{skill.name}` was skipped: {why}")
            else:
                skills[skill.name] = skill
        return list(skills.values()), [one_line(problem, 300) for problem in problems[-_MAX_PROBLEMS_TOLD:]]

    async def made(self, call: SkillCall) -> list[Skill]:
        folder = call.folder

        def read() -> list[Skill]:
            copies = sorted((folder.records() / _RECORDS).glob("*.zip"))
            return [skill for copy in copies for skill in self._shelf.take(copy.read_bytes()).skills]

        return [skill for skill in await anyio.to_thread.run_sync(read) if not await _refusal(call, skill)]

    async def keep(self, call: SkillCall, path: str) -> str:
        copy = await _zip_at(call.folder, path)
        skills, problems, _, size = await anyio.to_thread.run_sync(self._shelf.take, copy)
        if len(skills) == 1:
            why = await _refusal(call, skills[0])
        else:
            why = "it holds several skills. Give the folder of one." if skills else problems[0]
        if why:
            raise SkillError(f"{one_line(path, 200)} cannot be loaded: {why}")
        await anyio.to_thread.run_sync(self._record, call.folder, skills[0].name, copy, size)
        return skills[0].name

    def _record(self, folder: WorkingFolder, skill: str, copy: bytes, size: int) -> None:
        """Keeps a copy with the conversation's records, where no command can change it."""
        name, records = f"{_RECORDS}/{skill}.zip", folder.records()
        others = [other.read_bytes() for other in records.glob(f"{_RECORDS}/*.zip") if other != records / name]
        size = max(size, len(copy)) + sum(max(self._shelf.take(other).size, len(other)) for other in others)
        if len(others) >= MAX_MADE_SKILLS or (others and size > MAX_SKILL_BYTES):
            limit = f"{MAX_MADE_SKILLS} skills, and {MAX_SKILL_BYTES // 2**20} MiB"
            raise SkillError(f"A conversation may load at most {limit}, from its working folder.")
        with writing_inside(records, name) as file:
            file.write(copy)


def _within_bound(take: Callable[[bytes | Path], Unpacked | None], wanted: list[bytes | Path]) -> list[Unpacked]:
    """Returns what each source holds. It stops at the first of which `take` knows nothing."""
    taken, size = list[Unpacked](), 0
    for source in wanted:
        if (each := take(source) if size <= MAX_USER_BYTES else _OVER_THE_BOUND) is None:
            break
        size += each.size
        taken.append(each if size <= MAX_USER_BYTES else _OVER_THE_BOUND)
    return taken


async def _refusal(call: SkillCall, skill: Skill) -> str | None:
    if call.registry.knows(skill.name):
        return "the application has a skill of that name. Give it another."
    return await anyio.to_thread.run_sync(call.registry.refusal, skill) if call.registry.guarded else None


async def _zip_at(folder: WorkingFolder, path: str) -> bytes:
    if folder.path is not None and (real := await anyio.to_thread.run_sync(_directory_at, folder, path)):
        return await anyio.to_thread.run_sync(zip_of, folder.path, real.relative_to(folder.path).as_posix())
    if folder.path is None and folder.workspace and await folder.exists(path):
        try:
            if place := await _directory_in(folder.workspace, path):
                return await zip_in(folder.workspace, place)
        except (OSError, ValueError, WorkspaceError) as error:
            raise SkillError(f"{one_line(path, 200)} cannot be read: {one_line(str(error), 300)}") from error
    return await folder.read_bytes(path, MAX_SKILL_BYTES)


async def _directory_in(workspace: Workspace, path: str) -> str | None:
    paths, real = workspace.paths, await workspace.realpath(await workspace.resolve(path))
    real = paths.dirname(real) if paths.basename(real).lower() == "skill.md" else real
    if not (await workspace.stat(real)).is_dir:
        return None
    if paths.relpath(real, await workspace.realpath(await workspace.working_dir())).split(paths.sep)[0] in (".", ".."):
        raise SkillError(_NEEDS_A_FOLDER)
    return real


def _directory_at(folder: WorkingFolder, path: str) -> Path | None:
    folder.prepare()
    real = folder.locate(path)
    real = real.parent if real.name.lower() == "skill.md" else real
    if real.is_dir() and (folder.path is None or folder.path not in real.parents):
        raise SkillError(_NEEDS_A_FOLDER)
    return real if real.is_dir() else None


def _checked(source: object) -> bytes | Path:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        return Path(os.path.expanduser(source)).absolute()
    raise SkillError(f"`user_skills` must return folders, or the bytes of zips, not {type(source).__name__}.")
