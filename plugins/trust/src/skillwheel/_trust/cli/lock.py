"""`skillwheel lock`: records every skill's contents and tools, or checks them against the record."""

from __future__ import annotations

import functools
import logging
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from skillwheel import SkillRegistry
from skillwheel.plugin import console, reads_skills

_PATH_OPTIONS = ("directories", "mcp_config", "agent_plugins")
_PLUGIN_OPTIONS = ("bundled", "mcp_config", "agent_plugins")


def _apart_from_variables(given: str | os.PathLike[str]) -> tuple[str, str]:
    """Splits `FOLDER=NAME,NAME` before the sign. The names decide which servers plugins share, so they are kept."""
    path, sign, names = (text := os.fspath(given)).rpartition("=")
    return (path, sign + names) if sign and not os.path.exists(text) else (text, "")


def _remembers_selection(command: Callable[..., None]) -> Callable[..., None]:
    """Where no option says which skills to read, uses those that made the lock file."""

    @functools.wraps(command)
    def with_selection(file: Path, **options: Any) -> None:
        from skillwheel._trust.lock import portable_path
        from skillwheel._trust.lockfile import SELECTION, read_lock
        from skillwheel.sources_file import PLUGINS_FOLDER, PROJECT_FOLDER, SKILLS_FOLDER

        of_plugins = options.pop("plugin_options", {})
        options |= {key: of_plugins.pop(key, ()) for key in _PLUGIN_OPTIONS}
        if "lock" in of_plugins:
            raise click.UsageError("Name the lock file with --file. --locked would hide the very skills that changed.")
        folder = Path(os.path.abspath(file)).parent
        remembered = read_lock(file).selection if file.exists() or options["check"] else None
        # A lock file may come with a checkout, so its word alone starts no server.
        connect = bool(options["mcp_config"])
        if remembered and not any(options[key] for key in SELECTION):
            options |= remembered
            for key in _PATH_OPTIONS:
                places = map(_apart_from_variables, [folder / os.path.expanduser(path) for path in remembered[key]])
                options[key] = [path + variables for path, variables in places if os.path.exists(path)]
        selection = {key: options[key] for key in SELECTION}
        for key in _PATH_OPTIONS:
            places = map(_apart_from_variables, options[key])
            selection[key] = [portable_path(path, folder) + variables for path, variables in places]
        if (added := folder / PROJECT_FOLDER / SKILLS_FOLDER).is_dir():
            options["directories"] = [*options["directories"], added]
        if (added := folder / PROJECT_FOLDER / PLUGINS_FOLDER).is_dir():
            options["agent_plugins"] = [*options["agent_plugins"], added]
        of_plugins |= {key: options.pop(key) or None for key in _PLUGIN_OPTIONS}
        command(file=file, selection=selection, connect=connect, plugin_options=of_plugins, **options)

    return with_selection


@click.command()
@click.option("--check", is_flag=True, help="Write nothing. Show what changed, and exit with 1 if anything did.")
@click.option("--no-import", is_flag=True, help="Run no skill's code, and so list no tools.")
@click.option("--file", type=click.Path(dir_okay=False, path_type=Path), default="skills.lock", show_default=True)
@console.json_option
@_remembers_selection
@reads_skills
def lock(
    registry: SkillRegistry,
    file: Path,
    selection: dict[str, Any],
    connect: bool,
    check: bool,
    no_import: bool,
    as_json: bool,
) -> None:
    """Record each skill's origin, version, digest and tools in skills.lock.

    It takes in the skills and plugins that `add` keeps, and remembers --dir and the other options that choose skills.
    """
    from skillwheel._trust.relock import Relock

    if not click.get_current_context().find_root().params.get("verbose"):
        logging.getLogger("skillwheel").setLevel(logging.CRITICAL)  # The diagnostics have each failure once.
    relock = Relock(registry, file)
    if not no_import:
        console.announce("Listing the tools")
        with redirect_stdout(sys.stderr):
            relock.list_tools({}, connect=connect)
    changes = relock.changes()
    if not check:
        relock.after.selection = selection
        relock.write()
    if as_json:
        console.echo_json({"changes": changes, "diagnostics": list(map(asdict, registry.diagnostics))})
    else:
        console.echo_diagnostics(registry.diagnostics)
        for name, phrases in changes.items():
            console.echo("\n".join(f"{name}: {phrase}" for phrase in phrases))
        verdict = "is out of date. If you meant these changes, run `skillwheel lock`" if changes else "is up to date"
        console.echo(f"{file} {verdict}." if check else f"Skills locked in {file}: {len(relock.after.skills)}.")
    if (check and changes) or len(relock.after.skills) < len(registry):
        raise click.exceptions.Exit(1)
