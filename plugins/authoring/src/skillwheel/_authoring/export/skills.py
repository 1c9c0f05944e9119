"""Keeps a folder of exported skills in step with the installed ones."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from skillwheel import Skill, SkillError, SkillRegistry
from skillwheel._authoring.checks.links import links_left_behind
from skillwheel._authoring.export.folder import ExportedFolder, exported_folders
from skillwheel._authoring.export.guides import shell_guide
from skillwheel._authoring.export.portable import folder_name, portable_files
from skillwheel.plugin import one_line

if TYPE_CHECKING:
    from skillwheel._authoring.tools import Listing


class ExportResult(NamedTuple):
    """What became of one skill. With `skipped` nothing is wrong; with `failed` something is."""

    skill: str
    status: Literal["written", "unchanged", "removed", "skipped", "failed"]
    note: str = ""


def export_skill(skill: Skill, destination: Path, beside: Collection[str], *, named: bool) -> ExportResult:
    """Writes one skill's folder, `beside` those of others. `named` says that the user asked for this very skill."""
    if skill.path and skill.path.resolve().is_relative_to(destination.resolve()):
        return ExportResult(skill.name, "skipped", "it is in that folder already.")
    folder = ExportedFolder(destination / folder_name(skill))
    if (reason := why_only_by_name(skill)) and not (named or folder.ours):
        return ExportResult(skill.name, "skipped", reason)
    try:
        listing = listing_of(skill)
        files, secrets = portable_files(skill, listing, shell_guide)
        changed = folder.write(skill.name, skill.origin.distribution, files)
    except (SkillError, OSError) as error:
        return ExportResult(skill.name, "failed", str(error))
    notes = notes_on(skill, listing, secrets, beside)
    return ExportResult(skill.name, "written" if changed else "unchanged", " ".join(notes))


def why_only_by_name(skill: Skill) -> str | None:
    """Returns why a skill is exported only when the user names it, if it is."""
    if not skill.model_invocable:
        return "only users may invoke it, which a valid folder cannot say. Name it."
    if not skill.origin.trusted:
        return "it is untrusted, and another agent would trust it. Name it."
    return "a coding agent has file and shell tools of its own. Name it." if skill.companion else None


def notes_on(skill: Skill, listing: Listing | None, secrets: list[str], beside: Collection[str]) -> list[str]:
    """Returns what an export lacks."""
    notes = [f"left out what may hold credentials: {one_line(', '.join(secrets), 300)}."] if secrets else []
    if links := links_left_behind(skill, beside):
        notes.append(f"left out what it links to outside its folder: {links}.")
    if skill.servers:
        notes.append(f"the MCP servers of its plugin are not part of it: {one_line(', '.join(skill.servers), 300)}.")
    if listing and listing.unknown:
        notes.append(f"its tools are not listed: {listing.unknown}")
    return notes


def listing_of(skill: Skill) -> Listing | None:
    """Returns a skill's tools, or None if it has no code."""
    if not (skill.origin.has_code or skill.tools or skill.resources):
        return None
    from skillwheel._authoring.tools import list_tools

    try:
        return list_tools(skill)
    except SkillError:
        raise
    except (Exception, SystemExit) as error:
        raise SkillError(f"it does not load: {error!r}. Fix, upgrade or uninstall it.") from error


def remove_stale(registry: SkillRegistry, destination: Path) -> Iterator[ExportResult]:
    """Removes the exports of skills whose package is gone, or no longer has them."""
    read = {skill.origin.distribution for skill in registry.values() if skill.origin.entry_point}
    for folder in exported_folders(destination):
        name = folder.distribution
        if name and not registry.knows(folder.skill) and (name in read or not any(metadata.distributions(name=name))):
            yield remove(folder)


def remove(folder: ExportedFolder) -> ExportResult:
    """Removes one export."""
    try:
        folder.remove()
    except (SkillError, OSError) as error:
        return ExportResult(folder.skill, "failed", str(error))
    return ExportResult(folder.skill, "removed")
