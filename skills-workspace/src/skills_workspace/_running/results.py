"""Tells the model how a command ended, and what to try."""

from __future__ import annotations

import re

import anyio.to_thread

from skills_workspace._needs import import_root, in_repository
from skills_workspace._running.planning import Plan
from skills_workspace._terminal import as_shown
from skills_workspace.sandbox import Finished
from skillwheel import Skill, SkillError
from skillwheel.plugin import redact
from skillwheel.running import SkillCall

_MISSING_MODULE = re.compile(r"No module named '([\w.]+)'|Cannot find (?:module|package) '([^'\n]+)'")
_DRAWS_OVER = re.compile(r"[^\r\n]\r+[^\r\n]")
_DRAWN_OVER = r"Carriage returns drew over some of this output. If it is data, pipe it through `tr '\r' '\n'`."
_SEARCHED_CHARACTERS = 4000
_SHORT_CHARACTERS = 30_000


def readable(text: str, plan: Plan) -> str:
    """Returns output as a terminal would show it, without secrets."""
    return redact(as_shown(redact(text, plan.hidden)), plan.hidden)


def as_output(stdout: str, stderr: str, *notes: str) -> str:
    """Returns both streams as one text, with each note in brackets after them."""
    output = f"{stdout}\n[stderr]\n{stderr}".lstrip("\n") if stderr.strip() else stdout
    return "\n".join(filter(None, (output, *(f"[{note}]" for note in notes if note))))


async def told(call: SkillCall, skill: Skill, plan: Plan, finished: Finished) -> str:
    """Returns the output of a skill's command that succeeded, and raises for any other."""
    try:
        return await anyio.to_thread.run_sync(_as_result, skill, plan, finished, call.skills_in_use())
    except SkillError as failure:
        if plan.work.advice and (advice := await plan.work.advice(call, str(failure))):
            raise SkillError(f"{advice} {failure}") from failure
        raise


def _as_result(skill: Skill, plan: Plan, finished: Finished, in_use: list[Skill]) -> str:
    stdout, stderr = readable(finished.stdout, plan), readable(finished.stderr, plan)
    failed = bool(finished.stopped or finished.exit_code)
    said = stderr[-_SEARCHED_CHARACTERS:] + (stdout[-_SEARCHED_CHARACTERS:] if failed else "")
    denial = plan.denials.explain(finished, said) if plan.denials else ""
    if not failed:
        is_drawn_over = not plan.work.is_script and _DRAWS_OVER.search(finished.stdout)
        return as_output(stdout, stderr, _DRAWN_OVER if is_drawn_over else "", denial, plan.note)
    advice = ("" if plan.work.is_script else _in_a_skill(in_use, said)) or _explain(skill, said)
    cause = " ".join(filter(None, (f"{plan.work.name} {ending_of(finished)}.", advice, denial)))
    # The reason is at the end of the error stream. A first page has the start and the end of a long text.
    streams = (stderr, stdout and f"[stdout]\n{stdout}")
    if stdout and len(stderr) > _SHORT_CHARACTERS:
        streams = (f"[stdout]\n{stdout}", f"[stderr]\n{stderr}")
    parts = (cause, plan.note and f"[{plan.note}]", *streams)
    raise SkillError("\n".join(filter(None, parts)))


def ending_of(finished: Finished) -> str:
    """Returns how a command ended, in words that follow its name."""
    if finished.stopped:
        return finished.stopped if finished.cause == "request" else f"{finished.stopped} and was stopped"
    return f"failed with exit code {finished.exit_code}" if finished.exit_code else "succeeded"


def _in_a_skill(skills: list[Skill], said: str) -> str:
    """Says where a module is that a command missed, if a loaded skill has it. PyPI's of that name is a stranger's."""
    if (missing := _MISSING_MODULE.search(said)) is None or not (module := missing[1]):
        return ""
    for skill in skills:
        if skill.directory and (place := import_root(module, skill.directory)):
            return f"The module {module!r} is part of the skill `{skill.name}`. Set PYTHONPATH={place}."
    return next(filter(None, (_in_its_repository(skill, module) for skill in skills)), "")


def _in_its_repository(skill: Skill, module: str) -> str:
    if not (skill.directory and (place := in_repository(module.partition(".")[0], skill.directory))):
        return ""
    return (
        f"It needs the module {module!r} from the skill's own repository, at {place}. Install nothing by that "
        "name. Tell the user that the application can let the skill read it, with `allow`."
    )


def _explain(skill: Skill, said: str) -> str:
    if "bad option: --experimental-strip-types" in said:
        return "TypeScript needs bun, tsx, or Node.js 22.6 or later, and none is installed."
    if said.startswith("bwrap:"):
        return "The sandbox could not start, so it did not run."
    if "can't find '__main__' module in" in said:
        return "A script may run a Python file of the working folder only if an argument names it. Or use `run`."
    if re.search(r"(?i)/tmp/[^\n]{0,200}permission denied|permission denied[^\n]{0,20}['\"]/tmp/", said):
        return "Use `$TMPDIR` in place of /tmp."
    if (missing := _MISSING_MODULE.search(said)) is None:
        return ""
    if missing[1] and (advice := _in_its_repository(skill, missing[1])):
        return advice
    return f"It needs the module {missing[1] or missing[2]!r}, which is not installed."
