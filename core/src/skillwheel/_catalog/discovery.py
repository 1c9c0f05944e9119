"""Asks every source for its skills, and settles which of them count."""

import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple, cast

from skillwheel._catalog.hooks import SourceRequest
from skillwheel._catalog.plugins import Implementation, InstalledPlugins, Plugins
from skillwheel._catalog.registry import SkillRegistry, refusal
from skillwheel._catalog.skill import Skill
from skillwheel._catalog.sources.folders import absolute_path, read_directories
from skillwheel._catalog.sources.locations import ProjectFolder
from skillwheel._catalog.sources.packages import read_packages
from skillwheel._errors import Diagnostic, SkillError, SkillNotFoundError, SkillWarning
from skillwheel._format.files import EXPORT_RECORD
from skillwheel._names import printable, slugify, suggest
from skillwheel._what_to_install import PluginOptions

Directories = str | os.PathLike[str] | Skill | Iterable[str | os.PathLike[str] | Skill]
Names = str | Iterable[str]

# A plugin's source comes last, so that a remote one cannot take over the name of a skill that is installed here.
_PRECEDENCE = {"code": 0, "folder": 1, "package": 2}
_OTHER_SOURCES = 3


class DiscoveryOptions(PluginOptions, total=False):
    """The arguments of `discover` after `directories`, for the classes that pass them on."""

    skills: Iterable[Skill]
    entry_points: bool
    include: Names | None
    exclude: Names | None
    strict: bool
    plugins: Iterable[object]


DISCOVERY_OPTIONS = DiscoveryOptions.__optional_keys__


def discover(
    directories: Directories = (),
    skills: Iterable[Skill] = (),
    entry_points: bool = True,
    include: Names | None = None,
    exclude: Names | None = None,
    strict: bool = False,
    *,
    plugins: Iterable[object] = (),
    **options: Any,
) -> SkillRegistry:
    """Finds skills, and runs none of their code.

    Of two skills with one name, the one in code wins, then folders in the order given, then packages.

    Args:
        directories: One path or several: a library, one skill folder or one Markdown file. A `Skill` may be among them.
        skills: Skills written in code.
        entry_points: Whether to include the installed skill packages.
        include: Keep only the skills with these names.
        exclude: Leave out the skills with these names.
        strict: Raise on any fault, instead of working around it and reporting it in `diagnostics`.
        plugins: Objects with hooks, beside the installed plugins. Remote sources and MCP configurations go here.
        options: The keywords that installed plugins add, such as `lock`.

    Raises:
        SkillError: A path or an `include` name does not exist, an option is wrong, or `strict` met a fault.
    """
    given = _listed("directories", directories, (str, os.PathLike, Skill), "paths and Skill objects")
    in_code = [item for item in given if isinstance(item, Skill)] + _listed("skills", skills, Skill, "Skill objects")
    paths = [_absolute(item) for item in given if not isinstance(item, Skill)]
    request = SourceRequest(paths, _named(in_code), _flag("entry_points", entry_points))
    only = None if include is None else _slugs("include", include)
    installed = InstalledPlugins()
    if not isinstance(plugins, Iterable) or isinstance(plugins, str):
        raise SkillError(f"`plugins` takes a list of objects with hooks, not {plugins!r}.")
    installed.check_keywords(options, DISCOVERY_OPTIONS)
    plugins = (*plugins, *installed.asked_for(options))
    discovery = _Discovery(request, only, _slugs("exclude", exclude), _flag("strict", strict), plugins)
    return discovery.run(listing=discovery.ask_sources(installed))


def _listed(option: str, value: object, kinds: Any, expected: str) -> list[Any]:
    """Returns an option's one item or several as a list."""
    several = isinstance(value, Iterable) and not isinstance(value, str)
    items = [] if value is None else list(cast(Iterable[Any], value)) if several else [value]
    for item in items:
        if not isinstance(item, kinds):
            raise SkillError(f"`{option}` takes {expected}, not {item!r}.")
    return items


def _slugs(option: str, names: object) -> frozenset[str]:
    return frozenset(map(slugify, _listed(option, names, str, "skills' names")))


