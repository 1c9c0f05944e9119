"""`skillwheel export`: installed skills as folders for coding agents."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skillwheel import SkillNotFoundError, SkillRegistry
from skillwheel.plugin import console, reads_skills, slugify, suggest

if TYPE_CHECKING:
    from skillwheel._authoring.export.skills import ExportResult

_DESTINATIONS = {
    **dict.fromkeys(("agents", "codex", "cursor"), ".agents/skills"),
    "claude": ".claude/skills",
    "plugin": "agent-plugins",
}


@click.command()
@click.argument("names", nargs=-1, shell_complete=console.complete_skills)
@click.option(
    "--to",
    default="agents",
    metavar="WHERE",
    help="agents, codex or cursor (.agents/skills, the default), claude (.claude/skills), plugin (an Agent Plugin for "
    "each package, in agent-plugins), or a path.",
)
@click.option("--remove", is_flag=True, help="Remove what an earlier export wrote.")
@console.json_option
@reads_skills
def export(registry: SkillRegistry, names: tuple[str, ...], to: str, remove: bool, as_json: bool) -> None:
    """Write the skills, or those named, as folders or plugins for coding agents. It touches only what it wrote."""
    destination = Path(_DESTINATIONS.get(to, to)).expanduser()
    with redirect_stdout(sys.stderr):  # What a package prints at import must not spoil the JSON.
        if to == "plugin":
            outcomes = _as_plugins(registry, names, destination, remove)
        else:
            outcomes = _remove(names, destination) if remove else _export(registry, names, destination)
    if as_json:
        console.echo_json(
            {"folder": str(destination.absolute()), "skills": [outcome._asdict() for outcome in outcomes]}
        )
    else:
        for skill, status, note in outcomes:
            console.echo(f"{status:<10}{skill}{f': {note}' if note else ''}", err=status == "failed")
        console.echo(
            f"In {destination}." if outcomes else f"There are no skills to {'remove' if remove else 'export'}."
        )
    if any(outcome.status == "failed" for outcome in outcomes):
        raise click.exceptions.Exit(1)


def _export(registry: SkillRegistry, names: tuple[str, ...], destination: Path) -> list[ExportResult]:
    from skillwheel._authoring.export.skills import export_skill, remove_stale

    skills = [registry[name] for name in names] or list(registry.values())
    beside = {skill.name for skill in skills}
    outcomes = [export_skill(s, destination, beside, named=bool(names)) for s in console.progress(skills, "Exporting")]
    if not names:
        console.echo_skipped(registry)
        outcomes += remove_stale(registry, destination)
    return outcomes


def _as_plugins(registry: SkillRegistry, names: tuple[str, ...], destination: Path, remove: bool) -> list[ExportResult]:
    from skillwheel._authoring.export.plugins import export_plugins, plugin_name, remove_stale_plugins

    if remove:
        return _remove(tuple(plugin_name(registry[name]) if name in registry else name for name in names), destination)
    outcomes = list(export_plugins(registry, [registry[name] for name in names], destination))
    if not names:
        console.echo_skipped(registry)
        outcomes += remove_stale_plugins(destination)
    return outcomes


def _remove(names: tuple[str, ...], destination: Path) -> list[ExportResult]:
    from skillwheel._authoring.export.folder import exported_folders
    from skillwheel._authoring.export.skills import remove

    folders = {folder.skill: folder for folder in exported_folders(destination)}
    for name in names:
        if slugify(name) not in folders:
            raise SkillNotFoundError(f"{destination} has no export of {name!r}.{suggest(name, folders)}")
    return [remove(folders[name]) for name in dict.fromkeys(map(slugify, names)) or folders]
