"""The text that the model gets when a skill is loaded."""

import json
import os
import re
import shutil
import sys
from collections.abc import Awaitable, Callable, Iterator
from itertools import islice

from skillwheel._catalog.skill import Skill
from skillwheel._format.document import FOLDER_PLACEHOLDER, SKILL_FILE
from skillwheel._format.needs import Needs
from skillwheel._host.host import Host
from skillwheel._host.paths import PLUGIN_ROOT_PLACEHOLDER, plugin_root
from skillwheel._loading.behaviour import Behaviour
from skillwheel._names import one_line

MAX_FILES_LISTED = 50
MAX_FILLED_CHARACTERS = 2_000_000

BRIEFING = "on-arrival"
"""The resource through which a skill adds to the instructions of each skill that it arrives with."""

_ARGUMENTS = r"\$ARGUMENTS(?:\[(?P<index>\d{1,4})\]|(?!\w))"
_COMMAND = r"(?<!\S)!`(?P<command>[^`\n]+)`"
_FOLDERS = rf"(?P<folder>{FOLDER_PLACEHOLDER})|(?P<plugin>{PLUGIN_ROOT_PLACEHOLDER})"
_PLACEHOLDERS = re.compile(f"{_FOLDERS}|{_ARGUMENTS}")
_WITH_COMMANDS = re.compile(f"{_COMMAND}|{_PLACEHOLDERS.pattern}")
# A quote counts only around whole words, so that an apostrophe or a Windows path stays as it was typed.
_ONE_ARGUMENT = re.compile(r"""(?:"([^"]*)"|'([^']*)'|“([^“”]*)”)(?=\s|$)|(\S+)""")
_NOISE = re.compile(
    r"(?i)\.(?:xsd|dtd|ttf|otf|woff2?|eot|pyc|map|lock)$|(?:^|/)(?:__init__\.py|licen[cs]e[^/]*)$|-ofl\.txt$"
)

Shell = Callable[[str], Awaitable[str]]


async def fill(body: str, skill: Skill, folder: str | None, arguments: str | None, shell: Shell | None) -> str:
    """Fills a body's placeholders in one pass, so that nothing put in is ever read as a placeholder or a command."""
    pieces, position, size = [], 0, 0
    for match in (_WITH_COMMANDS if shell else _PLACEHOLDERS).finditer(body):
        if shell and match["command"]:
            uses_arguments = "ARGUMENTS" in match["command"]
            # The folder reaches the command as a variable, so that its name is never read as shell.
            command = match["command"].replace("{baseDir}", "${SKILL_DIR}")
            text = "[not run: a command may not use the arguments]" if uses_arguments else await shell(command)
        elif match["folder"]:
            text = folder or match[0]
        elif match["plugin"]:
            text = str(plugin_root(skill) or match[0])
        elif arguments is None:
            text = match[0]
        elif match["index"]:
            word = next(islice(_ONE_ARGUMENT.finditer(arguments), int(match["index"]), None), None)
            text = "".join(word.groups("")) if word else ""
        else:
            text = arguments
        size += len(text)
        pieces += [body[position : match.start()], text if size <= MAX_FILLED_CHARACTERS else match[0]]
        position = match.end()
    return "".join([*pieces, body[position:]])


def appendix(
    skill: Skill, folder: str | None, files: list[str], behaviour: Behaviour, *, scripts: bool
) -> Iterator[str]:
    """Yields the paragraphs that tell of a skill's needs, files, resources and scripts. No file is read."""
    if compatibility := skill.compatibility:
        yield f"This skill needs: {one_line(compatibility)}"
    files = [name for name in files if name.lower() != SKILL_FILE.lower()]
    if files:
        how = "read_skill_resource reads them" + (", and run_skill_script runs scripts" if scripts else "")
        listed = [name for name in files if not _NOISE.search(name)][:MAX_FILES_LISTED]
        lines = [f"Files in {folder} ({how}):", *(f"- {one_line(name)}" for name in listed)]
        if len(files) > len(listed):
            lines.append(f"There are {len(files) - len(listed)} more. Read a folder, or `.`, to list them.")
        yield "\n".join(lines)
    if resources := [resource for resource in behaviour.resources.values() if resource.name != BRIEFING]:
        lines = [_entry(resource.name, resource.description, behaviour, "resource") for resource in resources]
        yield "\n".join(["Resources for read_skill_resource:", *lines])
    if behaviour.script_functions and scripts:
        lines = [_entry(name, "", behaviour, "script") for name in behaviour.script_functions]
        yield "\n".join(["Scripts for run_skill_script:", *lines])


def _entry(name: str, description: str, behaviour: Behaviour, kind: str) -> str:
    function = (behaviour.script_functions if kind == "script" else behaviour.resource_functions).get(name)
    line = f"- {name}"
    if description := description or (function and function.description) or "":
        line += f": {one_line(description)}"
    if function and (schema := function.function_schema.json_schema).get("properties"):
        line += f" Its args: {json.dumps(schema, ensure_ascii=False)}"
    return line


def missing_needs(needs: Needs, host: Host, *, on_this_machine: bool) -> Iterator[str]:
    """Yields a sentence, with the fix, for each skill or program that a skill declares and the run lacks."""
    for name in needs.skills:
        if not ((skill := host.get(name)) and skill.model_invocable):
            yield f"It needs the skill `{one_line(name, 80)}`, which this run lacks: add or select that skill."
    path = os.pathsep.join((os.path.dirname(sys.executable), *os.get_exec_path()))
    for choices in [*zip(needs.programs), needs.any_program] if on_this_machine else ():
        if choices and not any(shutil.which(program, path=path) for program in choices):
            yield f"It needs the program {one_line(' or '.join(choices), 200)}: install it on PATH."
