"""Finds the file that a skill's text means, written as authors really write paths."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skillwheel._catalog.skill import Skill
from skillwheel._errors import SkillError
from skillwheel._format.document import FOLDER_PLACEHOLDER, SKILL_FILE, is_skill_file, read_header
from skillwheel._format.files import matching_short_names, resolve_file
from skillwheel._host.host import Host

MAX_SKILLS_ALL_VISIBLE = 32
"""In a run that has more, commands see the skills in use and those that they link to: each one seen costs time."""

HIDDEN_FOLDER = "evals"
"""It holds the answers that a skill is tested against, so no model may read it."""

PLUGIN_ROOT_PLACEHOLDER = r"\$\{CLAUDE_PLUGIN_ROOT\}|\$CLAUDE_PLUGIN_ROOT\b"

_PLUGIN_MARK = ".claude-plugin"
_PLUGIN_DEPTH = 4
_NAMED_IN_PLUGIN = rf"(?:{PLUGIN_ROOT_PLACEHOLDER}|\.\./\.\.)/(\w[\w.-]*)"
# What authors put before a path when they do not know where the skill will be: `<skill-dir>`, `$SKILL`, `/path/to/x`.
_STAND_IN = r"(?:<[^>]*>|\{[^}]*\}|\$\{?\w+\}?|[A-Z_]*(?:DIR|PATH|ROOT)|/?path/to/[\w-]+)/"


class Found(NamedTuple):
    """A file, the folder that it is shared from, and the skill that owns that folder unless it is a plugin's."""

    path: Path
    folder: Path
    skill: Skill | None


class SkillPaths(NamedTuple):
    """Which files of the run's skills a process may read.

    Attributes:
        folders: The folders of skills.
        shared: What their plugins share with them. A skill that lies in there is readable only if `folders` has it.
        hidden: Folders that must stay unread, wherever they lie.
    """

    folders: list[Path]
    shared: list[Path]
    hidden: list[Path]


def visible_files(host: Host, skill: Skill) -> list[str]:
    """Returns the files of a skill that a model may know of."""
    hidden = _hidden_prefixes(host, skill)
    return [name for name in skill.files() if not name.lower().startswith(hidden)]


def _hidden_prefixes(host: Host, skill: Skill) -> tuple[str, ...]:
    return tuple(f"{name.lower()}/" for name in (HIDDEN_FOLDER, *_unselected_inside(host, skill)))


def _unselected_inside(host: Host, skill: Skill) -> Iterator[str]:
    """Yields the folders inside a skill that are skills of their own, which the run may not use."""
    for file in skill.files() if host.selected is not None else ():
        if "/" in file and is_skill_file(file):
            with suppress(SkillError, OSError):
                inner = host.registry.get(read_header(path := f"{skill.directory}/{file}").name)
                if inner and inner.path and not host.get(inner.name) and inner.path.samefile(path):
                    yield file.rpartition("/")[0]


def plugin_root(skill: Skill) -> Path | None:
    """Returns what `${CLAUDE_PLUGIN_ROOT}` stands for. With no manifest, it is where the usual layout would have it."""
    if (folder := skill.directory) is None:
        return None
    if skill.origin.kind == "plugin":
        return Path(skill.origin.location)
    root = str(folder)  # Every start asks this of each skill, and text is several times quicker than a Path.
    for _ in range(_PLUGIN_DEPTH + 1):
        if os.path.isdir(f"{root}/{_PLUGIN_MARK}"):
            return Path(root)
        root = os.path.dirname(root)
    return folder.parent.parent if folder.parent.name == "skills" else folder


def fill_folders(text: str, skill: Skill) -> str:
    """Returns text with the placeholders for the skill's folder and its plugin's filled in."""
    text = re.sub(FOLDER_PLACEHOLDER, lambda _: str(skill.directory), text)
    return re.sub(PLUGIN_ROOT_PLACEHOLDER, lambda _: str(plugin_root(skill)), text)


def shared_paths(host: Host, skill: Skill) -> list[Path]:
    """Returns the files and folders that a skill's plugin shares with it. Other skills may lie inside them."""
    root = plugin_root(skill)
    if root is None or not skill.origin.trusted or (host.registry.guarded and not skill.plugin_is_checked):
        return []
    if skill.origin.kind != "plugin" and not os.path.isdir(f"{root}/{_PLUGIN_MARK}"):
        return []
    root = root.resolve()
    if any(Path(own).resolve().is_relative_to(root) for own in (".", os.path.expanduser("~"))):
        # The application's own files are here too, so only what the skill names is shared.
        named = (root / name for name in sorted(set(re.findall(_NAMED_IN_PLUGIN, skill.content))))
        return [path for path in named if path.exists() and not path.is_symlink()]
    return [root]


