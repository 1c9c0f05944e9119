"""Skills where they lie, read by discovery's own rules: one SKILL.md, a folder, or a package's entry point."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from skillwheel._catalog.skill import Origin, Skill
from skillwheel._catalog.sources import folders
from skillwheel._catalog.sources.entry_points import SKILLS_GROUP, InstalledEntry, scan_entry_points
from skillwheel._catalog.sources.packages import module_folders, read_packages
from skillwheel._errors import Diagnostic
from skillwheel._format import document, files
from skillwheel._format.frontmatter import parse_frontmatter, split_frontmatter
from skillwheel._names import MAX_NAME_LENGTH


class SkillDocument(Skill):
    """The skill that the bytes of a SKILL.md state, read as discovery reads them, with the lines of its parts.

    Args:
        raw: The file's bytes.
        default_name: The skill's name if the header gives none.

    Attributes:
        text: The whole file, with LF line ends.
        header: The text between the fences, or None if there are none.
        header_line: The line on which `header` starts, counted from one.
        key_lines: The line of each key of the header.
        body: The text below the header.
        body_line: The line on which `body` starts.
        faults: The line and a description of each fault that the reader worked around.

    Raises:
        SkillError: The bytes cannot be a skill.
    """

    FILE_NAME = document.SKILL_FILE
    MAX_BYTES = document.MAX_SKILL_FILE_BYTES
    MAX_NAME_LENGTH = MAX_NAME_LENGTH
    MAX_DESCRIPTION_LENGTH = document.MAX_DESCRIPTION_LENGTH
    MAX_COMPATIBILITY_LENGTH = 500
    FOLDER_PLACEHOLDER: re.Pattern[str] = re.compile(document.FOLDER_PLACEHOLDER)
    """Matches each way in which a body can stand for its own folder."""

    is_skill_file = staticmethod(document.is_skill_file)

    def __init__(self, raw: bytes, default_name: str = "") -> None:
        self.text = document.decode(raw)
        self._document = parse_frontmatter(self.text)
        facts = document.make_header(self._document, default_name)
        self._describe(facts, Origin())
        self.header, self.header_line, _ = split_frontmatter(self.text)
        self.key_lines, self.body, self.faults = self._document.lines, self._document.body, facts.faults
        self.body_line = self.text.count("\n") - self.body.count("\n") + 1

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> SkillDocument:
        """Reads a file. Its folder, or for a standalone file its own name, gives the default name."""
        return cls(document.read_bytes(path, cls.MAX_BYTES), document.name_from_path(os.fspath(path)))

    @staticmethod
    def write_header(keys: Mapping[str, Any]) -> str:
        """Returns the keys between their two fences, written so that every loader reads them alike."""
        from skillwheel._format.writing import write_frontmatter

        return write_frontmatter(keys)


class SkillFolder:
    """A skill's folder, or a library of them. Making one reads nothing."""

    MAX_FILES = files.MAX_FILES
    MAX_SEARCH_DEPTH = folders.MAX_SCAN_DEPTH
    PASSED_OVER: frozenset[str] = files.PASSED_OVER
    """Names that tools leave behind, which are no part of a skill."""
    EXPORT_RECORD = files.EXPORT_RECORD
    """The file that marks a copy, which gives way to the installed skill of its name."""

    read_files = staticmethod(folders.read_files)

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path

    @classmethod
    def of_module(cls, module: str) -> list[SkillFolder]:
        """Returns the folders of a Python module or package, and imports nothing."""
        return [cls(folder) for folder in module_folders(module)]

    def skills(self, origin: Origin) -> Iterator[Skill | Diagnostic]:
        """Yields the skills and faults here, as `skillwheel_sources` returns them."""
        return folders.read_folder(self.path, origin)

    def find_documents(self) -> tuple[list[str], list[Diagnostic]]:
        """Returns the absolute path of each SKILL.md here, usable or not, and what stood in the way of the search.

        Raises:
            SkillError: The path is neither a folder nor a Markdown file.
        """
        stamps, faults = folders.find_skill_files(folders.absolute_path(self.path))
        return list(stamps), faults

    def files(self) -> list[str]:
        """Returns the relative paths of the files that a skill here may share."""
        return files.list_files(Path(self.path))

    def resolve(self, name: str) -> Path | None:
        """Returns the file that a relative path stands for, or None if it is missing, private or outside the folder."""
        return files.resolve_file(Path(self.path), name)


class SkillEntryPoint(InstalledEntry):
    """A skill as a package registers it: its `name` and `value`, its `distribution`, and the `site` that holds that."""

    GROUP = SKILLS_GROUP

    @classmethod
    def installed(cls) -> list[SkillEntryPoint]:
        """Returns them all, even those that discovery would skip or shadow."""
        return [cls(*entry) for entry in scan_entry_points(SKILLS_GROUP)[0]]

    def read(self) -> list[Skill | Diagnostic]:
        """Returns the skill, if it can be read, and its faults. It imports nothing."""
        return list(read_packages([self]))


def import_skill(skill: Skill) -> Skill:
    """Returns the `Skill` that holds a skill's tools and resources, and raises whatever importing it does.

    It asks no plugin whether to refuse the skill, and opens no lifespan. To use a skill, take a `SkillClient`.
    """
    from skillwheel._loading.behaviour import build_behaviour

    return build_behaviour(skill, {}).declared
