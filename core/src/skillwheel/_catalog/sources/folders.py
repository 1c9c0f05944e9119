"""Skills in folders: a library, one skill folder, or one Markdown file."""

import os
from collections.abc import Iterator
from pathlib import Path

from skillwheel._catalog.hooks import SourceRequest
from skillwheel._catalog.skill import Origin, Skill
from skillwheel._catalog.sources.file_skill import FileSkill
from skillwheel._catalog.sources.locations import ProjectFolder
from skillwheel._catalog.sources.reading import read_headers, skill_file_among, sorted_entries, usual_skill_file
from skillwheel._errors import Diagnostic, SkillError, SkillNotFoundError
from skillwheel._format.document import is_skill_file, name_from_path
from skillwheel._format.files import PASSED_OVER
from skillwheel._names import slugify
from skillwheel.cache import SMALL_LIBRARY, file_stamp

MAX_SCAN_DEPTH = 10


def read_directories(request: SourceRequest) -> Iterator[Skill | Diagnostic]:
    """Yields the skills and faults under the paths that `discover` was given."""
    for given in request.directories:
        root = absolute_path(given)
        yield from read_folder(root, Origin("folder", root, trusted=not isinstance(given, ProjectFolder)))


def absolute_path(given: str | os.PathLike[str]) -> str:
    """Returns a path that the developer gave, or raises if no skill can be there."""
    path = os.path.abspath(os.path.expanduser(given))
    if not os.fspath(given) or not os.path.exists(path):
        raise SkillNotFoundError(f"The skills path {os.fspath(given)!r} does not exist (looked for {path}).")
    if not os.path.isdir(path) and not path.lower().endswith(".md"):
        raise SkillError(f"{path} is neither a folder nor a Markdown file.")
    return path


def read_folder(path: str | os.PathLike[str], origin: Origin) -> Iterator[Skill | Diagnostic]:
    """Yields the skills and faults under a path. Of two skills with one name, the one in a folder so named is first."""
    root = os.path.abspath(path)
    stamps, faults = find_skill_files(root)
    yield from faults
    for file in [] if origin.trusted else [file for file in stamps if _links_to_another_kind_of_file(file)]:
        del stamps[file]
        yield Diagnostic(file, "it links to a file that is not a SKILL.md, which may be private. Copy the text in.")
    is_worth_caching = origin.kind == "folder" or len(stamps) > SMALL_LIBRARY  # Users' uploads are without number.
    yield from read_files(root if is_worth_caching else None, stamps, dict.fromkeys(stamps, origin))


def read_files(library: object, stamps: dict[str, int], origins: dict[str, Origin]) -> Iterator[Skill | Diagnostic]:
    """Yields the skills and faults of files, given each one's `file_stamp` and origin. `library` names their cache."""
    misplaced: list[Skill] = []
    for file, header in read_headers(library, stamps):
        if isinstance(header, str):
            yield Diagnostic(file, header, skill=slugify(name_from_path(file)))
            continue
        skill = FileSkill(file, header, origins[file])
        for line, fault in header.faults:
            yield Diagnostic(file, fault, "notice", skill.name, line)
        if header.is_in_place:
            yield skill
            continue
        misplaced.append(skill)
        if skill.directory and skill.origin.kind != "package":  # A package may name the folder for its module.
            yield Diagnostic(file, f"the name `{skill.name}` is not its folder's. Rename one.", "notice", skill.name)
    yield from misplaced


def _links_to_another_kind_of_file(file: str) -> bool:
    return os.path.islink(file) and not is_skill_file(os.path.realpath(file))


def find_skill_files(root: str) -> tuple[dict[str, int], list[Diagnostic]]:
    """Returns the stamp of each skill file under a path, and what stood in the way."""
    if not os.path.isdir(root):
        return {root: file_stamp(os.stat(root), root)}, []
    if found := usual_skill_file(root):
        return dict([found]), []
    stamps: dict[str, int] = {}
    faults: list[Diagnostic] = []
    visited: set[str] = set()

    def search(folder: str, depth: int) -> None:
        """Looks in a folder that has no file of the usual name."""
        real = os.path.realpath(folder)
        if real in visited or (depth and Path(os.path.realpath(root)).is_relative_to(real)):
            if Path(os.path.realpath(os.path.dirname(folder))).is_relative_to(real):
                faults.append(Diagnostic(folder, "this link loops back to a folder above it. Remove it.", "notice"))
            return
        visited.add(real)
        try:
            entries = sorted_entries(folder)
            if found := skill_file_among(entries):
                stamps[found[0]] = found[1]
        except OSError as error:
            faults.append(Diagnostic(folder, f"it cannot be read: {error.strerror}. Fix or remove it."))
            return
        for entry in () if found or os.path.lexists(f"{folder}{os.sep}pyvenv.cfg") else entries:
            is_folder = entry.is_dir(follow_symlinks=False) or (entry.is_symlink() and not os.path.isfile(entry.path))
            if not is_folder or entry.name in PASSED_OVER:
                continue
            if depth >= MAX_SCAN_DEPTH:
                deep = f"folders more than {MAX_SCAN_DEPTH} deep are not searched. Name this one directly."
                faults.append(Diagnostic(folder, deep, "notice"))
                return
            if found := usual_skill_file(entry.path):
                stamps[found[0]] = found[1]
            else:
                search(entry.path, depth + 1)

    search(root, 0)
    return stamps, faults
