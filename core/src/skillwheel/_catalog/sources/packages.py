"""Skills in installed packages, found without running any of their code."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder

from skillwheel._catalog.skill import Origin, Skill
from skillwheel._catalog.sources.entry_points import InstalledEntry
from skillwheel._catalog.sources.file_skill import FileSkill
from skillwheel._catalog.sources.reading import read_headers, skill_file_among, sorted_entries, usual_skill_file
from skillwheel._errors import Diagnostic, SkillError
from skillwheel._names import slugify


def read_packages(entries: Sequence[InstalledEntry]) -> Iterator[Skill | Diagnostic]:
    """Yields the skills and faults of the entry points that a scan found."""
    stamps: dict[str, int] = {}
    located: list[tuple[str, str, Origin]] = []
    for entry in entries:
        origin = Origin("package", entry.site, entry.distribution, entry.version, entry.value)
        name = slugify(entry.name)
        try:
            path, stamp = _locate(entry, name)
        except SkillError as error:
            yield Diagnostic(str(origin), f"skill `{entry.name}`: {error}", skill=name)
            continue
        stamps[path] = stamp
        located.append((name, path, origin))
    headers = dict(read_headers(("packages", sys.prefix), stamps))
    for name, path, origin in located:
        header = headers[path]
        if isinstance(header, str):
            yield Diagnostic(str(origin), f"{path}: {header}", skill=name)
            continue
        for line, fault in header.faults:
            yield Diagnostic(path, fault, "notice", name, line)
        if header.name != name:
            differs = f"its entry point calls it `{name}`, which counts, and this file `{header.name}`. Rename one."
            yield Diagnostic(path, differs, "notice", name)
            header = header._replace(name=name)
        yield FileSkill(path, header, origin)


def _locate(entry: InstalledEntry, name: str) -> tuple[str, int]:
    module = entry.value.partition(":")[0].partition("[")[0].strip()
    if not name or not module or "" in module.split(".") or "/" in module or "\\" in module:
        raise SkillError(f'its entry point is malformed. Write it as `name = "module:attribute"`, not `{entry.value}`.')
    if found := usual_skill_file(os.sep.join((entry.site, *module.split("."), name))):
        return found
    folders = _module_locations(module)
    if not folders:
        raise SkillError(f"its module `{module}` is not on the path. Reinstall it.")
    spellings = dict.fromkeys((name, name.replace("-", "_")))
    for folder in folders:
        candidates = [
            os.path.join(folder, *parent, spelling) for parent in ((), (".agents", "skills")) for spelling in spellings
        ]
        places: Iterable[str] = (*candidates, folder)
        if not os.path.isdir(folder):
            from skillwheel._catalog.sources.zipped import unpacked

            places = map(unpacked, places)
        for candidate in places:
            with suppress(OSError):
                if found := usual_skill_file(candidate) or skill_file_among(sorted_entries(candidate)):
                    return found
    expected = os.path.join(folders[0], name, "SKILL.md")
    raise SkillError(f"it has no SKILL.md. Put one at {expected}, and check that the wheel includes it.")


def module_folders(module: str) -> list[str]:
    """Returns the folders of a module or package, without importing it or its parents as `find_spec` would."""
    return [folder for folder in _module_locations(module) if os.path.isdir(folder)]


def _module_locations(module: str) -> list[str]:
    locations: list[str] | None = None
    parts = module.split(".")
    for count in range(1, len(parts) + 1):
        spec = find_module_spec(".".join(parts[:count]), locations)
        if spec is None:
            return []
        if spec.submodule_search_locations is None:
            locations = [os.path.dirname(spec.origin)] if spec.origin and count == len(parts) else []
        else:
            locations = list(spec.submodule_search_locations)
    return locations or []


def find_module_spec(name: str, locations: list[str] | None) -> ModuleSpec | None:
    """Asks each finder for one module, given the folders of its parent."""
    for finder in sys.meta_path:
        # Given a dotted name, PathFinder looks for a namespace package's parent in sys.modules.
        asked = name.rpartition(".")[2] if finder is PathFinder else name
        with suppress(Exception):
            if finder is PathFinder and locations is not None:
                spec = _find_in(asked, locations)
            else:
                spec = finder.find_spec(asked, locations)
            if spec is not None:
                return spec
    return None


def _find_in(name: str, locations: list[str]) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, locations)
    if spec is not None and spec.origin is None:
        # A namespace's own path would recompute itself from sys.path, as if the bare name were top-level.
        spec.submodule_search_locations = [os.path.join(folder, name) for folder in locations]
    return spec