def _flag(option: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise SkillError(f"`{option}` takes True or False, not {value!r}.")
    return value


def _absolute(path: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """Returns a path that reads the same place at a reload, even after a change of working folder."""
    return ProjectFolder(absolute_path(path)) if isinstance(path, ProjectFolder) else absolute_path(path)


def _named(skills: Iterable[Skill]) -> tuple[Skill, ...]:
    skills = tuple(skills)
    for skill in skills:
        if not isinstance(skill, Skill) or not skill.name:
            raise SkillError(f"`skills` takes Skill objects that have a name, not {skill!r}.")
    return skills


class _Listing(NamedTuple):
    plugins: Plugins
    skills: list[Skill]
    faults: list[Diagnostic]


class _Discovery(NamedTuple):
    request: SourceRequest
    include: frozenset[str] | None
    exclude: frozenset[str]
    strict: bool
    plugins: tuple[object, ...]

    def run(self, warned: Sequence[Diagnostic] = (), listing: _Listing | None = None) -> SkillRegistry:
        listing = listing or self.ask_sources(InstalledPlugins())
        plugins, faults, candidates = listing.plugins, list(listing.faults), [*self.request.skills, *listing.skills]
        found = {fault.skill for fault in faults if fault.skill}.union(map(attrgetter("name"), candidates))
        found |= {slugify(name) for name in found if ":" in name}
        for name in sorted((self.include or frozenset()) - found):
            raise SkillNotFoundError(f"`include` names {name!r}, and no such skill was found.{suggest(name, found)}")
        if self.include is not None or self.exclude:
            candidates = [skill for skill in candidates if self._wanted(skill.name)]
            faults = [fault for fault in faults if fault.skill is None or self._wanted(fault.skill)]
        chosen = _settle(candidates, plugins, faults)
        faults = list(dict.fromkeys(faults))
        if self.strict and faults:
            raise SkillError("\n".join(map(str, faults)))
        for fault in faults:
            if fault.kind != "notice" and fault not in warned:
                warnings.warn(printable(str(fault)), SkillWarning, stacklevel=3)

        def rediscover(added: Skill | None) -> SkillRegistry:
            if added is None:
                return self.run(faults)
            request = self.request._replace(skills=(*self.request.skills, *_named([added])))
            return self._replace(request=request).run(faults, listing)

        sources = sys.prefix, self.request.directories, self.request.entry_points, len(self.request.skills) > 0
        identity = repr((sources, sorted(self.include or ()), sorted(self.exclude)))
        return SkillRegistry(chosen, faults, plugins, identity, rediscover, frozenset(found.difference(chosen)))

    def _wanted(self, name: str) -> bool:
        name = slugify(name) if ":" in name else name
        return name not in self.exclude and (self.include is None or name in self.include)

    def ask_sources(self, installed: InstalledPlugins) -> _Listing:
        plugins, faults = installed.plugins, list(installed.faults)
        for plugin in reversed(self.plugins):  # So they are called in the order given, before the installed ones.
            plugins.add(plugin)
        packages = installed.skills if self.request.entry_points else []
        sources = plugins.hook(
            "sources",
            Implementation("the skill folders", read_directories, ["request"]),
            Implementation("the installed packages", partial(read_packages, packages), []),
        )

        def failed(plugin: str, error: Exception) -> None:
            faults.append(Diagnostic(plugin, f"it could not list its skills: {type(error).__name__}: {error}"))

        candidates: list[Skill] = []
        for item in sources.collect((Skill, Diagnostic), failed, request=self.request):
            if isinstance(item, Diagnostic):
                faults.append(item)
            elif item.name:
                candidates.append(item)
            else:
                faults.append(Diagnostic(item.place, "a plugin gave a Skill that has no name. Give it one."))
        candidates.sort(key=lambda skill: _PRECEDENCE.get(skill.origin.kind, _OTHER_SOURCES))
        return _Listing(plugins, candidates, faults)


def _settle(candidates: list[Skill], plugins: Plugins, faults: list[Diagnostic]) -> dict[str, Skill]:
    """Keeps the first skill of each name that no plugin refuses."""
    guards = plugins.hook("refuse") or None
    chosen: dict[str, Skill] = {}
    for skill in candidates:
        winner = chosen.get(skill.name)
        if winner is not None and not _is_export(winner):
            if not _same(winner, skill) and not _is_export(skill):
                message = f"`{skill.name}` is shadowed by the skill of that name from {winner.place}. Rename one."
                faults.append(Diagnostic(skill.place, message, "shadowed", skill.name))
        elif guards and (reason := refusal(guards, skill)):
            faults.append(Diagnostic(skill.place, f"`{skill.name}` is refused: {reason}", skill=skill.name))
        else:
            chosen[skill.name] = skill
    return {name: chosen[name] for name in sorted(chosen)}


def _is_export(skill: Skill) -> bool:
    """An exported copy gives way to the package that it was made from, which has the typed tools."""
    return skill.directory is not None and (skill.directory / EXPORT_RECORD).exists()


def _same(winner: Skill, other: Skill) -> bool:
    """Whether nothing is lost by leaving out `other`: it is the same skill, or a copy of each of its files."""
    if winner is other or not (winner.path and other.path):
        return winner is other
    if winner.path.resolve() == other.path.resolve():
        return True
    try:
        return not other.origin.has_code and _identical_files(winner, other)
    except (OSError, SkillError):
        return False


def _identical_files(first: Skill, second: Skill) -> bool:
    import filecmp

    if not (first.directory and second.directory):
        return not second.files()[1:] and filecmp.cmp(str(first.path), str(second.path), shallow=False)
    names = first.files()
    return names == second.files() and all(
        filecmp.cmp(first.directory / name, second.directory / name, shallow=False) for name in names
    )
