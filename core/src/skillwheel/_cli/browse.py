"""The commands that read skills and run none of their code unless asked."""

from collections.abc import Iterable
from dataclasses import asdict

import click

from skillwheel._catalog.menu import MENU_BUDGET
from skillwheel._catalog.registry import SkillRegistry
from skillwheel._catalog.skill import Skill
from skillwheel._cli.common import reads_skills, skill_record
from skillwheel._cli.console import (
    complete_skills,
    echo,
    echo_diagnostics,
    echo_json,
    echo_skipped,
    echo_table,
    json_option,
)


def _echo_skills(skills: Iterable[Skill]) -> None:
    echo_table(("NAME", "FROM", "DESCRIPTION"), ((s.name, str(s.origin), s.description) for s in skills))


@click.command("list")
@json_option
@reads_skills
def list_skills(registry: SkillRegistry, as_json: bool) -> None:
    """List the skills, and what is wrong with any."""
    if as_json:
        skills = [skill_record(skill) for skill in registry.values()]
        echo_json({"skills": skills, "diagnostics": [asdict(fault) for fault in registry.diagnostics]})
        return
    if registry:
        _echo_skills(registry.values())
    else:
        echo("No skills found. Install a skill package, or name a folder with --dir. `skillwheel doctor` says more.")
    echo_diagnostics(registry.diagnostics)


@click.command()
@click.argument("name", shell_complete=complete_skills)
@click.option("--settings", "may_import", is_flag=True, help="Import the skill's package, to list its settings.")
@json_option
@reads_skills
def show(registry: SkillRegistry, name: str, may_import: bool, as_json: bool) -> None:
    """Show a skill's description, files and instructions."""
    skill = registry[name]
    reports = registry.reports("show", skill=skill, may_import=may_import)
    if as_json:
        details = {"frontmatter": skill.frontmatter, "files": skill.files(), "content": skill.content}
        echo_json(skill_record(skill) | details | {report.key: report.data for report in reports})
        return
    facts = {
        "name": skill.name,
        "description": skill.description,
        "from": str(skill.origin),
        "path": skill.path,
        "license": skill.license,
        "compatibility": skill.compatibility,
        "arguments": skill.argument_hint,
        "files": ", ".join(skill.files()),
    }
    lines = [f"{key}: {value}" for key, value in facts.items() if value]
    echo("\n".join([*lines, *(report.text for report in reports if report.text), "", skill.content]))
    echo_diagnostics(fault for fault in registry.diagnostics if fault.skill == skill.name)


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(min=1), default=10, show_default=True, help="The most to show.")
@json_option
@reads_skills
def search(registry: SkillRegistry, query: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Rank the skills for a task."""
    skills = registry.search(" ".join(query), limit)
    if as_json:
        echo_json([skill_record(skill) for skill in skills])
    elif skills:
        _echo_skills(skills)
    else:
        echo("No skill matches.")
    echo_skipped(registry)


@click.command()
@click.argument("query", nargs=-1)
@click.option("--budget", type=click.IntRange(min=0), default=MENU_BUDGET, show_default=True, help="In characters.")
@reads_skills
def prompt(registry: SkillRegistry, query: tuple[str, ...], budget: int) -> None:
    """Print the menu that a model sees, with the shortlist for QUERY in a large library."""
    echo(registry.prompt(" ".join(query) or None, budget=budget))
    echo_skipped(registry)
