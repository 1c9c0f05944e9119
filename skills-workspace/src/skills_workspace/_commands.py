"""Runs a model's command with the conversation's packages, and says what to try when it fails."""

import re
from dataclasses import replace

import anyio.to_thread

from skills_workspace._installing import installs as _installs
from skills_workspace._needs import uses_in
from skills_workspace._paths import meant_in_a_skill
from skills_workspace._running.jobs.calls import can_have_jobs
from skills_workspace._running.runner import run_line
from skillwheel import SkillError
from skillwheel.commands import Packages, command_policy
from skillwheel.running import SkillCall, current_call

MAX_COMMAND_BYTES = 120_000
"""Linux passes no argument of over 128 KiB to a program."""

# With no network, installers would go on trying until the command's time is up.
_NO_RETRIES = dict.fromkeys(("PIP_RETRIES", "UV_HTTP_RETRIES", "npm_config_fetch_retries"), "0")
_INSTALLS = re.compile(r"\b(?:pip3?|npm|pnpm|yarn|uv) (?:install|i|add)\b")
_FETCHES_AND_RUNS = re.compile(r"\b(?:uv run|uvx|pipx run|npx)\b")
_NOT_FETCHED = re.compile(r"Failed to fetch|npm (?:error|ERR!)|No matching distribution")
_NOT_EXECUTABLE = re.compile(r"(?s)exit code 126\b.*Permission denied")


async def run(command: str, timeout: float | None, *, background: bool, can_install: bool) -> str:
    """Returns a command's output, or the number of its job."""
    call = current_call()
    if background and not can_have_jobs(call):
        raise SkillError("There are no jobs here. Start the program with `&`, and use it within the same command.")
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise SkillError(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Save its long text with `write` first.")
    try:
        packages, warning = await _installs.recorded(), ""
    except SkillError as error:  # An index that is down must not lock the user's files away.
        packages, warning = Packages(), f"\n[It ran without the installed packages. {error}]"
    if not (await command_policy()).network:
        packages = replace(packages, environment={**packages.environment, **_NO_RETRIES})
    try:
        output = await run_line(call, command, timeout, packages, "none" if background else "a while")
    except SkillError as error:
        named = sorted(path for path in uses_in(command, "shell").files if path and path in str(error))
        meant = await anyio.to_thread.run_sync(meant_in_a_skill, call.folder, named, call.skills_in_use())
        advice = f"{meant}\n" if meant else _advice(command, str(error), can_install)
        raise SkillError(f"{advice}{_only_for_scripts(call, command)}{error}{warning}") from error
    return (output or "The command succeeded and printed nothing.") + warning


def _only_for_scripts(call: SkillCall, command: str) -> str:
    """A skill's text may use a variable in a command, where a shell takes it for empty and says nothing."""
    given = call.options["script_env"]
    used = set(re.findall(r"\$\{?(\w+)", command)) - set(re.findall(r"(\w+)=", command))
    names = [] if callable(given) else [f"${name}" for name in given if name in used]
    return f"Commands do not get what skills' scripts have in {', '.join(names)}. " if names else ""


def _advice(command: str, failure: str, can_install: bool) -> str:
    if can_install and _INSTALLS.search(command):
        return "To get packages, use the `install` tool. "
    if can_install and _FETCHES_AND_RUNS.search(command) and _NOT_FETCHED.search(failure):
        return "Get the packages with the `install` tool, then start the program with `python` or by its own name. "
    if _NOT_EXECUTABLE.search(failure):
        return "If the file is not executable, put its interpreter before it, as in `bash FILE`. "
    return ""
