"""A command's dealings with the terminal. Text from a skill cannot steer it, and a progress bar shows nowhere else."""

from __future__ import annotations

import json
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from skillwheel._catalog.discovery import discover
from skillwheel._catalog.registry import SkillRegistry
from skillwheel._errors import Diagnostic, SkillError
from skillwheel._names import one_line, printable

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

T = TypeVar("T")

_ERASE_LINE = "\r\x1b[2K"
_ERASE_PREVIOUS_LINE = "\x1b[A\x1b[2K"

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def echo(text: str, *, err: bool = False) -> None:
    """Prints text that may come from a skill, which must not steer the terminal."""
    click.echo(printable(text), err=err)


def echo_json(value: Any) -> None:
    """Prints JSON in ASCII, which is the same in every locale and inert in a terminal."""
    click.echo(json.dumps(value, indent=2))


def echo_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints aligned columns. In a terminal the last is cut to fit; in a pipe it is whole."""
    table = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(len(row[column]) for row in table) for column in range(len(header) - 1)]
    room = max(shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths), 30) if sys.stdout.isatty() else None
    lines = ["  ".join([*map(str.ljust, row, widths), one_line(row[-1], room)]) for row in table]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def echo_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Prints faults on the error stream."""
    for diagnostic in diagnostics:
        echo(f"{diagnostic.kind}: {diagnostic}", err=True)


def echo_skipped(registry: SkillRegistry) -> list[Diagnostic]:
    """Prints why skills were left out of a registry, and returns those faults."""
    echo_diagnostics(skipped := [fault for fault in registry.diagnostics if fault.kind == "skipped"])
    return skipped


def announce(work: str) -> None:
    """Says that work of unknown length has begun."""
    if sys.stderr.isatty():
        click.secho(f"{one_line(work, 200)} ...", err=True, dim=True)


def status(text: str = "") -> None:
    """Shows how far work has come, on the error stream. In a terminal it replaces the last, and no text erases that."""
    if sys.stderr.isatty():
        line = one_line(text, shutil.get_terminal_size().columns - 1)
        click.secho(f"{_ERASE_LINE}{line}", err=True, dim=True, nl=False)
    elif text:
        echo(text, err=True)


def progress(items: Collection[T], label: str) -> Iterator[T]:
    """Yields the items under a progress bar, which is erased when the last is done."""
    if not sys.stderr.isatty():
        yield from items
        return
    with click.progressbar(items, label=one_line(label, 40), file=sys.stderr, width=20, show_pos=True) as bar:
        yield from bar
    click.echo(_ERASE_PREVIOUS_LINE, nl=False, err=True)


def complete_skills(ctx: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Offers the names of the installed skills, and of those under a `--dir` that is already on the line."""
    from click.shell_completion import CompletionItem

    try:
        registry = discover(ctx.params.get("directories") or (), entry_points=not ctx.params.get("no_packages"))
    except SkillError:
        return []
    skills = (skill for name, skill in registry.items() if name.startswith(typed))
    return [CompletionItem(skill.name, help=one_line(skill.description, 60)) for skill in skills]
