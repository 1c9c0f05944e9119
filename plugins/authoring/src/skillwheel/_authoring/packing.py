"""Makes a package of skills that already exist as folders."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from packaging.licenses import canonicalize_license_expression
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version

from skillwheel import Skill, SkillError
from skillwheel._authoring.checks.links import links_left_behind
from skillwheel._authoring.contents import Selection, read_file
from skillwheel._authoring.distributions import Package
from skillwheel._authoring.naming import distribution_name
from skillwheel._authoring.needs import PackageRequirements
from skillwheel._authoring.undeclared import describe_undeclared, undeclared_imports
from skillwheel.archives import File
from skillwheel.inventory import Inventory, is_run
from skillwheel.plugin import one_line

DEFAULT_VERSION = "0.1.0"
MAX_PACKAGE_BYTES = 1024**3

_NEEDS_A_RUNNER = (
    "Its scripts run only where the package skills-workspace is installed too. "
    "In a clone of skillwheel, that is: pip install ./core ./skills-workspace"
)
_SUMMARY_CHARACTERS = 300
_LICENSE_FILE = re.compile(r"(?i)(?:licen[cs]e|copying|notice)[\w.-]*")
_SAYS_NOTHING = frozenset({"skills", ".agents", ".claude", ".skillwheel", ".github", "src"})


def make_package(
    skills: Sequence[Skill], selection: Selection, name: str | None = None, version: str | None = None
) -> tuple[Package, list[str]]:
    """Returns the package of these skills, and what its author should know about what it needs or lacks."""
    only = skills[0] if len(skills) == 1 else None
    name, version = _name(name, only, selection.root), _version(version, only)
    needs, contents, size = PackageRequirements(), {}, 0
    for skill in skills:
        contents[skill.name] = files = selection.files(skill)
        needs.add(skill.name, files)
        size += sum(len(file.data) for file in files.values())
        if size > MAX_PACKAGE_BYTES:
            raise SkillError(f"The skills are over {MAX_PACKAGE_BYTES // 2**30} GiB. Pack fewer, or use --exclude.")
    dependencies, python = needs.settle()
    for skill_name, files in contents.items():
        if modules := undeclared_imports({path: file.data for path, file in files.items()}, dependencies):
            needs.notes.append(describe_undeclared(skill_name, modules))
    for skill in skills:
        if links := links_left_behind(skill, contents):
            needs.notes.append(f"{skill.name} links to files outside its folder, which are not packed: {links}.")
    if any(selection.root.glob(".*-plugin/plugin.json")) or (selection.root / "plugin.json").exists():
        needs.notes.append("Only the skills of a vendor plugin are packed, and no server, command or agent.")
    if any(is_run(script) for skill in skills for script in Inventory.of(skill).scripts):
        needs.notes.append(_NEEDS_A_RUNNER)
    summary = only.description if only else f"{len(skills)} Agent Skills: {', '.join(contents)}"
    listing = "\n".join(f"- `{skill.name}`: {one_line(skill.description, _SUMMARY_CHARACTERS)}" for skill in skills)
    package = Package(
        name=name,
        version=version,
        summary=one_line(summary, _SUMMARY_CHARACTERS),
        readme=f"# {name}\n\nAgent Skills that skillwheel finds once this package is installed.\n\n{listing}",
        license=_license(skills),
        license_files=_license_files(selection.root) if skills[0].directory else {},
        dependencies=dependencies,
        python=python,
        skills=contents,
    )
    return package, needs.notes


def _name(given: str | None, only: Skill | None, root: Path) -> str:
    if given is None:
        library = next((folder.name for folder in (root, *root.parents) if folder.name not in _SAYS_NOTHING), "")
        return distribution_name(only.name if only else library)
    try:
        return canonicalize_name(given, validate=True)
    except InvalidName:
        raise SkillError(f"{given!r} cannot be a package's name. Use ASCII letters, digits and hyphens.") from None


def _version(given: str | None, only: Skill | None) -> str:
    stated = only and (only.metadata.get("version") or only.frontmatter.get("version"))
    try:
        return str(Version(str(stated if given is None else given)))
    except InvalidVersion:
        if given is None:
            return DEFAULT_VERSION
        raise SkillError(f"{given!r} cannot be a package's version. Write it like 1.2.0.") from None


def _license(skills: Sequence[Skill]) -> str | None:
    """Returns the licence that every skill states, if it is one SPDX expression."""
    stated = {skill.license or "" for skill in skills}
    with suppress(ValueError):
        return canonicalize_license_expression(stated.pop()) if len(stated) == 1 else None
    return None


def _license_files(root: Path) -> dict[str, File]:
    paths = (path for path in sorted(root.iterdir()) if _LICENSE_FILE.fullmatch(path.name))
    texts = (path for path in paths if path.suffix.lower() in ("", ".txt", ".md", ".rst"))
    return {path.name: read_file(path) for path in texts if path.is_file() and not path.is_symlink()}
