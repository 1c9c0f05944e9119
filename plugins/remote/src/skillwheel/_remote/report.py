"""What `add` and `update` print about each skill."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from skillwheel import Origin, Skill, SkillError
from skillwheel._remote.fetching import Fetch, SharedFiles
from skillwheel._remote.plugins import fault_lines, read_plugins
from skillwheel._remote.project import Change
from skillwheel.inventory import Inventory
from skillwheel.plugin import SkillFolder, console, one_line
from skillwheel.sources_file import PLUGIN_SUFFIX, Added

MAX_PATHS_LISTED = 20
MAX_DESCRIPTION_SHOWN = 200

_INDENT = " " * 10


def echo_offered(fetch: Fetch) -> None:
    """Prints the skills of a source, and what each would bring."""
    for name, fetched in sorted(fetch.skills.items()):
        if name.endswith(PLUGIN_SUFFIX) and fetched.folder:
            console.echo("\n  ".join([_shown(name), *_parts_of_plugin(fetched.folder)]))
            continue
        skill = _read(fetched.folder) if fetched.folder else None
        console.echo(f"{name}: {one_line(skill.description, MAX_DESCRIPTION_SHOWN)}" if skill else name)
        linked = sorted({other.name for other in fetched.shared.skills}) if fetched.shared else []
        for line in (*_brings(skill, fetched.shared), *_listed("links to skills", linked)):
            console.echo(f"  {line}")


def echo_outcomes(change: Change) -> None:
    """Prints what a committed change did to each skill, and what a skill that was written brings."""
    store = change.store
    for outcome in sorted(change.outcomes, key=lambda outcome: outcome.name):
        console.echo(f"{outcome.action:<10}{_shown(outcome.name)} at {outcome.pin.removeprefix('sha256:')[:12]}")
        lines = list(_listed("put back missing files", outcome.put_back))
        if outcome.action in ("added", "updated") and outcome.name.endswith(PLUGIN_SUFFIX):
            lines += _parts_of_plugin(store.place(outcome.name))
        elif outcome.action in ("added", "updated"):
            lines += _brings(_read(store.skills / outcome.name), outcome.shared)
            lines += _absent_skills(outcome.shared, store.added[outcome.name], store.skills)
        for line in lines:
            console.echo(f"{_INDENT}{line}")


def _shown(name: str) -> str:
    return f"plugin {name.removesuffix(PLUGIN_SUFFIX)}" if name.endswith(PLUGIN_SUFFIX) else name


def _parts_of_plugin(folder: Path) -> Iterator[str]:
    """A command is never cut short, and none is left out of the list."""
    parts = read_plugins(folder)
    written = [skill for skill in parts.values() if skill.path]
    yield from _listed("skills", [skill.name for skill in written if skill.model_invocable and not skill.forked])
    yield from _listed("sub-agents", [skill.name for skill in written if skill.model_invocable and skill.forked])
    yield from _listed("commands", [f"/{skill.name}" for skill in written if not skill.model_invocable])
    for skill in parts.values():
        if skill.path:
            yield from (f"{skill.name}: {line}" for line in _brings(skill, None) if skill.files())
        elif command := skill.metadata.get("command"):
            yield f"its server {skill.name} would run, unconfined: {command}"
        else:
            yield f"its server {skill.name} is at {skill.metadata['url']}"
    yield from fault_lines(parts, folder)


def _read(folder: Path) -> Skill | None:
    found = SkillFolder(folder).skills(Origin("folder", str(folder), trusted=False))
    return next((skill for skill in found if isinstance(skill, Skill)), None)


def _brings(skill: Skill | None, shared: SharedFiles | None) -> Iterator[str]:
    try:
        yield from Inventory.of(skill).lines() if skill else ()
    except SkillError as error:
        yield one_line(f"its files cannot be listed: {error}")
    if shared:
        yield from _listed("shared files, copied into it", shared.kept)
        yield from _listed("shared files that it names and will lack", shared.left_out)


def _absent_skills(shared: SharedFiles | None, added: Added, library: Path) -> Iterator[str]:
    absent: dict[tuple[str, str], list[str]] = {}
    for other in shared.skills if shared else ():
        if not (library / other.name).is_dir():
            absent.setdefault((other.name, other.folder), []).append(other.path)
    for (name, folder), paths in absent.items():
        choice = ["--path", folder] if folder else ["--skill", name]
        command = shlex.join(["skillwheel", "add", added.url, *(["--ref", added.ref] if added.ref else []), *choice])
        yield from _listed(f"links to the skill `{name}`, which is not here", paths)
        yield one_line(f"  to get it: {command}", 1000)


def _listed(label: str, names: Sequence[str]) -> Iterator[str]:
    more = len(names) - MAX_PATHS_LISTED
    if names:
        shown = ", ".join(one_line(name, 200) for name in names[:MAX_PATHS_LISTED])
        yield f"{label}: {shown}{f' and {more:,} more' if more > 0 else ''}"