def locate(host: Host, skill: Skill, name: str, *, loosely: bool = False) -> Found | None:
    """Returns a file of the skill, of its plugin, or of another skill that the run may use.

    `loosely` also takes the author's own prefix, another letter case, and a short name that fits one file alone.
    """
    if skill.directory is None:
        return None
    name = fill_folders(name.replace("\\", "/"), skill)
    if not loosely:
        return _own(host, skill, name) or _outside(host, skill, name)
    for owner, rest in _readings(host, skill, name):
        if found := _own(host, owner, rest):
            return found
        files = {file.lower(): file for file in visible_files(host, owner)}
        matches = [rest.lower()] if rest.lower() in files else matching_short_names(rest.lower(), list(files))
        if len(matches) == 1:
            return _own(host, owner, files[matches[0]])
    return _outside(host, skill, f"{plugin_root(skill)}/{name}")


def _readings(host: Host, skill: Skill, name: str) -> Iterator[tuple[Skill, str]]:
    yield skill, name[stand_in.end() :] if (stand_in := re.match(_STAND_IN, name)) else name
    parts = name.split("/")
    for index in reversed(range(len(parts) - 1)):
        assert skill.directory is not None
        named = skill if parts[index] in (skill.name, skill.directory.name) else host.get(parts[index])
        if named is skill or (named and _is_open_to_the_model(named)):
            yield named, "/".join(parts[index + 1 :])


def _neighbour(host: Host, skill: Skill, name: str) -> Skill | None:
    """Returns the skill that another means by this name. One of its own plugin may have become `plugin:name`."""
    others = (host.get(other) for other in host.registry if other.endswith(f":{name}"))
    own = (other for other in others if other and other.origin == skill.origin) if skill.origin.kind == "plugin" else ()
    return next(iter(own), host.get(name))


def _is_open_to_the_model(other: Skill) -> bool:
    return other.model_invocable and other.directory is not None


def _own(host: Host, skill: Skill, name: str) -> Found | None:
    assert skill.directory is not None
    path, folder = resolve_file(skill.directory, name), skill.directory.resolve()
    is_visible = path and not path.relative_to(folder).as_posix().lower().startswith(_hidden_prefixes(host, skill))
    return Found(path, folder, skill) if path and is_visible else None


def _outside(host: Host, skill: Skill, name: str) -> Found | None:
    assert skill.directory is not None
    with suppress(OSError, ValueError, RuntimeError, SkillError):
        path = (skill.directory / name).resolve(strict=True)
        shared = next((root for root in shared_paths(host, skill) if path.is_relative_to(root)), None)
        for folder in path.parents:
            if os.path.lexists(folder / SKILL_FILE):
                owner = _neighbour(host, skill, read_header(str(folder / SKILL_FILE)).name)
                is_that_skill = owner and _is_open_to_the_model(owner) and folder.samefile(str(owner.directory))
                return _own(host, owner, str(path.relative_to(folder))) if owner and is_that_skill else None
            if shared and (folder == shared or path == shared):
                return Found(path, folder, None) if resolve_file(folder, str(path.relative_to(folder))) else None
    return None


def readable_paths(host: Host, in_use: list[Skill]) -> SkillPaths:
    """Returns the files that a process may read, by the rules that hold for the model. It blocks."""
    is_few = len(host) <= MAX_SKILLS_ALL_VISIBLE and not host.registry.guarded
    others = host.offered() if is_few else [other for skill in in_use for other in _linked_skills(host, skill)]
    skills = list({skill.name: skill for skill in (*in_use, *others)}.values())
    for skill in (skill for skill in skills if skill.directory) if host.registry.guarded else ():
        host.registry.verify(skill)
    skills = [skill for skill in skills if skill in in_use or not skill.origin.has_code]
    shared = {path for skill in in_use for path in shared_paths(host, skill)}
    # A package's skill would be seen among the libraries.
    packaged = {s.name: path for s in host.registry.values() if s.origin.kind == "package" and (path := s.directory)}
    hidden = [folder / HIDDEN_FOLDER for folder in packaged.values()]
    if host.selected is not None:
        hidden += [folder for name, folder in packaged.items() if name not in host.selected]
        hidden += [Path(f"{skill.directory}/{inner}") for skill in skills for inner in _unselected_inside(host, skill)]
    return SkillPaths([path for skill in skills if (path := skill.directory)], sorted(shared), hidden)


def _linked_skills(host: Host, skill: Skill) -> list[Skill]:
    """Returns the skills that the run may use and that this one's instructions lead into."""
    names = sorted(set(re.findall(r"(?:\.\./|skills/)([\w-]+)/", skill.content)))
    return [other for name in names if (other := _neighbour(host, skill, name)) and _is_open_to_the_model(other)]
