"""`skillwheel eval`: whether a model picks a skill, and whether it does better with it."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib.util import find_spec
from typing import Any

import click

from skillwheel import SkillError, SkillRegistry
from skillwheel._authoring.cli.approving import approve_option
from skillwheel._authoring.cli.models import resolve_model
from skillwheel.plugin import console, reads_skills


def _takes_a_path(command: Callable[..., None]) -> Callable[..., None]:
    """Puts a skill that is given by its path before the others, so that it wins over any of its name."""

    @functools.wraps(command)
    def with_name(target: str, directories: tuple[str, ...], **options: Any) -> None:
        from skillwheel._authoring.evals.target import is_path, skill_at

        if is_path(target):
            skill = skill_at(target)
            target = skill.name
            if skill.origin.kind == "folder" or options["no_packages"]:
                directories = (str(skill.directory or skill.path), *directories)
        command(target=target, directories=directories, **options)

    return with_name


@click.command("eval")
@click.argument("target", metavar="SKILL", shell_complete=console.complete_skills)
# SKILLWHEEL_MODEL is not read: a variable left in a shell must not turn the free check into a paid one.
@click.option("-m", "--model", help="Any pydantic-ai model string. Without one, prompts are only ranked.")
@click.option("--judge", metavar="MODEL", help="The model that judges the tasks.  [default: the same]")
@click.option("--repeat", type=click.IntRange(1, 100), default=1, show_default=True, help="Runs of each case.")
@click.option("--concurrency", type=click.IntRange(1, 64), default=4, show_default=True, help="Runs at once.")
@approve_option
@console.json_option
@_takes_a_path
@reads_skills
def evaluate(
    registry: SkillRegistry,
    target: str,
    model: str | None,
    judge: str | None,
    repeat: int,
    concurrency: int,
    approve: tuple[str, ...],
    as_json: bool,
) -> None:
    """Run the cases in a skill's evals folder. SKILL is an installed name or a path.

    Exits with 1 if a case fails, and otherwise with 2 if one met an error.
    """
    from skillwheel._authoring.evals import report
    from skillwheel._authoring.evals.ranking import rank_suite
    from skillwheel._authoring.evals.suite import read_suite

    if judge and not model:
        raise click.UsageError("--judge needs --model, the model that carries out the tasks.")
    skill = registry[target]
    suite = read_suite(skill)
    for note in suite.notes:
        console.echo(note, err=True)
    if suite.triggers and not skill.model_invocable:
        console.echo(f"{skill.name} has `disable-model-invocation`, so no model can choose it.", err=True)
    if model is None:
        triggers, tasks = rank_suite(registry, skill, suite)
    elif not find_spec("pydantic_evals"):
        raise SkillError('Running cases on a model needs the `eval` extra. In a clone, run: pip install ".[eval]"')
    else:
        from skillwheel._authoring.evals.experiment import Plan, run_suite

        os.environ.pop("SKILLWHEEL_STORE", None)  # Each run would leave its trace in the application's store.
        plan = Plan(resolve_model(model), resolve_model(judge or model), repeat, concurrency, approve)
        with redirect_stdout(sys.stderr):  # What a skill prints must not spoil the JSON.
            triggers, tasks = run_suite(registry, skill, suite, plan)
    if as_json:
        run = {"skill": skill.name, "model": model, "judge": judge or model}
        console.echo_json(run | report.as_data(triggers, tasks))
    else:
        report.echo_tables(skill.name, triggers, tasks, by_model=model is not None)
    if any(result.status == "failed" for result in (*triggers, *tasks)):
        raise click.exceptions.Exit(1)
    if any(result.errors for result in (*triggers, *tasks)):
        raise click.exceptions.Exit(2)
